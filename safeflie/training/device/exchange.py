"""The memory that the flight and the learner share. Neither ever waits for the other, or takes a lock.

Steps go one way through a ring. Weights come back through one slot, with a checksum that tells a whole set
from one that is being written.
"""

import mmap
import os
import zlib
from enum import IntEnum

import numpy as np

from safeflie.controllers import features
from safeflie.core.arrays import Array, Records

RING_ROWS = 1 << 13
MAX_WEIGHTS = 1 << 23  # pages that are never written take no memory


class Kind(IntEnum):
    BETWEEN = 0  # taking off, resetting or landing
    EXPLORING = 1
    TRIAL = 2  # flown without noise, on one set of weights


def step_type(state_size: int) -> np.dtype:
    """One tick."""
    return np.dtype(
        [
            ("kind", "i8"),
            ("last", "?"),  # of an episode that ran to its end
            ("scored", "?"),  # counts towards a trial's RMSE
            ("violation", "?"),
            ("final", "?"),  # the run ends with this trial
            ("version", "i8"),  # of the weights that flew
            ("air_time", "f8"),  # s, over all flights of the run
            ("task_time", "f8"),
            ("features", "f4", features.SIZE),
            ("proposed", "f8", 3),
            ("certified", "f8", 3),
            ("state", "f8", (3, state_size)),
            ("reference", "f8", (3, 3)),
        ],
        align=True,
    )


_HEADER = np.dtype([(name, "i8") for name in ("sent", "read", "digested", "version", "count", "checksum")])


class Exchange:
    def __init__(self, descriptor: int, state_size: int) -> None:
        """Both ends map one file, which starts empty."""
        step = step_type(state_size)
        ring_bytes = RING_ROWS * step.itemsize
        os.ftruncate(descriptor, _HEADER.itemsize + ring_bytes + 4 * MAX_WEIGHTS)
        memory = mmap.mmap(descriptor, 0)
        self._header = np.frombuffer(memory, _HEADER, 1)[0]
        self._ring = np.frombuffer(memory, step, RING_ROWS, _HEADER.itemsize)
        self._weights = np.frombuffer(memory, np.float32, MAX_WEIGHTS, _HEADER.itemsize + ring_bytes)
        self._written = 0

    # The flight's end.

    def next_step(self) -> Records:
        """A blank step to fill in. The learner sees it after the next `send`."""
        self._ring[self._written % RING_ROWS] = 0
        self._written += 1
        return self._ring[(self._written - 1) % RING_ROWS]

    def send(self) -> None:
        self._header["sent"] = self._written

    @property
    def unread(self) -> int:
        return int(self._header["sent"] - self._header["read"])

    @property
    def digested(self) -> bool:
        """The learner has made every update that the steps sent allow."""
        return bool(self._header["digested"] == self._header["sent"])

    def newer_weights(self, version: int) -> tuple[int, Array] | None:
        newest = int(self._header["version"])
        if newest == version:
            return None
        values = self._weights[: self._header["count"]].copy()
        return (newest, values) if _checksum(newest, values) == self._header["checksum"] else None

    # The learner's end.

    def receive(self) -> Records:
        sent = int(self._header["sent"])
        steps = self._ring[np.arange(self._header["read"], sent) % RING_ROWS]
        self._header["read"] = sent
        return steps

    def mark_digested(self) -> None:
        self._header["digested"] = self._header["read"]

    def publish(self, values: Array) -> int:
        """Returns their version."""
        version = int(self._header["version"]) + 1
        self._weights[: len(values)] = values
        self._header["count"], self._header["checksum"] = (
            len(values),
            _checksum(version, self._weights[: len(values)]),
        )
        self._header["version"] = version
        return version


def _checksum(version: int, values: Array) -> int:
    return zlib.crc32(values.data, version)
