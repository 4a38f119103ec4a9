"""The tables that OptiTrack's Motive, Vicon's Tracker and Nexus, and Qualisys' QTM export."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from safeflie.core.arrays import Array
from safeflie.core.errors import InputError
from safeflie.core.files.documents import read_text
from safeflie.core.files.tables import (
    ANGLE_UNITS,
    LENGTH_UNITS,
    MAX_BYTES,
    MAX_TITLE_LINES,
    Row,
    Shape,
    head_lines,
    read_rows,
    split_rows,
)
from safeflie.logs.bodies import Bodies, Poses

_MOTIVE_UNITS = {"meters": 1.0, "centimeters": 0.01, "millimeters": 0.001}
_QUALISYS_COLUMNS = 16  # of a body: position, three angles, the residual, and a rotation matrix by columns


class _Export:
    """The file's head as rows, and then whichever of its columns are asked for."""

    def __init__(self, path: Path, separator: str) -> None:
        self.path, self.separator, self.lines = path, separator, read_text(path, MAX_BYTES).split("\n")
        rows = split_rows(path, self.lines[:MAX_TITLE_LINES], separator)
        self.head: list[Row] = [(line, [cell.strip() for cell in row]) for line, row in rows]
        self.notes: list[str] = []

    def header(self) -> int:
        """The index in `head` of the row that begins with Frame."""
        return [row[0].lower() for _, row in self.head].index("frame")

    def columns(self, first: int, places: Sequence[int]) -> Array:
        """Of the lines below line `first`, as (places up to the last, rows). Those not asked for are NaN."""
        shape = Shape(self.separator, MAX_BYTES, {f"column {place + 1}": place for place in places}, {})
        table = read_rows(self.path, self.lines, first, shape, recording=True)
        self.notes += table.notes
        columns = np.full((max(places) + 1, len(table.lines)), np.nan)
        columns[list(shape.places.values())] = list(table.columns.values())
        return columns


def read_mocap_export(path: Path) -> Bodies | None:
    """None if the file is not such an export."""
    first = "".join(head_lines(path)[:3]).lstrip('" ')
    for kind, (beginning, read) in _KINDS.items():
        if found := re.match(rf'(?:{beginning})"?([,;\t]|\d)', first):
            export = _Export(path, found[1] if found[1] in ",;\t" else _separator(path))
            try:
                return Bodies(kind, read(export), export.notes, usually_y_up=read is _motive)
            except InputError:
                raise
            except (ValueError, LookupError, ZeroDivisionError):
                raise InputError(
                    f"{path}: the header of this {kind} is cut off or unknown; export it again with its header"
                ) from None
    return None


def _separator(path: Path) -> str:
    return max(",;\t", key="".join(head_lines(path)[:5]).count)


def _motive(export: _Export) -> dict[str, Poses]:
    """Settings in pairs; rows for each column's type, name, id and quantity; then Frame, Time, X, Y and so on."""
    settings = dict(zip(export.head[0][1][::2], export.head[0][1][1::2], strict=False))
    at = export.header()
    kinds, names, quantities, axes = (export.head[row][1] for row in (1, 2, at - 1, at))
    places: dict[tuple[str, str], dict[str, int]] = {}
    for place, (kind, name, quantity, axis) in enumerate(zip(kinds, names, quantities, axes, strict=False)):
        if quantity in ("Position", "Rotation"):
            places.setdefault((kind, name), {})[quantity[0] + axis] = place
    bodies = {name: own for (_, name), own in places.items() if "RX" in own}
    bodies = bodies or {name: own for (_, name), own in places.items()}  # a drone may carry one marker
    columns = export.columns(
        export.head[at][0], [1, *(place for own in bodies.values() for place in own.values())]
    )
    scale, order = _MOTIVE_UNITS[settings["Length Units"].lower()], settings.get("Rotation Type", "")
    poses = {}
    for name, own in bodies.items():
        turn = None
        if "RW" in own:
            turn = columns[[own[f"R{axis}"] for axis in "XYZW"]]
        elif "RX" in own:  # degrees about the body's own axes, in the order named
            turn = _turned(
                partial(Rotation.from_euler, order, degrees=True), columns[[own[f"R{a}"] for a in order]]
            )
        poses[name] = _poses(columns[1], scale * columns[[own[f"P{axis}"] for axis in "XYZ"]], turn)
    return poses


