"""Fit each axis's gain, lags and drag, and the delay, to stretches of flight."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import least_squares
from scipy.signal import lfilter, ss2tf

from safeflie.core.arrays import Array, Flags
from safeflie.core.drone.airframes import GRAVITY
from safeflie.core.drone.model import POSITION, DroneModel, Response, Shaping, discretise
from safeflie.identification.fitting.axes import with_each
from safeflie.identification.recordings.stretch import SETTLING_TIME, Stretch

SMOOTHING_TIME = 0.07  # s; accelerations are compared below this scale, where noise does not drown them
RESONANCE_SMOOTHING, DRAG_SMOOTHING = 0.04, 0.2
LEAST_THRUST_GAIN = 0.98  # thrust grows at least in proportion to its command
MAX_DELAY = 0.16  # s
MAX_FIT_STEPS = 20_000  # five numbers an axis need no more
OVER_A_STEP = np.array([1, 10, 1]) / 12  # from an acceleration's samples to the second difference of its path

# Start, low and high of gain, lag, 1 / frequency, damping and drag. Thrust has no resonance, so z keeps a well damped
# second lag, which takes up the shaper's smoothing and the part of the delay that is less than a step.
_SIDEWAYS = np.array([[1, 0.15, 0.03, 0.4, 0.4], [0.2, 0.01, 0.002, 0.05, 0], [3, 1, 0.3, 2, 3]])
_RESONANT = np.array([[1, 0.14, 0.033, 0.3, 0.4], [0.2, 0.11, 0.012, 0.03, 0], [3, 0.4, 0.058, 0.7, 3]])
_VERTICAL = np.array([[1, 0.07, 0.02, 0.8, 0.4], [0.2, 0.01, 0.0005, 0.6, 0], [3, 1, 0.1, 1.001, 3]])


def _settled(stretch: Stretch, dt: float) -> Flags:
    """Whether the smoothing has forgotten the start, and any gap."""
    steps = np.arange(len(stretch))
    since = steps - np.maximum.accumulate(np.where(stretch.blind(dt), steps, -len(steps)))
    settled: Flags = (steps >= round(SETTLING_TIME / dt)) & (since >= SETTLING_TIME / dt / 2)
    return settled


class AxisTrace:
    """One axis of some stretches, end to end: the commands, and the smoothed motion once each has settled."""

    def __init__(
        self, stretches: Sequence[Stretch], axis: int, dt: float, smoothing: float = SMOOTHING_TIME
    ) -> None:
        self.axis, self.dt = axis, dt
        self._pole = np.exp(-dt / smoothing)
        self.settled = np.concatenate([_settled(stretch, dt) for stretch in stretches])
        self.times = np.concatenate([s.start + dt * np.arange(len(s)) for s in stretches])[self.settled]
        self.commands = np.concatenate([stretch.accelerations[:, axis] for stretch in stretches])
        paths = [stretch.path(dt)[:, axis] for stretch in stretches]
        velocity = np.concatenate([np.diff(path, prepend=2 * path[0] - path[1]) for path in paths]) / dt
        self.acceleration = self.smoothed(np.array([1, -1]) / dt, [1], velocity)
        self.velocity = self.smoothed([0.5, 0.5], [1], velocity)

    def smoothed(self, above: Array | list, below: Array | list, signal: Array) -> Array:
        """`signal` through the filter above / below and the smoothing, at the settled steps."""
        below = np.convolve(below, np.poly([self._pole, self._pole]))
        result: Array = lfilter((1 - self._pole) ** 2 * np.asarray(above), below, signal)[self.settled]
        return result

    def predicted(self, response: Response, delay: int) -> Array:
        """What `acceleration` would be on the model, with drag acting on the measured velocity."""
        step = discretise(response.model_copy(update={"drag": 0.0}), self.dt, delay)
        above, below = ss2tf(step[:, :-1], step[:, -1:], np.eye(len(step))[[POSITION]], [[0]])
        lags = np.polydiv(below, [1, -2, 1])[0]  # the second difference undoes both integrations
        return self.smoothed(above[0] / self.dt**2, lags, self.commands) - response.drag * self.velocity


class Leaning(AxisTrace):
    """The same from the measured attitude, as the acceleration that it would give in a hover with no drag."""

    def __init__(self, stretches: Sequence[Stretch], axis: int, dt: float) -> None:
        super().__init__(stretches, axis, dt, RESONANCE_SMOOTHING)
        lifts = GRAVITY + np.concatenate([stretch.accelerations[:, 2] for stretch in stretches])
        up = np.concatenate([stretch.frames(dt)[:, :, 2] for stretch in stretches])
        self.commands *= GRAVITY / lifts.clip(GRAVITY / 4)
        self.acceleration = self.smoothed(OVER_A_STEP, [1], GRAVITY * up[:, axis] / up[:, 2].clip(0.25))
        self.velocity[:] = 0


def fit_responses(
    stretches: Sequence[Stretch], dt: float, shaping: Shaping | None, resonant: bool = False
) -> tuple[list[Response], int]:
    """The three responses, and the delay in whole steps.

    x and y share one: they are the same drone at another heading. `resonant` seeks the attitude loop's resonance,
    which shows only in commands as they were sent. It is taken from the attitude where that was measured: markers at a
    height h put a zero at √(g/h) in the positions, which can hide it.
    """
    stretches = stretches[:: 1 + sum(map(len, stretches)) // MAX_FIT_STEPS]
    *sideways, vertical = (
        AxisTrace(stretches, axis, dt, RESONANCE_SMOOTHING if resonant else SMOOTHING_TIME)
        for axis in range(3)
    )
    if resonant and all(stretch.oriented for stretch in stretches):
        sideways = [Leaning(stretches, axis, dt) for axis in range(2)]
        sideways += [AxisTrace(stretches, axis, dt, DRAG_SMOOTHING) for axis in range(2)]
    level, upright = (_RESONANT if resonant else _SIDEWAYS).copy(), _VERTICAL.copy()
    # Much of a gentle flight's thrust is feedback against its wander, which passes for less gain and less lag.
    if resonant:
        upright[1, 0] = LEAST_THRUST_GAIN
    # The second lag is the shaper's own. In moving air a free one would trade places with the delay.
    if shaping:
        level[:, 2] = upright[:, 2] = np.array([1, 0.8, 1.4]) / shaping.frequency
    best: tuple[float, list[Response], int] | None = None
    for delay in range(int(MAX_DELAY / dt) + 1):
        fits = [*2 * [_fit(sideways, level, delay)], _fit([vertical], upright, delay)]
        cost = float(np.cbrt(np.prod([cost for cost, _ in fits])))  # an axis that fits badly has no more say
        if best is not None and cost > 1.02 * best[0]:
            break
        # Of equal fits, keep the one whose lags stand in for less delay.
        if best is None or cost < 1.005 * best[0]:
            best = cost, [response for _, response in fits], delay
    assert best is not None
    return best[1], best[2]


def with_fitted_response(
    model: DroneModel, stretches: Sequence[Stretch], resonant: bool = False
) -> DroneModel:
    responses, delay = fit_responses(stretches, model.dt, None if resonant else model.shaping, resonant)
    return with_each(model, "response", responses).model_copy(update={"delay": delay})


def _response(numbers: Array) -> Response:
    gain, lag, period, damping, drag = (float(f"{number:.4g}") for number in numbers)
    frequency = float(f"{1 / period:.4g}")
    return Response(gain=gain, lag=lag, frequency=frequency, damping=damping, drag=round(drag, 4))


def _fit(motions: list[AxisTrace], ranges: Array, delay: int) -> tuple[float, Response]:
    def residuals(numbers: Array) -> Array:
        gain, lag, period, damping, drag = numbers
        response = Response.model_construct(
            gain=gain, lag=lag, frequency=1 / period, damping=damping, drag=drag
        )
        errors = [motion.predicted(response, delay) - motion.acceleration for motion in motions]
        return np.concatenate([error - error.mean() for error in errors])

    start, low, high = ranges
    fit = least_squares(
        residuals, start, bounds=(low, high), x_scale=start, ftol=1e-4, diff_step=1e-4, max_nfev=40
    )
    return float(fit.cost), _response(fit.x)
