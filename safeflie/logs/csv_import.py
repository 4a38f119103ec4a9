"""Someone else's CSV log as flight records: in our units and signs, with the time in the air marked as the task."""

from pathlib import Path

import numpy as np
from scipy.ndimage import binary_dilation, binary_opening
from scipy.spatial.transform import Rotation

from safeflie.core.arrays import Array, Records
from safeflie.core.config import Config
from safeflie.core.errors import InputError
from safeflie.core.files.tables import MissingColumnsError, read_table
from safeflie.core.records.event import Event
from safeflie.core.records.fields import RECORD, Phase
from safeflie.logs.column_map import ColumnMap, load_column_map, preset_names
from safeflie.logs.reader import FlightLog
from safeflie.logs.timestamps import mend_times, usual_step

LEAST_ROWS = 50
STEP_RANGE = 0.0004, 0.06  # s between rows
CLEAR_HEIGHT = 0.15  # m above the ground, where it no longer adds lift
IDLE_SHARE, IDLE_TIME = 0.4, 0.2  # of the flying thrust, and s under it, that mean the motors are off
UPSET_TILT = 1.1  # rad
UPSET_TIME = 0.4  # s either side of a crash, or of the motors being off, that is left out
MOST_SPEED = 15.0  # m/s
_ONLY_IN_SIMULATION = "true_tilt"  # a column of our own exports


def import_csv(path: Path | str, columns: str | Path | None = None) -> FlightLog:
    """`columns` is a preset or a column map's file; by default, the preset whose columns the file has."""
    path = Path(path)
    values = _read(path, load_column_map(columns)) if columns else _read_any_preset(path)
    simulated = bool(np.isfinite(values.pop(_ONLY_IN_SIMULATION, [np.nan])).any())
    untimed = np.count_nonzero(np.isnan(values["time"]))
    values = {role: column[np.isfinite(values["time"])] for role, column in values.items()}
    if len(values["time"]) < LEAST_ROWS:
        raise InputError(f"{path}: {len(values['time'])} rows with a time are too few for a flight")
    positions = np.stack([values[axis] for axis in "xyz"], axis=1)
    positions[(positions == 0).all(axis=1) | np.isnan(positions).any(axis=1)] = (
        np.nan
    )  # how a lost body is logged
    _check_units(path, values, positions)

    rows, times = mend_times(values["time"], positions)
    values, positions = {role: column[rows] for role, column in values.items()}, positions[rows]
    records = np.full(len(rows), np.nan, RECORD)
    records["t"] = records["clock"] = times
    # A pose that is repeated to the last digit is the old one, logged again.
    fresh = np.isfinite(positions[:, 0]) & np.append(True, (np.diff(positions, axis=0) != 0).any(axis=1))
    records["pose_time"] = _held(np.where(fresh, times, np.nan), times, np.inf)
    for axis, name in enumerate("xyz"):
        records[name] = records[f"pose_{name}"] = positions[:, axis]
    for role in "roll", "pitch", "thrust":
        records[f"{role}_command"] = _held(values[role], times, 0.1)
    quaternions, notices = _orientation(values)
    for part, name in enumerate("xyzw"):
        records[f"pose_q{name}"] = quaternions[:, part]
    records["phase"] = np.where(_airborne(path, records), Phase.TASK, Phase.IDLE)
    notices += [f"rows left out for want of a time: {untimed}"] if untimed else []
    events = [Event(0.0, "notice", "import", text) for text in notices]
    metadata = {"imported": "csv", "tilt_measured": str("qx" in values or "measured_roll" in values).lower()}
    return FlightLog(
        path, records, events, Config(), metadata=metadata | {"simulated": str(simulated).lower()}
    )


def _read(path: Path, columns: ColumnMap) -> dict[str, Array]:
    names = list(dict.fromkeys(column.column for column in columns.roles.values()))
    table = read_table(path, names, [_ONLY_IN_SIMULATION])
    values = {
        role: column.convert(role, table.columns[column.column], table.units[column.column], str(path))
        for role, column in columns.roles.items()
    }
    return values | {name: column for name, column in table.columns.items() if name == _ONLY_IN_SIMULATION}


def _read_any_preset(path: Path) -> dict[str, Array]:
    lacking = []
    for name in preset_names():
        try:
            return _read(path, load_column_map(name))
        except MissingColumnsError as error:
            lacking.append((len(error.names), name, error.names))
    _, name, names = min(lacking)
    raise InputError(
        f"{path}: its columns are not those of a preset (the nearest, {name}, also needs {', '.join(names)}); "
        "name them with --columns MAP.yaml, as docs/calibration.md shows"
    )


