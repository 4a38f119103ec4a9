"""What a study is: a list of runs, and their results."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.errors import InputError, RunError, nearest

MAX_RUNS = 10_000

Metrics = dict[str, Any]
Job = Callable[
    [dict[str, Any], Path], Metrics
]  # does one run from its settings, and may write into the folder


class CutShortError(RunError):
    """A flight that must be flown again. Its violations count all the same."""

    def __init__(self, message: str, metrics: Metrics) -> None:
        super().__init__(message)
        self.metrics = metrics


@dataclass(frozen=True)
class Run:
    variant: str
    repeat: int  # which seed or start
    settings: dict[str, Any]  # plain data that settles the result
    part: str = ""  # tells apart runs of one variant and repeat that measure different things
    swept: dict[str, Any] = field(default_factory=dict)  # in a grid, the value of each key that varies

    @property
    def key(self) -> tuple[str, str]:
        return self.variant, f"{self.part}-{self.repeat}" if self.part else str(self.repeat)


@dataclass(frozen=True)
class Result:
    run: Run
    folder: Path
    metrics: Metrics = field(default_factory=dict)
    error: str | None = None
    bad_input: bool = False  # whether the error lies in what the user gave

    def by_filter(self) -> list["Result"]:
        """A policy that flew behind several filters has a result for each, with a folder within its own."""
        run, flights = self.run, self.metrics.get("behind", {})
        return [
            Result(
                replace(run, variant=behind(run.variant, name), swept=run.swept | {"behind": name}),
                self.folder / f"behind-{number}",
                metrics,
            )
            for number, (name, metrics) in enumerate(flights.items())
        ] or [self]

    def traces(self) -> dict[str, Array]:
        with np.load(self.folder / "traces.npz", allow_pickle=False) as stored:
            return dict(stored)


def behind(variant: str, safety_filter: str) -> str:
    return f"{variant} behind {safety_filter}"


def save_traces(folder: Path, **traces: Any) -> None:
    np.savez_compressed(folder / "traces.npz", **traces)


Groups = dict[str, list[Result]]  # the finished runs of each variant


@dataclass(frozen=True)
class Study:
    name: str
    job: Job  # a function of a module, so that other processes can import it
    runs: Sequence[Run]
    prepare: Callable[[], object] | None = None  # fills the caches once, before the workers race to


def interleave(
    variants: Mapping[str, Any], repeats: int, settings: Callable[[Any, int], dict[str, Any]]
) -> list[Run]:
    """Every variant once, then every variant again, so that drift and interruptions touch them all alike."""
    if not 0 < len(variants) * repeats <= MAX_RUNS:
        raise InputError(f"a study has 1 to {MAX_RUNS:,} runs, not {len(variants) * repeats:,}")
    return [
        Run(name, repeat, settings(variant, repeat))
        for repeat in range(repeats)
        for name, variant in variants.items()
    ]


def choose(variants: Mapping[str, Any], wanted: Iterable[str]) -> dict[str, Any]:
    """The `wanted` variants, or all if none is named."""
    names = {name.lower(): name for name in variants}
    typed = [name.strip().lower() for name in wanted]
    for name in typed:
        if name not in names:
            raise InputError(
                f"unknown variant '{name}' (did you mean '{names[nearest(name, names)]}'?); "
                f"there are {', '.join(variants)}"
            )
    return {name: variant for name, variant in variants.items() if not typed or name.lower() in typed}
