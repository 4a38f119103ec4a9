"""The monitor on a drone that is the model itself, with one error put in at a time."""

import math

import numpy as np
import pytest

from safeflie.core.drone.backend import NO_POSE, Pose
from safeflie.core.drone.model import POSITION, VELOCITY
from safeflie.core.geometry.region import Region
from safeflie.core.records.assumption import Assumption
from safeflie.core.records.status import Status
from safeflie.estimation.estimator import Estimator
from safeflie.estimation.monitor import NOISE_FLOOR, NOISE_SHARE, Monitor

REGION = Region.box((-1, -1, -1), (1, 1, 1))


def pose_at(position, tilt=0.0):
    return Pose(0.0, tuple(map(float, position)), (math.sin(tilt / 2), 0.0, 0.0, math.cos(tilt / 2)))


def watched(model, positions, tilts=None, learn=True):
    """The monitor after each pose of a drone that is told to hover. Without `learn`, the estimate stays at rest."""
    estimator, monitor = Estimator(model), Monitor(model, speed=2.0, tilt=0.5)
    monitor.reset(started=True)
    for position, tilt in zip(positions, np.zeros(len(positions)) if tilts is None else tilts, strict=True):
        if learn:
            estimator.correct(np.array([position]))
        monitor.update(estimator, REGION, NO_POSE if estimator.missed[0] else pose_at(position, tilt), 0.0)
        yield monitor
        estimator.predict(np.zeros((1, 3)))


@pytest.mark.parametrize("times", [1, 2, 4])
def test_the_noise_is_measured_as_a_gaussian_s_mean_size(model, times):
    bound = max(model.x.bound.noise, NOISE_FLOOR)
    positions = np.random.default_rng(0).normal(0, times * bound / 5.5, (2000, 3)) * (1, 0, 0)
    uses = [monitor.uses.noise for monitor in watched(model, positions, learn=False)][200:]
    expected = np.minimum(np.abs(positions[:, 0]) / bound, 1).mean() / NOISE_SHARE
    assert np.mean(uses) == pytest.approx(expected, rel=0.06)
    assert max(uses) < 1 if times == 1 else np.mean(uses) > 1


def test_the_velocity_error_is_the_speed_that_the_estimate_misses(model):
    positions = np.outer(np.arange(30) * model.dt, (0, 0.1, 0))
    *_, monitor = watched(model, positions, learn=False)
    assert (
        monitor.uses.speed == pytest.approx(0.1 / model.y.bound.speed) and monitor.broken == Assumption.SPEED
    )


def test_one_swapped_marker_costs_one_tick_and_breaks_no_bound(model):
    positions = np.random.default_rng(0).normal(0, 1e-4, (100, 3))
    positions[50, 0] += 0.02
    broken = [monitor.broken for monitor in watched(model, positions)]
    assert broken == [0] * 50 + [Assumption.POSE] + [0] * 49


def test_nothing_is_certified_while_the_estimator_may_correct_by_more_than_the_tube_allows(model):
    """One more innovation past the bound prolongs a catch-up, though alone it would begin none."""
    estimator, monitor = Estimator(model, accuracy=0), Monitor(model, speed=20.0, tilt=0.5)
    monitor.reset(started=True)
    bound, observer, certified, unsaturated = model.x.bound.innovation, model.x.observer, False, 0
    for share in [0.9, 1.05, 1.05, *[0] * 6, 0.9, 1.05, *[0] * 5, 0.9, *[0] * 30]:
        before = estimator.states[0].copy()
        position = before[:, POSITION] + (share * bound, 0, 0)
        kick = abs(estimator.correct(position[None])[0, 0, VELOCITY] - before[0, VELOCITY])
        if kick > 1.001 * observer.velocity_gain * observer.saturation:
            unsaturated += 1
            assert not certified
        monitor.update(estimator, REGION, pose_at([math.nan] * 3), 0.0)
        certified = monitor.qualify(Status.PASSED) == Status.PASSED
        estimator.predict(np.zeros((1, 3)))
    assert unsaturated == 4 and certified


def test_a_tilt_that_will_pass_its_limit_unseen_is_not_certified(model):
    tilts = [0.1, 0.2, 0.3, 0.35, 0.45, 0.46, 0.51, math.nan]
    statuses = [monitor.qualify(Status.PASSED) for monitor in watched(model, np.zeros((8, 3)), tilts)]
    assert [index for index, status in enumerate(statuses) if status == Status.UNCERTIFIED] == [4, 6]


def test_the_guarantee_begins_only_after_the_bounds_have_held(model):
    estimator, monitor, started = Estimator(model), Monitor(model, 2.0, 0.5), []
    for _ in range(30):
        monitor.update(estimator, REGION, pose_at((0, 0, 0)), 0.0)
        monitor.start()
        started.append(monitor.qualify(Status.CORRECTED) == Status.CORRECTED)
    assert started == [False] * 24 + [True] * 6
    assert monitor.qualify(Status.RECOVERING) == Status.RECOVERING