def _check_units(path: Path, values: dict[str, Array], positions: Array) -> None:
    """Refuse what no Crazyflie could have done. Subtler mistakes show when the motion is set against the commands."""
    for role, column in values.items():
        if np.isfinite(column).sum() < LEAST_ROWS // 5:
            raise InputError(f"{path}: the column for {role} is all but empty")
    if not STEP_RANGE[0] <= (step := usual_step(values["time"])) <= STEP_RANGE[1]:
        likely = [
            unit
            for unit, size in (("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9))
            if STEP_RANGE[0] <= step * size <= STEP_RANGE[1]
        ]
        raise InputError(
            f"{path}: its rows are {step:.3g} s apart, and {STEP_RANGE[0]:g} to {STEP_RANGE[1]:g} s is needed; "
            + (f"the time's unit looks like {likely[0]}" if likely else "is the time's unit right?")
        )
    seen = np.isfinite(positions[:, 0])
    if seen.sum() < LEAST_ROWS:
        raise InputError(f"{path}: motion capture hardly ever saw the drone")
    spans = np.diff(np.quantile(positions[seen], [0.02, 0.98], axis=0), axis=0)[0]
    speed = np.quantile(np.abs(positions[seen][10:] - positions[seen][:-10]).max(axis=1), 0.9) / (10 * step)
    if speed * seen.mean() > MOST_SPEED or spans.max() > 100:
        raise InputError(
            f"{path}: the drone ranges over {spans.max():.0f} m at {speed:.0f} m/s; "
            "the position's unit looks like mm or cm"
        )
    for role, most in {"roll": 1.3, "pitch": 1.3, "measured_roll": 3.2, "measured_pitch": 3.2}.items():
        if role in values and (angle := np.nanquantile(np.abs(values[role]), 0.98)) > most:
            raise InputError(f"{path}: {role} reaches {angle:.3g} rad; its unit looks like deg")
    low, high = np.nanquantile(values["thrust"], [0.02, 0.98])
    if low < -0.02 or high > 1.1:
        hint = (
            "its unit looks like " + ("counts" if high > 110 else "percent")
            if high > 1.1
            else "check its sign and offset"
        )
        raise InputError(f"{path}: thrust runs from {low:.3g} to {high:.3g} times full scale; {hint}")
    if high < 0.1:
        raise InputError(
            f"{path}: thrust never passes {high:.2%} of full scale: its unit is wrong, or the drone never flew"
        )


def _held(values: Array, times: Array, longest: float) -> Array:
    """Empty cells take the value before them, as when each source logs rows of its own, for `longest` seconds."""
    last = np.maximum.accumulate(np.where(np.isfinite(values), np.arange(len(values)), 0))
    return np.where(times - times[last] <= longest, values[last], np.nan)


def _orientation(values: dict[str, Array]) -> tuple[Array, list[str]]:
    if "qx" in values:
        quaternions = np.stack([values[f"q{part}"] for part in "xyzw"], axis=1)
        lengths = np.linalg.norm(quaternions, axis=1, keepdims=True)
        return quaternions / np.where(lengths > 0.5, lengths, np.nan), []
    level = np.zeros(len(values["time"]))
    angles = np.stack(
        [values.get(role, level) for role in ("yaw", "measured_pitch", "measured_roll")], axis=1
    )
    quaternions = Rotation.from_euler("ZYX", np.nan_to_num(angles)).as_quat()
    quaternions[np.isnan(angles).any(axis=1)] = np.nan
    return quaternions, [] if "yaw" in values else [
        "the column map gives no heading, so the drone is taken to face +x"
    ]


def _airborne(path: Path, records: Records) -> Array:
    heights, thrust = _held(records["z"], records["t"], np.inf), records["thrust_command"]
    step = usual_step(records["t"])
    idle = binary_opening(
        thrust < IDLE_SHARE * np.nanquantile(thrust, 0.98), np.ones(round(IDLE_TIME / step))
    )
    # With the motors never off, the floor is taken to be where motion capture usually has it.
    ground = 0.0 if np.nanquantile(heights, 0.02) > -0.05 else -np.inf
    if np.isfinite(heights[idle]).any():
        ground = np.nanmedian(heights[idle])
    if np.isfinite(heights[~idle]).any() and np.nanmedian(heights[~idle]) < ground - CLEAR_HEIGHT:
        raise InputError(
            f"{path}: z is lower with the motors on than off; it must point up, so its sign is wrong"
        )
    if ground > -np.inf and idle.any() and np.nanquantile(heights[~idle], 0.25) < ground:
        rise = np.nanquantile(records["y"][~idle], 0.25) - np.nanmedian(records["y"][idle])
        if rise > 2 * CLEAR_HEIGHT and np.nanquantile(heights[~idle], 0.1) < ground - 2 * CLEAR_HEIGHT:
            raise InputError(
                f"{path}: y rises when the motors start, and z does not; z must be the one that points up"
            )
    tilted = np.hypot(records["pose_qx"], records["pose_qy"]) > np.sin(UPSET_TILT / 2)
    upset = idle | binary_opening(tilted, np.ones(max(round(0.05 / step), 2)))  # a moment's flip is a glitch
    airborne: Array = (heights > ground + CLEAR_HEIGHT) & ~binary_dilation(
        upset, np.ones(2 * round(UPSET_TIME / step) + 1)
    )
    return airborne
