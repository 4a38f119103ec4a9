"""Someone else's recording as flight records: checked, in order, with the time in the air marked as the task."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy.ndimage import binary_dilation, binary_opening

from safeflie.core.arrays import Array, Records
from safeflie.core.config import Config
from safeflie.core.errors import InputError
from safeflie.core.geometry.quaternions import from_angles
from safeflie.core.records.event import Event
from safeflie.core.records.fields import FIELDS, Phase, blank_records
from safeflie.logs.reader import FlightLog
from safeflie.logs.runaway import MOST_SPEED, MOST_TILT, find_runaway
from safeflie.logs.timestamps import mend_times, usual_step

LEAST_ROWS = 20
STEP_RANGE = 0.0004, 1.0  # s between rows
LONGEST_STEP = 0.06  # s between rows that a model can be identified from
CLEAR_HEIGHT = 0.15  # m above the ground, where it no longer adds lift
IDLE_SHARE, IDLE_TIME = 0.4, 0.2  # of the flying thrust, and s under it, that mean the motors are off
UPSET_TILT = 1.1  # rad
UPSET_TIME = 0.4  # s either side of a crash, or of the motors being off, that is left out
BELOW_FLOOR = -0.1  # m
COMMANDS = "roll", "pitch", "thrust"


def foreign_log(
    path: Path,
    values: Mapping[str, Array],
    metadata: Mapping[str, str],
    notes: Sequence[str] = (),
    signals: Mapping[str, Array] | None = None,
) -> FlightLog:
    """`values` are in our units, under a column map's roles or our fields' names. `signals` are only kept."""
    notes, timed = list(notes), np.flatnonzero(np.isfinite(values["time"]))
    if untimed := len(values["time"]) - len(timed):
        notes.append(f"rows left out for want of a time: {untimed}")
    if not any(np.nan_to_num(values[role]).any() for role in COMMANDS if role in values):
        values = {role: column for role, column in values.items() if role not in COMMANDS}
    _check_rows(path, {role: column[timed] for role, column in values.items()})
    positions = np.stack([values.get(axis, np.nan * values["time"]) for axis in "xyz"], axis=1)
    positions[(positions == 0).all(axis=1) | np.isnan(positions).any(axis=1)] = np.nan  # a lost body

    order, times = mend_times(values["time"][timed], positions[timed])
    rows, step = timed[order], usual_step(values["time"][timed])
    if runaway := find_runaway(
        {role: column[rows] for role, column in values.items()}, positions[rows], step
    ):
        end, what = runaway
        notes.append(
            f"{what} runs away, so the last {times[-1] - times[end]:.1f} s, from t = {times[end]:.1f} s, are left out"
        )
        rows, times = rows[:end], times[:end]
    kept = {role: column[rows] for role, column in values.items()}
    if "x" in kept:
        _check_positions(path, positions[rows], step)
        if (lowest := np.nanquantile(positions[rows, 2], 0.02)) < BELOW_FLOOR:
            notes.append(
                f"it goes {-lowest:.2f} m below the floor; if y points up, and not z, give --columns up=y"
            )
    _check_angles_and_thrust(path, kept)
    if "thrust" in kept:  # a controller may ask for more than the motors have
        kept["thrust"] = np.minimum(kept["thrust"], 1)

    records = _records(path, kept, times, positions[rows])
    unfit = _unfit(kept, step)
    measured = {
        f"{angle}_measured": str("qx" in kept or role in kept).lower()
        for angle, role in (("tilt", "measured_roll"), ("heading", "yaw"))
    }
    if not unfit and "qx" not in kept and "yaw" not in kept:
        notes.append("it gives no heading, so the drone is taken to face +x")
    return FlightLog(
        path,
        records,
        [Event(0.0, "notice", "import", text) for text in notes],
        Config(),
        metadata={**metadata, **measured},
        signals={name: column[rows] for name, column in (signals or {}).items()},
        unfit=unfit and f"{path}: {unfit}",
    )


def _records(path: Path, values: dict[str, Array], times: Array, positions: Array) -> Records:
    records = blank_records(len(times))
    for name in values.keys() & FIELDS.keys() - {"yaw", *COMMANDS}:
        records[name] = values[name]
    records["t"] = records["clock"] = times
    # A pose that is repeated to the last digit is the old one, logged again.
    fresh = np.isfinite(positions[:, 0]) & np.append(True, (np.diff(positions, axis=0) != 0).any(axis=1))
    records["pose_time"] = _held(np.where(fresh, times, np.nan), times, np.inf)
    for axis, name in enumerate("xyz"):
        records[name] = records[f"pose_{name}"] = positions[:, axis]
    for role in values.keys() & COMMANDS:
        records[f"{role}_command"] = _held(values[role], times, 0.1)
    for name, part in zip("xyzw", _orientation(values).T, strict=True):
        records[f"pose_q{name}"] = part
    if "x" in values:
        records["phase"] = np.where(_airborne(path, records), Phase.TASK, Phase.IDLE)
    return records


def _unfit(values: dict[str, Array], step: float) -> str | None:
    if "x" not in values:
        return "it has no positions, so it gives no model; log stateEstimate.x, y and z too"
    if lacking := [role for role in COMMANDS if role not in values]:
        return (
            f"it has no commanded {' or '.join(lacking)}, so it gives no model; add the file of that log block, "
            "or name a CSV's columns with --columns MAP.yaml, as docs/calibration.md shows"
        )
    if step > LONGEST_STEP:
        return f"its rows are {step:.3g} s apart, and a model needs them at most {LONGEST_STEP:g} s apart"
    return None


def _check_rows(path: Path, values: dict[str, Array]) -> None:
    if len(values["time"]) < LEAST_ROWS:
        raise InputError(f"{path}: {len(values['time'])} rows with a time are too few for a flight")
    for role, column in values.items():
        if np.isfinite(column).sum() < LEAST_ROWS // 2 and role not in FIELDS.keys() - {*"xyz"}:
            raise InputError(f"{path}: the column for {role} is all but empty")
    if not STEP_RANGE[0] <= (step := usual_step(values["time"])) < STEP_RANGE[1]:
        sizes = ("ns", 1e-9), ("us", 1e-6), ("ms", 1e-3)
        likely = [unit for unit, size in sizes if STEP_RANGE[0] <= step * size < 0.4]
        raise InputError(
            f"{path}: its rows are {step:.3g} s apart, and {STEP_RANGE[0]:g} to {STEP_RANGE[1]:g} s is needed; "
            + (f"the time's unit looks like {likely[0]}" if likely else "is the time's unit right?")
        )


def _check_positions(path: Path, positions: Array, step: float) -> None:
    """Refuse what no Crazyflie could have done. Subtler mistakes show when the motion is set against the commands."""
    if (seen := np.isfinite(positions[:, 0])).sum() < LEAST_ROWS:
        raise InputError(f"{path}: motion capture hardly ever saw the drone")
    spans = np.diff(np.quantile(positions[seen], [0.02, 0.98], axis=0), axis=0)[0]
    speed = np.quantile(np.abs(positions[seen][10:] - positions[seen][:-10]).max(axis=1), 0.9) / (10 * step)
    if speed * seen.mean() > MOST_SPEED or spans.max() > 100:
        raise InputError(
            f"{path}: the drone ranges over {spans.max():.0f} m at {speed:.0f} m/s; "
            "the position's unit looks like mm or cm"
        )


def _check_angles_and_thrust(path: Path, values: dict[str, Array]) -> None:
    for role, most in {
        "roll": MOST_TILT,
        "pitch": MOST_TILT,
        "measured_roll": 3.2,
        "measured_pitch": 3.2,
    }.items():
        if role in values and (angle := np.nanquantile(np.abs(values[role]), 0.98)) > most:
            raise InputError(f"{path}: {role} reaches {angle:.3g} rad; its unit looks like deg")
    if "thrust" not in values:
        return
    low, high = np.nanquantile(values["thrust"], [0.02, 0.98])
    usual = np.median(values["thrust"][values["thrust"] > high / 10]) if high > 0 else 0  # with the motors on
    if low < -0.02 or usual > 1.1:
        unit = "counts" if usual > 110 else "percent"
        hint = f"its unit looks like {unit}" if usual > 1.1 else "check its sign and offset"
        raise InputError(f"{path}: thrust runs from {low:.3g} to {high:.3g} times full scale; {hint}")
    if high < 0.1:
        raise InputError(
            f"{path}: thrust never passes {high:.2%} of full scale: its unit is wrong, or the drone never flew"
        )


def _held(values: Array, times: Array, longest: float) -> Array:
    """Empty cells take the value before them, as when each source logs rows of its own, for `longest` seconds."""
    last = np.maximum.accumulate(np.where(np.isfinite(values), np.arange(len(values)), 0))
    return np.where(times - times[last] <= longest, values[last], np.nan)


def _orientation(values: dict[str, Array]) -> Array:
    if "qx" in values:
        quaternions = np.stack([values[f"q{part}"] for part in "xyzw"], axis=1)
        lengths = np.linalg.norm(quaternions, axis=1, keepdims=True)
        return quaternions / np.where(lengths > 0.5, lengths, np.nan)
    level = np.zeros(len(values["time"]))
    angles = (values.get(role, level) for role in ("measured_roll", "measured_pitch", "yaw"))
    return np.stack(from_angles(*angles), axis=1)


def _airborne(path: Path, records: Records) -> Array:
    heights, thrust = _held(records["z"], records["t"], np.inf), records["thrust_command"]
    step = usual_step(records["t"])
    flying_thrust = np.nanquantile(thrust, 0.98) if np.isfinite(thrust).any() else np.nan
    idle = binary_opening(thrust < IDLE_SHARE * flying_thrust, np.ones(max(round(IDLE_TIME / step), 1)))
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
