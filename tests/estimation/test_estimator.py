import numpy as np
import pytest

from safeflie.core.drone.model import POSITION, VELOCITY
from safeflie.estimation.estimator import Estimator

STILL = np.zeros((1, 3))


def hovering(model):
    estimator = Estimator(model)
    estimator.reset([0, 0, 1])
    return estimator


def test_an_outlier_or_a_missing_pose_moves_nothing(model):
    estimator = hovering(model)
    before = estimator.states.copy()
    for missed, position in enumerate([[0.5, 0, 1], [0, np.nan, 1], [0, 0, np.inf]], 1):
        estimator.correct(np.array([position], float))
        np.testing.assert_array_equal(estimator.states, before)
        assert estimator.missed[0] == missed
        assert np.isnan(estimator.innovations).all()
    estimator.correct(np.array([[0, 0, 1.0]]))
    assert estimator.missed[0] == 0


def test_one_glitch_inside_the_gate_is_saturated_but_a_lasting_error_is_followed(model):
    estimator, observer = hovering(model), model.x.observer
    off = np.array([[0.025, 0, 1]])
    for _ in range(3):  # as a swapped marker
        assert estimator.correct(off)[0, 0, POSITION] == 0
    assert estimator.correct(off)[0, 0, POSITION] == observer.position_gain * observer.saturation
    assert estimator.correct(off)[0, 0, POSITION] > observer.position_gain * 0.02


def test_it_learns_a_steady_push_up_to_its_limit(model):
    estimator, truth = hovering(model), hovering(model)
    push = np.array([[0.1, -0.2, 0.3]])
    for _ in range(1000):
        estimator.correct(truth.states[:, :, POSITION].copy())
        truth.predict(push - estimator.biases)
        estimator.predict(STILL)
    np.testing.assert_allclose(estimator.biases, push, atol=1e-3)
    np.testing.assert_allclose(estimator.states[..., VELOCITY], truth.states[..., VELOCITY], atol=1e-3)
    for _ in range(2000):
        estimator.correct(estimator.states[:, :, POSITION] + 0.001)
    np.testing.assert_allclose(estimator.biases[0], [axis.observer.bias_limit for axis in model.axes])


def test_an_old_pose_is_compared_with_where_the_drone_was(model):
    estimator = hovering(model)
    estimator.states[0, 0, VELOCITY] = 2.0
    estimator.correct(np.array([[-0.016, 0, 1]]), np.array([0.008]))
    assert np.abs(estimator.innovations).max() < 1e-12


@pytest.mark.parametrize("rate", [25, 50, 100])
@pytest.mark.parametrize("knock", [0.1, 0.2, 0.4])
def test_after_a_knock_it_finds_the_drone_again_and_skips_one_pose_at_most(model, rate, knock):
    """With the sharpest gains that identification may choose, which overshoot if they act on a built-up error."""
    gain = 1 - np.exp(-25 / rate)
    sharp = {"position_gain": gain, "velocity_gain": gain / 0.04, "saturation": 0.02 / rate / gain}
    z = model.z.model_copy(update={"observer": model.z.observer.model_copy(update=sharp)})
    model = model.model_copy(update={"rate": rate, "z": z})
    estimator, truth = hovering(model), hovering(model)
    truth.states[0, 2, VELOCITY] = knock * min(1, rate / 50)
    estimator.bias_time = np.inf
    for _ in range(2 * rate):
        estimator.correct(truth.states[:, :, POSITION].copy())
        assert estimator.missed[0] <= 1
        estimator.predict(STILL)
        truth.predict(STILL)
    np.testing.assert_allclose(estimator.states, truth.states, atol=1e-3)


@pytest.mark.parametrize(("size", "ticks"), [(0.01, 1), (-0.006, 1), (0.01, 3), (0.025, 2)])
def test_a_swapped_marker_is_skipped_and_breaks_no_bound(model, size, ticks):
    estimator, rng, seen = Estimator(model), np.random.default_rng(0), []
    for k in range(100):
        estimator.correct(rng.normal(0, 0.0003, (1, 3)) + size * (50 <= k < 50 + ticks))
        estimator.predict(np.zeros((1, 3)))
        seen.append(estimator.innovations[0, 0])
    assert np.isnan(seen).sum() == ticks and np.nanmax(np.abs(seen)) < model.x.bound.innovation


def test_a_leap_that_stays_is_believed_and_a_gust_is_never_skipped(model):
    for path, skipped in (lambda t: 0.01 * (t > 0), 3), (lambda t: 1.5 * t**2, 0):
        estimator, seen = Estimator(model), []
        for k in range(20):
            estimator.correct(np.array([[path(k * model.dt), 0, 0]]))
            estimator.predict(np.zeros((1, 3)))
            seen.append(estimator.innovations[0, 0])
        assert np.isnan(seen).sum() == skipped and np.nanmax(seen) > model.x.bound.innovation
