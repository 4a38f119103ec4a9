import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from safeflie.core.config import Config, load_config
from safeflie.core.drone.airframes import AIRFRAMES, THRUST_CAP
from safeflie.core.drone.command import to_attitude
from safeflie.core.errors import InputError
from safeflie.estimation.estimator import Estimator
from safeflie.filters.tube.authority import NoClimbError, fit_accelerations
from safeflie.filters.tube.cost import cost_of
from safeflie.flight.setup import make_filter
from safeflie.identification.fitting.bound import noise_of, replay_observer
from safeflie.identification.fitting.coverage import covered, gentler_parts, split
from safeflie.identification.fitting.validation import bound_use
from safeflie.identification.recordings.glitches import remove_glitches
from safeflie.identification.recordings.stretch import SETTLING_TIME, Stretch
from safeflie.identification.simulator.excitation import strain_flights
from safeflie.identification.simulator.model import model_for
from safeflie.identification.uncalibrated import uncalibrated_model
from tests.rough import Rough, flight

DT = 0.02
TIMES = DT * np.arange(1000)
WAVE = np.column_stack([np.sin(2 * TIMES)] * 3)


def strained(config, model, count, seed):
    authority, biases = (
        [axis.authority for axis in model.axes],
        [axis.observer.bias_limit for axis in model.axes],
    )
    return strain_flights(config, authority, biases, count, seed)[0]


@given(st.floats(0.3, 0.8), st.floats(0.25, 0.6), st.floats(0.3, 4))
def test_no_corner_of_the_limits_passes_the_tilt_or_the_thrust_cap(hover, tilt, wanted):
    biases = np.array([0.3, 0.3, 0.5])
    limits = fit_accelerations(np.full(3, wanted), biases, hover, tilt)
    for signs in itertools.product([-1, 1], repeat=6):
        roll, pitch, thrust = to_attitude(limits * signs[:3], biases * signs[3:], 0.7, hover)
        assert np.arccos(np.cos(roll) * np.cos(pitch)) <= tilt + 1e-9 and thrust <= THRUST_CAP + 1e-9


def test_too_little_thrust_and_too_little_tilt_are_told_apart():
    with pytest.raises(NoClimbError):
        fit_accelerations(np.full(3, 2.0), [0.3, 0.3, 0.5], 0.9, 0.5)
    with pytest.raises(InputError, match=r"limits\.tilt"):
        fit_accelerations(np.full(3, 2.0), [0.3, 0.3, 0.5], 0.6, 0.05)


@given(st.integers(20, 950), st.integers(1, 30), st.floats(0.02, 3))
def test_a_glitch_is_taken_out_and_the_path_kept(start, length, size):
    seen = WAVE.copy()
    seen[start : start + length, 1] += size
    clean, sizes = remove_glitches(TIMES, seen)
    assert np.abs(clean - WAVE).max() < 0.004 and sizes.max() == pytest.approx(size, abs=0.004)


def test_noise_is_measured_and_not_taken_for_glitches():
    seen = WAVE + np.random.default_rng(0).normal(0, 0.002, WAVE.shape)
    assert len(remove_glitches(TIMES, seen)[1]) == 0
    seen[1::3] = np.nan
    assert noise_of([Stretch(seen, 0 * WAVE, 0 * TIMES)], 0, DT) == pytest.approx(0.002, rel=0.15)


def test_coverage_is_what_was_held_and_rough_parts_are_left_out():
    commands = np.clip(2 * WAVE, -0.7, 2)
    commands[100] = 9  # one step covers nothing
    commands[600:800, 0] = (-1) ** np.arange(200)
    stretch = Stretch(WAVE / 2, commands, 0 * TIMES)
    accelerations, _, speeds = covered([stretch], DT)
    assert accelerations == pytest.approx([2, 2, 0.7], abs=0.02) and speeds == pytest.approx(1, abs=0.02)
    (_, everything), (_, gentle) = gentler_parts([stretch], DT, np.inf)
    assert [len(part) for part in everything] == [1000]
    assert [(part.start, len(part)) for part in gentle] == [(0, 600), (16, 200)]


