import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from safeflie.core.config import Config, load_config, override
from safeflie.core.drone.airframes import AIRFRAMES
from safeflie.core.drone.envelope import NoClimbError, input_set
from safeflie.core.drone.model import load_model
from safeflie.core.errors import InputError
from safeflie.estimation.estimator import Estimator
from safeflie.filters.choice import make_filter
from safeflie.identification.fitting.axes import flown_costs
from safeflie.identification.fitting.bound import noise_of
from safeflie.identification.fitting.checks import bound_use, innovations_of
from safeflie.identification.fitting.coverage import covered, split
from safeflie.identification.limits import Envelope, clip_to_envelope, gentler, most_lift, widest_envelope
from safeflie.identification.recordings.glitches import remove_glitches
from safeflie.identification.recordings.stretch import SETTLING_TIME, Stretch
from safeflie.identification.simulator.excitation import excite
from safeflie.identification.simulator.model import SHIPPED, fingerprint, model_for
from safeflie.identification.uncalibrated import uncalibrated_model
from tests.rough import Rough, flight

DT = 0.02
TIMES = DT * np.arange(1000)
WAVE = np.column_stack([np.sin(2 * TIMES)] * 3)
UNSEEN = np.full((len(TIMES), 4), np.nan)  # orientations


@given(st.floats(0.4, 0.72), st.floats(0.2, 0.95), st.floats(0.01, 0.3))
def test_a_wider_tilt_limit_never_gives_a_weaker_envelope(hover, tilt, more):
    narrow, wide = (widest_envelope(each, hover, [0.4, 0.4, 1.0]) for each in (tilt, tilt + more))
    assert all(after >= before for before, after in zip(narrow, wide, strict=True))
    assert gentler(wide)[0] == wide
    assert all(each.sideways <= wide.sideways and each.slew <= wide.slew for each in gentler(wide))


def test_the_rough_flights_reach_as_far_as_the_filter_may_go(model):
    inputs, directions = input_set(model, 0.5), np.random.default_rng(0).normal(size=(500, 3))
    edge = directions / inputs.usage(directions)[:, None]
    envelope = Envelope(model.sideways, model.z.authority.acceleration, 0)
    biases = [axis.observer.bias_limit for axis in model.axes]
    kept = clip_to_envelope(edge, envelope, 0.5 / model.overshoot, most_lift(model.hover_thrust, biases), 0.4)
    np.testing.assert_allclose(kept, edge, atol=1e-9)


def test_too_little_thrust_and_too_little_tilt_are_told_apart():
    with pytest.raises(NoClimbError):
        widest_envelope(0.5, 0.9, [0.3, 0.3, 0.5])
    with pytest.raises(InputError, match=r"limits\.tilt"):
        widest_envelope(0.05, 0.6, [0.3, 0.3, 0.5])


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
    assert noise_of([Stretch(seen, 0 * WAVE, 0 * TIMES, UNSEEN)], 0, DT) == pytest.approx(0.002, rel=0.15)


def test_coverage_is_what_was_held_in_any_level_direction():
    commands = np.clip(2 * WAVE, -0.7, 2) * [0.6, 0.8, 1]
    commands[100] = 9  # one step covers nothing
    accelerations, _, speeds = covered([Stretch(WAVE * [0.5, 0.1, 0.2], commands, 0 * TIMES, UNSEEN)], DT)
    assert accelerations == pytest.approx([2, 2, 0.7], abs=0.02)
    assert speeds == pytest.approx([1, 1, 0.4], abs=0.02)


def test_held_out_windows_are_not_fitted_on():
    def judged(windows):
        return {round(w.start / DT) + k for w in windows for k in range(round(SETTLING_TIME / DT), len(w))}

    fitted, held_out = map(judged, split([Stretch(WAVE, WAVE, 0 * TIMES, UNSEEN)], DT))
    assert not fitted & held_out and len(held_out) > 400 and len(fitted | held_out) == 950


def test_the_replay_sees_what_the_flying_estimator_would(model):
    (stretch,), _ = excite(Config(), model, 1, seed=3)
    estimator, live = Estimator(model), []
    estimator.reset(stretch.positions[0])
    for position, command, age in zip(stretch.positions, stretch.accelerations, stretch.ages, strict=True):
        estimator.correct(position[None], np.array([age]))
        live.append(estimator.innovations[0, 0])
        estimator.predict(command + estimator.biases)
    assert innovations_of(model, [stretch])[0][-300:, 0] == pytest.approx(live[-300:], abs=1e-5)


