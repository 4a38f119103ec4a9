"""The binary log of the Crazyflie's micro-SD deck, as the firmware's usddeck.c writes it. No library reads it.

A header names each kind of event and its variables. Events follow, each an id, a time and those variables, and a
CRC-32 of it all ends the file. Numbers are little-endian.
"""

import re
import struct
import zlib
from pathlib import Path

import numpy as np

from safeflie.core.errors import InputError
from safeflie.core.files.documents import check_size
from safeflie.core.files.tables import MAX_BYTES
from safeflie.logs.firmware_logs import Block
from safeflie.logs.format import SD_MAGIC

_CLOCKS = {1: ("<u4", 1e-3), 2: ("<u8", 1e-6)}  # by the format's version: the time's type, and its unit in s
_NAME = re.compile(rb"([\w.]{1,100})\0")
_VARIABLE = re.compile(rb"([\w.]{1,100})\(([BbHhIife])\)\0")
_CRC_BYTES = 4


def read_sd_log(path: Path) -> tuple[list[Block], str | None]:
    """A block for each kind of event that occurred, and what is wrong with the file. It opens up to any damage."""
    check_size(path, MAX_BYTES)
    data = path.read_bytes()
    try:
        version, count = struct.unpack_from("<HH", data, len(SD_MAGIC))
        if version not in _CLOCKS:
            raise InputError(
                f"{path}: version {version} of the micro-SD deck's format is unknown; 1 and 2 are read"
            )
        clock, unit = _CLOCKS[version]
        layouts, start = _header(data, count, clock)
    except InputError:
        raise
    except (struct.error, ValueError):
        raise InputError(f"{path}: the header of this micro-SD log is cut off or damaged") from None

    events = {number: bytearray() for number in layouts}
    sizes = {number: layout.itemsize for number, layout in layouts.items()}
    while (size := sizes.get(number := data[start : start + 2])) and start + size <= len(data):
        events[number] += data[start : start + size]
        start += size
    blocks = []
    for number, layout in layouts.items():
        if len(rows := np.frombuffer(events[number], layout)):
            with np.errstate(invalid="ignore"):  # a signalling NaN is only a missing value
                variables = {name: rows[name].astype(float) for name in (layout.names or ())[2:]}
            blocks.append(Block(path, rows["(time)"] * unit, variables))
    if not blocks:
        raise InputError(f"{path}: this micro-SD log holds no events")
    if len(data) - start != _CRC_BYTES:
        return (
            blocks,
            f"{path.name} is cut off or damaged; its first {start:,} of {len(data):,} bytes are read",
        )
    if zlib.crc32(memoryview(data)[:start]) != int.from_bytes(data[start:], "little"):
        return blocks, f"{path.name} fails its checksum, so some of its values may be wrong"
    return blocks, None


def _header(data: bytes, count: int, clock: str) -> tuple[dict[bytes, np.dtype], int]:
    """Each event's layout by the two bytes of its id, and where the events begin."""
    layouts, start = {}, len(SD_MAGIC) + 4
    for _ in range(count):
        number, event = data[start : start + 2], _expect(_NAME, data, start + 2)
        (variables,), start = struct.unpack_from("<H", data, event.end()), event.end() + 2
        fields = {"(id)": "<u2", "(time)": clock}
        for _ in range(variables):
            variable = _expect(_VARIABLE, data, start)
            # A log variable is group.name. An event's own payload has no group.
            name = (variable[1] if b"." in variable[1] else event[1] + b"." + variable[1]).decode()
            while name in fields:
                name += "'"
            fields[name], start = f"<{variable[2].decode()}", variable.end()
        layouts[number] = np.dtype(list(fields.items()))
    return layouts, start


def _expect(pattern: re.Pattern[bytes], data: bytes, start: int) -> re.Match[bytes]:
    if found := pattern.match(data, start):
        return found
    raise ValueError("not a name")
