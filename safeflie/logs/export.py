"""A log's ticks as CSV, and such a file as a log again."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from pydantic_core import to_json

from safeflie.core.arrays import Array, Records
from safeflie.core.config import Config
from safeflie.core.errors import InputError
from safeflie.core.files.documents import create
from safeflie.core.files.tables import read_table
from safeflie.core.records.event import Event
from safeflie.core.records.fields import FIELDS, Phase, blank_records
from safeflie.core.records.status import Status
from safeflie.logs.reader import FlightLog

_BLOCK = 1024  # rows that are held as text at a time
_REQUIRED = ("t", "phase", "x", "y", "z", "status")
_WORDS = {
    field: {member.name.lower(): float(member) for member in kind}
    for field, kind in (("phase", Phase), ("status", Status))
}


def export_csv(records: Records, path: Path, signals: Mapping[str, Array] | None = None) -> None:
    """One row a tick, ending in any `signals`. Numbers keep every digit; what a tick lacks is an empty cell."""
    if path.suffix.lower() in (".png", ".svg", ".pdf", ".html", ".json", ".xlsx", ".mcap"):
        raise InputError(f"{path}: ticks are written as CSV; `report` and the viewer make figures")
    columns = {name: records[name] for name in FIELDS} | dict(signals or {})
    csv.writer(header := io.StringIO(), lineterminator="\n").writerow(columns)
    with create(path) as file:
        file.write(header.getvalue().encode())
        for start in range(0, len(records), _BLOCK):
            numbers = np.column_stack([values[start : start + _BLOCK] for values in columns.values()])
            cells = np.where(np.isnan(numbers), np.array(None), numbers)
            for field, words in _WORDS.items():
                place, names = list(columns).index(field), {value: word for word, value in words.items()}
                cells[:, place] = [names.get(value) for value in cells[:, place]]
            # JSON's writer gives the same shortest digits as csv's, several times as fast.
            rows = to_json(cells.tolist())[2:-2].replace(b"],[", b"\n").replace(b"Infinity", b"inf")
            file.write(rows.replace(b"null", b"").replace(b'"', b"") + b"\n")


def read_export(path: Path) -> FlightLog:
    table = read_table(path, _REQUIRED, list(FIELDS), words=_WORDS, recording=True)
    records = blank_records(len(table.lines))
    for name, values in table.columns.items():
        records[name] = values
    simulated = str(np.isfinite(records["true_x"]).any()).lower()
    events = [Event(0.0, "notice", "import", text) for text in table.notes]
    return FlightLog(path, records, events, Config(), metadata={"imported": "export", "simulated": simulated})