def test_the_stated_costs_are_the_filters(model):
    costs = flown_costs(model, 0.5)
    margins = make_filter(Config(), model).margins
    assert [cost.margin + Config().mocap.accuracy for cost in costs] == pytest.approx(margins)
    _, records = flight(
        Rough("wall"), task__duration=4, task__type="hover", arena__max=[9, 0, 0.95], filter__lookahead=1
    )
    assert np.abs(records["true_vx"]).max() == pytest.approx(costs[0].speed, rel=0.2)


@pytest.mark.parametrize(("lab", "margin"), [("ideal", 0.03), ("good", 0.052)])
def test_the_shipped_models_are_found_and_keep_their_margins_with_a_slew_of_25(lab, margin):
    config = load_config(sim={"lab": lab})
    (path,) = SHIPPED.glob(f"*.{fingerprint(config)}.yaml")
    model = load_model(path)
    assert model == model_for(override(config, {"sim.drone_seed": 3, "sim.mass_error": 0.05}))
    assert max(cost.margin for cost in flown_costs(model, 0.5)) <= margin
    assert min(axis.authority.slew for axis in model.axes) >= 25
    assert input_set(model, 0.5).sideways > 3.3


def test_the_shipped_bound_holds_on_fresh_flights(model):
    assert bound_use(model, excite(Config(), model, 24, seed=1)[0]).max() < 1


@pytest.mark.parametrize(("lag", "latency"), [(0.05, 0.01), (0.13, 0.06)])
def test_the_uncalibrated_bound_holds_at_both_ends_of_its_range(lag, latency):
    lab = {"motor_lag": lag, "latency": latency, "mocap_noise": 0.001}
    for airframe in AIRFRAMES:
        config = load_config(airframe=airframe, sim=lab)
        model = uncalibrated_model(config)
        uses = [bound_use(model, [each]).max() for each in excite(config, model, 8, seed=0)[0]]
        assert np.median(uses) < 0.7, airframe


def test_the_uncalibrated_model_allows_the_heaviest_and_most_askew_drone_that_preflight_admits():
    model = uncalibrated_model(Config())
    assert model.z.observer.bias_limit > 9.81 * (0.0378 / AIRFRAMES["cf21-plus"].mass - 1 + 0.04)
    assert model.x.observer.bias_limit > 9.81 * np.tan(np.radians(4))


def test_hardware_without_a_model_gets_the_uncalibrated_one():
    config = load_config(backend="cflib", rate=100)
    assert model_for(config) == uncalibrated_model(config)


def test_no_slew_limit_keeps_the_usual_bound_and_says_so(model):
    lifted = model_for(load_config(filter={"slew": np.inf}))
    assert lifted.x.bound == model.x.bound and "may not hold" in lifted.caveats[0]
    assert lifted.x.authority.slew * lifted.dt > 2 * lifted.x.authority.acceleration


def check_identified_and_safe(settings, folder, monkeypatch):
    monkeypatch.setattr("safeflie.identification.simulator.model.cache_folder", lambda: folder)
    result, _ = flight(Rough("bang-bang"), task__duration=10, **settings)
    assert result["task_steps"] and result["violations"] == 0 and result["bound_use"] < 1


def test_a_simulator_with_no_shipped_model_is_identified_once(tmp_path, monkeypatch):
    for name, flights in ("FITTED", 16), ("HELD_OUT", 32):
        monkeypatch.setattr(f"safeflie.identification.simulator.identify.{name}", flights)
    check_identified_and_safe({"rate": 25, "limits__tilt": 0.25}, tmp_path, monkeypatch)
    assert load_model(next(tmp_path.rglob("*.yaml"))).rate == 25


@pytest.mark.acceptance
@pytest.mark.parametrize(
    "settings",
    [
        *({"airframe": airframe} for airframe in AIRFRAMES),
        *({"rate": rate} for rate in (25, 100)),
        *({"sim__onboard": onboard} for onboard in ("poses", "positions")),
        {"limits__tilt": 0.25},
        {"sim__motor_lag": 0.13},
        {"sim__lab": "rough"},
        {"filter__slew": 5},
    ],
    ids=str,
)
def test_the_simulator_is_identified_and_then_safe(settings, tmp_path, monkeypatch):
    check_identified_and_safe(settings, tmp_path, monkeypatch)