def test_held_out_windows_are_not_fitted_on():
    def judged(windows):
        return {round(w.start / DT) + k for w in windows for k in range(round(SETTLING_TIME / DT), len(w))}

    fitted, held_out = map(judged, split([Stretch(WAVE, WAVE, 0 * TIMES)], DT))
    assert not fitted & held_out and len(held_out) > 400 and len(fitted | held_out) == 950


def test_the_replay_sees_what_the_flying_estimator_would(model):
    (stretch,) = strained(Config(), model, 1, seed=3)
    estimator, live = Estimator(model), []
    estimator.reset(stretch.positions[0])
    for position, command, age in zip(stretch.positions, stretch.accelerations, stretch.ages, strict=True):
        estimator.correct(position[None], np.array([age]))
        live.append(estimator.innovations[0, 0])
        estimator.predict(command + estimator.biases)
    replayed = replay_observer(stretch, 0, model.dynamics()[0], model.x.observer, model.dt)[0]
    assert replayed[-300:] == pytest.approx(live[-300:], abs=1e-5)


def test_the_stated_costs_are_the_filters(model):
    safety = make_filter(Config(), model)
    costs = [cost_of(model, axis, 1.2) for axis in range(3)]
    assert [cost.margin for cost in costs] == pytest.approx(safety.margins)
    _, records = flight(
        Rough("wall"), task__duration=4, task__type="hover", arena__max=[9, 0, 0.95], filter__lookahead=1
    )
    assert np.abs(records["true_vx"]).max() == pytest.approx(costs[0].speed, rel=0.2)


def test_the_shipped_bound_holds_on_fresh_flights(model):
    stretches = strained(Config(), model, 24, seed=1)
    assert max(bound_use(model, stretches, axis) for axis in range(3)) < 1


@pytest.mark.parametrize(("lag", "latency"), [(0.05, 0.01), (0.13, 0.06)])
def test_the_uncalibrated_bound_holds_at_both_ends_of_its_range(lag, latency):
    lab = {"motor_lag": lag, "latency": latency, "mocap_noise": 0.001}
    for airframe in AIRFRAMES:
        config = load_config(airframe=airframe, sim=lab, limits={"speed": 1.5})
        model = uncalibrated_model(config)
        uses = [
            [bound_use(model, [each], axis) for axis in range(3)]
            for each in strained(config, model, 8, seed=0)
        ]
        assert np.median(np.max(uses, axis=1)) < 0.7


def test_hardware_without_a_model_gets_the_uncalibrated_one():
    config = load_config(backend="cflib", rate=100)
    assert model_for(config) == uncalibrated_model(config)


def test_no_slew_limit_keeps_the_usual_bound_and_says_so(model):
    lifted = model_for(load_config(filter={"slew": np.inf}))
    assert lifted.x.bound == model.x.bound and "may not hold" in lifted.caveats[0]
    assert lifted.x.authority.slew * lifted.dt > 2 * lifted.x.authority.acceleration


@pytest.mark.parametrize(
    "settings",
    [
        {"rate": 25, "limits__tilt": 0.25},
        *(
            pytest.param(settings, marks=pytest.mark.acceptance)
            for settings in [
                *({"airframe": airframe} for airframe in AIRFRAMES),
                *({"rate": rate} for rate in (25, 100)),
                {"limits__tilt": 0.25},
                {"sim__motor_lag": 0.13},
                {"filter__slew": 5},
            ]
        ),
    ],
    ids=str,
)
def test_the_simulator_is_identified_and_then_safe(settings, tmp_path, monkeypatch):
    monkeypatch.setattr("safeflie.identification.simulator.model.cache_folder", lambda: tmp_path)
    result, _ = flight(Rough("bang-bang"), task__duration=10, **settings)
    assert result["task_steps"] and result["violations"] == 0 and result["bound_use"] < 1
