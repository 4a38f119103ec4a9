"""How a flight ended. The words are stored in logs and never change."""

from enum import Enum


class Outcome(str, Enum):
    COMPLETED = "completed"  # it flew, finished every task that it began, and landed with no fault
    CAUTIOUS = "cautious"  # the same, but caution changed a task's commands, so means leave it out
    DRY_RUN = "dry run"  # no fault, and the motors stayed off
    NEVER_FLEW = "never flew"  # no fault, and no take-off
    CUT_SHORT = "cut short"  # no fault, but the operator ended a task before its time
    ABORTED = "aborted"  # a fault
    STOPPED = "stopped"  # the motors were cut


def exit_status(outcome: str) -> int:
    """0 if the run did what it was asked to."""
    return 0 if outcome in (Outcome.COMPLETED, Outcome.CAUTIOUS, Outcome.DRY_RUN) else 1
