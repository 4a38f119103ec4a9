"""The tube and the terminal set of a plant, after Köhler, Soloperto, Müller and Allgöwer (2021).

The semidefinite programs see a few Jacobians, and then those at which their last answer did worst. Every rate
that the guarantee uses is measured afterwards, by a search over the whole of the limits.
"""

import itertools
from collections.abc import Callable
from functools import cache, partial
from operator import itemgetter

import numpy as np
from scipy.linalg import solve_discrete_are

from safeflie.core.arrays import Array
from safeflie.core.plants.plant import Plant
from safeflie.filters.nonlinear.design import Design
from safeflie.filters.nonlinear.ellipsoids import Ellipsoid, largest, thinnest
from safeflie.filters.nonlinear.model import Model, jacobians, successors
from safeflie.filters.tube.design import NoTubeError

SAMPLES = 4000
TUBE_GROWTHS = (30.0, 8.0, 2.0, 0.6, 0.2, 0.05)  # rate ** horizon, tried in turn
TERMINAL_DECAYS = (0.5, 1.5, 4.0)  # -log(rate ** horizon), tried in turn until the set is invariant
TERMINAL_SHARE = 0.7  # of the largest terminal set, at most, is needed to absorb disturbances
DISTURBANCE_ALLOWANCE = 1.02  # so that the next plan has room to be found
LEAST_DISTURBANCE = 1e-6  # of a limit: rounding, and the error of the equilibrium
_WORST = [0, 3, 10, 30, 100, 300]  # ranks of the samples to add; the very worst are all alike


def synthesise(plant: Plant, model: Model) -> Design:
    random, size = np.random.default_rng(0), plant.size
    rest = (plant.rest_point - model.middle) / model.half
    points = np.clip(random.uniform(-3, 3, (SAMPLES, len(rest))), -1, 1)  # mostly on faces and corners
    slopes, at_rest = jacobians(model, points), jacobians(model, rest[None])
    if not (np.isfinite(slopes).all() and np.isfinite(at_rest).all()):
        raise NoTubeError("no tube exists: the dynamics are not finite everywhere within the limits")
    drift = np.abs(successors(model, rest[None])[0] - rest[:size])
    if drift.max() > LEAST_DISTURBANCE / 10:
        raise NoTubeError(
            f"no terminal set exists: `rest` is not an equilibrium, for {plant.names[drift.argmax()]} moves"
        )
    tracking_gain = _tracking_gain(at_rest[0])

    disturbance = np.maximum(np.array(plant.disturbance) / model.half[:size], LEAST_DISTURBANCE)
    ignored = np.abs(slopes[:, :, :size] - np.eye(size)).max(axis=(0, 1)) < 1e-9
    terminals = cache(lambda decay: _terminal_set(model, rest, np.exp(-decay / plant.horizon)))
    tubes, fitting = [], []
    for tube in _tubes(slopes, at_rest, disturbance, plant.horizon):
        score = partial(_tube_rates, model, tube)
        rate = float(score(_climb(score, points, lambda at: np.clip(at, -1, 1))).max())
        disturbance_size = DISTURBANCE_ALLOWANCE * _largest_norm(tube.metric, disturbance)
        bounds = 1 - np.outer(_widths(rate, disturbance_size, plant.horizon), tube.reach)
        tubes.append((tube, rate, disturbance_size, bounds))
        if np.all(bounds[-1] > np.abs(rest)):
            fitting.append(tubes[-1])
    if not fitting:
        bounds = max((bounds[-1] for *_, bounds in tubes), key=lambda last: (last - np.abs(rest)).min())
        worst = (bounds - np.abs(rest)).argmin()
        raise NoTubeError(
            f"no tube exists: it does not fit the limits. After {plant.horizon} steps the disturbance takes "
            f"{1 - bounds[worst]:.0%} of the range of {plant.names[worst]}. Lower the disturbance, shorten "
            "the horizon or widen that limit"
        )

    shares = []
    for decay, (tube, rate, disturbance_size, bounds) in itertools.product(TERMINAL_DECAYS, fitting):
        if (found := terminals(decay)) is None:
            continue
        terminal, terminal_rate, radius = found
        most = min(radius, float(((bounds[-1] - np.abs(rest)) / terminal.reach).min()))
        last_disturbance = (
            np.linalg.norm(terminal.metric @ tube.axes, 2) * rate**plant.horizon * disturbance_size
        )
        least = float(last_disturbance / (1 - terminal_rate))
        if least < TERMINAL_SHARE * most:
            return Design(
                metric=tube.metric,
                gain=tube.gain,
                rate=rate,
                disturbance_size=disturbance_size,
                bounds=bounds,
                terminal_metric=terminal.metric,
                terminal_gain=terminal.gain,
                terminal_rate=terminal_rate,
                reach=terminal.reach,
                least_radius=least,
                most_radius=most,
                rest=rest,
                movable=np.eye(len(rest), size)[:, ignored],
                tracking_gain=tracking_gain,
            )
        shares.append(least / (TERMINAL_SHARE * most))
    if not shares:
        raise NoTubeError("no terminal set exists: no ellipsoid round the point of rest contracts")
    raise NoTubeError(
        "no terminal set exists: none within the limits is robustly invariant. The disturbance is "
        f"{min(shares):.2f} times too large"
    )


def _tube_rates(model: Model, tube: Ellipsoid, points: Array) -> Array:
    return tube.rates(jacobians(model, points))


