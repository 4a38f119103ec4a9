"""The one style of our figures: at their printed size, on white, and legible in greyscale. They need no display."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from io import BytesIO
from textwrap import fill
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Polygon, Rectangle

from safeflie.core.arrays import Array
from safeflie.core.paper.layout import Layout

_STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titlelocation": "left",
    "axes.titlepad": 3,
    "axes.labelpad": 2,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 0.9,
    "lines.scale_dashes": False,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "legend.columnspacing": 1.2,
    "legend.borderaxespad": 0.1,
    **{f"{axis}tick.{key}": value for axis in "xy" for key, value in [("labelsize", 7), ("major.size", 2.5)]},
    "figure.constrained_layout.h_pad": 0.025,
    "figure.constrained_layout.w_pad": 0.03,
    "savefig.bbox": "standard",  # a user's matplotlibrc must not change the width
    "text.usetex": False,
    "text.parse_math": False,  # names and tags stay text
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.fonttype": "none",  # a drawing program can edit the text
}
_COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#444444"  # Okabe and Ito's
_DASHES = (), (4, 1.5), (5, 1.2, 1, 1.2), (2, 1), (9, 2), (4, 1, 1, 1, 1, 1), (9, 1.2, 3, 1.2), (2, 3)
MOST_LINES = len(_DASHES)  # that can be told apart
REFERENCE: dict[str, Any] = {"color": "black", "linestyle": (0, (0.8, 1.4)), "linewidth": 0.8, "zorder": 3}
LIMIT: dict[str, Any] = {"color": "0.72", "linewidth": 2, "zorder": 1}
MOVING: dict[str, Any] = {"color": "#7B68C8", "linewidth": 1.8, "alpha": 0.5, "zorder": 1.6}
_CHARACTER, _LEGEND_KEY, _LEGEND_ROW = 0.062, 0.5, 0.15  # inches
_LONGEST_NAME = 48


class Bar(NamedTuple):
    middle: float
    spread: float  # NaN for no whiskers
    values: Array  # a dot for each


def styled() -> AbstractContextManager[None]:
    """Figures are made and rendered within this."""
    return rc_context(_STYLE)


class _Shown(Figure):
    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        """A notebook shows it whether or not pyplot was ever used."""
        return render(self, "png"), {"width": round(110 * self.get_figwidth())}


def new_figure(layout: Layout, height: float) -> Figure:
    return _Shown((layout.width, height), layout="constrained")


def render(figure: Figure, kind: str) -> bytes:
    """`kind` is one of PICTURES."""
    picture = BytesIO()
    with styled():
        figure.savefig(picture, format=kind, dpi=300 if figure.get_figwidth() < 5 else 200)
    return picture.getvalue()


def line(index: int) -> dict[str, Any]:
    """The look of the `index`th line, which differs from its neighbours' in dashes as well as in colour."""
    dashes = _DASHES[index % len(_DASHES)]
    return {"color": _COLOURS[index % len(_COLOURS)], "linestyle": (0, dashes) if dashes else "-"}


def draw_band(axes: Axes, x: Array, low: Array, high: Array, index: int) -> None:
    axes.fill_between(x, low, high, color=line(index)["color"], alpha=0.2, linewidth=0)


def draw_space(axes: Axes, bounds: Array, silhouettes: Sequence[Array] = (), filled: bool = True) -> None:
    """An arena with the (2, 2) `bounds`, and obstacles as polygons."""
    (left, right), (low, high) = bounds
    look = {"edgecolor": LIMIT["color"], "linewidth": LIMIT["linewidth"], "zorder": 1}
    axes.add_patch(Rectangle((left, low), right - left, high - low, fill=False, **look))
    for corners in silhouettes:
        axes.add_patch(Polygon(corners, **obstacle_look(filled)))


def draw_mover(axes: Axes, silhouettes: Sequence[Array], name: str) -> None:
    """A moving obstacle at one moment: hatched, which a fixed one is not, and under its name."""
    for corners in silhouettes:
        axes.add_patch(Polygon(corners, fill=False, hatch="/////", color=MOVING["color"], linewidth=0.6))
    points = np.vstack(silhouettes)
    top = (points[:, 0].min() + points[:, 0].max()) / 2, points[:, 1].max()
    label = axes.annotate(shortened(name), top, (0, 2), textcoords="offset points", ha="center", fontsize=7)
    label.set_in_layout(False)


def obstacle_look(filled: bool = True) -> dict[str, Any]:
    return {
        "facecolor": (0, 0, 0, 0.25 if filled else 0.06),
        "edgecolor": "0.35",
        "linewidth": 0.4,
        "zorder": 1.5,
    }


def shortened(name: str) -> str:
    """Names that are alike mostly differ at their ends."""
    return name if len(name) <= _LONGEST_NAME else f"{name[:14]}…{name[15 - _LONGEST_NAME :]}"


def add_legend(figure: Figure, keys: Sequence[Artist]) -> None:
    """Below the plots, in as many rows as it takes. The figure grows to hold them."""
    if keys:
        labels = [shortened(str(key.get_label())) for key in keys]
        widths = _LEGEND_KEY + _CHARACTER * np.array([len(label) for label in labels])
        across = next(
            count
            for count in range(len(keys), 0, -1)
            if count == 1
            or sum(part.max() for part in np.array_split(widths, count)) <= figure.get_figwidth()
        )
        figure.legend(keys, labels, loc="outside lower center", ncols=across)
        figure.set_figheight(figure.get_figheight() + _LEGEND_ROW * -(-len(keys) // across))


def bars_figure(layout: Layout, names: Sequence[str], panels: Mapping[str, Sequence[Bar]]) -> Figure:
    """A panel for each title, with a bar for each name. The names stand beside the bars, so colour says nothing."""
    across = min(len(panels), 2 if layout.columns == 1 else 3 if len(panels) in (5, 6) else 4)
    down, labels = -(-len(panels) // across), [fill(shortened(name), 18 * layout.columns) for name in names]
    row = 0.06 + 0.11 * max(label.count("\n") + 1 for label in labels)
    with styled():
        figure = new_figure(layout, down * (0.45 + row * len(names)))
        grid = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
        for axes, (title, bars) in zip(grid, panels.items(), strict=False):
            middles, spreads, values = zip(*bars, strict=True)
            axes.barh(
                range(len(bars)), middles, 0.7, color="#A9CCE3", xerr=spreads, error_kw={"linewidth": 0.7}
            )
            dots = [
                (value, place + 0.2) for place, each in enumerate(values) if len(each) > 1 for value in each
            ]
            axes.plot(*np.reshape(dots, (-1, 2)).T, "k.", markersize=2.5, clip_on=False, in_layout=False)
            axes.set_title(fill(title, 22 if layout.columns == 1 else 26))
            axes.locator_params(axis="x", nbins=3)
            if not (every := np.concatenate(values)).any():
                axes.set(xlim=(0, 1), xticks=[0])
                axes.text(
                    0.5,
                    0.5,
                    "none" if len(every) else "no data",
                    ha="center",
                    va="center",
                    transform=axes.transAxes,
                )
            elif every.min() >= 0:
                axes.set_xlim(left=0)
        for axes in grid[len(panels) :]:
            axes.set_visible(False)
        grid[0].set_yticks(range(len(names)), labels)
        grid[0].set_ylim(len(names) - 0.4, -0.6)
    return figure
