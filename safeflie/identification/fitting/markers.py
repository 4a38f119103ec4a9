"""Find how the rigid body sits on the drone: its lever arm, its tilt and its heading.

Thrust acts along the drone's own z, through its centre of mass. With R and p the measured attitude and position,

    p'' + g = f R n + R'' r - drag p' + draught,

where r is the lever arm and n the thrust axis, both in the rigid body's frame. That is linear in the unknowns. The
lever arm shows when the drone rocks quickly, and the tilt parts from a draught when the nose turns.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import binary_dilation, convolve1d, gaussian_filter1d
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

from safeflie.core.arrays import Array
from safeflie.core.drone.airframes import GRAVITY
from safeflie.core.drone.model import Markers
from safeflie.identification.fitting.response import MAX_FIT_STEPS, OVER_A_STEP
from safeflie.identification.recordings.stretch import SETTLING_TIME, Stretch

SMOOTHING = 0.03  # s, the standard deviation of a Gaussian window that keeps the resonance
MEMORY = 0.6  # s of commands that an attitude depends on
THRUST_LAGS = 0.02, 0.05, 0.12, 0.25  # s; the thrust is some mixture of the command behind these
# What is likely, which settles what the flights do not show: a lever arm, m, a tilt, rad, and a draught, m/s².
LIKELY_ARM, LIKELY_TILT, LIKELY_DRAUGHT = 0.015, 0.1, 0.05
UNEXPLAINED = 0.05  # m/s² √s, the density of the errors of the equation
GYRO_LAG, GYRO_AGREEMENT = 0.1, 0.6  # s by which the drone's reports may be late, and the least correlation


def fit_markers(stretches: Sequence[Stretch], dt: float) -> tuple[Markers, Array]:
    """And the steady push along x and y that is left, m/s². Stretches are of the rigid body, as it was logged."""
    oriented = [stretch for stretch in stretches if stretch.oriented]
    if not oriented:
        return Markers(), np.zeros(2)
    oriented = oriented[:: 1 + sum(map(len, oriented)) // MAX_FIT_STEPS]
    frames = [stretch.frames(dt) for stretch in oriented]
    equations = [
        _equations(stretch, measured, expected, dt)
        for stretch, measured, expected in zip(oriented, frames, _expected(oriented, frames, dt), strict=True)
    ]
    instruments, terms, sides = (np.concatenate(part) for part in zip(*equations, strict=True))
    likely = np.full(terms.shape[1], 100.0)
    likely[:7] = 3 * [LIKELY_ARM] + 2 * [LIKELY_TILT] + 2 * [LIKELY_DRAUGHT]
    prior, kept = np.diag((UNEXPLAINED / likely) ** 2 / dt), np.ones(len(sides), bool)
    for _ in range(2):  # the second time without the steps of hidden markers
        found = np.linalg.solve(instruments[kept].T @ terms[kept] + prior, instruments[kept].T @ sides[kept])
        errors = np.abs(terms @ found - sides)
        kept = errors <= 5 * np.median(errors)

    # It is the inverse of the rigid body's rotation that takes the drone's z to the thrust axis.
    upright = Rotation.align_vectors([[0, 0, 1]], [[found[3], found[4], 1]])[0]
    turn = Rotation.from_euler("z", _heading(oriented, frames, dt)) * upright
    yaw, pitch, roll = turn.as_euler("ZYX").round(4).tolist()
    return Markers(offset=turn.apply(found[:3]).round(4).tolist(), rotation=(roll, pitch, yaw)), found[5:7]


def _expected(stretches: Sequence[Stretch], frames: Sequence[Array], dt: float) -> list[Array]:
    """The attitudes as far as the commands explain them, free of the cameras' noise, which would bias the fit."""
    lags = range(0, round(MEMORY / dt), max(round(0.02 / dt), 1))
    pasts = [
        np.stack([np.roll(stretch.accelerations[:, :2], lag, axis=0).T for lag in lags], axis=2)
        for stretch in stretches
    ]
    leans = np.concatenate([each[:, :2, 2].T - each[:, :2, 2].mean(axis=0)[:, None] for each in frames], 1)
    weights = np.linalg.lstsq(np.concatenate(pasts, axis=1).reshape(-1, len(lags)), leans.ravel())[0]
    expected = []
    for past, measured in zip(pasts, frames, strict=True):
        x, y = past @ weights
        nose = gaussian_filter1d(measured[:, :2, 0], 5 * SMOOTHING / dt, axis=0)
        heading = Rotation.from_rotvec(np.outer(np.arctan2(nose[:, 1], nose[:, 0]), [0, 0, 1]))
        expected.append((Rotation.from_rotvec(np.column_stack([-y, x, 0 * x])) * heading).as_matrix())
    return expected