def _tracking_gain(slope: Array) -> Array:
    size = len(slope)
    a, b, effort = slope[:, :size], slope[:, size:], np.eye(slope.shape[1] - size)
    try:
        cost = solve_discrete_are(a, b, np.eye(size), effort)
        gain = -np.linalg.solve(effort + b.T @ cost @ b, b.T @ cost @ a)
        if np.abs(np.linalg.eigvals(a + b @ gain)).max() < 1 - 1e-6:
            return gain
    except (np.linalg.LinAlgError, ValueError):
        pass
    raise NoTubeError("no tube exists: contraction fails, for no feedback stabilises the model at rest")


def _widths(rate: float, disturbance_size: float, horizon: int) -> Array:
    """s_0 = 0 and s_j+1 = rate s_j + disturbance_size."""
    return disturbance_size * np.concatenate([[0], np.cumsum(rate ** np.arange(horizon))])


def _largest_norm(metric: Array, box: Array) -> float:
    corners = np.array(list(itertools.product((-1.0, 1.0), repeat=len(box)))) * box
    return float(np.linalg.norm(corners @ metric.T, axis=1).max())


def _tubes(slopes: Array, at_rest: Array, disturbance: Array, horizon: int) -> list[Ellipsoid]:
    """One for each rate that can be reached, the thinnest first."""
    box = np.maximum(disturbance / disturbance.max(), 0.02)  # a flatter box only troubles the solver
    chosen: Array = slopes[:6]
    axes: Array = np.eye(len(box))
    best: list[tuple[float, Ellipsoid]] = []
    for growth in TUBE_GROWTHS:
        target, tried = growth ** (1 / horizon), []
        for _ in range(4):
            if (tube := thinnest(np.concatenate([at_rest, chosen]), target, box, axes)) is None:
                break
            rates, axes = tube.rates(slopes), tube.axes
            widths = _widths(rates.max(), _largest_norm(tube.metric, disturbance), horizon)
            tried.append((float(widths.mean() * np.linalg.norm(tube.reach)), tube))
            if (rates.max() / target) ** horizon < 1.5:
                break
            binding = chosen[np.argsort(-tube.rates(chosen))[:12]]
            chosen = np.concatenate([binding, slopes[np.argsort(-rates)[_WORST]]])
        if tried:
            best.append(min(tried, key=itemgetter(0)))
        if not tried or (rates.max() / target) ** horizon > 2:  # a lower rate is out of reach
            break
    if not best:
        raise NoTubeError(
            "no tube exists: contraction fails, for no one feedback holds neighbouring paths together "
            "everywhere within the limits. Narrow the limits or shorten dt"
        )
    return [tube for _, tube in sorted(best, key=itemgetter(0))]


def _terminal_set(model: Model, rest: Array, target: float) -> tuple[Ellipsoid, float, float] | None:
    """An ellipsoid, the rate at which the nonlinear model contracts in it, and the radius up to which it does."""
    size, room = model.size, 1 - np.abs(rest)
    ball: Array = np.random.default_rng(1).normal(size=(SAMPLES, size))
    ball = _into_ball(ball * np.linspace(0.05, 3, SAMPLES)[:, None] / np.linalg.norm(ball, axis=1)[:, None])
    allowed = (1 + target) / 2

    def rates(terminal: Ellipsoid, radius: float, offsets: Array) -> Array:
        after = successors(model, rest + radius * offsets @ terminal.points.T) - rest[:size]
        return np.linalg.norm(after @ terminal.metric.T, axis=1) / np.linalg.norm(radius * offsets, axis=1)

    def measure(terminal: Ellipsoid) -> tuple[Ellipsoid, float, float] | None:
        for radius in 0.95 ** np.arange(80) * (room / terminal.reach).min():
            score = partial(rates, terminal, radius)
            if (
                score(ball).max() <= allowed
                and (rate := score(_climb(score, ball, _into_ball)).max()) <= allowed
            ):
                return terminal, float(rate), float(radius)
        return None

    chosen, found = jacobians(model, rest[None]), []
    axes: Array = np.eye(size)
    for _ in range(5):
        if (terminal := largest(chosen, target, room, axes)) is None:
            break
        found.append(measure(terminal))
        score, axes = partial(rates, terminal, 1.0), terminal.axes
        tops = _climb(score, ball, _into_ball)
        if score(tops).max() <= allowed:
            break
        # The step from a point is close to the Jacobian half way there, times the point.
        halfway = rest + tops[np.argsort(-score(tops))[::3]] @ terminal.points.T / 2
        chosen = np.concatenate([chosen, jacobians(model, halfway)])
    return max(filter(None, found), key=lambda one: np.linalg.slogdet(one[2] * one[0].axes)[1], default=None)


def _into_ball(points: Array) -> Array:
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1)


def _climb(score: Callable[[Array], Array], points: Array, confine: Callable[[Array], Array]) -> Array:
    """Where the score is highest, by a random local search from the best of `points`."""
    random = np.random.default_rng(2)
    tops = points[np.argsort(-score(points))[:16]]
    for spread in np.geomspace(1, 0.01, 40):
        moves = spread * random.normal(size=(len(tops), 24, tops.shape[1]))
        moves *= random.random(moves.shape) < 0.3
        moves[:, 0] = 0
        near = confine((tops[:, None] + moves).reshape(-1, tops.shape[1]))
        winners = score(near).reshape(len(tops), -1).argmax(axis=1)
        tops = near.reshape(moves.shape)[np.arange(len(tops)), winners]
    return tops
