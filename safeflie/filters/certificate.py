"""What a filter of one plant returns, and the order in which it falls back."""

from typing import NamedTuple

from safeflie.core.arrays import Array
from safeflie.core.records.status import Status


class Certificate(NamedTuple):
    input: Array  # what to apply
    status: Status

    @property
    def certified(self) -> bool:
        return self.status <= Status.BACKUP


def verdict(plan_holds: bool, unchanged: bool, backup_holds: bool) -> Status:
    """Which plan to fly. A plan holds once it has been checked against every limit from the present state."""
    if plan_holds:
        return Status.PASSED if unchanged else Status.CORRECTED
    return Status.BACKUP if backup_holds else Status.RECOVERING
