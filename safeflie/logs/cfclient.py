"""The CSV files of Bitcraze's client, which hold one log block each, and which of them make up one flight."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timezone
from itertools import combinations
from pathlib import Path

import numpy as np

from safeflie.core.errors import InputError
from safeflie.core.files.tables import column_names, read_table
from safeflie.logs.firmware_logs import TIME, Block

CLOCK_WRAP = 1 << 24  # ms; a log packet's time has three bytes
SAME_START = 10.0  # s within which two files must agree on when the drone was switched on
_STAMP = re.compile(r"\d{8}T\d\d-\d\d-\d\d$")  # ends a file's name: when writing began


def variables_of(path: Path) -> list[str]:
    """The firmware's log variables in a file of the client's; none if it is another kind of file."""
    with suppress(InputError):
        names = [name for name in column_names(path, [TIME]) if name.lower() not in ("", TIME.lower())]
        variables = [name for name in names if re.fullmatch(r"\w+\.\w+", name)]
        return variables if 2 * len(variables) > len(names) else []
    return []


def read_block(path: Path) -> Block:
    table = read_table(path, [TIME, *variables_of(path)], recording=True)
    columns = dict(table.columns)
    times = columns.pop(TIME)
    if not (timed := np.isfinite(times)).any():
        raise InputError(f"{path}: no row has a {TIME}")
    times = np.unwrap(times[timed], period=CLOCK_WRAP) / 1000
    return Block(path, times, {name: values[timed] for name, values in columns.items()}, table.notes)


def group_blocks(blocks: Sequence[Block]) -> tuple[list[list[Block]], dict[Path, str]]:
    """The blocks of each flight, and what to say of those that fit several."""
    flights: list[list[Block]] = []
    doubtful = {}
    for block in sorted(blocks, key=lambda each: not each.has_position):
        fitting = [
            flight
            for flight in flights
            if _together(flight[0], block)
            and not any(other.variables.keys() == block.variables.keys() for other in flight)
        ]
        if rivals := next(
            (pair for pair in combinations(fitting, 2) if pair[0][0].overlaps(pair[1][0])), None
        ):
            doubtful[block.path] = (
                f"{block.path}: by its times it could belong to {rivals[0][0].path.name} or to "
                f"{rivals[1][0].path.name}; put each flight's files in a folder of their own"
            )
            continue
        for flight in fitting:
            flight.append(block)
        flights += [] if fitting else [[block]]
    return flights, doubtful


def _together(first: Block, second: Block) -> bool:
    """The client keeps a folder for each connection, and the drone's clock starts when it is switched on."""
    apart = abs(_switched_on(first) - _switched_on(second))
    same_folder = first.path.resolve().parent == second.path.resolve().parent
    return same_folder and first.overlaps(second) and not apart > SAME_START


def _switched_on(block: Block) -> float:
    """By the computer's clock; NaN if the file has been renamed."""
    if stamp := _STAMP.search(block.path.stem):
        with suppress(ValueError):
            began = datetime.strptime(stamp[0], "%Y%m%dT%H-%M-%S").replace(tzinfo=timezone.utc)
            return began.timestamp() - float(block.times.min())
    return np.nan
