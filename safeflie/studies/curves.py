"""Learning curves: when a run has converged, and their picture."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from safeflie.core.arrays import Array
from safeflie.studies.study import Groups

if TYPE_CHECKING:
    from safeflie.studies.figures import Album

LEARNING_METRICS = ("return", "rmse", "steps_to_converge", "training_violations", "input_rate_norm")


def steps_to_converge(steps: Array, good: ArrayLike) -> int | None:
    """The first evaluation from which all are `good`. None if there is none."""
    below = np.flatnonzero(np.logical_not(good))
    first = below[-1] + 1 if len(below) else 0
    return int(steps[first]) if first < len(steps) else None


def draw_curves(groups: Groups, album: "Album") -> None:
    """Each variant's median over seeds, in a band from the least to the greatest."""
    from matplotlib.ticker import EngFormatter

    from safeflie.core.paper.figures import draw_band, line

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
