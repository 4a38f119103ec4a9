"""What a controller may output, and the acceleration and yaw rate that each kind of action proposes.

To add a kind, write a module here with a `KIND`, and give its type a public name in `safeflie/__init__.py`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from safeflie.core.drone.attitude import Motion, Posture
from safeflie.core.drone.model import DroneModel

Proposal = tuple[float, float, float, float]  # m/s² along x, y and z, gravity excluded, and rad/s of yaw


class ActionKind(NamedTuple):
    """A yaw rate of NaN, in an action or its proposal, leaves the heading to the task."""

    name: str  # in descriptions and tasks
    hover: Any  # the action that holds still: a NamedTuple of four floats, whose type stands for the kind
    propose: Callable[[Any, Posture, Motion], Proposal]  # a kernel
    span: Callable[[DroneModel], Any]  # how far each number may go from `hover` within the model's limits
    turning: str  # the field that turns the nose, which a network may leave out
