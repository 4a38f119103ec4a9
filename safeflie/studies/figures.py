"""Drawing for studies. No window opens, and users' names stay plain text."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from safeflie.core.files.documents import replace_atomically
from safeflie.studies.study import Groups
from safeflie.studies.summary import TITLES, values_of

LIMIT: dict[str, Any] = {"color": "crimson", "linestyle": "--", "linewidth": 1}
REFERENCE: dict[str, Any] = {"color": "black", "linestyle": ":", "linewidth": 1}
MAX_CHARTED = 60  # variants; the tables hold them all


@contextmanager
def figure(
    path: Path, rows: int = 1, columns: int = 1, size: tuple[float, float] = (9, 5.5), **shared: Any
) -> Iterator[Any]:
    """Yields the axes as a flat array, and saves the picture afterwards."""
    style = {
        "text.parse_math": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
    }
    with matplotlib.rc_context(style):  # type: ignore[arg-type]
        picture = Figure(figsize=size, layout="constrained")
        yield picture.subplots(rows, columns, squeeze=False, **shared).ravel()
        with replace_atomically(path) as file:
            picture.savefig(file, format="png", dpi=120)


def draw_metrics(groups: Groups, shown: Sequence[str], path: Path) -> None:
    """A bar for each variant's median, and a dot for each run."""
    names = list(groups)[:MAX_CHARTED]
    size = (2 + 2.3 * len(shown), 1.4 + 0.35 * len(names))
    with figure(path, columns=len(shown), size=size, sharey=True) as panels:
        for panel, metric in zip(panels, shown, strict=True):
            for row, name in enumerate(names):
                if len(values := values_of(groups[name], metric)):
                    panel.barh(row, np.median(values), color="#9ecae1")
                    panel.plot(
                        values, np.full(len(values), row), ".", color="#08306b", markersize=4, clip_on=False
                    )
            panel.set_title(TITLES.get(metric, metric), fontsize=10)
            panel.locator_params(axis="x", nbins=4)
            if panel.dataLim.x0 >= 0:
                panel.set_xlim(0, max(panel.get_xlim()[1], 0 if panel.dataLim.x1 > 0 else 1))
        panels[0].set_yticks(range(len(names)), [name[-48:] for name in names])
        panels[0].invert_yaxis()
