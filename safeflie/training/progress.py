"""A run's learning curve: progress.csv, which may be read while it is written, and its picture."""

import io
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from safeflie.core.arrays import Records

FILE = "progress.csv"


class Progress(NamedTuple):
    """One row: an episode on the device, or a few updates in simulation. NaN marks what it does not have."""

    steps: float  # so far, as are seconds, resets and violations
    seconds: float  # of training, or on the device, in the air
    done: float  # of the whole run, 0 to 1
    episode_return: float  # the mean of the episodes that ended in this row
    correction: float  # the mean, as a fraction of the input's range
    resets: float
    violations: float
    rmse: float = np.nan  # m, of an evaluation or a trial
    evaluation_return: float = np.nan


COLUMNS = tuple("return" if name == "episode_return" else name for name in Progress._fields)
ROW = np.dtype([(name, "<f8") for name in COLUMNS])
HEADER = ",".join(COLUMNS) + "\n"


def to_line(row: Progress) -> str:
    return ",".join("" if np.isnan(value) else f"{value:.10g}" for value in row) + "\n"


def read_progress(folder: Path | str) -> Records:
    """The whole rows so far, with the fields of COLUMNS. Empty if there are none yet."""
    rows = []
    with suppress(OSError, ValueError):
        for line in (Path(folder) / FILE).read_text().split("\n")[1:-1]:
            rows.append(tuple(float(cell or "nan") for cell in line.split(",")))
    return np.array([row for row in rows if len(row) == len(COLUMNS)], ROW)


def draw_curves(rows: Records, own_reward: bool = False) -> bytes:
    """A PNG. With the task's `own_reward`, evaluations are shown by their return."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter, ScalarFormatter

    figure = Figure(figsize=(9, 6), layout="constrained")
    judged = "without noise, behind the filter"
    panels = (
        {"evaluation_return": (f"Return {judged}", 1)}
        if own_reward
        else {"rmse": (f"RMSE {judged} (cm)", 100)}
    )
    panels |= {
        "return": ("Return of a training episode", 1),
        "correction": ("Mean correction (% of the input's range)", 100),
        "violations": ("Violations so far", 1),
    }
    for axes, (name, (title, unit)) in zip(
        figure.subplots(2, 2, sharex=True).flat, panels.items(), strict=True
    ):
        known = rows[np.isfinite(rows[name])]
        axes.plot(known["steps"], unit * known[name], marker="o" if len(known) < 40 else "", markersize=4)
        axes.set_title(title, loc="left", fontsize=10)
        axes.grid(alpha=0.3)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        if axes.get_subplotspec().is_last_row():
            axes.set_xlabel("steps")
            axes.set_ylim(np.array([-0.03, 1.05]) * max(unit * known[name].max(initial=0), 1))
            axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
        if name == "rmse" and len(known) and known[name].max() > 4 * known[name].min() > 0:
            axes.set_yscale("log")
            low, high = axes.get_ylim()
            axes.set_yticks([tick for tick in (0.5, 1, 2, 5, 10, 20, 50, 100, 200) if low <= tick <= high])
            axes.yaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    return picture.getvalue()
