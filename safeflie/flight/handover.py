"""The task flown by itself under an operator's eye."""

from safeflie.core.arrays import Array
from safeflie.core.record import Phase
from safeflie.flight.missions import FlyTask
from safeflie.flight.setup import Setup
from safeflie.flight.tick import Tick


class FlyUntilHeld:
    """Takes off, flies the task and lands. Once the operator asks to hold, the rest of the flight is theirs."""

    def __init__(self, setup: Setup) -> None:
        self._task: FlyTask | None = FlyTask()

    def step(self, tick: Tick, row: Array) -> bool:
        if any(event.kind == "request" and event.name == "hold" for event in tick.events):
            self._task = None
        if self._task is None:
            return tick.phase not in (Phase.LANDED, Phase.STOPPED)
        return self._task.step(tick, row)
