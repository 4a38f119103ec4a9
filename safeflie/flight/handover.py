"""The task flown by itself under an operator's eye."""

from safeflie.core.arrays import Array
from safeflie.core.records.fields import Phase
from safeflie.flight.missions import FlyTask
from safeflie.flight.setup import Setup
from safeflie.flight.supervisor import Fault
from safeflie.flight.tick import Tick


class FlyUntilHeld:
    """Takes off, flies the task and lands. Once the operator asks to hold, the rest of the flight is theirs."""

    def __init__(self, setup: Setup) -> None:
        self._task: FlyTask | None = FlyTask()

    def step(self, tick: Tick, row: Array) -> bool:
        if tick.flight.task_cut_short and tick.phase in (Phase.HOLD, Phase.TRANSIT):
            self._task = None
        landing = tick.phase in (Phase.DESCENT, Phase.TOUCHDOWN, Phase.LANDED)
        if landing and not tick.faults and self._task is not None and not self._task.done:
            tick.fail(Fault.INTERRUPTED, "landed before the task was done")
        if self._task is None:
            return tick.phase not in (Phase.LANDED, Phase.STOPPED)
        return self._task.step(tick, row)
