"""What the tick asks of a controller."""

from typing import NamedTuple, Protocol

from safeflie.core.arrays import Array

PREVIEW = 0.6  # s of reference that a controller may see beyond the step it is asked about


class Situation(NamedTuple):
    time: float  # s into the task
    state: Array  # (3, n), the estimate; core/drone/model.py names its columns
    reference: Array  # (steps, 3, 3) from now on, one row a step, to PREVIEW past the last step asked about
    bounds: Array  # (3, 2), the walls in force
    planned: Array | None = None  # (count, 3, n), states to look ahead along; None to roll out on the model


class Controller(Protocol):
    def reset(self) -> None:
        """A task begins."""

    def propose(self, situation: Situation, count: int) -> Array:
        """(count, 3) accelerations, gravity excluded: for now, and what it expects to ask for in the next steps.

        Only the first may change the controller's own state.
        """


class ControllerError(Exception):
    """A controller raised, or returned something other than three finite numbers."""
