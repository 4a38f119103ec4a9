"""From a flight's records to stretches at the loop's rate, with its hover thrust and steady bias taken out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import median_filter

from safeflie.core.arrays import Array, Records
from safeflie.core.drone.airframes import GRAVITY
from safeflie.core.drone.command import to_acceleration
from safeflie.core.drone.model import DroneModel, Shaping
from safeflie.core.errors import InputError
from safeflie.core.geometry.rotations import tilt_of, yaw_of
from safeflie.core.kernels import kernel
from safeflie.core.records.fields import Phase, columns
from safeflie.identification.recordings.glitches import remove_glitches
from safeflie.identification.recordings.stretch import Stretch

MAX_GAP = 0.12  # s without a pose or a command; a longer one ends a stretch
LEAST_STRETCH = 3.0  # s
ATTITUDE_GLITCH = 0.04  # s for which a wrong tilt is ignored; a wrong heading, twice that
TYPICAL_DRAG = 0.4  # 1/s, for the small share of drag in a flight's mean acceleration
_CLEAR_OF_THE_GROUND = [Phase.TRANSIT.value, Phase.HOLD.value, Phase.TASK.value]


@dataclass(frozen=True)
class Flight:
    name: str
    stretches: list[Stretch]
    headings: Sequence[Array]  # rad, at each step of each stretch
    hover: float  # fraction of full thrust
    trim: Array  # (2,) m/s² that had to be commanded along x and y to stay in place
    overshoot: float  # the largest tilt reached over the largest commanded; NaN if it was not measured
    glitches: Array  # m, the size of each
    seconds: float  # in the stretches
    shaping: Shaping | None  # that the stretches' accelerations had yet to pass
    yaw_rate: float  # rad/s, the fastest that was commanded


def read_flight(
    name: str, records: Records, dt: float, start: float = 0.0, flown: DroneModel | None = None
) -> Flight:
    """`start` is added to the flight's times. Raises an InputError if the drone is hardly in the air.

    Given the model that was `flown`, the accelerations are those before its shaping. Otherwise they are as sent.
    """
    commands = np.stack([records[f"{part}_command"] for part in ("roll", "pitch", "thrust")], axis=1)
    usable = np.isin(records["phase"], _CLEAR_OF_THE_GROUND) & np.isfinite(
        commands.sum(axis=1) + records["t"]
    )
    records, commands = records.compress(usable), commands[usable]  # a mask would copy field by field
    poses = columns(records, "pose_")
    arrivals = records["t"] - (records["clock"] - records["pose_time"])
    seen = np.flatnonzero(np.isfinite(arrivals + poses.sum(axis=1)))
    seen = seen[np.diff(np.maximum.accumulate(arrivals[seen]), prepend=-np.inf) > 1e-6]
    runs = np.split(seen, 1 + np.flatnonzero(np.diff(arrivals[seen]) > MAX_GAP))
    runs = [run for run in runs if len(run) > 20 and np.ptp(arrivals[run]) >= LEAST_STRETCH]
    if not runs:
        raise InputError(f"{name}: the drone is never in the air, and seen, for {LEAST_STRETCH:g} s on end")

    yaws, tilts = _attitude(records)
    shaping = None if flown is None else flown.shaping
    pushes = _before_shaping(records, flown.hover_thrust) if flown and shaping else _in_world(commands, yaws)
    stretches, headings, glitches = [], [], []
    for run in runs:
        positions, sizes = remove_glitches(arrivals[run], poses[run])
        rows = slice(run[0], run[-1] + 1)
        stretch = _resample(records["t"][rows], pushes[rows], arrivals[run], positions, dt)
        headings.append(
            np.interp(stretch.start + dt * np.arange(len(stretch)), records["t"][rows], yaws[rows])
        )
        stretches.append(replace(stretch, start=stretch.start + start))
        glitches.append(sizes)

    seconds = dt * sum(map(len, stretches))
    needed = np.sum([_net_effort(stretch, dt) for stretch in stretches], axis=0) / seconds
    given = np.concatenate([stretch.accelerations for stretch in stretches]).mean(axis=0)
    hover = given[2] / (GRAVITY + np.clip(needed[2], -GRAVITY / 4, GRAVITY / 4))
    if hover < 0.1:
        raise InputError(
            f"{name}: it hovers at {hover:.2%} of full thrust, so the thrust's unit or scale is wrong"
        )
    offset = np.append(given[:2] / hover - needed[:2], GRAVITY)
    stretches = [
        replace(stretch, accelerations=stretch.accelerations / hover - offset) for stretch in stretches
    ]
    commanded = np.arctan2(np.hypot(pushes[:, 0], pushes[:, 1]), pushes[:, 2]).max()
    overshoot = tilts.max() / max(commanded, 0.1) if len(tilts) else np.nan
    turning = float(np.fmax.reduce(np.abs(records["yaw_rate_command"]), initial=0.0))
    return Flight(
        name,
        stretches,
        headings,
        hover,
        offset[:2],
        overshoot,
        np.concatenate(glitches),
        seconds,
        shaping,
        turning,
    )


def _before_shaping(records: Records, hover: float) -> Array:
    """As `_in_world`, for the commands that the certified accelerations would have made unshaped."""
    biases = columns(records, "bias_")
    pushes: Array = columns(records, "certified_a") - biases * [1, 1, 0] + [0, 0, GRAVITY]
    return hover * (1 - biases[:, 2:] / GRAVITY) * pushes


def _resample(times: Array, pushes: Array, arrivals: Array, positions: Array, dt: float) -> Stretch:
    """What a loop at this rate would have seen: the newest pose, and the mean command over the step after it."""
    grid = times[0] + dt * np.arange(int((times[-1] - times[0]) / dt + 1e-6) + 1)
    impulses = np.vstack([np.zeros(3), np.cumsum(pushes[:-1] * np.diff(times)[:, None], axis=0)])
    means = np.stack([np.diff(np.interp(grid, times, impulse)) for impulse in impulses.T], axis=1) / dt
    newest = np.maximum(np.searchsorted(arrivals, grid[:-1] + 1e-5, "right") - 1, 0)
    fresh = np.diff(newest, prepend=-1) > 0
    return Stretch(
        np.where(fresh[:, None], positions[newest], np.nan), means, grid[:-1] - arrivals[newest], grid[0]
    )


def _net_effort(stretch: Stretch, dt: float) -> Array:
    """The velocity that the commands had to supply over a stretch: what the drone gained, and what drag took."""
    paths, span = np.array([stretch.on_time(axis, dt) for axis in range(3)]), round(0.2 / dt)
    gained = (paths[:, -1] - paths[:, -1 - span] - paths[:, span] + paths[:, 0]) / (span * dt)
    effort: Array = gained + TYPICAL_DRAG * (paths[:, -1] - paths[:, 0])
    return effort


def _attitude(records: Records) -> tuple[Array, Array]:
    """The measured heading and tilt at each row, without glitches. With no orientation, zero and nothing."""
    quaternions = np.stack([records[f"pose_q{part}"] for part in "xyzw"], axis=1)
    seen = np.isfinite(quaternions.sum(axis=1))
    if not seen.any():
        return np.zeros(len(records)), np.empty(0)
    yaws, tilts = _angles(quaternions[seen])
    rows = 2 * round(ATTITUDE_GLITCH / max(float(np.median(np.diff(records["t"]))), 1e-4)) + 1
    sine, cosine = (median_filter(part, 2 * rows + 1, mode="mirror") for part in (np.sin(yaws), np.cos(yaws)))
    headings = np.interp(records["t"], records["t"][seen], np.unwrap(np.arctan2(sine, cosine)))
    return headings, median_filter(tilts, rows)


@kernel
def _angles(quaternions: Array) -> tuple[Array, Array]:
    yaws, tilts = np.empty(len(quaternions)), np.empty(len(quaternions))
    for row in range(len(quaternions)):
        x, y, z, w = quaternions[row, 0], quaternions[row, 1], quaternions[row, 2], quaternions[row, 3]
        yaws[row], tilts[row] = yaw_of(x, y, z, w), tilt_of(x, y, z, w)
    return yaws, tilts


@kernel
def _in_world(commands: Array, yaws: Array) -> Array:
    """The commanded thrust as a vector, in m/s² if hovering took full thrust."""
    pushes, no_bias = np.empty((len(commands), 3)), np.zeros(3)
    for row in range(len(commands)):
        x, y, z = to_acceleration(
            commands[row, 0], commands[row, 1], commands[row, 2], no_bias, yaws[row], 1.0
        )
        pushes[row, 0], pushes[row, 1], pushes[row, 2] = x, y, z + GRAVITY
    return pushes
