"""A flight from a recording of tracked bodies, of which one is the drone."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.errors import InputError
from safeflie.logs.column_map import Reading
from safeflie.logs.foreign import BELOW_FLOOR, foreign_log
from safeflie.logs.reader import FlightLog

Poses = dict[str, Array]  # time, x, y, z and perhaps qx to qw, in SI units; NaN where the body was not seen

_WISHES = re.compile(
    r"(?<![a-z])(cmd|command|setpoint|goal|ref|reference|target|desired)(?![a-z])", re.IGNORECASE
)


class Bodies(NamedTuple):
    kind: str  # what recorded them
    poses: Mapping[str, Poses]  # by name
    notes: Sequence[str] = ()
    usually_y_up: bool = False


def bodies_log(path: Path, bodies: Bodies, reading: Reading) -> FlightLog:
    """Of the body that `reading` names, or else of the one that ranges the furthest."""
    poses, notes = bodies.poses, list(bodies.notes)
    if not poses:
        raise InputError(f"{path}: this {bodies.kind} holds no poses")
    if reading.body is not None and reading.body not in poses:
        raise InputError(f"{path} has no body '{reading.body}': it has {_listed(list(poses))}")
    name = reading.body or max(poses, key=lambda name: (not _WISHES.search(name), _range(poses[name])))
    if reading.body is None and (others := [other for other in poses if other != name]):
        notes.append(
            f"'{name}' is taken for the drone, and not {_listed(others)}; --columns body=NAME picks another"
        )
    values, up = poses[name], reading.up
    if up is None and bodies.usually_y_up:
        lowest_y, lowest_z = (np.nanmin(values[axis], initial=0) for axis in "yz")
        up = "z" if lowest_y < BELOW_FLOOR < lowest_z else "y"
        notes.append(
            f"{up} is taken to point up; if it does not, give --columns up={'z' if up == 'y' else 'y'}"
        )
    return foreign_log(
        path, z_up(values) if up == "y" else values, {"imported": bodies.kind, "body": name}, notes
    )


def z_up(values: Poses) -> Poses:
    """From y up, as `mocap.up` turns a stream: (x, y, z) becomes (x, -z, y)."""
    turned = dict(values)
    for y, z in ("y", "z"), ("qy", "qz"):
        if y in values:
            turned[y], turned[z] = -values[z], values[y]
    return turned


def _range(poses: Poses) -> float:
    positions = np.column_stack([poses[axis] for axis in "xyz"])
    seen = positions[np.isfinite(positions).all(axis=1) & positions.any(axis=1)]
    return (
        float(np.linalg.norm(np.diff(np.quantile(seen, [0.02, 0.98], axis=0), axis=0))) if len(seen) else -1.0
    )


def _listed(names: Sequence[str]) -> str:
    return ", ".join(f"'{name}'" for name in names[:8]) + f" and {len(names) - 8} more" * (len(names) > 8)
