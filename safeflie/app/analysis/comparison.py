"""Flights side by side: the papers' metrics of each, and their mean and spread in each group."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from safeflie.app.analysis import palette
from safeflie.app.analysis.flights import Flight
from safeflie.core.config import Config, to_plain
from safeflie.core.config.schema import keys_of, meant
from safeflie.core.errors import InputError

NONE = "(none)"


class Metric(NamedTuple):
    key: str  # in JSON, where it is in SI units
    title: str
    unit: str = ""
    scale: float = 1.0
    digits: int = 1

    @property
    def heading(self) -> str:
        return f"{self.title} [{self.unit}]" if self.unit else self.title

    def text(self, value: float, spread: float = math.nan) -> str:
        if math.isnan(value):
            return "–"
        if math.isnan(spread):
            return f"{value * self.scale:.{self.digits}f}"
        digits = max(self.digits, 1)  # a mean of counts must not round a violation away
        return f"{value * self.scale:.{digits}f} ± {spread * self.scale:.{digits}f}"


METRICS = (
    Metric("task_seconds", "Task", "s"),
    Metric("violations", "Violations", digits=0),
    Metric("rmse", "RMSE", "cm", 100, 2),
    Metric("return", "Return"),
    Metric("input_rate_norm", "Input rate", "m/s³"),
    Metric("correction_norm", "Corrections", "m/s²", digits=2),
    Metric("correction_max", "Max correction", "m/s²", digits=2),
    Metric("min_clearance", "Nearest wall", "cm", 100),
    Metric("bound_use", "Bound used", "%", 100, 0),
)
HEADINGS = ("Flight", "Outcome", *(metric.heading for metric in METRICS))


@dataclass(frozen=True)
class Group:
    name: str
    flights: tuple[Flight, ...]

    def values(self, metric: Metric) -> list[float]:
        return [value for flight in self.flights if not math.isnan(value := flight.metrics[metric.key])]

    def mean(self, metric: Metric) -> float:
        return float(np.mean(values)) if (values := self.values(metric)) else math.nan

    def spread(self, metric: Metric) -> float:
        """The sample standard deviation, which one flight does not have."""
        return float(np.std(values, ddof=1)) if len(values := self.values(metric)) > 1 else math.nan


class Row(NamedTuple):
    cells: tuple[str, ...]  # under HEADINGS
    colour: str
    flight: Flight | None  # None for a group's mean


def group_key(key: str) -> str:
    """The config key that a `--group-by` value names."""
    key = key.strip().lower()
    key = {"tag": "log.tag", "m": "filter.lookahead"}.get(key, key)
    if key not in (known := list(keys_of(Config))):
        raise InputError(
            f"cannot group by '{key[:60]}': it is neither 'tag' nor a config key "
            f"(did you mean '{meant(key, ['tag', *known])}'?)"
        )
    return key


def settings_of(flight: Flight) -> dict[str, Any]:
    """Every dotted key of its config, groups included."""
    settings: dict[str, Any] = {}
    pending = [("", to_plain(flight.config))] if flight.config else []
    for prefix, section in pending:
        for name, value in section.items():
            settings[prefix + name] = value
            if isinstance(value, dict):
                pending.append((f"{prefix}{name}.", value))
    return settings


def differing_keys(flights: Sequence[Flight]) -> list[str]:
    """The settings in which the flights differ: those worth grouping by."""
    first, *others = [settings_of(flight) for flight in flights if flight.config] or [{}]
    return [
        key
        for key, value in first.items()
        if not isinstance(value, dict) and any(other.get(key) != value for other in others)
    ]


@dataclass(frozen=True)
class Comparison:
    flights: Sequence[Flight]
    group_by: str | None = None  # from `group_key`

    @cached_property
    def groups(self) -> list[Group]:
        """In order of their value. Without a key, all flights are one group."""
        if self.group_by is None:
            return [Group("all", tuple(self.flights))] if self.flights else []
        members: dict[tuple[float, str], list[Flight]] = {}
        for flight in self.flights:
            value = settings_of(flight).get(self.group_by)
            name = NONE if value in (None, "") else value if isinstance(value, str) else json.dumps(value)
            members.setdefault((value if isinstance(value, int | float) else math.inf, name), []).append(
                flight
            )
        return [Group(key[1], tuple(members[key])) for key in sorted(members)]

    @cached_property
    def series(self) -> list[tuple[str, str, tuple[Flight, ...]]]:
        """What shares a colour, a group or else one flight: its label, its colour and its flights."""
        sets = [(self._label(group), group.flights) for group in self.groups]
        sets = sets if self.group_by else [(flight.name, (flight,)) for flight in self.flights]
        return [(name, palette.series_colour(index), flights) for index, (name, flights) in enumerate(sets)]

    @cached_property
    def colours(self) -> dict[Flight, str]:
        return {flight: colour for _, colour, flights in self.series for flight in flights}

    @property
    def notices(self) -> list[str]:
        notices = [notice for flight in self.flights for notice in flight.notices]
        lengths = [seconds for flight in self.flights if (seconds := flight.metrics["task_seconds"]) > 0]
        if lengths and max(lengths) > 1.02 * min(lengths):
            notices.append(
                f"the tasks last from {min(lengths):.1f} to {max(lengths):.1f} s; return, input rate and "
                "corrections grow with length"
            )
        return notices

    def rows(self) -> list[Row]:
        """Each group's mean ± spread, and then its flights."""
        rows = []
        for group in self.groups:
            if self.group_by or len(group.flights) > 1:
                means = (metric.text(group.mean(metric), group.spread(metric)) for metric in METRICS)
                colour = self.colours[group.flights[0]] if self.group_by else palette.GREY
                rows.append(Row((self._label(group), f"mean of {len(group.flights)}", *means), colour, None))
            for flight in group.flights:
                figures = (metric.text(flight.metrics[metric.key]) for metric in METRICS)
                rows.append(
                    Row((flight.name, flight.metrics["outcome"], *figures), self.colours[flight], flight)
                )
        return rows

    def as_data(self) -> dict[str, Any]:
        """In SI units, under the names of `fly --json`."""
        return {
            "version": 1,
            "group_by": self.group_by,
            "flights": [
                {"name": flight.name, "log": str(flight.log.path), "group": group.name}
                | flight.metrics
                | {"damage": flight.log.damage}
                for flight in self.flights
                for group in self.groups
                if flight in group.flights
            ],
            "groups": [
                {
                    "name": group.name,
                    "count": len(group.flights),
                    "mean": {metric.key: group.mean(metric) for metric in METRICS},
                    "std": {metric.key: group.spread(metric) for metric in METRICS},
                }
                for group in self.groups
            ],
            "notices": self.notices,
        }

    def _label(self, group: Group) -> str:
        if self.group_by in (None, "log.tag"):
            return group.name
        return f"{str(self.group_by).rpartition('.')[2]} = {group.name}"
