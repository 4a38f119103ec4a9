"""Choose one axis's observer for the least margin, and measure its bound, by replaying the flights' own estimator."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from safeflie.core.arrays import Array
from safeflie.core.drone.model import Bound, DroneModel, Observer
from safeflie.estimation.estimator import Estimator, Replayed
from safeflie.filters.tube.design import NoTubeError, design_tube
from safeflie.identification.recordings.stretch import COLUMNS, SETTLING_TIME, Stretch

BOUND_MARGIN = 1.25  # over the largest innovation
NOISE_SIGMAS = 5.5  # exceeded once in 26 million samples of Gaussian noise
LEAST_BOUND = 0.004  # m; a wrong pose that is nearer than this cannot be told from noise
STANDOFF = 0.85  # of the tube's width that a drone keeps from a wall: later steps may plan to back away
LUCK = 0.93  # a saturated observer can pass by luck, so it must pass when derated by this much further too
UNBOUNDED = Bound(innovation=0.5, noise=0.1, speed=5)  # the widest that a file can hold

_ERROR_SIZES = 0.15 * 1.08 ** np.arange(42)  # m/s², the most that the observer follows
_RATIOS = (0.1, 0.06, 0.16, 0.04, 0.025)  # s, position gain over velocity gain
_BANDWIDTHS = (12.0, 25.0, 45.0)  # 1/s, of the position correction
_DIVERGED = 0.25  # m


class Allowance(NamedTuple):
    """How much worse than in its flights the drone may yet be, along one axis."""

    derating: float  # they are replayed with an observer that follows only this share as much
    spare: float = 0.0  # m/s² that are taken off before that
    least_error: float = 0.0  # m/s² that the observer must follow
    least_bound: float = LEAST_BOUND


class Replays:
    """Of some stretches, with any observer on one axis. No pose is refused and nothing catches up but after a gap.

    The `flown` ones may not have met the drone's worst, so they are replayed with a derated observer. The `hard` ones
    have had the lab's worst added.
    """

    def __init__(
        self,
        flown: Sequence[Stretch],
        hard: Sequence[Stretch],
        model: DroneModel,
        axis: int,
        accuracy: float,
        allowance: Allowance,
    ) -> None:
        self.model, self.axis, self.allowance = model, axis, allowance
        self.trials = [(each, allowance.derating) for each in flown] + [(each, 1.0) for each in hard]
        self._columns, self._estimator = COLUMNS[axis], Estimator(model, accuracy=accuracy)
        self._estimator.settings.tolerances.bounds[:] = np.inf

    def replay(self, stretch: Stretch, observer: Observer, share: float) -> Replayed:
        """With an observer that follows only that share of the errors, beside the spare."""
        settings, columns = self._estimator.settings, self._columns
        left = max(1 - self.allowance.spare / followed_error(observer, self.model.dt), 0.0)
        settings.position_gains[columns] = observer.position_gain
        settings.velocity_gains[columns] = observer.velocity_gain
        settings.saturations[columns] = share * left * observer.saturation
        innovations, velocities = replay(self._estimator, stretch)
        return Replayed(innovations[:, columns], velocities[:, columns])

    def largest_innovation(self, observer: Observer, enough: float) -> float:
        """Gives up at `enough`, and tries the stretch that did it first the next time."""
        largest = 0.0
        for index, (stretch, share) in enumerate(self.trials):
            for each in LUCK * share, share:
                largest = max(largest, _largest(self.replay(stretch, observer, each).innovations))
                if largest >= enough:
                    self.trials.insert(0, self.trials.pop(index))
                    return largest
        return largest


def replay(estimator: Estimator, stretch: Stretch) -> Replayed:
    parts = map(np.ascontiguousarray, (stretch.positions, stretch.ages, stretch.accelerations))
    positions, ages, accelerations = parts
    return estimator.replay(positions, ages, accelerations, round(SETTLING_TIME / estimator.dt))


def choose_observer(replays: Replays) -> Observer:
    """The observer that lets the drone come nearest to a wall. Raises NoTubeError if none has a tube."""
    model, floor = replays.model, replays.allowance.least_bound
    given, dynamics, dt = model.axes[replays.axis], model.dynamics()[replays.axis], model.dt
    best: Observer | None = None
    least = _DIVERGED  # the best observer's distance from a wall
    failure = NoTubeError(
        "no tube exists: the model cannot follow the flights even with the largest correction"
    )
    sizes = _ERROR_SIZES * max(replays.allowance.least_error / _ERROR_SIZES[0], 1)
    for ratio in (ratio for ratio in _RATIOS if ratio >= dt):  # less would overshoot within a step
        for size in sizes[sizes <= _ERROR_SIZES[-1]]:
            standoff = 0.0
            for bandwidth in _BANDWIDTHS:
                observer = make_observer(size, ratio, bandwidth, given.observer.bias_limit, dt)
                try:
                    steps = round(model.horizon / dt)
                    if not standoff and replays.largest_innovation(observer, 0) < least / BOUND_MARGIN:
                        standoff = (
                            STANDOFF * design_tube(dynamics, observer, given.authority, dt, steps).width
                        )
                except NoTubeError as error:
                    failure, standoff = error, np.inf
                if not standoff or floor + standoff > least:
                    continue
                innovation = replays.largest_innovation(observer, (least - standoff) / BOUND_MARGIN)
                # Under the floor, a smaller innovation only settles a tie.
                cost = max(BOUND_MARGIN * innovation, floor + 0.01 * innovation) + standoff
                if cost < least:
                    best, least = observer, cost
            if floor + standoff > least:
                break
    if best is None:
        raise failure
    return best


def measure_bound(replays: Replays, observer: Observer) -> Bound:
    model, columns, dt = replays.model, COLUMNS[replays.axis], replays.model.dt
    span = max(1, round(0.03 / dt))
    innovation = speed = sigma = 0.0
    for stretch, share in replays.trials:
        innovations, velocities = replays.replay(stretch, observer, share)
        innovation, sigma = max(innovation, _largest(innovations)), max(sigma, _sigma(innovations))
        path = stretch.positions[:, columns] + stretch.ages[:, None] * velocities
        flown = (path[2 * span :] - path[: -2 * span]) / (2 * span * dt)
        speed = max(speed, _largest(flown - velocities[span:-span]))
    # Noise alone goes further in a long flight than in any that was recorded.
    floor = max(NOISE_SIGMAS * sigma, replays.allowance.least_bound)
    return Bound(
        innovation=round(max(BOUND_MARGIN * innovation, floor) + 1e-5, 5),
        noise=model.axes[replays.axis].bound.noise,
        speed=round(min(BOUND_MARGIN * speed, 5), 4),
    )


def followed_error(observer: Observer, dt: float) -> float:
    """The largest lasting error that it follows, m/s²."""
    return observer.saturation * observer.velocity_gain / dt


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
        arrivals, rows = stretch.arrivals(dt)
        times = sliding_window_view(arrivals, 5)
        positions = sliding_window_view(stretch.positions[rows, COLUMNS[axis]], 5, axis=0)
        weights = 1 / np.prod(times[:, :, None] - times[:, None, :] + np.eye(5), axis=2)
        weights /= np.linalg.norm(weights, axis=1, keepdims=True)
        samples.append(np.einsum("kaj,kj->ka", positions, weights))
    return _sigma(np.concatenate(samples))


def _sigma(samples: Array) -> float:
    """The standard deviation of the Gaussian core of samples about zero."""
    return 1.4826 * float(np.nanmedian(np.abs(samples)))


def _largest(values: Array) -> float:
    return float(np.fmax.reduce(np.abs(values), axis=None, initial=0.0))
