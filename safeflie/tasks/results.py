"""What a race, or the way to a goal, adds to a flight's summary. Of several tasks in one flight, the last counts."""

import math
from typing import Any

import numpy as np

from safeflie.core.arrays import Records
from safeflie.core.config import Config
from safeflie.core.records.fields import Phase, columns
from safeflie.core.records.summary import BLOCK, Summary, positions_of
from safeflie.tasks.gates import Marshal, gates_of
from safeflie.tasks.goal import has_arrived


def summary_for(config: Config, dt: float, block: int = BLOCK) -> Summary:
    kinds = {"gates": _RaceSummary, "goal": _GoalSummary}
    return kinds[config.task.type](config, dt, block) if config.task.type in kinds else Summary(dt, block)


def _last_task(records: Records) -> tuple[Records, bool]:
    """The rows of the last task among these, and whether it begins among them."""
    task = records.compress(records["phase"] == Phase.TASK.value)
    beginnings = np.flatnonzero(task["task_t"] == 0)
    return task[beginnings.max(initial=0) :], bool(len(beginnings))


class _RaceSummary(Summary):
    def __init__(self, config: Config, dt: float, block: int) -> None:
        super().__init__(dt, block)
        self._gates = gates_of(config)
        self._marshal = Marshal(self._gates)

    def add(self, records: Records) -> None:
        super().add(records)
        task, begins = _last_task(records)
        if begins:
            self._marshal = Marshal(self._gates)
        for time, position in zip(task["task_t"], positions_of(task), strict=True):
            self._marshal.see(time, position)

    def result(self) -> dict[str, Any]:
        figures, times = super().result(), self._marshal.times
        lap_time = times[-1] if times and self._marshal.finished else math.nan
        return figures | {"gates": len(self._gates), "gates_passed": len(times), "lap_time": lap_time}


class _GoalSummary(Summary):
    """It judges by the estimate, as the task did when it ended."""

    def __init__(self, config: Config, dt: float, block: int) -> None:
        super().__init__(dt, block)
        self._arrival = math.nan

    def add(self, records: Records) -> None:
        super().add(records)
        task, begins = _last_task(records)
        there = has_arrived(columns(task, "ref_") - columns(task, ""), columns(task, "v"))
        self._arrival = float(
            np.fmin.reduce(task["task_t"][there], initial=math.nan if begins else self._arrival)
        )

    def result(self) -> dict[str, Any]:
        figures = super().result()
        return figures | {"arrived": not math.isnan(self._arrival), "arrival_time": self._arrival}
