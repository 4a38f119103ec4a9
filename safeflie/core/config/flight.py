"""Settings for where the drone flies, what it follows and how it is filtered."""

from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from safeflie.core.config.schema import Section, Vector, built_in_or_code, lower_keys
from safeflie.core.files.objects import names_code

if TYPE_CHECKING:
    from safeflie.core.geometry.region import Region

MAX_DURATION = 86_400.0
BUILT_IN_FILTERS = ("tube",)  # each a module of filters/
BUILT_IN_TASKS = ("figure-eight", "planar-eight", "circle", "hover", "waypoints", "goal", "gates")

Rows = tuple[tuple[float | str, ...], ...]  # of a table, with its header if it has one


class Box(Section):
    min: Vector
    """The low corner, m."""
    max: Vector
    """The high corner, m."""

    @model_validator(mode="after")
    def _ordered(self) -> "Box":
        for axis, low, high in zip("xyz", self.min, self.max, strict=True):
            if low >= high:
                raise ValueError(f"min must be below max, but {axis} runs from {low:g} to {high:g}")
        return self

    @property
    def region(self) -> "Region":
        """The bare box. `Config.free_space` has the obstacles too."""
        from safeflie.core.geometry.region import Region  # numba is slow to import

        return Region.box(self.min, self.max)

    @property
    def centre(self) -> tuple[float, float, float]:
        x, y, z = ((low + high) / 2 for low, high in zip(self.min, self.max, strict=True))
        return x, y, z


class Arena(Box):
    min: Vector = (-0.95, -0.475, 0.525)
    """The low corner, m."""
    max: Vector = (0.95, 0.0, 0.95)
    """The high corner, m."""


class LimitsConfig(Section):
    speed: float = Field(2.0, gt=0, le=10)
    """Along each axis, m/s."""
    tilt: float = Field(0.5, gt=0, le=1.0)
    """From the vertical, rad."""


def path_or_rows(given: Any) -> Any:
    """An array is rows of x, y and z. A dict, a DataFrame or a structured array names its columns."""
    if isinstance(given, str | PathLike):
        return Path(given)
    try:
        if names := getattr(getattr(given, "dtype", None), "names", None) or list(
            getattr(given, "keys", list)()
        ):
            columns = (map(float, given[name]) for name in names)
            return (tuple(map(str, names)), *zip(*columns, strict=True))
        rows = tuple(tuple(cell if isinstance(cell, str) else float(cell) for cell in row) for row in given)
        if rows and (len(rows[0]) in (3, 33) or isinstance(rows[0][0], str)):  # 33 is a row of polynomials
            return rows
    except (TypeError, ValueError, IndexError):
        pass
    raise ValueError(
        "waypoints must be a file, rows of x, y and z, or named columns of equal length, "
        "as in {t: [0, 2], x: [0, 1], y: [0, 0], z: [1, 1]}"
    )


