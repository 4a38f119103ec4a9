"""A log's ticks as CSV."""

from pathlib import Path

from safeflie.core.arrays import Records
from safeflie.core.files import create
from safeflie.core.record import FIELDS, Phase
from safeflie.core.status import Status

_BLOCK = 4096
_NAMED = {"phase": Phase, "status": Status}


def export_csv(records: Records, path: Path) -> None:
    """One row a tick. Numbers keep every digit; what a tick does not have is an empty cell."""
    names = {field: {float(member): member.name.lower() for member in kind} for field, kind in _NAMED.items()}
    with create(path) as file:
        file.write(",".join(FIELDS).encode() + b"\n")
        for start in range(0, len(records), _BLOCK):
            block = records[start : start + _BLOCK]
            cells = [
                [names[field].get(value, "") for value in block[field].tolist()]
                if field in names
                else map(repr, block[field].tolist())
                for field in FIELDS
            ]
            text = "".join(",".join(row) + "\n" for row in zip(*cells, strict=True))
            file.write(text.replace("nan", "").encode())
