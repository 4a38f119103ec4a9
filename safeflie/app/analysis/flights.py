"""A flight opened for review: its time aligned at the task's start, its figures, and where things happened."""

import json
import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from safeflie.app.analysis.charts import Chart, Trace
from safeflie.core.arrays import Array, Records
from safeflie.core.config import Config, override
from safeflie.core.errors import InputError
from safeflie.core.files.tables import MissingColumnsError
from safeflie.core.records.event import Event
from safeflie.core.records.fields import Phase, columns
from safeflie.core.records.status import Status
from safeflie.core.records.summary import Summary
from safeflie.logs.exported import read_exported
from safeflie.logs.reader import FlightLog, is_log, read_log

MAX_FLIGHTS = 500
MOMENTS = ("correction", "fallback", "fault", "violation")
LARGE_CORRECTION = 0.5  # m/s²
CHATTER = 0.15  # s; corrections that begin closer together are one
_BLOCK = 8192  # rows summed up at a time, so that a long log is never copied whole
# Figures that mean nothing unless the flight has the field that they come from.
_SOURCES = {
    "violation": ("violations",),
    "ref_x": ("rmse", "mean_error", "return"),
    "certified_ax": ("input_rate_norm",),
    "correction": ("correction_norm", "correction_max"),
}


class Span(NamedTuple):
    start: float
    end: float
    phase: Phase


def seen_positions(records: Records) -> Array:
    """The estimate, with NaN before the first pose, when it is only the origin."""
    positions = columns(records, "")
    positions[~positions.any(axis=1)] = np.nan
    return positions


class Flight:
    """`times` is zero at the first tick of the task, or at the first tick if there was no task."""

    def __init__(self, log: FlightLog, name: str, imported: bool = False) -> None:
        self.log, self.name, self.imported, self.records = log, name, imported, log.records
        if not len(self.records):
            raise InputError(f"{log.path}: {log.damage or 'the flight has no ticks'}")
        times = self.records["t"]
        if not (np.isfinite(times).all() and (np.diff(times) >= 0).all()):
            raise InputError(f"{log.path}: its times are missing or out of order")
        self.offset = float(times[np.argmax(self.records["phase"] == Phase.TASK)])
        self.times: Array = times - self.offset
        self.dt = float(np.median(np.diff(times))) if imported and len(times) > 1 else 1 / log.config.rate
        self._values: dict[tuple[Chart, Trace], Array] = {}

    def values(self, chart: Chart, trace: Trace) -> Array:
        if (chart, trace) not in self._values:
            self._values[chart, trace] = chart.values(self.records, trace)
        return self._values[chart, trace]

    def index_at(self, time: float) -> int:
        """Of the last tick at or before `time`; the first, if there is none."""
        return max(int(np.searchsorted(self.times, time + 1e-9, "right")) - 1, 0)

    def state_at(self, time: float) -> str:
        """The phase and what the filter did, in words."""
        record = self.records[self.index_at(time)]
        named = (
            *(each for each in Phase if each == record["phase"]),
            *(s for s in Status if s == record["status"]),
        )
        return ", ".join(each.name.lower() for each in named)

    @cached_property
    def positions(self) -> Array:
        return seen_positions(self.records)

    @cached_property
    def config(self) -> Config | None:
        """As the first task was flown: the controller and M may have been changed while hovering."""
        if self.imported:
            return None
        if any(event[1:3] == ("notice", "episode") for event in self.log.events):
            return self.log.config.model_copy(
                update={"controller": "learning"}
            )  # the config names its baseline
        changes = [event for event in self._changes if event.t <= self.offset]
        try:
            return override(self.log.config, json.loads(changes[-1].text)) if changes else self.log.config
        except (ValueError, AttributeError, RecursionError):
            raise InputError(f"{self.log.path}: its description of the flight is damaged") from None

    @property
    def _changes(self) -> list[Event]:
        return [event for event in self.log.events if event[1:3] == ("request", "use")]

    @cached_property
    def notices(self) -> list[str]:
        notices = [self.log.damage] if self.log.damage else []
        tasks = self.records["t"][self.records["phase"] == Phase.TASK]
        if len(tasks) and any(tasks[0] < event.t < tasks[-1] for event in self._changes):
            notices.append(
                f"{self.name}: the controller or filter changed between tasks; its figures cover all"
            )
        return notices

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """As `fly --json` gives them. A figure that the flight has no data for is NaN."""
        summary = Summary(self.dt or math.nan)
        for start in range(0, len(self.records), _BLOCK):
            summary.add(self.records[start : start + _BLOCK])
        metrics = summary.result()
        for field, names in _SOURCES.items():
            if np.isnan(self.records[field]).all() or (field != "violation" and not metrics["task_steps"]):
                metrics |= dict.fromkeys(names, math.nan)
        ended = self.log.summary if isinstance(self.log.summary, dict) and not self.log.damage else {}
        outcome = "imported" if self.imported else str(ended.get("outcome", "cut off"))
        return {"outcome": outcome, **metrics, "task_seconds": metrics["task_steps"] * self.dt}

    @cached_property
    def spans(self) -> list[Span]:
        phases = np.nan_to_num(self.records["phase"], nan=-1)
        starts = np.flatnonzero(np.diff(phases, prepend=-2))
        edges = [*self.times[starts].tolist(), float(self.times[-1])]
        known = {float(phase): phase for phase in Phase}
        return [
            Span(start, end, known[number])
            for start, end, number in zip(edges, edges[1:], phases[starts].tolist(), strict=False)
            if number in known
        ]

    @cached_property
    def moments(self) -> dict[str, Array]:
        """For each of MOMENTS, the times at which one began."""
        status = self.records["status"]
        lasting = {
            "correction": status == Status.CORRECTED,
            "fallback": (status == Status.BACKUP) | (status == Status.RECOVERING),
            "violation": self.records["violation"] == 1,
        }
        began = {name: self._onsets(on) for name, on in lasting.items()}
        # A multi-step filter may correct a little for a whole lap, so each swell of a correction counts too.
        swells = np.union1d(began["correction"], self._onsets(self.records["correction"] > LARGE_CORRECTION))
        began["correction"] = swells[np.diff(swells, prepend=-np.inf) > CHATTER]
        faults = sorted(event.t - self.offset for event in self.log.events if event.kind == "fault")
        return began | {"fault": np.array(faults, float)}

    def _onsets(self, on: np.ndarray) -> Array:
        return self.times[np.diff(on.astype(np.int8), prepend=0) > 0]

    def next_moment(self, kind: str, time: float, backwards: bool = False) -> float | None:
        times = self.moments[kind]
        found = times[times < time - 1e-6][-1:] if backwards else times[times > time + 1e-6][:1]
        return float(found[0]) if len(found) else None

    @cached_property
    def story(self) -> list[Event]:
        """The events worth listing, on the aligned time. A calibration's thousands of pushes are not."""
        return [event._replace(t=event.t - self.offset) for event in self.log.events if event.name != "push"]


