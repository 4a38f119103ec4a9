"""What a filter of one plant returns."""

from typing import NamedTuple

from safeflie.core.arrays import Array
from safeflie.core.records.status import Status


class Certificate(NamedTuple):
    input: Array  # what to apply
    status: Status

    @property
    def certified(self) -> bool:
        return self.status <= Status.BACKUP
