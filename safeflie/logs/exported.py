"""Read back the CSV that `safeflie export` writes."""

from pathlib import Path

import numpy as np

from safeflie.core.arrays import Records
from safeflie.core.config import Config
from safeflie.core.files.tables import read_table
from safeflie.core.records.fields import FIELDS, Phase, blank_records
from safeflie.core.records.status import Status
from safeflie.logs.reader import FlightLog

_REQUIRED = ("t", "phase", "x", "y", "z", "status")


def read_exported(path: Path) -> Records:
    words = {
        name: {member.name.lower(): float(member) for member in kind}
        for name, kind in (("phase", Phase), ("status", Status))
    }
    table = read_table(path, _REQUIRED, [name for name in FIELDS if name not in _REQUIRED], words=words)
    records = blank_records(len(table.lines))
    for name, values in table.columns.items():
        records[name] = values
    return records


def read_export(path: Path) -> FlightLog:
    records = read_exported(path)
    simulated = str(np.isfinite(records["true_x"]).any()).lower()
    return FlightLog(path, records, [], Config(), metadata={"imported": "export", "simulated": simulated})
