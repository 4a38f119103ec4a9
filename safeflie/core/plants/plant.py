"""A smooth model with its limits: all that the nonlinear filter needs to know."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.errors import InputError, nearest

MAX_STATES = 16  # the tube's synthesis grows with the sixth power of this
MAX_INPUTS = 8
MAX_HORIZON = 100


@dataclass(frozen=True, eq=False)
class Plant:
    dynamics: Callable[[Array, Array, Array], None]
    """`dynamics(state, input, rate)` writes the state's time derivative into `rate`. numba compiles it."""
    states: Mapping[str, tuple[float, float]]
    """Each state's name, with its lower and upper limit."""
    inputs: Mapping[str, tuple[float, float]]
    """Each input's name, with its lower and upper limit."""
    dt: float
    """Between inputs, s. The filter's model is one Runge-Kutta step of this length."""
    disturbance: Sequence[float]
    """For each state, the most by which one step of the real plant differs from the model's."""
    rest: Mapping[str, float] = field(default_factory=dict)
    """The states and inputs of an equilibrium inside the limits. Those left out are zero."""
    horizon: int = 20
    """Steps in a plan."""
    damping: float = 1e-4
    """The weight that holds a plan's later inputs near the last plan's. At the default the correction is the
    least possible. With many inputs, 0.1 to 1 is several times faster, and corrects a little earlier."""

    def __post_init__(self) -> None:
        if not (0 < len(self.states) <= MAX_STATES and 0 < len(self.inputs) <= MAX_INPUTS):
            raise InputError(f"a plant has 1 to {MAX_STATES} states and 1 to {MAX_INPUTS} inputs")
        if len(set(self.names)) < len(self.names):
            raise InputError("a state and an input have the same name")
        if not (0 < self.dt < np.inf and 2 <= self.horizon <= MAX_HORIZON):
            raise InputError(f"dt must be positive, and the horizon from 2 to {MAX_HORIZON} steps")
        if not 1e-6 <= self.damping <= 10:
            raise InputError(f"damping must be from 1e-6 to 10, not {self.damping:g}")
        for name in self.rest:
            if name not in self.names:
                raise InputError(f"rest: unknown name '{name}' (did you mean '{nearest(name, self.names)}'?)")
        for name, (low, high), rest in zip(self.names, self.limits.T, self.rest_point, strict=True):
            if not -np.inf < low < high < np.inf:
                raise InputError(f"{name} needs finite limits with the lower first, not ({low:g}, {high:g})")
            if not low < rest < high:
                raise InputError(f"at rest {name} is {rest:g}, which is not inside ({low:g}, {high:g})")
        bound = np.asarray(self.disturbance, float)
        if bound.shape != (self.size,) or not np.all(np.isfinite(bound) & (bound >= 0)):
            raise InputError(f"disturbance needs {self.size} finite numbers, none of them negative")

    @property
    def size(self) -> int:
        return len(self.states)

    @property
    def names(self) -> list[str]:
        """A *point* is the states and then the inputs, in this order."""
        return [*self.states, *self.inputs]

    @cached_property
    def limits(self) -> Array:
        """The lowest and the highest point."""
        return np.array([*self.states.values(), *self.inputs.values()], float).T.copy()

    @property
    def state_limits(self) -> Array:
        return self.limits[:, : self.size]

    @property
    def input_limits(self) -> Array:
        return self.limits[:, self.size :]

    @property
    def rest_point(self) -> Array:
        return np.array([self.rest.get(name, 0.0) for name in self.names], float)

    def clip(self, inputs: Array) -> Array:
        return np.minimum(np.maximum(inputs, self.limits[0, self.size :]), self.limits[1, self.size :])

    def violates(self, states: Array) -> Array:
        """Whether each state is outside a limit, or not a number."""
        low, high = self.state_limits
        return ~((states >= low) & (states <= high)).all(axis=-1)
