"""A study's figures, each written as PDF, SVG and PNG."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from safeflie.core.files.documents import replace_atomically
from safeflie.core.paper.figures import (
    LIMIT,
    REFERENCE,
    Bar,
    add_legend,
    bars_figure,
    draw_band,
    draw_space,
    line,
    new_figure,
    render,
    shortened,
    styled,
)
from safeflie.core.paper.layout import PICTURES, Layout
from safeflie.core.plants.cartpole import CARTPOLE
from safeflie.studies.study import Groups
from safeflie.studies.summary import TITLES, values_of

MAX_CHARTED = 60  # variants; the tables hold them all


@dataclass(frozen=True)
class Album:
    """Where a study's figures go, and how they are laid out."""

    folder: Path
    layout: Layout

    @contextmanager
    def figure(
        self, name: str, height: float, rows: int = 1, columns: int = 1, **shared: Any
    ) -> Iterator[Any]:
        """Yields the axes as a flat array. Lines of the first that have a label go in the legend."""
        with styled():
            picture = new_figure(self.layout, height)
            panels = picture.subplots(rows, columns, squeeze=False, **shared).ravel()
            yield panels
            add_legend(picture, [one for one in panels[0].lines if not one.get_label().startswith("_child")])
        self.keep(name, picture)

    def keep(self, name: str, figure: Figure) -> None:
        for kind in PICTURES:
            with replace_atomically(self.folder / f"{name}.{kind}") as file:
                file.write(render(figure, kind))
            figure.set_layout_engine("none")  # laid out once for all kinds


def draw(groups: Groups, shown: Sequence[str], album: Album) -> None:
    """Every figure that the runs have the traces for."""
    _metrics(groups, shown, album)
    traced = next(iter(groups.values()))[0].traces()
    for key, figure in ("position", _paths), ("returns", _curves), ("states", _cartpole):
        if key in traced:
            figure(groups, album)
    if any(result.run.part for results in groups.values() for result in results):
        _wall(groups, album)


def _metrics(groups: Groups, shown: Sequence[str], album: Album) -> None:
    """A bar for each variant's median, and a dot for each run."""
    names = list(groups)[:MAX_CHARTED]
    panels = {}
    for metric in shown:
        values = [values_of(groups[name], metric) for name in names]
        panels[TITLES.get(metric, metric)] = [
            Bar(float(np.median(each)) if len(each) else np.nan, np.nan, each) for each in values
        ]
    album.keep("metrics", bars_figure(album.layout, [album.layout.label(name) for name in names], panels))


def _paths(groups: Groups, album: Album) -> None:
    """Each variant's flown paths from above, with the reference and the arena."""
    shown = {name: [one.traces() for one in groups[name] if not one.run.part] for name in list(groups)[:12]}
    if not (shown := {name: flights for name, flights in shown.items() if flights}):
        return
    (x0, y0, _), (x1, y1, _) = next(iter(shown.values()))[0]["arena"]
    tall = min((y1 - y0) / (x1 - x0), 1.5)
    across = min(len(shown), album.layout.columns + (tall > 0.6))
    down = -(-len(shown) // across)
    height = min((album.layout.width / across - 0.5) * tall + 0.6, 3.5) * down
    with album.figure("paths", height, down, across) as panels:
        for panel, (name, flights) in zip(panels, shown.items(), strict=False):
            obstacles = [corners for key, corners in flights[0].items() if key.startswith("obstacle")]
            draw_space(panel, flights[0]["arena"].T[:2], obstacles)
            panel.plot(*flights[0]["reference"][:, :2].T, **REFERENCE, label="reference")
            for number, traces in enumerate(flights):
                label = None if number else "flown"
                panel.plot(*traces["position"][:, :2].T, **line(0), linewidth=0.6, alpha=0.7, label=label)
            panel.set(
                title=shortened(album.layout.label(name)), xlabel="x [m]", ylabel="y [m]", aspect="equal"
            )
        for panel in panels[len(shown) :]:
            panel.set_visible(False)


def _wall(groups: Groups, album: Album) -> None:
    leaning = {name: one for name, results in groups.items() for one in reversed(results) if one.run.part}
    names = [name for name in ("one-step", "M10", "safeflie-M10") if name in leaning] or list(leaning)[:3]
    with album.figure("wall", 3.0, rows=2, sharex=True) as (position, command):
        for index, name in enumerate(names):
            traces, chatter = leaning[name].traces(), leaning[name].metrics["wall_chatter"]
            label = f"{album.layout.label(name)}: {100 * chatter:.2f} cm peak to peak"
            position.plot(traces["t"], traces["position"][:, 0], label=label, **line(index))
            command.step(traces["t"], traces["input"][:, 0], where="post", **line(index))
        position.axhline(traces["arena"][1, 0], **LIMIT, label="wall")
        position.set(ylabel="x [m]", title="With the reference beyond the wall")
        command.set(xlabel="time [s]", ylabel="certified input [m/s²]")


def _curves(groups: Groups, album: Album) -> None:
    """Each variant's median over seeds, in a band from the least to the greatest."""
    across = album.layout.columns
    with album.figure("curves", 2.4 if across == 2 else 3.4, 2 // across, across) as panels:
        for index, (name, results) in enumerate(list(groups.items())[:10]):
            curves = [result.traces() for result in results]
            steps = curves[0]["steps"]
            for panel, key in zip(panels, ("returns", "violations"), strict=True):
                values = np.array([np.interp(steps, curve["steps"], curve[key]) for curve in curves])
                panel.plot(steps, np.median(values, axis=0), label=album.layout.label(name), **line(index))
                draw_band(panel, steps, values.min(axis=0), values.max(axis=0), index)
        panels[0].set(xlabel="steps", title="Return behind the filter")
        panels[1].set(xlabel="steps", title="Violations in training, so far")
        panels[1].set_yscale("symlog")
        panels[1].yaxis.set_major_formatter("{x:,.0f}")
        panels[1].set_ylim(bottom=-0.5)
        for panel in panels:
            panel.locator_params(axis="x", nbins=5)
            panel.xaxis.set_major_formatter(EngFormatter(sep=""))


def _cartpole(groups: Groups, album: Album) -> None:
    names = [name for name in ("none", "one-step", "M10", "best") if name in groups] or list(groups)[:4]
    with album.figure("trajectories", 3.0, rows=2, sharex=True) as (angle, force):
        for index, name in enumerate(names):
            traces = groups[name][0].traces()
            angle.plot(traces["t"], traces["states"][:, 2], label=album.layout.label(name), **line(index))
            force.step(traces["t"][:-1], traces["certified"], where="post", **line(index))
        for limit, label in zip(CARTPOLE.states["theta"], ("limit", None), strict=True):
            angle.axhline(limit, **LIMIT, label=label)
        angle.set(ylabel="pole angle [rad]", title="From the first start")
        force.set(xlabel="time [s]", ylabel="applied force [N]")
