"""Newest-value messages between the mocap, link and control processes, in shared memory.

A writer never waits and never queues. A checksum exposes a value that is half written, even by a process
that was killed while writing.
"""

import mmap
import os
import select
import struct
import tempfile
import zlib
from collections.abc import Sequence
from contextlib import suppress

_SLOT_BYTES = 2048
_HEADER = struct.Struct("<II")  # checksum, length


class Slot:
    """One writer, any number of readers."""

    def __init__(self, memory: mmap.mmap, index: int) -> None:
        self._memory, self._start = memory, index * _SLOT_BYTES
        self._last = b""

    def put_bytes(self, data: bytes) -> None:
        data = data[: _SLOT_BYTES - _HEADER.size]
        message = _HEADER.pack(zlib.crc32(data), len(data)) + data
        self._memory[self._start : self._start + len(message)] = message

    def get_bytes(self) -> bytes:
        """The newest whole value; empty before the first."""
        body = self._start + _HEADER.size
        for _ in range(3):
            checksum, length = _HEADER.unpack_from(self._memory, self._start)
            data = self._memory[body : body + min(length, _SLOT_BYTES)]
            if zlib.crc32(data) == checksum:
                self._last = data
                break
        return self._last

    def put(self, numbers: Sequence[float]) -> None:
        self.put_bytes(struct.pack(f"{len(numbers)}d", *numbers))

    def get(self) -> tuple[float, ...]:
        data = self.get_bytes()
        return struct.unpack(f"{len(data) // 8}d", data)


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


class Mailbox:
    """A new one, or that of another process from its `descriptors`."""

    def __init__(self, descriptors: Sequence[int] = ()) -> None:
        file = descriptors[0] if descriptors else _shared_file(8 * _SLOT_BYTES)
        memory = mmap.mmap(file, 0)
        self.pose_bell, self.command_bell = Bell(descriptors[1:3]), Bell(descriptors[3:5])
        self.descriptors = (file, *self.pose_bell.ends, *self.command_bell.ends)
        self.pose = Slot(memory, 0)  # time, position, orientation, and the time of arrival as it was
        self.mocap_news = Slot(memory, 1)  # text: why there are no poses
        self.command = Slot(memory, 2)  # time, the Command, and a gated position
        self.briefing = Slot(memory, 3)  # what the guardian needs to take over
        self.telemetry = Slot(memory, 4)  # battery, state, latency, when heard, LinkState, lift
        self.attitude = Slot(memory, 5)  # time, and the onboard roll and pitch
        self.handed = Slot(memory, 6)  # the time of the last command, and when the library had taken it
        self.guardian_command = Slot(memory, 7)

    def close(self) -> None:
        for descriptor in self.descriptors:
            os.close(descriptor)


def _shared_file(size: int) -> int:
    if hasattr(os, "memfd_create"):  # on no disk, so a slow or full one cannot stall a write
        descriptor = os.memfd_create("safeflie")
    else:
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
    os.ftruncate(descriptor, size)
    return descriptor