class TaskConfig(Section):
    type: str = Field("figure-eight", max_length=4096)
    """figure-eight, planar-eight, circle, hover, waypoints, goal, gates or FILE.py:NAME."""
    duration: float | None = Field(None, gt=0, le=MAX_DURATION)
    """Of the task, s. Unset, 30 or the waypoints' time."""
    centre: Vector | None = None
    """The middle of a shape or waypoints, the polynomials' start, or the goal, m."""
    start: Vector | None = None
    """Of a race or a goal task, m."""
    size: Vector | None = None
    """Each axis's amplitude, m. One number is x's, and scales the rest."""
    period: float | None = Field(None, ge=0.5, le=MAX_DURATION)
    """One lap, s. Unset, 5; the planar eight 7.5; a race at up to 1 m/s."""
    waypoints: Path | Rows | None = None
    """A [trajectory file](tasks.md#trajectory-files), or its rows or columns."""
    drone: int | None = None
    """The id to fly, in a file of several."""
    time_scale: float = Field(1.0, ge=0.1, le=100)
    """Multiplies the reference's times."""
    yaw: Annotated[float, Field(ge=-7, le=7)] | Literal["forward"] | None = None
    """The heading in rad, or forward. Unset, the path's or the take-off's."""
    ramp: float = Field(2.0, ge=0, le=60)
    """The reference blends in over this time, s."""

    @model_validator(mode="before")
    @classmethod
    def _shorthands(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = lower_keys(data)
        if data.get("waypoints") is not None:
            data["waypoints"] = path_or_rows(data["waypoints"])
            data.setdefault("type", "waypoints")
        if isinstance(data.get("size"), str):
            with suppress(ValueError):
                data["size"] = float(data["size"])
        if isinstance(size := data.get("size"), int | float):
            kind = str(data.get("type", "figure-eight")).lower()
            data["size"] = [size, size / 4, size / 4] if kind.startswith("figure") else [size, size, 0]
        return data

    @field_validator("type")
    @classmethod
    def _known_type(cls, value: str) -> str:
        return built_in_or_code(value if names_code(value) else value.replace("_", "-"), BUILT_IN_TASKS)

    @field_validator("yaw", mode="wrap")
    @classmethod
    def _an_angle(cls, value: Any, validate: Any) -> Any:
        with suppress(ValueError):
            if not isinstance(value, bool):
                return validate(value.strip().lower() if isinstance(value, str) else value)
        raise ValueError("must be forward, or an angle in radians between -7 and 7")

    @model_validator(mode="after")
    def _waypoints_match_type(self) -> "TaskConfig":
        if (self.type == "waypoints") != (self.waypoints is not None):
            raise ValueError("type 'waypoints' and a waypoints file go together")
        return self


class FilterConfig(Section):
    enabled: bool = True
    """Off, the task's proposals are only clipped."""
    type: str = Field("tube", min_length=1, max_length=4096)
    """tube, or [your own](filters.md) as FILE.py:NAME."""
    backstop: bool = True
    """The tube filter checks your own's answers. Off, the task is not certified."""
    objective: Literal["multi-step", "one-step", "regularised"] = "multi-step"
    """What it minimises."""
    lookahead: int = Field(10, ge=1, le=50)
    """M, the objective's steps."""
    decay: float | None = Field(None, ge=0.1, le=1)
    """Step j weighs decay**j. Unset, 0.85, rising to 0.95 with agility."""
    weights: tuple[Annotated[float, Field(gt=0, le=1e3)], ...] | None = None
    """M weights, replacing decay**j."""
    smoothing: float | None = Field(None, ge=0, le=1e3)
    """Weight on changes of input. Unset, 1 if regularised or while a correction is coming."""
    predict: Literal["rollout", "plan"] = "rollout"
    """Look ahead along the unfiltered rollout, or the last certified plan."""
    slew: float | None = Field(None, gt=0, allow_inf_nan=True)
    """The jerk's limit, m/s³. Unset, the model's."""
    horizon: float = Field(1.2, ge=0.4, le=3)
    """Every plan stops within this, s."""

    @field_validator("type")
    @classmethod
    def _known_type(cls, value: str) -> str:
        return built_in_or_code(value, BUILT_IN_FILTERS)

    @property
    def is_users(self) -> bool:
        return names_code(self.type)

    @property
    def certifies(self) -> bool:
        """Whether a filter with a guarantee has the last word in the task."""
        return self.enabled and (self.backstop or not self.is_users)

    def looking(self, lookahead: int) -> "FilterConfig":
        """The same but for M. Weights that are given are cut to it, or their last is repeated."""
        weights = self.weights and (*self.weights, *self.weights[-1:] * lookahead)[:lookahead]
        return self.model_copy(update={"lookahead": lookahead, "weights": weights})


class PidConfig(Section):
    kp: float = Field(8.0, ge=0, le=1e3)
    """1/s²."""
    kd: float = Field(5.5, ge=0, le=1e3)
    """1/s."""
    ki: float = Field(0.5, ge=0, le=1e3)
    """1/s³."""


class LogConfig(Section):
    tag: str = Field("", max_length=200)
    """A label to group flights by."""
    note: str = Field("", max_length=10_000)
    """Free text."""
