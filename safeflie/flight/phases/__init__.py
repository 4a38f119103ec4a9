"""One small object for each phase. It is made on entering the phase, and dropped on leaving it."""

from safeflie.core.records.fields import Phase
from safeflie.flight.phases.base import Behaviour, Passive, Relieved
from safeflie.flight.phases.cruise import Climb, FlyingTask, Hold, Transit
from safeflie.flight.phases.landing import Blind, Descent, Touchdown
from safeflie.flight.phases.take_off import Probe, Spool

BEHAVIOURS: dict[Phase, type[Behaviour]] = {
    Phase.IDLE: Passive,
    Phase.SPOOL: Spool,
    Phase.PROBE: Probe,
    Phase.CLIMB: Climb,
    Phase.TRANSIT: Transit,
    Phase.HOLD: Hold,
    Phase.TASK: FlyingTask,
    Phase.DESCENT: Descent,
    Phase.TOUCHDOWN: Touchdown,
    Phase.LANDED: Passive,
    Phase.BLIND: Blind,
    Phase.STOPPED: Passive,
    Phase.RELIEVED: Relieved,
}
