"""A flight in figures, from its records. They may come block by block, so memory stays flat."""

import math
from typing import Any

import numpy as np

from safeflie.core.arrays import Array, Records
from safeflie.core.records.fields import FIELDS, RECORD, Phase, columns
from safeflie.core.records.metrics import correction_metrics, input_rate_norm, tracking_metrics
from safeflie.core.records.status import Status

BLOCK = 64  # rows; folding in a block takes a fraction of a millisecond


def positions_of(records: Records) -> Array:
    """The true position where the flight has one, otherwise the estimate."""
    true = columns(records, "true_")
    return np.where(np.isnan(true), columns(records, ""), true)


class Summary:
    """Tracking and correction figures cover the task. Violations and statuses cover the whole flight."""

    def __init__(self, dt: float) -> None:
        self._dt = dt
        self._pending = np.empty((BLOCK, len(FIELDS)))
        self._count = 0
        self._last = np.empty(0, RECORD)
        self._statuses = np.zeros(len(Status), int)
        self._sums = dict.fromkeys(
            ("steps", "task", "violations", "beyond", "error", "squared", "return", "rate", "correction"), 0.0
        )
        self._peaks = dict.fromkeys(("correction", "bound_use", "intrusion"), -math.inf)

    def add_row(self, row: Array) -> None:
        self._pending[self._count] = row
        self._count += 1
        if self._count == BLOCK:
            self._flush()

    def _flush(self) -> None:
        self.add(self._pending[: self._count].view(RECORD)[:, 0])
        self._count = 0

    def add(self, records: Records) -> None:
        sums, peaks = self._sums, self._peaks
        sums["steps"] += len(records)
        sums["violations"] += np.count_nonzero(records["violation"] == 1)
        self._statuses += [np.count_nonzero(records["status"] == status.value) for status in Status]
        inside = records[records["in_arena"] == 1][["bound_use", "clearance"]]
        sums["beyond"] += np.count_nonzero(inside["bound_use"] > 1)
        peaks["bound_use"] = np.fmax.reduce(inside["bound_use"], initial=peaks["bound_use"])
        peaks["intrusion"] = np.fmax.reduce(-inside["clearance"], initial=peaks["intrusion"])

        task = records[records["phase"] == Phase.TASK.value]
        if not len(task):
            return
        tracking = tracking_metrics(positions_of(task), columns(task, "ref_"))
        corrections = correction_metrics(task["correction"])
        sums["task"] += len(task)
        sums["error"] += tracking["mean_error"] * len(task)
        sums["squared"] += tracking["rmse"] ** 2 * len(task)
        sums["return"] += tracking["return"]
        sums["correction"] += corrections["correction_norm"] ** 2
        peaks["correction"] = max(peaks["correction"], corrections["correction_max"])
        joined = np.concatenate([self._last, task])
        for episode in np.split(columns(joined, "certified_a"), np.flatnonzero(joined["task_t"] == 0)):
            sums["rate"] += input_rate_norm(episode, self._dt) ** 2
        self._last = task[-1:]

    def result(self) -> dict[str, Any]:
        self._flush()
        sums, task = self._sums, self._sums["task"] or math.nan
        peaks = {name: float(peak) if math.isfinite(peak) else math.nan for name, peak in self._peaks.items()}
        return {
            "violations": int(sums["violations"]),
            "rmse": math.sqrt(sums["squared"] / task),
            "mean_error": sums["error"] / task,
            "return": sums["return"],
            "input_rate_norm": math.sqrt(sums["rate"]),
            "correction_norm": math.sqrt(sums["correction"]),
            "correction_max": peaks["correction"],
            "min_clearance": -peaks["intrusion"],
            "bound_use": peaks["bound_use"],
            "steps_beyond_bound": int(sums["beyond"]),
            "statuses": {status.name.lower(): int(self._statuses[status]) for status in Status},
            "steps": int(sums["steps"]),
            "task_steps": int(sums["task"]),
        }


def summarise(records: Records, dt: float) -> dict[str, Any]:
    summary = Summary(dt)
    summary.add(records)
    return summary.result()
