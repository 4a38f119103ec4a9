"""The multi-step paper's simulation: an LQR that ignores the limits, behind each variant of the filter."""

import math
import time
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.config.flight import FilterConfig
from safeflie.core.config.loading import override, to_plain
from safeflie.core.errors import InputError
from safeflie.core.files.tables import ANGLE_UNITS, LENGTH_UNITS, read_table
from safeflie.core.plants.cartpole import CARTPOLE, STARTS, STEPS, controller, reference
from safeflie.core.records.metrics import correction_metrics, input_rate_norm, tracking_metrics
from safeflie.core.records.status import Status
from safeflie.filters.nonlinear.filter import NonlinearFilter
from safeflie.sim.plants import CartpoleWorld
from safeflie.studies.study import Metrics, Study, choose, interleave, save_traces
from safeflie.studies.variants import FILTER_VARIANTS, laid_over, refuse_others

BEST = {
    "filter.objective": "multi-step",
    "filter.lookahead": 15,
    "filter.decay": 0.9,
    "filter.smoothing": 1.5,
}

_UNITS = {
    "x": LENGTH_UNITS,
    "x_dot": {f"{unit}/s": scale for unit, scale in LENGTH_UNITS.items() if unit},
    "theta": ANGLE_UNITS,
    "theta_dot": {f"{unit}/s": scale for unit, scale in ANGLE_UNITS.items() if unit},
}


def cartpole_study(changes: Mapping[str, Any], starts: Array = STARTS, only: Sequence[str] = ()) -> Study:
    """`changes` are dotted config keys, of which only the objective's mean anything here."""
    usable = [
        f"filter.{key}" for key in ("objective", "lookahead", "decay", "weights", "smoothing", "predict")
    ]
    refuse_others(changes, usable, "the cartpole")
    base = override(Config(), {"filter.predict": "plan", **changes})
    variants = choose({**FILTER_VARIANTS, "best": BEST}, only)
    filters = {name: laid_over(base, variant, changes).filter for name, variant in variants.items()}
    runs = interleave(
        filters, len(starts), lambda config, row: {"filter": to_plain(config), "start": starts[row].tolist()}
    )
    return Study("cartpole", episode, runs, lambda: [*map(_filter, filters.values())])


def read_starts(path: Path) -> Array:
    table = read_table(path, list(CARTPOLE.states), limit=1 << 20)
    columns = []
    for name, (low, high) in CARTPOLE.states.items():
        unit = table.units[name]
        if unit and unit not in _UNITS[name]:
            raise InputError(
                f"{path}: {name} is in '{unit}'; use one of {', '.join(filter(None, _UNITS[name]))}"
            )
        columns.append(table.columns[name] * _UNITS[name].get(unit, 1.0))
        for line, value in zip(table.lines, columns[-1], strict=True):
            if not low <= value <= high:
                problem = (
                    "is missing" if math.isnan(value) else f"= {value:g} is outside the limits, ±{high:g}"
                )
                raise InputError(f"{path}, line {line}: {name} {problem}")
    return np.column_stack(columns)


@cache
def _filter(config: FilterConfig) -> NonlinearFilter | None:
    return NonlinearFilter(CARTPOLE, config) if config.enabled else None


def episode(settings: dict[str, Any], folder: Path) -> Metrics:
    safety, world = _filter(FilterConfig(**settings["filter"])), CartpoleWorld()
    times = np.arange(STEPS + 1) * CARTPOLE.dt
    states, proposed, applied = np.empty((STEPS + 1, 4)), np.empty((STEPS, 1)), np.empty((STEPS, 1))
    statuses, seconds = np.full(STEPS, int(Status.UNFILTERED)), np.zeros(STEPS)
    states[0] = settings["start"]
    world.reset(states[0])
    if safety:
        safety.reset()
    for step, now in enumerate(times[:-1].tolist()):
        proposed[step] = applied[step] = CARTPOLE.clip(controller(states[step], now))
        if safety:
            began = time.perf_counter()
            applied[step], statuses[step] = safety.step(states[step], controller, now)
            seconds[step] = time.perf_counter() - began
        states[step + 1] = world.step(applied[step])
    world.close()
    save_traces(folder, t=times, states=states, proposed=proposed, certified=applied, status=statuses)
    counts = {status.name.lower(): int(np.sum(statuses == status)) for status in Status}
    return {
        "violations": int(CARTPOLE.violates(states[1:]).sum()),
        **tracking_metrics(states[1:, :1], np.array([reference(now)[:1] for now in times[1:]])),
        "input_rate_norm": input_rate_norm(applied, CARTPOLE.dt),
        **correction_metrics(np.abs(applied - proposed)[:, 0]),
        "outcome": "uncertified" if counts["recovering"] else "completed",
        "filter_us": 1e6 * float(np.median(seconds)),
        **counts,
    }
