"""Settings for obstacles, and placing those that motion capture tracks."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from safeflie.core.config.flight import Rows, path_or_rows
from safeflie.core.config.schema import Coordinate, Section, Vector, lower_keys
from safeflie.core.errors import InputError
from safeflie.core.files.objects import is_code, keep

if TYPE_CHECKING:
    from safeflie.core.geometry.obstacles import Obstacle

MAX_OBSTACLES = 32
Length = Annotated[float, Field(gt=0, le=100)]
Place = tuple[tuple[float, float, float], float]  # a rigid body's position and yaw

# For each type: the keys that it needs, and those that it may have.
_KEYS = {
    "cylinder": ({"centre", "radius"}, {"z", "speed"}),
    "sphere": ({"centre", "radius"}, {"speed"}),
    "box": ({"centre", "size"}, {"yaw", "speed"}),
    "gate": ({"centre", "size"}, {"bar", "yaw", "speed"}),
    "wall": ({"point", "normal"}, set()),
}
_BAR = 0.05  # m


class ObstacleConfig(Section):
    type: Literal["cylinder", "sphere", "box", "gate", "wall"]
    name: str = Field("", max_length=100)
    """What messages and figures call it."""
    centre: tuple[Coordinate, ...] | None = None
    """m; a cylinder needs only x and y. Or `{body: NAME}`, `{path: FILE}`, or both."""
    body: str | None = Field(None, min_length=1, max_length=200)
    """The rigid body of motion capture that is its centre."""
    path: str | Rows | None = None
    """Where it is at each time, if no camera follows it: FILE.py:NAME or a trajectory file."""
    speed: float | None = Field(None, gt=0, le=10)
    """That none of its points exceeds, m/s. Unset, it must stay put."""
    placed_by: tuple[str, float] | None = None
    """Written by preflight: the body that gave `centre`, and its yaw."""
    radius: Length | None = None
    """Of a cylinder or a sphere, m."""
    z: tuple[Coordinate, Coordinate] | None = None
    """The heights of a cylinder's ends, m. By default it has none."""
    size: tuple[Length, ...] | None = None
    """A box's length, width and height, or the width and height of a gate's opening, m."""
    bar: Length | None = None
    """The thickness of a gate's bars, m. By default 0.05."""
    yaw: float | None = Field(None, ge=-2 * math.pi, le=2 * math.pi)
    """Of a box or a gate, rad. A tracked body's own yaw is added to it."""
    point: Vector | None = None
    """Any point of a wall, m."""
    normal: Vector | None = None
    """Of a wall, pointing into free space."""

    @model_validator(mode="before")
    @classmethod
    def _tracked_centre(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = lower_keys(data)
        if isinstance(centre := data.get("centre"), dict):
            centre = lower_keys(centre)
            if not centre or centre.keys() - {"body", "path"} or any(map(data.get, centre)):
                raise ValueError("centre needs numbers, as in [0.5, 0, 1], {body: NAME} or {path: FILE}")
            data |= {"centre": None} | centre
        if (path := data.get("path")) is not None:
            path = keep(path) if is_code(path) else path_or_rows(path)
            data["path"] = path if isinstance(path, tuple) else str(path)
        if hasattr(body := data.get("body"), "typed"):
            data["body"] = body.typed  # 01 names another body than 1
        return data

    @field_validator("z")
    @classmethod
    def _ordered(cls, z: tuple[float, float] | None) -> tuple[float, float] | None:
        if z is not None and z[0] >= z[1]:
            raise ValueError("needs the low end first, and then a higher one")
        return z

    @model_validator(mode="after")
    def _suits_its_type(self) -> "ObstacleConfig":
        needed, optional = _KEYS[self.type]
        if self.centre is not None and (self.body is not None or self.path is not None):
            raise ValueError(f"give a centre or a {'body' if self.body else 'path'}, not both")
        if self.path is not None and self.speed is None and self.type != "wall":
            raise ValueError("one on a path needs a speed: the most that it reaches, in m/s")
        centred = ("body", "path", "placed_by")
        given = {"centre" if key in centred else key for key, value in self if value is not None}
        if missing := sorted(needed - given):
            raise ValueError(f"a {self.type} needs {' and '.join(missing)}")
        if extra := sorted(given - needed - optional - {"type", "name"}):
            raise ValueError(
                f"a {self.type} has no {extra[0]}; it takes {', '.join(sorted(needed | optional))}"
            )
        if self.centre is not None and len(self.centre) not in ((2, 3) if self.type == "cylinder" else (3,)):
            raise ValueError(
                f"the centre of a {self.type} needs {'two' if self.type == 'cylinder' else 'three'} numbers"
            )
        if self.size is not None and len(self.size) != (2 if self.type == "gate" else 3):
            sizes = "a width and a height" if self.type == "gate" else "three numbers"
            raise ValueError(f"the size of a {self.type} needs {sizes}")
        if self.normal is not None and math.hypot(*self.normal) < 1e-6:
            raise ValueError("the normal of a wall cannot be zero")
        return self

    @property
    def followed_body(self) -> str | None:
        return self.body or (self.placed_by[0] if self.placed_by else None)

    def key(self, number: int) -> str:
        """What a backend calls it. `number` is its place in the list, from 1."""
        return self.followed_body or f"obstacle {number}"

    def label(self, number: int) -> str:
        return self.name or self.body or f"{self.type} {number}"

    def height_and_yaw(self, z: float, yaw: float) -> tuple[float, float]:
        """Of its centre, from its body's. A cylinder keeps its own heights, and what is round has no yaw."""
        if self.type == "cylinder":
            return sum(self.z or ()) / 2, 0.0
        return z, (self.yaw or 0) - (self.placed_by[1] if self.placed_by else 0) + yaw if self.size else 0.0

    def at(self, position: Sequence[float], yaw: float = 0.0) -> "ObstacleConfig":
        """Fixed where it is when its body has this pose."""
        fixed = dict.fromkeys(("body", "path", "speed", "placed_by")) | {
            "centre": tuple(map(float, position))
        }
        turned = {"yaw": math.remainder(self.height_and_yaw(0, yaw)[1], math.tau)} if self.size else {}
        return self.model_copy(update=fixed | turned | {"name": self.name or self.body or ""})

    def placed(self, poses: Mapping[str, tuple[Sequence[float], float]]) -> "ObstacleConfig":
        """With a fixed centre, unless it has a speed. `poses` has each body's position and yaw."""
        if self.body is None:
            return self
        position, yaw = poses.get(self.body, ((math.nan,), 0.0))
        if not math.isfinite(sum(position) + yaw):
            raise InputError(f"motion capture does not see '{self.body}', which places a {self.type}")
        return (
            self if self.speed else self.at(position, yaw).model_copy(update={"placed_by": (self.body, yaw)})
        )

    def shape(self, number: int) -> "Obstacle":
        """At the origin."""
        return self.at((0, 0, 0)).build(number).moving(self.speed or 0)

    def build(self, number: int) -> "Obstacle":
        from safeflie.core.geometry.obstacles import Obstacle

        name = self.label(number)
        if self.body is not None:
            raise InputError(
                f"{name} is placed by the body '{self.body}', which only motion capture can find; "
                f"give {'it a path too' if self.speed else 'its centre in numbers'} to fly or train without"
            )
        shape = self.model_dump(exclude={"type", "name", "speed", "placed_by"}, exclude_none=True)
        makers: dict[str, Any] = {
            "cylinder": Obstacle.cylinder,
            "sphere": Obstacle.sphere,
            "box": Obstacle.box,
            "gate": lambda bar=_BAR, **rest: Obstacle.gate(bar=bar, **rest),
            "wall": Obstacle.wall,
        }
        obstacle: Obstacle = makers[self.type](name=name, **shape)
        return obstacle
