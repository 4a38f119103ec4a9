"""Someone else's CSV flight: by a column map, by the preset that its header fits, or as poses alone."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from safeflie.core.errors import InputError
from safeflie.core.files.tables import Aliases, MissingColumnsError, column_names, read_table
from safeflie.logs.bodies import z_up
from safeflie.logs.column_map import Column, ColumnMap, load_column_map, preset_names
from safeflie.logs.foreign import foreign_log
from safeflie.logs.reader import FlightLog

_ONLY_IN_SIMULATION = "true_tilt"  # a column of our own exports
_QUATERNION = "qx", "qy", "qz", "qw"
_POSE_NAMES: Aliases = {
    "time": ("t", "timestamp", "stamp"),
    **{axis: [f"{word}{axis}" for word in ("p", "p_", "pos_", "pose_", "position_")] for axis in "xyz"},
    **{f"q{part}": [f"{word}{part}" for word in ("q_", "pose_q", "orientation_")] for part in "xyzw"},
}


def import_csv(
    path: Path | str, columns: ColumnMap | str | Path | None = None, y_up: bool = False
) -> FlightLog:
    """`columns` is a column map, its file or a preset."""
    path, aliases = Path(path), None
    if isinstance(columns, str | Path):
        columns = load_column_map(columns)
    if columns is None:
        columns, aliases = _map_for(path)
    table = read_table(path, _names(columns), [_ONLY_IN_SIMULATION], aliases=aliases, recording=True)
    values = {
        role: column.convert(role, table.columns[column.column], table.units[column.column], str(path))
        for role, column in columns.roles.items()
    }
    simulated = np.isfinite(table.columns.get(_ONLY_IN_SIMULATION, np.nan)).any()
    return foreign_log(
        path,
        z_up(values) if y_up else values,
        {"imported": "csv", "simulated": str(simulated).lower()},
        table.notes,
    )


def _names(columns: ColumnMap) -> Sequence[str]:
    return list(dict.fromkeys(column.column for column in columns.roles.values()))


def _map_for(path: Path) -> tuple[ColumnMap, Aliases | None]:
    lacking = []
    for name in preset_names():
        try:
            column_names(path, _names(preset := load_column_map(name)))
            return preset, None
        except MissingColumnsError as error:
            lacking.append((len(error.names), name, error.names))
    for roles in ("time", *"xyz", *_QUATERNION), ("time", *"xyz"):
        with suppress(MissingColumnsError):
            column_names(path, roles, _POSE_NAMES)
            return ColumnMap.model_validate({role: Column(column=role) for role in roles}), _POSE_NAMES
    _, name, names = min(lacking)
    raise InputError(
        f"{path}: its columns are neither t, x, y and z nor those of a preset (the nearest, {name}, also needs "
        f"{', '.join(names)}); name them with --columns MAP.yaml, as docs/calibration.md shows"
    )
