"""A user's own study: every combination of some config keys' values, from a YAML file."""

import itertools
import json
import math
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from safeflie.core.config import Config
from safeflie.core.config.loading import config_from, dotted
from safeflie.core.config.schema import Section, validate
from safeflie.core.errors import InputError
from safeflie.core.files.documents import read_yaml
from safeflie.studies.study import MAX_RUNS, Study


class Grid(Section):
    version: Literal[1] = 1
    run: Literal["fly", "train"] = "fly"
    """What each run does."""
    config: Path | None = None
    """The config to start from."""
    set: dict[str, Any] = Field(default_factory=dict)
    """Config keys that are the same in every run."""
    grid: dict[str, Any] = Field(min_length=1)
    """Config keys, each with the list of its values."""
    repeats: int = Field(3, ge=1, le=MAX_RUNS)
    """Seeds for each combination."""


def read_grid(path: Path) -> Grid:
    grid = validate(Grid, read_yaml(path), str(path))
    axes = dotted(grid.grid)
    for key, values in axes.items():
        if not isinstance(values, list) or not values:
            raise InputError(f"{path}: grid: {key} needs a list of values, as in [1, 5, 10]")
        if len({json.dumps(value, default=str) for value in values}) < len(values):
            raise InputError(f"{path}: grid: {key} lists a value twice")
        if key in dotted(grid.set):
            raise InputError(f"{path}: {key} is under both `set` and `grid`")
        if key in ("backend", "dry_run"):
            raise InputError(f"{path}: grid: {key} must be the same in all of a study; put it under `set`")
    if (count := math.prod(map(len, axes.values())) * grid.repeats) > MAX_RUNS:
        raise InputError(f"{path}: {count:,} runs are over the limit of {MAX_RUNS:,}")
    return grid


def _combinations(grid: Grid) -> dict[str, dict[str, Any]]:
    """Each variant's name, and its value of each key."""
    axes = dotted(grid.grid)
    chosen = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    return {" ".join(f"{key}={_text(value)}" for key, value in one.items()): one for one in chosen}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def with_swept_keys(study: Study, grid: Grid) -> Study:
    """Each run knows its values, so that the tables have a column for each key."""
    cells = {
        name: {key: value if type(value) in (int, float) else _text(value) for key, value in chosen.items()}
        for name, chosen in _combinations(grid).items()
    }
    return replace(study, runs=[replace(run, swept=cells[run.variant]) for run in study.runs])


def grid_configs(
    path: Path, grid: Grid, config_file: Path | None, changes: Mapping[str, Any]
) -> dict[str, Config]:
    """Each combination's config. `changes` are the user's own, from the command line."""
    axes, folder = dotted(grid.grid), path.resolve().parent
    if clash := next((key for key in changes if key in axes), None):
        raise InputError(f"{path} varies {clash}, so it cannot be set as well")
    config_file = config_file or (grid.config and folder / os.path.expanduser(grid.config))
    configs = {}
    for name, chosen in _combinations(grid).items():
        from_grid = {key: value for key, value in (dotted(grid.set) | chosen).items() if key not in changes}
        try:
            configs[name] = config_from(
                config_file, {**from_grid, **changes}, dict.fromkeys(from_grid, folder)
            )
        except InputError as error:
            raise InputError(f"{path}, {name}: {error}") from None
    return configs
