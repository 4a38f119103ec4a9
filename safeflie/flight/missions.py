"""Missions: what is asked of the tick, and when."""

from collections.abc import Callable
from typing import Protocol

from safeflie.core.arrays import Array
from safeflie.core.drone.model import POSITION
from safeflie.core.records.fields import Phase
from safeflie.flight.setup import Setup
from safeflie.flight.supervisor import Fault, Signal
from safeflie.flight.tick import Tick

LOOK_TIME = 0.3  # s on the ground before take-off, for the first poses to arrive
WAIT_TIME = 15.0  # s for which a take-off waits for an obstacle to pass
HOLD_TIME = 0.5  # s of hover before and after the task


class Mission(Protocol):
    def step(self, tick: Tick, row: Array) -> bool:
        """Called after each tick with its record; must not block. False lands the drone and ends the loop."""


MakeMission = Callable[[Setup], Mission]


class FlyTask:
    """Take off, fly the task once, and land."""

    def __init__(self) -> None:
        self._flown = self.done = False  # the task has begun; it has ended
        self._held = self._waited = 0.0

    def step(self, tick: Tick, row: Array) -> bool:
        self.done |= self._flown and tick.phase == Phase.HOLD
        if tick.phase == Phase.IDLE and tick.t >= LOOK_TIME:
            self._waited += tick.model.dt
            if self._waited > WAIT_TIME or not tick.flight.lookout.is_in_the_way(tick.state[:, POSITION]):
                tick.request(Signal.TAKE_OFF)
        elif tick.phase == Phase.HOLD:
            self._held += tick.model.dt
            if self._held >= HOLD_TIME:
                tick.request(Signal.LAND if self._flown else Signal.START)
                self._flown, self._held = True, 0.0
        return tick.phase not in (Phase.LANDED, Phase.STOPPED)


class FlyUntilHeld:
    """FlyTask under an operator's eye. Once they end the task with a hold, the rest of the flight is theirs."""

    def __init__(self, setup: Setup) -> None:
        self._task: FlyTask | None = FlyTask()

    def step(self, tick: Tick, row: Array) -> bool:
        if tick.flight.task_cut_short:
            self._task = None
        if self._task is None:
            return tick.phase not in (Phase.LANDED, Phase.STOPPED)
        landing = tick.phase in (Phase.DESCENT, Phase.TOUCHDOWN, Phase.LANDED)
        if landing and not (tick.faults or self._task.done):
            tick.fail(Fault.INTERRUPTED, "landed before the task began")
        return self._task.step(tick, row)