def open_flight(path: Path, taken: Iterable[str] = (), columns: str | None = None) -> Flight:
    """A log, an export, or another CSV with a column map. Its name differs from those `taken`."""
    taken = set(taken)
    names = path.stem, f"{path.resolve().parent.name}/{path.stem}"
    name = next(each for each in (*names, f"{path.stem} ({len(taken) + 1})") if each not in taken)
    if is_log(path):
        return Flight(read_log(path), name)
    try:
        log = FlightLog(path, read_exported(path), [], Config())
    except MissingColumnsError:
        from safeflie.logs.csv_import import import_csv  # scipy takes a while to load

        log = import_csv(path, columns)
    return Flight(log, name, imported=True)


def log_files(paths: Iterable[Path]) -> list[Path]:
    """Each file once. A folder stands for its flights, of which a guardian's log is only the end."""
    files: dict[Path, Path] = {}
    for path in paths:
        found = sorted({*path.glob("*.mcap")} - {*path.glob("*.guardian*.mcap")}) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: a folder with no .mcap logs in it")
        files |= {file.resolve(): file for file in found}
    if len(files) > MAX_FLIGHTS:
        raise InputError(f"{len(files):,} flights is over the limit of {MAX_FLIGHTS}")
    return list(files.values())


def open_flights(paths: Sequence[Path], columns: str | None = None) -> list[Flight]:
    """A file that is named must open. One that is found in a folder is left out, with a notice, if it does not."""
    flights: list[Flight] = []
    left_out = []
    for path in log_files(paths):
        try:
            flights.append(open_flight(path, (flight.name for flight in flights), columns))
        except InputError as error:
            if path in paths:
                raise
            left_out.append(error)
    if left_out and not flights:
        raise left_out[0]
    for why in left_out:
        flights[0].notices.append(f"left out {why}")
    return flights


def time_label(flights: Sequence[Flight]) -> str:
    tasks = any(span.phase == Phase.TASK for flight in flights for span in flight.spans)
    return "time from the task's start [s]" if tasks else "time [s]"


def whole_span(flights: Sequence[Flight]) -> tuple[float, float]:
    start = min((float(flight.times[0]) for flight in flights), default=0.0)
    return start, max([start + 0.1, *(float(flight.times[-1]) for flight in flights)])
