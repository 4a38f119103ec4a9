"""Settings for obstacles, and placing those that motion capture tracks."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from safeflie.core.config.schema import Coordinate, Section, Vector, lower_keys
from safeflie.core.errors import InputError

if TYPE_CHECKING:
    from safeflie.core.geometry.obstacles import Obstacle

MAX_OBSTACLES = 32
Length = Annotated[float, Field(gt=0, le=100)]

# For each type: the keys that it needs, and those that it may have.
_KEYS = {
    "cylinder": ({"centre", "radius"}, {"z"}),
    "sphere": ({"centre", "radius"}, set()),
    "box": ({"centre", "size"}, {"yaw"}),
    "gate": ({"centre", "size"}, {"bar", "yaw"}),
    "wall": ({"point", "normal"}, set()),
}
_BAR = 0.05  # m


class ObstacleConfig(Section):
    type: Literal["cylinder", "sphere", "box", "gate", "wall"]
    name: str = Field("", max_length=100)
    """What messages and figures call it."""
    centre: tuple[Coordinate, ...] | None = None
    """m; a cylinder needs only x and y. `{body: NAME}` reads it from motion capture at preflight."""
    body: str | None = Field(None, min_length=1, max_length=200)
    """The same as `centre: {body: NAME}`."""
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
            if [str(key).strip().lower() for key in centre] != ["body"] or data.get("body"):
                raise ValueError("centre needs numbers, as in [0.5, 0, 1], or {body: NAME}")
            (body,) = centre.values()
            data |= {"centre": None, "body": getattr(body, "typed", body)}  # 01 names another body than 1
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
        if self.body is not None and self.centre is not None:
            raise ValueError("give a centre or a body, not both")
        given = {"centre" if key == "body" else key for key, value in self if value is not None}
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

    def placed(self, poses: Mapping[str, tuple[Sequence[float], float]]) -> "ObstacleConfig":
        """With a fixed centre. `poses` has each body's position and yaw."""
        if self.body is None:
            return self
        position, yaw = poses.get(self.body, ((math.nan,), 0.0))
        if not math.isfinite(sum(position) + yaw):
            raise InputError(f"motion capture does not see '{self.body}', which places a {self.type}")
        fixed = {"centre": tuple(map(float, position)), "body": None, "name": self.name or self.body}
        turned = {"yaw": math.remainder((self.yaw or 0) + yaw, math.tau)} if self.size else {}
        return self.model_copy(update=fixed | turned)

    def build(self, number: int) -> "Obstacle":
        """`number` is its place in the list, from 1."""
        from safeflie.core.geometry.obstacles import Obstacle

        name = self.name or f"{self.type} {number}"
        if self.body is not None:
            raise InputError(
                f"{name} is placed by the body '{self.body}', which only motion capture can find; "
                "give its centre in numbers to fly or train without"
            )
        shape = self.model_dump(exclude={"type", "name"}, exclude_none=True)
        makers: dict[str, Any] = {
            "cylinder": Obstacle.cylinder,
            "sphere": Obstacle.sphere,
            "box": Obstacle.box,
            "gate": lambda bar=_BAR, **rest: Obstacle.gate(bar=bar, **rest),
            "wall": Obstacle.wall,
        }
        obstacle: Obstacle = makers[self.type](name=name, **shape)
        return obstacle
