"""A study's figures, each written as PDF, SVG and PNG."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from safeflie.core.files.documents import replace_atomically
from safeflie.core.paper.figures import Bar, add_legend, bars_figure, new_figure, render, styled
from safeflie.core.paper.layout import PICTURES, Layout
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
            add_legend(
                picture, [line for line in panels[0].lines if not line.get_label().startswith("_child")]
            )
        self.keep(name, picture)

    def keep(self, name: str, figure: Figure) -> None:
        for kind in PICTURES:
            with replace_atomically(self.folder / f"{name}.{kind}") as file:
                file.write(render(figure, kind))
            figure.set_layout_engine("none")  # laid out once for all kinds


def draw_metrics(groups: Groups, shown: Sequence[str], album: Album) -> None:
    """A bar for each variant's median, and a dot for each run."""
    names = list(groups)[:MAX_CHARTED]
    panels = {}
    for metric in shown:
        values = [values_of(groups[name], metric) for name in names]
        panels[TITLES.get(metric, metric)] = [
            Bar(float(np.median(each)) if len(each) else np.nan, np.nan, each) for each in values
        ]
    album.keep("metrics", bars_figure(album.layout, [album.layout.label(name) for name in names], panels))
