"""Choose one axis's observer for the least margin, and measure the bound on flights that it has not seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from safeflie.core.arrays import Array
from safeflie.core.drone.dynamics import step_axis
from safeflie.core.drone.model import POSITION, VELOCITY, Authority, AxisModel, Bound, DroneModel, Observer
from safeflie.core.kernels import kernel
from safeflie.estimation.estimator import BIAS_TIME, Gains, correct_axis, innovation_of
from safeflie.filters.tube.design import NoTubeError, design_tube
from safeflie.identification.recordings.stretch import SETTLING_TIME, Stretch

BOUND_MARGIN = 1.25  # over the largest innovation
NOISE_SIGMAS = 5.5  # exceeded once in 26 million samples of Gaussian noise
LEAST_BOUND = 0.004  # m; a wrong pose that is nearer than this cannot be told from noise
# Short flights have not met their worst, so there are floors on the bound and on the errors that the observer
# follows. They are set so that either of two real flights bounds the other, and fall with the square of the time.
SHORT_FLIGHT = 20.0  # s, up to which they apply in full
SHORT_BOUND = 0.031  # m
SHORT_ERRORS = 0.24  # share of the acceleration limit
MOST_DRIFT = 0.2  # share of the acceleration limit; with more, a heavy drone would have no tube
STANDOFF = 0.85  # of the tube's width that a drone keeps from a wall: later steps may plan to back away

_ERROR_SIZES = 0.15 * 1.08 ** np.arange(42)  # m/s², the most that the observer follows
_RATIOS = (0.06, 0.04, 0.1, 0.025, 0.16)  # s, position gain over velocity gain
_BANDWIDTHS = (12.0, 25.0, 45.0)  # 1/s, of the position correction
_DIVERGED = 0.25  # m


class Caution(NamedTuple):
    """How much worse than in its flights the drone may yet be."""

    derating: float  # they are replayed with an observer that follows only this share as much
    seconds: float  # of flight
    drift: float = 0.0  # s by which its lags may yet change

    @property
    def shortness(self) -> float:
        return min(SHORT_FLIGHT / self.seconds, 1.0) ** 2

    def least_error(self, authority: Authority) -> float:
        """That the observer must follow, m/s². A lag that is off errs by as much of the slew."""
        drifting = min(self.drift * authority.slew, MOST_DRIFT * authority.acceleration)
        return max(SHORT_ERRORS * self.shortness * authority.acceleration, drifting)

    @property
    def least_bound(self) -> float:
        return max(SHORT_BOUND * self.shortness, LEAST_BOUND)


def choose_observer(stretches: Sequence[Stretch], model: DroneModel, axis: int, caution: Caution) -> Observer:
    """The observer that lets the drone come nearest to a wall. Raises NoTubeError if none has a tube."""
    given, dynamics, dt = model.axes[axis], model.dynamics()[axis], model.dt
    best: Observer | None = None
    least = _DIVERGED  # the best observer's distance from a wall
    failure = NoTubeError(
        "no tube exists: the model cannot follow the flights even with the largest correction"
    )
    hardest_first, floor = list(stretches), caution.least_bound
    smallest = caution.least_error(given.authority)
    sizes = _ERROR_SIZES * max(smallest / _ERROR_SIZES[0], 1)
    for ratio in (ratio for ratio in _RATIOS if ratio >= dt):  # less would overshoot within a step
        for size in sizes[sizes <= _ERROR_SIZES[-1]]:
            standoff = None
            for bandwidth in _BANDWIDTHS:
                observer = make_observer(size, ratio, bandwidth, given.observer.bias_limit, dt)
                allowed = (least - (standoff or 0)) / BOUND_MARGIN
                weaker = _derated(observer, caution.derating)
                innovation = _largest_innovation(hardest_first, axis, dynamics, weaker, dt, allowed)
                if innovation >= allowed:
                    continue
                try:
                    standoff = standoff or _standoff(model, axis, dynamics, observer)
                except NoTubeError as error:
                    failure, standoff = error, np.inf
                    break
                # Under the floor, a smaller innovation only settles a tie.
                cost = max(BOUND_MARGIN * innovation, floor + 0.01 * innovation) + standoff
                if cost < least:
                    best, least = observer, cost
            if standoff is not None and floor + standoff > least:
                break
    if best is None:
        raise failure
    return best


def measure_bound(
    stretches: Sequence[Stretch], model: DroneModel, axis: int, observer: Observer, caution: Caution
) -> Bound:
    dynamics, dt = model.dynamics()[axis], model.dt
    innovation, speed = _largest_errors(stretches, axis, dynamics, _derated(observer, caution.derating), dt)
    if innovation >= _DIVERGED:
        raise NoTubeError("no bound exists: the estimator loses the drone in the held-out flights")
    # Noise alone goes further in a long flight than in any that was recorded.
    seen = np.concatenate(
        [replay_observer(stretch, axis, dynamics, observer, dt)[0] for stretch in stretches]
    )
    innovation = max(innovation, np.nanmax(np.abs(seen)))
    floor = max(NOISE_SIGMAS * _sigma(seen), caution.least_bound)
    return Bound(
        innovation=round(max(BOUND_MARGIN * innovation, floor) + 1e-5, 5),
        noise=round(min(NOISE_SIGMAS * noise_of(stretches, axis, dt), 0.1), 5),
        speed=round(min(BOUND_MARGIN * speed, 5), 4),
    )


def widen(stretches: Sequence[Stretch], model: DroneModel, axis: int, caution: Caution) -> AxisModel:
    """The axis with an observer and a bound that cover these flights too, and all that they covered before."""
    given, dynamics, dt = model.axes[axis], model.dynamics()[axis], model.dt
    best, least, hardest_first = None, np.inf, list(stretches)
    for growth in _ERROR_SIZES / _ERROR_SIZES[0]:
        observer = given.observer.model_copy(
            update={"saturation": round(growth * given.observer.saturation, 7)}
        )
        innovation = _largest_innovation(
            hardest_first, axis, dynamics, _derated(observer, caution.derating), dt, _DIVERGED
        )
        try:
            standoff = _standoff(model, axis, dynamics, observer)
        except NoTubeError:
            break
        cost = standoff + max(BOUND_MARGIN * innovation, given.bound.innovation)
        if innovation < _DIVERGED and cost < least:
            best, least = observer, cost
        if standoff + given.bound.innovation >= least:
            break
    if best is None:
        raise NoTubeError("no tube exists for the errors that the attack found")
    seen = measure_bound(stretches, model, axis, best, caution)
    bound = Bound(**{name: max(old, new) for (name, old), (_, new) in zip(given.bound, seen, strict=True)})
    return given.model_copy(update={"observer": best, "bound": bound})


def followed_error(observer: Observer, dt: float) -> float:
    """The largest lasting error that it follows, m/s²."""
    return observer.saturation * observer.velocity_gain / dt


def replay_observer(
    stretch: Stretch, axis: int, dynamics: Array, observer: Observer, dt: float
) -> tuple[Array, Array]:
    """The innovations along a stretch, NaN while it settles, and the velocity estimates.

    There is no gate and no catching up: this is the observer on which the promise rests.
    """
    positions, accelerations = stretch.positions[:, axis].copy(), stretch.accelerations[:, axis].copy()
    gains = Gains(observer.position_gain, observer.velocity_gain, observer.saturation, observer.bias_limit)
    return _replay(dynamics, gains, positions, accelerations, stretch.ages, round(SETTLING_TIME / dt))


def make_observer(size: float, ratio: float, bandwidth: float, bias_limit: float, dt: float) -> Observer:
    """One that follows errors of up to `size`, m/s². The other arguments are as in the tables above."""
    gain = float(-np.expm1(-bandwidth * dt))
    return Observer(
        position_gain=round(gain, 4),
        velocity_gain=round(gain / ratio, 3),
        saturation=round(min(float(size) * dt * ratio / gain, 0.1), 7),
        bias_limit=bias_limit,
    )


def noise_of(stretches: Sequence[Stretch], axis: int, dt: float) -> float:
    """The standard deviation of the measured position, m."""
    samples = []
    for stretch in stretches:
        # A fourth divided difference leaves the noise alone; the median ignores glitches.
        times, positions = (sliding_window_view(values, 5) for values in stretch.poses(axis, dt))
        weights = 1 / np.prod(times[:, :, None] - times[:, None, :] + np.eye(5), axis=2)
        samples.append((weights * positions).sum(axis=1) / np.linalg.norm(weights, axis=1))
    return _sigma(np.concatenate(samples))


def _standoff(model: DroneModel, axis: int, dynamics: Array, observer: Observer) -> float:
    """From a wall, m, for the tube alone. Raises NoTubeError."""
    steps = round(model.horizon / model.dt)
    return STANDOFF * design_tube(dynamics, observer, model.axes[axis].authority, model.dt, steps).width


def _sigma(samples: Array) -> float:
    """The standard deviation of the Gaussian core of samples about zero."""
    return 1.4826 * float(np.nanmedian(np.abs(samples)))


def _derated(observer: Observer, share: float) -> Observer:
    return observer.model_copy(update={"saturation": share * observer.saturation})


def _largest_innovation(
    hardest_first: list[Stretch], axis: int, dynamics: Array, observer: Observer, dt: float, enough: float
) -> float:
    """Gives up at `enough`, and moves the stretch that did it to the front of the list."""
    largest, derated = 0.0, [_derated(observer, 0.93), observer]
    for index, stretch in enumerate(hardest_first):
        # A saturated observer can pass by luck, so it must pass when derated further too.
        for weaker in derated:
            innovations, _ = replay_observer(stretch, axis, dynamics, weaker, dt)
            largest = np.fmax.reduce(np.abs(innovations), initial=largest)
            if largest >= enough:
                hardest_first.insert(0, hardest_first.pop(index))
                return float(largest)
    return float(largest)


def _largest_errors(
    stretches: Sequence[Stretch], axis: int, dynamics: Array, observer: Observer, dt: float
) -> tuple[float, float]:
    """The largest innovation and velocity error."""
    skip, span = round(SETTLING_TIME / dt), max(1, round(0.03 / dt))
    innovation = speed = 0.0
    for stretch in stretches:
        innovations, velocities = replay_observer(stretch, axis, dynamics, observer, dt)
        innovation = np.fmax.reduce(np.abs(innovations), initial=innovation)
        if innovation >= _DIVERGED:
            break
        positions = stretch.on_time(axis, dt)
        seen = (positions[2 * span :] - positions[: -2 * span]) / (2 * span * dt)
        speed = np.abs(seen - velocities[span:-span])[skip:].max(initial=speed)
    return float(innovation), float(speed)


@kernel
def _replay(
    dynamics: Array, gains: Gains, positions: Array, accelerations: Array, ages: Array, settling: int
) -> tuple[Array, Array]:
    innovations, velocities = np.empty(len(positions)), np.empty(len(positions))
    state, following = np.zeros(len(dynamics)), np.zeros(len(dynamics))
    state[POSITION], bias = positions[0], 0.0
    unsaturated = Gains(gains.position, gains.velocity, np.inf, 0.0)
    for k in range(len(positions)):
        innovation = innovation_of(state, positions[k], ages[k])
        if not np.isnan(innovation):
            bias = correct_axis(state, bias, unsaturated if k < settling else gains, innovation, BIAS_TIME)
        innovations[k], velocities[k] = np.nan if k < settling else innovation, state[VELOCITY]
        step_axis(dynamics, state, accelerations[k] + bias, following)
        state, following = following, state
    return innovations, velocities