def _equations(stretch: Stretch, measured: Array, expected: Array, dt: float) -> tuple[Array, Array, Array]:
    """A row for each step and axis: the instruments, the terms and the left side."""
    path, level = stretch.path(dt), np.array([1.0, 1.0, 0.0])
    velocity = np.gradient(path, dt, axis=0)
    thrust = np.linalg.norm(stretch.accelerations + [0, 0, GRAVITY], axis=1) - GRAVITY  # noqa: RUF005
    poles = np.exp(-dt / np.array(THRUST_LAGS))
    thrusts = [np.ones(len(path)), *(lfilter([0, 1 - pole], [1, -pole], thrust) for pole in poles)]

    def bent(values: Array) -> Array:
        result: Array = convolve1d(values, [1, -2, 1], axis=0) / dt**2
        return result

    def terms(frames: Array) -> Array:
        up = frames[:, :, 2]
        forces = [
            *(GRAVITY * frames[:, :, axis] for axis in range(2)),
            *(np.broadcast_to(axis, path.shape) for axis in np.eye(3)[:2]),
            *(each[:, None] * up for each in thrusts),
            velocity * level,
            velocity * (1 - level),
            # So that neither an error in the attitude's scale nor its lateness passes for a lever arm.
            (up - up.mean(axis=0)) * level,
            np.gradient(up, dt, axis=0) * level,
        ]
        return np.dstack([bent(frames), convolve1d(np.dstack(forces), OVER_A_STEP, axis=0)])

    sides = bent(path) + GRAVITY * ([0, 0, 1] - convolve1d(measured[:, :, 2], OVER_A_STEP, axis=0))
    usable = ~binary_dilation(stretch.blind(dt), iterations=round(3 * SMOOTHING / dt) + 3)
    usable[: round(SETTLING_TIME / dt)] = usable[-round(5 * SMOOTHING / dt) :] = False
    instruments, right, left = (
        np.concatenate(
            gaussian_filter1d(each, SMOOTHING / dt, axis=0)[usable] if usable.any() else each[:1] * 0
        )
        for each in (terms(expected), terms(measured), sides)
    )
    return instruments, right, left


def _heading(stretches: Sequence[Stretch], frames: Sequence[Array], dt: float) -> float:
    """By how much the rigid body's x is turned from the drone's. Only its gyro shows that; without one, zero."""
    seen, felt = [], []
    for stretch, each in zip(stretches, frames, strict=True):
        if stretch.gyro is not None:
            spin = np.einsum("kji,kjl->kil", each, np.gradient(each, dt, axis=0))
            seen.append(gaussian_filter1d(spin[:, 2, 1] + 1j * spin[:, 0, 2], SMOOTHING / dt))
            felt.append(gaussian_filter1d(stretch.gyro @ [1, 1j], SMOOTHING / dt))
    if not seen:
        return 0.0
    cameras, gyro = np.concatenate(seen), np.concatenate(felt)
    most = round(GYRO_LAG / dt)
    best = max((np.vdot(np.roll(cameras, lag), gyro) for lag in range(-most, most + 1)), key=abs)
    clear = abs(best) > GYRO_AGREEMENT * np.linalg.norm(cameras) * np.linalg.norm(gyro)
    return math.atan2(best.imag, best.real) if clear else 0.0
