"""A user's own study, from a YAML file: named variants, combinations of config keys' values, and filters."""

import itertools
import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field, field_validator

from safeflie.core.config import Config, to_plain
from safeflie.core.config.loading import config_from, dotted
from safeflie.core.config.schema import Section, validate
from safeflie.core.errors import InputError
from safeflie.core.files.documents import read_yaml
from safeflie.studies.flights import Fly, flight_study
from safeflie.studies.learning import learning_study
from safeflie.studies.study import MAX_RUNS, Study, behind, choose
from safeflie.studies.variants import DRONE_FILTERS

Changes = dict[str, Any]  # by dotted config keys


class Grid(Section):
    version: Literal[1] = 1
    run: Literal["fly", "train"] = "fly"
    """What each run does."""
    config: Path | None = None
    """The config to start from."""
    set: Changes = Field(default_factory=dict)
    """Config keys that are the same in every run, unless a variant or a filter has its own."""
    variants: dict[str, Changes] = Field(default_factory=dict)
    """Names, each with its config keys."""
    grid: dict[str, Any] = Field(default_factory=dict)
    """Config keys, each with the list of its values."""
    behind: dict[str, Changes] = Field(default_factory=dict)
    """The filters to fly each policy behind: names with their `filter` keys, or a list of `study chatter`'s."""
    repeats: int = Field(3, ge=1, le=MAX_RUNS)
    """Seeds for each combination."""

    @field_validator("variants", "behind", mode="before")
    @classmethod
    def _named(cls, given: Any) -> Any:
        if isinstance(given, list) and all(isinstance(name, str) for name in given):
            return {name: own for typed in given for name, own in choose(DRONE_FILTERS, [typed]).items()}
        if isinstance(given, dict):
            return {
                str(name): dotted(own) if isinstance(own, dict) else own or {} for name, own in given.items()
            }
        return given


class _Cell(NamedTuple):
    changes: Changes
    swept: dict[str, Any]  # its columns in the tables


def grid_study(
    path: Path, config_file: Path | None, changes: Changes, repeats: int | None, only: Sequence[str], fly: Fly
) -> Study:
    """`changes` are the user's own, from the command line."""
    grid, folder = validate(Grid, read_yaml(path), str(path)), path.resolve().parent
    _check(path, grid, changes)
    config_file = config_file or (grid.config and folder / os.path.expanduser(grid.config))

    def config(name: str, own: Changes) -> Config:
        from_grid = {key: value for key, value in (dotted(grid.set) | own).items() if key not in changes}
        try:
            return config_from(config_file, from_grid | changes, dict.fromkeys(from_grid, folder))
        except InputError as error:
            raise InputError(f"{path}, {name}: {error}") from None

    cells, title, repeats = choose(_cells(grid), only), f"grid ({grid.run})", repeats or grid.repeats
    configs = {name: config(name, cell.changes) for name, cell in cells.items()}
    if grid.run == "fly":
        study = flight_study(title, configs, repeats, fly)
    else:
        filters = {}
        for name, own in grid.behind.items():  # as the config has them, so that files are found from anywhere
            plain = dotted(to_plain(config(name, next(iter(cells.values())).changes | own)))
            filters[name] = {key: plain.get(key, value) for key, value in own.items()}
        study = learning_study(title, configs, repeats, fly, filters)
    return replace(study, runs=[replace(run, swept=cells[run.variant].swept) for run in study.runs])


def _check(path: Path, grid: Grid, changes: Mapping[str, Any]) -> None:
    axes, named = dotted(grid.grid), {key for own in grid.variants.values() for key in own}
    of_filters = {key for own in grid.behind.values() for key in own}
    if not (axes or grid.variants or grid.behind):
        raise InputError(f"{path}: nothing varies; give `grid`, `variants` or `behind`")
    for key, values in axes.items():
        if not isinstance(values, list) or not values:
            raise InputError(f"{path}: grid: {key} needs a list of values, as in [1, 5, 10]")
        if len({json.dumps(value, default=str) for value in values}) < len(values):
            raise InputError(f"{path}: grid: {key} lists a value twice")
    overruled = of_filters if grid.run == "fly" else set()  # in training, the others are the learner's filter
    for keys, problem in (
        (axes.keys() & dotted(grid.set), "is under both `set` and `grid`"),
        (axes.keys() & named, "is under both `variants` and `grid`"),
        (overruled & {*axes, *named}, "varies, but `behind` sets it too"),
        (
            {key for key in of_filters if not key.startswith("filter.")},
            "is under `behind`, which takes only `filter` keys",
        ),
        ({*axes, *named} & {"backend", "dry_run"}, "must be the same in all of a study; put it under `set`"),
        ({*axes, *named, *overruled} & changes.keys(), "varies, so it cannot be set as well"),
    ):
        if keys:
            raise InputError(f"{path}: {min(keys)} {problem}")
    count = math.prod(len(each) or 1 for each in (*axes.values(), grid.variants, grid.behind)) * grid.repeats
    if count > MAX_RUNS:
        raise InputError(f"{path}: {count:,} runs are over the limit of {MAX_RUNS:,}")


def _cells(grid: Grid) -> dict[str, _Cell]:
    """Each variant with each combination of values and, unless it is trained first, with each filter."""
    axes, cells = dotted(grid.grid), {}
    for (variant, own), *values in itertools.product((grid.variants or {"": {}}).items(), *axes.values()):
        chosen = dict(zip(axes, values, strict=True))
        swept = {key: value if type(value) in (int, float) else _text(value) for key, value in chosen.items()}
        name = " ".join([variant, *(f"{key}={value}" for key, value in swept.items())]).strip() or "policy"
        cells[name] = _Cell(own | chosen, ({"variant": variant} if variant else {}) | swept)
    if grid.run == "train" or not grid.behind:
        return cells
    return {
        behind(name, one): _Cell(cell.changes | own, cell.swept | {"behind": one})
        for name, cell in cells.items()
        for one, own in grid.behind.items()
    }


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)
