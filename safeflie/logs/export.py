"""A log's ticks as CSV."""

import sys
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import orjson

from safeflie.core.arrays import Array, Records
from safeflie.core.errors import InputError
from safeflie.core.files.documents import create
from safeflie.core.records.fields import FIELDS, Phase
from safeflie.core.records.status import Status

_BLOCK = 256  # rows; their text stays in the processor's cache
_LARGEST = sys.float_info.max  # stands in for infinity, which JSON lacks
_NAMED = {
    list(FIELDS).index(field): {float(member): f",{member.name.lower()}".encode() for member in kind}
    for field, kind in (("phase", Phase), ("status", Status))
}
_EDGES = sorted({0, len(FIELDS), *_NAMED, *(column + 1 for column in _NAMED)})  # of the runs of like columns


def export_csv(records: Records, path: Path) -> None:
    """One row a tick. Numbers keep every digit; what a tick does not have is an empty cell."""
    if path.suffix.lower() in (".png", ".svg", ".pdf", ".html", ".json", ".xlsx", ".mcap"):
        raise InputError(f"{path}: ticks are written as CSV; `report` and the viewer make figures")
    with create(path) as file:
        file.write(",".join(FIELDS).encode() + b"\n")
        for start in range(0, len(records), _BLOCK):
            block = np.ascontiguousarray(records[start : start + _BLOCK]).view(float).reshape(-1, len(FIELDS))
            pieces = [_cells(block[:, first:last], _NAMED.get(first)) for first, last in pairwise(_EDGES)]
            pieces[0] = [cells[1:] for cells in pieces[0]]
            file.write(b"".join(chain.from_iterable(zip(*pieces, [b"\n"] * len(block), strict=True))))


def _cells(values: Array, words: dict[float, bytes] | None) -> list[bytes]:
    """Neighbouring columns, row by row, with a comma before each cell."""
    if words:
        return [words.get(value, b",") for value in values[:, 0].tolist()]
    # orjson prints a whole array in the shortest exact digits, twenty times as fast as repr. NaN becomes null.
    text = orjson.dumps(np.clip(values, -_LARGEST, _LARGEST), option=orjson.OPT_SERIALIZE_NUMPY)
    text = text.translate(None, b"nul[")
    if np.isinf(values).any():
        text = text.replace(orjson.dumps(_LARGEST), b"inf")
    rows = text.split(b"]")[:-2]
    return [b"," + rows[0], *rows[1:]]