def _vicon(export: _Export) -> dict[str, Poses]:
    """The section's title, the rate, each object's name, then Frame, Sub Frame, RX to TZ, and their units."""
    at, lines = export.header(), export.lines
    titles, axes, units = (export.head[at + row][1] for row in (-1, 0, 1))
    first = export.head[at + 1][0]
    end = next((index for index in range(first, len(lines) - 2) if lines[index][:1].isalpha()), len(lines))
    # A row stops short where its last objects were not seen. Other sections may follow this one.
    padding = export.separator * len(axes)
    export.lines = [line + padding for line in lines[: end - 1]] + lines[end - 1 : end]
    places: dict[str, dict[str, int]] = {}
    title = ""
    for place, axis in enumerate(axes[2:], 2):
        title = "".join(titles[place : place + 1]) or title
        if re.fullmatch("[RT]?[XYZW]", axis):
            places.setdefault(title, {})[axis.rjust(2, "T")] = place
    columns = export.columns(first, [0, *(place for own in places.values() for place in own.values())])
    times, poses = columns[0] / float(export.head[1][1][0].replace(",", ".")), {}
    for title, own in places.items():
        turn = None
        if "RW" in own:
            turn = columns[[own[f"R{axis}"] for axis in "XYZW"]]
        elif "RX" in own:  # by default "helical": the axis, as long as the angle
            make = partial(Rotation.from_euler, "XYZ") if "euler" in title.lower() else Rotation.from_rotvec
            turn = _turned(make, ANGLE_UNITS[units[own["RX"]]] * columns[[own[f"R{axis}"] for axis in "XYZ"]])
        subject, _, part = re.sub(r"^Global Angle\s*(\(.*?\))?\s*", "", title).partition(":")
        position = LENGTH_UNITS[units[own["TX"]]] * columns[[own[f"T{axis}"] for axis in "XYZ"]]
        poses[subject if part in ("", subject) else f"{subject}:{part}"] = _poses(times, position, turn)
    return poses


def _qualisys(export: _Export) -> dict[str, Poses]:
    """Settings, perhaps a row of names, and then perhaps Frame and Time before each body's columns, in mm and degrees.

    An empty column may part the bodies, and the row of names may cover only the first.
    """
    at = next(index for index, (_, row) in enumerate([*export.head, (0, ["0"])]) if not row[0][:1].isalpha())
    settings = {row[0]: list(filter(None, row[1:])) for _, row in export.head[:at]}
    names = settings.get("BODY_NAMES") or settings["MARKER_NAMES"]
    labels = [cell.rpartition(" ")[2] for cell in export.head[at - 1][1] if cell]
    line, row = export.head[at]
    places = [place for place, cell in enumerate(row) if cell]
    lead = (
        labels.index("X")
        if "X" in labels
        else len(places) % (_QUALISYS_COLUMNS if "BODY_NAMES" in settings else 3)
    )
    columns = export.columns(line - 1, places[:2] + places[lead:])
    times = columns[1] if lead > 1 else np.arange(columns.shape[1]) / float(settings["FREQUENCY"][0])
    poses = {}
    for name, own in zip(names, np.reshape(places[lead:], (len(names), -1)), strict=True):
        turn = None
        if len(own) == _QUALISYS_COLUMNS:  # a lab may define the angles otherwise, but not the matrix
            matrices = np.where(columns[own[7:]].any(axis=0), columns[own[7:]], np.nan)
            turn = _turned(lambda rows: Rotation.from_matrix(rows.reshape(-1, 3, 3).mT), matrices)
        elif labels[lead + 3 : lead + 6] == ["Roll", "Pitch", "Yaw"]:
            turn = _turned(partial(Rotation.from_euler, "XYZ", degrees=True), columns[own[3:6]])
        poses[name] = _poses(times, columns[own[:3]] / 1000, turn)
    return poses


def _turned(make: Callable[[Array], Rotation], parts: Array) -> Array:
    """Quaternions as (4, rows), with NaN for a row that lacks any of its parts."""
    seen, quaternions = np.isfinite(parts).all(axis=0), np.full((4, parts.shape[1]), np.nan)
    if seen.any():
        quaternions[:, seen] = make(parts[:, seen].T).as_quat().T
    return quaternions


def _poses(times: Array, position: Array, turn: Array | None) -> Poses:
    poses = {"time": times, **dict(zip("xyz", position, strict=True))}
    return poses if turn is None else poses | dict(zip(("qx", "qy", "qz", "qw"), turn, strict=True))


_KINDS = {  # how each begins, and its reader
    "Motive export": ("Format Version", _motive),
    "Vicon export": ("Objects|Segments|Trajectories", _vicon),
    "Qualisys export": ("FILE_VERSION|NO_OF_FRAMES", _qualisys),
}
