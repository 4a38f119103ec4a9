"""Memory that our processes share. Nobody waits for anybody, or takes a lock.

Each part has one writer. Every process asks for the same parts in the same order.
"""

import mmap
import os
import pickle
import select
import struct
import tempfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.reduction import DupFd
from typing import Any, Generic, TypeVar

import numpy as np

from safeflie.core.arrays import Records

T = TypeVar("T")
_HEADER = struct.Struct("<II")  # checksum, length


class Latest(Generic[T]):
    """The newest value only. A checksum exposes one that is half written, even by a process that was killed."""

    def __init__(self, memory: mmap.mmap, first: T) -> None:
        self._memory = memory
        self._known = (0, 0), first

    def put(self, value: T) -> None:
        data = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        self._memory[: _HEADER.size + len(data)] = _HEADER.pack(zlib.crc32(data), len(data)) + data

    def get(self) -> T:
        """The newest whole value. It is the same object for as long as nothing new has come."""
        for _ in range(3):
            checksum, length = header = _HEADER.unpack_from(self._memory)
            if header == self._known[0]:
                break
            if zlib.crc32(data := self._memory[_HEADER.size : _HEADER.size + length]) == checksum:
                self._known = header, pickle.loads(data)
                break
        return self._known[1]


class Ring:
    """Records in order, for one reader. One that falls a whole lap behind loses the oldest."""

    def __init__(self, memory: mmap.mmap, record: np.dtype, rows: int) -> None:
        self._counts = np.frombuffer(memory, [("sent", "i8"), ("read", "i8")], 1)[0]
        self._rows = np.frombuffer(memory, record, rows, self._counts.nbytes)
        self._written = 0

    def blank(self) -> Records:
        """The next record, to fill in. The reader sees it after `send`."""
        index = self._written % len(self._rows)
        self._written += 1
        self._rows[index] = 0
        return self._rows[index]

    def send(self, *records: Records) -> None:
        for record in records:
            self._rows[self._written % len(self._rows)] = record
            self._written += 1
        self._counts["sent"] = self._written

    def receive(self) -> Records:
        """What was sent since the last call."""
        sent, size = self.sent, len(self._rows)
        oldest = max(self.read, sent - size + size // 64)  # clear of the rows that are being written
        self._counts["read"] = sent
        return self._rows[np.arange(oldest, sent) % size]

    @property
    def newest(self) -> Records:
        """All zero before the first."""
        return self._rows[(self.sent - 1) % len(self._rows)]

    @property
    def sent(self) -> int:
        return int(self._counts["sent"])

    @property
    def read(self) -> int:
        return int(self._counts["read"])


class Channel:
    """A new one, or that of another process from its `descriptor`. `multiprocessing` can hand it to a child."""

    def __init__(self, descriptor: int | None = None) -> None:
        self.descriptor = _unnamed_file() if descriptor is None else descriptor
        self._used = 0

    def latest(self, first: T, size: int = 1 << 14) -> Latest[T]:
        """For values of up to `size` bytes. Pages that are never written take no memory."""
        return Latest(self._take(size), first)

    def ring(self, record: np.dtype, rows: int) -> Ring:
        return Ring(self._take(16 + rows * record.itemsize), record, rows)

    def close(self) -> None:
        """The parts stay usable."""
        os.close(self.descriptor)

    def _take(self, size: int) -> mmap.mmap:
        start = self._used
        self._used += size + -size % mmap.ALLOCATIONGRANULARITY
        if os.fstat(self.descriptor).st_size < self._used:
            os.ftruncate(self.descriptor, self._used)
        return mmap.mmap(self.descriptor, size, offset=start)

    def __reduce__(self) -> tuple[Any, ...]:
        return _inherit, (DupFd(self.descriptor),)


class Bell:
    """Wakes one waiting process. Ringing never blocks."""

    def __init__(self, ends: Sequence[int] = ()) -> None:
        self.ends = tuple(ends or os.pipe())
        for end in self.ends:
            os.set_blocking(end, False)

    def ring(self) -> None:
        with suppress(BlockingIOError):
            os.write(self.ends[1], b".")

    def wait(self, timeout: float) -> None:
        if select.select(self.ends[:1], (), (), max(timeout, 0))[0]:
            with suppress(BlockingIOError):
                os.read(self.ends[0], 1 << 16)


def _inherit(duplicate: Any) -> Channel:
    return Channel(duplicate.detach())


def _unnamed_file() -> int:
    if hasattr(os, "memfd_create"):  # on no disk, so a slow or full one cannot stall a write
        return os.memfd_create("safeflie")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
