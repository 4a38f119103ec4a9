"""Which phase follows which, and what each fault does. No clock and no I/O."""

from enum import Enum, IntEnum, auto

from safeflie.core.record import Phase


class Signal(Enum):
    # Asked for by the operator or a mission.
    TAKE_OFF = auto()
    GO_TO = auto()
    START = auto()
    HOLD = auto()
    LAND = auto()
    STOP = auto()
    # Seen by the tick: the present phase has done its job.
    DONE = auto()
    # From the fault table only.
    DESCEND_BLIND = auto()


class Fault(Enum):
    CONTROLLER_FAILED = auto()
    NO_LIFT = auto()
    NOT_SETTLED = auto()
    POSE_LOST = auto()
    TUMBLE = auto()
    INTERRUPTED = auto()
    EMERGENCY_STOP = auto()


class Action(IntEnum):
    """In order of precedence."""

    NONE = 0
    LAND = 1  # on the baseline controller, through the filter
    DESCEND_BLIND = 2
    STOP = 3


ACTIONS: dict[Fault, Action] = {
    Fault.CONTROLLER_FAILED: Action.LAND,
    Fault.NO_LIFT: Action.LAND,
    Fault.NOT_SETTLED: Action.LAND,
    Fault.INTERRUPTED: Action.LAND,
    Fault.POSE_LOST: Action.DESCEND_BLIND,
    Fault.TUMBLE: Action.STOP,
    Fault.EMERGENCY_STOP: Action.STOP,
}

ON_GROUND = (Phase.IDLE, Phase.LANDED, Phase.STOPPED)
CERTIFIED = (Phase.CLIMB, Phase.TRANSIT, Phase.HOLD, Phase.TASK, Phase.DESCENT)

TRANSITIONS: dict[tuple[Phase, Signal], Phase] = {
    (Phase.IDLE, Signal.TAKE_OFF): Phase.SPOOL,
    (Phase.LANDED, Signal.TAKE_OFF): Phase.SPOOL,
    (Phase.SPOOL, Signal.DONE): Phase.CLIMB,
    (Phase.SPOOL, Signal.LAND): Phase.TOUCHDOWN,
    (Phase.CLIMB, Signal.DONE): Phase.TRANSIT,
    (Phase.TRANSIT, Signal.DONE): Phase.HOLD,
    (Phase.HOLD, Signal.GO_TO): Phase.TRANSIT,
    (Phase.HOLD, Signal.START): Phase.TASK,
    (Phase.TASK, Signal.DONE): Phase.HOLD,
    (Phase.TASK, Signal.HOLD): Phase.HOLD,
    (Phase.TASK, Signal.GO_TO): Phase.TRANSIT,
    **{(phase, Signal.LAND): Phase.DESCENT for phase in (Phase.CLIMB, Phase.TRANSIT, Phase.HOLD, Phase.TASK)},
    (Phase.DESCENT, Signal.DONE): Phase.TOUCHDOWN,
    (Phase.TOUCHDOWN, Signal.DONE): Phase.LANDED,
    **{(phase, Signal.DESCEND_BLIND): Phase.BLIND for phase in (Phase.SPOOL, *CERTIFIED, Phase.TOUCHDOWN)},
    (Phase.BLIND, Signal.DONE): Phase.LANDED,
    **{(phase, Signal.STOP): Phase.STOPPED for phase in Phase if phase != Phase.STOPPED},
}

_SIGNALS = {Action.LAND: Signal.LAND, Action.DESCEND_BLIND: Signal.DESCEND_BLIND, Action.STOP: Signal.STOP}


def following(phase: Phase, signal: Signal) -> Phase | None:
    """The phase that `signal` leads to, or None if it means nothing in `phase`."""
    return TRANSITIONS.get((phase, signal))


def signal_for(fault: Fault) -> Signal | None:
    return _SIGNALS.get(ACTIONS[fault])
