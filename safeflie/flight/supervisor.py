"""Which phase follows which, and what each fault does. No clock and no I/O."""

from enum import Enum, IntEnum, auto

from safeflie.core.records.fields import Phase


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
    YIELD = auto()


class Fault(Enum):
    CONTROLLER_FAILED = auto()  # it raised, hung, or gave no three finite numbers
    OVERRUN = auto()
    INTERRUPTED = auto()
    NOT_ARMED = auto()
    NO_LIFT = auto()
    NOT_SETTLED = auto()
    MODEL_ERROR = auto()
    NEAR_WALL = auto()
    LOW_BATTERY = auto()
    RADIO_LOST = auto()
    POSE_LOST = auto()
    LOOP_SILENT = auto()
    RADIO_GONE = auto()
    FIRMWARE_STOP = auto()
    TUMBLE = auto()
    EMERGENCY_STOP = auto()


class Action(IntEnum):
    """In order of precedence. Only the next take-off clears a fault."""

    LAND = 1  # on the baseline controller, through the filter
    DESCEND_BLIND = 2  # brake and sink on the model and the learnt trim, then cut the thrust
    YIELD = 3  # to the guardian
    STOP = 4  # motors off, for good


ACTIONS: dict[Fault, Action] = {
    Fault.CONTROLLER_FAILED: Action.LAND,
    Fault.OVERRUN: Action.LAND,
    Fault.INTERRUPTED: Action.LAND,
    Fault.NOT_ARMED: Action.LAND,
    Fault.NO_LIFT: Action.LAND,
    Fault.NOT_SETTLED: Action.LAND,
    Fault.MODEL_ERROR: Action.LAND,
    Fault.NEAR_WALL: Action.LAND,
    Fault.LOW_BATTERY: Action.LAND,
    Fault.RADIO_LOST: Action.LAND,  # in case it comes back
    Fault.POSE_LOST: Action.DESCEND_BLIND,
    Fault.LOOP_SILENT: Action.YIELD,
    Fault.RADIO_GONE: Action.STOP,
    Fault.FIRMWARE_STOP: Action.STOP,
    Fault.TUMBLE: Action.STOP,
    Fault.EMERGENCY_STOP: Action.STOP,
}

# Reported to the tick between its steps. It finds the others itself, so a replay finds them again.
EXTERNAL = (Fault.OVERRUN, Fault.INTERRUPTED, Fault.NOT_ARMED)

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
    **{
        (phase, Signal.YIELD): Phase.RELIEVED
        for phase in (Phase.SPOOL, *CERTIFIED, Phase.TOUCHDOWN, Phase.BLIND)
    },
    (Phase.RELIEVED, Signal.DONE): Phase.LANDED,
    **{(phase, Signal.STOP): Phase.STOPPED for phase in Phase if phase != Phase.STOPPED},
}

# A dry run never leaves the ground, so it goes straight to where each move would end.
DRY_SHORTCUTS = {
    Phase.SPOOL: Phase.HOLD,
    Phase.TRANSIT: Phase.HOLD,
    Phase.DESCENT: Phase.LANDED,
    Phase.BLIND: Phase.LANDED,
}


def following(phase: Phase, signal: Signal) -> Phase | None:
    """The phase that `signal` leads to, or None if it means nothing in `phase`."""
    return TRANSITIONS.get((phase, signal))


def signal_for(fault: Fault) -> Signal:
    return Signal[ACTIONS[fault].name]
