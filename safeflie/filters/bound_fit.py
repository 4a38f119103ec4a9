"""Choose one axis's observer for the least margin, and measure the bound on flights that it has not seen."""

from collections.abc import Sequence

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.dynamics import step_axis
from safeflie.core.kernels import kernel
from safeflie.core.model import POSITION, VELOCITY, Authority, Bound, Observer
from safeflie.filters.estimator import BIAS_TIME, correct_axis, gains_of, innovation_of
from safeflie.filters.stretch import SETTLING_TIME, Stretch
from safeflie.filters.tube import NoTubeError, design_tube

# Two margins over the held-out data. It is replayed with a weaker observer than the one that flies,
# which stands for model errors that much larger, and its largest innovation is then scaled up.
DERATING = 0.85
BOUND_MARGIN = 1.25
NOISE_SIGMAS = 5.5  # exceeded once in 26 million samples of Gaussian noise

_ERROR_SIZES = 0.15 * 1.12 ** np.arange(26)  # m/s², the most that the observer follows
_RATIOS = (0.06, 0.04, 0.1, 0.16)  # s, position gain over velocity gain
_BANDWIDTHS = (12.0, 25.0, 45.0)  # 1/s, of the position correction
_DIVERGED = 0.25  # m


def choose_observer(
    stretches: Sequence[Stretch],
    axis: int,
    dynamics: Array,
    authority: Authority,
    bias_limit: float,
    dt: float,
    steps: int,
) -> Observer:
    """The observer that lets the drone come nearest to a wall. Raises NoTubeError if none has a tube."""
    best: Observer | None = None
    least = _DIVERGED  # the best observer's distance from a wall
    failure = NoTubeError(
        "no tube exists: the model cannot follow the flights even with the largest correction"
    )
    hardest_first = list(stretches)
    for ratio in _RATIOS:
        for size in _ERROR_SIZES:
            standoff = None
            for bandwidth in _BANDWIDTHS:
                observer = make_observer(size, ratio, bandwidth, bias_limit, dt)
                allowed = (least - (standoff or 0)) / BOUND_MARGIN
                innovation = _largest_innovation(hardest_first, axis, dynamics, observer, dt, allowed)
                if innovation >= allowed:
                    continue
                try:
                    # A drone at a wall keeps about half the tube's width from it: later steps may plan to retreat.
                    standoff = standoff or design_tube(dynamics, observer, authority, dt, steps).width / 2
                except NoTubeError as error:
                    failure, standoff = error, np.inf
                    break
                if BOUND_MARGIN * innovation + standoff < least:
                    best, least = observer, BOUND_MARGIN * innovation + standoff
            if standoff is not None and standoff > least:
                break
    if best is None:
        raise failure
    return best


def _largest_innovation(
    hardest_first: list[Stretch], axis: int, dynamics: Array, observer: Observer, dt: float, enough: float
) -> float:
    """Gives up at `enough`, and moves the stretch that did it to the front of the list."""
    # Derated further, so that the choice does not sit at the edge of what these flights happen to need.
    derated = observer.model_copy(update={"saturation": 0.93 * DERATING * observer.saturation})
    largest = 0.0
    for index, stretch in enumerate(hardest_first):
        innovations, _ = replay_observer(stretch, axis, dynamics, derated, dt)
        largest = max(largest, np.nanmax(np.abs(innovations[round(SETTLING_TIME / dt) :])))
        if largest >= enough:
            hardest_first.insert(0, hardest_first.pop(index))
            break
    return float(largest)


def measure_bound(
    stretches: Sequence[Stretch], axis: int, dynamics: Array, observer: Observer, dt: float
) -> Bound:
    innovation, speed = _largest_errors(stretches, axis, dynamics, observer, dt)
    if innovation >= _DIVERGED:
        raise NoTubeError("no bound exists: the estimator loses the drone in the held-out flights")
    # The fourth difference leaves noise alone, with 70 times its variance; the median ignores glitches.
    fourth = np.concatenate([np.diff(_on_time(stretch, axis, dt), 4) for stretch in stretches])
    sigma = 1.4826 * np.nanmedian(np.abs(fourth)) / np.sqrt(70)
    return Bound(
        innovation=round(BOUND_MARGIN * innovation + 1e-5, 5),
        noise=round(NOISE_SIGMAS * sigma, 5),
        speed=round(BOUND_MARGIN * speed, 4),
    )


def replay_observer(
    stretch: Stretch, axis: int, dynamics: Array, observer: Observer, dt: float
) -> tuple[Array, Array]:
    """The innovations and the velocity estimates along a stretch."""
    positions, accelerations = stretch.positions[:, axis].copy(), stretch.accelerations[:, axis].copy()
    gains = gains_of(observer, np.inf)
    return _replay(dynamics, gains, positions, accelerations, stretch.ages, round(SETTLING_TIME / dt))


def make_observer(size: float, ratio: float, bandwidth: float, bias_limit: float, dt: float) -> Observer:
    gain = float(-np.expm1(-bandwidth * dt))
    return Observer(
        position_gain=round(gain, 4),
        velocity_gain=round(gain / ratio, 3),
        saturation=round(float(size) * dt * ratio / gain, 7),
        bias_limit=bias_limit,
    )


def _on_time(stretch: Stretch, axis: int, dt: float) -> Array:
    positions = stretch.positions[:, axis]
    shifted: Array = positions + np.gradient(positions, dt) * stretch.ages
    return shifted


def _largest_errors(
    stretches: Sequence[Stretch], axis: int, dynamics: Array, observer: Observer, dt: float
) -> tuple[float, float]:
    """The largest innovation and velocity error of the derated observer."""
    derated = observer.model_copy(update={"saturation": DERATING * observer.saturation})
    skip, span = round(SETTLING_TIME / dt), max(1, round(0.03 / dt))
    innovation = speed = 0.0
    for stretch in stretches:
        innovations, velocities = replay_observer(stretch, axis, dynamics, derated, dt)
        innovation = max(innovation, np.nanmax(np.abs(innovations[skip:])))
        if innovation >= _DIVERGED:
            break
        positions = stretch.positions[:, axis] + velocities * stretch.ages
        seen = (positions[2 * span :] - positions[: -2 * span]) / (2 * span * dt)
        speed = max(speed, np.nanmax(np.abs(seen - velocities[span:-span])[skip:]))
    return float(innovation), float(speed)


@kernel
def _replay(
    dynamics: Array, gains: Array, positions: Array, accelerations: Array, ages: Array, settling: int
) -> tuple[Array, Array]:
    innovations, velocities = np.empty(len(positions)), np.empty(len(positions))
    state, following = np.zeros(len(dynamics)), np.zeros(len(dynamics))
    state[POSITION], bias = positions[0], 0.0
    for k in range(len(positions)):
        innovations[k] = innovation_of(state, positions[k], ages[k])
        if not np.isnan(innovations[k]):
            bias_time = np.inf if k < settling else BIAS_TIME
            bias = correct_axis(state, bias, gains, innovations[k], k < settling, bias_time)
        velocities[k] = state[VELOCITY]
        step_axis(dynamics, state, accelerations[k] + bias, following)
        state, following = following, state
    return innovations, velocities
