"""Learning curves: when a run has converged, and their picture."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from safeflie.core.arrays import Array
from safeflie.studies.study import Groups

LEARNING_METRICS = ("return", "rmse", "steps_to_converge", "training_violations", "input_rate_norm")


def steps_to_converge(steps: Array, good: ArrayLike) -> int | None:
    """The first evaluation from which all are `good`. None if there is none."""
    below = np.flatnonzero(np.logical_not(good))
    first = below[-1] + 1 if len(below) else 0
    return int(steps[first]) if first < len(steps) else None


def draw_curves(groups: Groups, out: Path) -> None:
    """Each variant's median over seeds, in a band from the least to the greatest."""
    from safeflie.studies.figures import figure

    with figure(out / "curves.png", columns=2, size=(12, 4.5)) as panels:
        for name, results in list(groups.items())[:10]:
            curves = [result.traces() for result in results]
            steps = curves[0]["steps"]
            for panel, key in zip(panels, ("returns", "violations"), strict=True):
                values = np.array([np.interp(steps, curve["steps"], curve[key]) for curve in curves])
                (line,) = panel.plot(steps, np.median(values, axis=0), label=name[-48:])
                panel.fill_between(
                    steps, values.min(axis=0), values.max(axis=0), color=line.get_color(), alpha=0.15
                )
        panels[0].set(xlabel="steps", ylabel="return behind the filter")
        panels[1].set(xlabel="steps", ylabel="violations in training, so far")
        panels[1].set_yscale("symlog")
        panels[1].yaxis.set_major_formatter("{x:,.0f}")
        panels[1].set_ylim(bottom=-0.5)
        panels[1].legend(loc="center left", bbox_to_anchor=(1, 0.5))
        for panel in panels:
            panel.locator_params(axis="x", nbins=5)
            panel.xaxis.set_major_formatter("{x:,.0f}")
