import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from safeflie.core.config import Config
from safeflie.core.config.flight import FilterConfig, LimitsConfig
from safeflie.core.drone.model import LAST_COMMAND, POSITION, VELOCITY
from safeflie.core.errors import InputError
from safeflie.core.geometry.region import Region
from safeflie.core.records.status import Status
from safeflie.estimation.estimator import Estimator
from safeflie.filters.qp import WarmQP
from safeflie.filters.tube import plans
from safeflie.filters.tube.filter import TubeFilter
from tests.filters.tube.reference_qp import ReferenceQP

ARENA = Config().arena


def at_rest(model, region=ARENA.region, count=1, **config):
    safety = TubeFilter(model, region, FilterConfig(**config), count=count)
    estimator = Estimator(safety.model, count)
    estimator.reset(region.bounds.mean(axis=1))
    return safety, estimator


def step(safety, estimator, proposals, errors=0.0):
    """One step on the model. `errors` are the innovations, as shares of their bound."""
    bounds = np.array([axis.bound.innovation for axis in safety.model.axes]) * (1 - 1e-9)
    measured = estimator.states[:, :, POSITION] + errors * bounds
    states = estimator.correct(measured).copy()
    proposals = np.broadcast_to(np.asarray(proposals, float), (len(states), safety.lookahead, 3)).copy()
    inputs, statuses = safety.certify(states, proposals)
    estimator.predict(inputs)
    return measured, states, inputs, statuses


corners = st.tuples(*[st.sampled_from([-1.0, 1.0, 0.0])] * 3)


@given(
    lookahead=st.sampled_from([1, 2, 5, 10, 25]),
    objective=st.sampled_from(["multi-step", "one-step", "regularised"]),
    size=st.sampled_from([0.06, 0.25, 3.0]),
    legs=st.lists(st.tuples(corners, corners, st.integers(1, 90)), min_size=2, max_size=6),
)
def test_worst_case_errors_inside_the_bound_never_break_a_limit(model, lookahead, objective, size, legs):
    region = Region.box([-size] * 3, [size] * 3)
    safety, estimator = at_rest(model, region, lookahead=lookahead, objective=objective)
    noise, speed_error = np.array([(axis.bound.noise, axis.bound.speed) for axis in model.axes]).T
    slews = np.array([axis.authority.slew for axis in model.axes]) * model.dt
    for push, error, steps in legs:
        for _ in range(steps):
            measured, states, inputs, statuses = step(safety, estimator, 50 * np.array(push), np.array(error))
            assert statuses[0] <= Status.BACKUP
            assert (np.abs(measured) + noise <= size).all()
            assert (np.abs(states[0, :, VELOCITY]) + speed_error <= 2 + 1e-6).all()
            assert (np.abs(inputs) <= model.accelerations).all()
            assert (np.abs(inputs - states[:, :, LAST_COMMAND]) <= slews + 1e-12).all()


@pytest.mark.parametrize(
    ("objective", "lookahead"), [("one-step", 10), ("multi-step", 1), ("multi-step", 10)]
)
def test_a_safe_sequence_is_returned_bit_for_bit(model, objective, lookahead):
    safety, estimator = at_rest(model, objective=objective, lookahead=lookahead)
    times = np.arange(400)[:, None] * model.dt
    sequence = np.array([0.9, 0.6, 0.6]) * np.sin(np.array([4.0, 7.0, 6.0]) * times) * np.tanh(times) ** 2
    for k in range(300):
        _, _, inputs, statuses = step(safety, estimator, sequence[k : k + safety.lookahead])
        assert statuses[0] == Status.PASSED
        assert inputs[0].tobytes() == sequence[k].tobytes()


def test_proposals_that_only_just_have_a_continuation_pass_too(model):
    """A filter's own plan, braking hard at a wall, is proposed to a second filter that has never seen it."""
    first, estimator = at_rest(model, Region.box([-0.2] * 3, [0.2] * 3))
    second, _ = at_rest(model, Region.box([-0.2001] * 3, [0.2001] * 3))
    for _ in range(70):
        _, states, _, _ = step(first, estimator, 20.0)
        proposals = first._works[:, :, plans.PLAN, :10].transpose(0, 2, 1).copy()
        second.reset()
        inputs, statuses = second.certify(states, proposals)
        assert statuses[0] == Status.PASSED
        assert inputs.tobytes() == proposals[:, 0].tobytes()


@pytest.mark.parametrize(
    ("objective", "lookahead", "steps"),
    [
        ("multi-step", 10, 60),
        ("multi-step", 1, 60),
        ("regularised", 5, 60),
        *(
            pytest.param(objective, lookahead, 1500, marks=pytest.mark.acceptance)
            for objective, lookahead in [*(("multi-step", m) for m in (1, 2, 5, 10)), ("regularised", 10)]
        ),
    ],
)
def test_the_first_input_agrees_with_clarabel(model, objective, lookahead, steps):
    safety, estimator = at_rest(model, objective=objective, lookahead=lookahead)
    references = [(ReferenceQP(safety, axis), ReferenceQP(safety, axis, regulariser=0)) for axis in range(3)]
    rng, push, worst = np.random.default_rng(1), np.full(3, 2.0), 0.0
    for k in range(steps):
        push = np.where(rng.random(3) < 0.02, -push, push)
        proposals = push + rng.normal(0, 0.3, (safety.lookahead, 3))
        _, states, inputs, statuses = step(safety, estimator, proposals, rng.uniform(-0.2, 0.2, 3))
        if k % 3 == 0 and statuses[0] != Status.BACKUP:
            for axis, (regularised, plain) in enumerate(references):
                # Where the proposal, at most clipped, has a continuation, the regulariser must play no part.
                work = safety._works[0, axis]
                reference = (
                    plain if lookahead == 1 and inputs[0, axis] == work[plans.PINNED, 0] else regularised
                )
                retreat = work[plans.PINNED, : safety.problem.steps]
                tight = {"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-12, "tol_feas": 1e-10}
                expected = reference.first_input(states[0, axis], proposals[:, axis], retreat, **tight)
                worst = max(worst, abs(inputs[0, axis] - expected))
    print(f"largest difference from Clarabel: {worst:.1e}")
    assert worst < 1e-4


def test_without_a_solver_the_backup_plan_stops_the_drone_and_says_so(model, monkeypatch):
    safety, estimator = at_rest(model)
    for _ in range(25):
        step(safety, estimator, 20.0)
    monkeypatch.setattr(WarmQP, "solve", lambda *_: None)
    for _ in range(100):
        measured, _, _, statuses = step(safety, estimator, 20.0, errors=1.0)
        assert statuses[0] == Status.BACKUP
        assert ARENA.region.clearance(measured[0]) > 0


def test_a_wrong_answer_from_the_solver_is_not_trusted(model, monkeypatch):
    safety, estimator = at_rest(model)
    monkeypatch.setattr(WarmQP, "solve", lambda self, linear, *_: np.full(len(linear), 3.0))
    _, _, inputs, statuses = step(safety, estimator, 20.0)
    assert statuses[0] == Status.BACKUP
    assert np.abs(inputs).max() < 1e-9


@pytest.mark.parametrize("lookahead", [1, 10])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_proposal_that_is_no_number_gets_the_backup_and_the_next_call_works(model, lookahead, bad):
    safety, estimator = at_rest(model, lookahead=lookahead)
    _, _, inputs, statuses = step(safety, estimator, [bad, 0, 0])
    assert statuses[0] == Status.BACKUP
    assert np.isfinite(inputs).all()
    assert step(safety, estimator, 20.0)[3][0] == Status.CORRECTED


def test_a_state_that_is_no_number_is_never_certified(model):
    safety, estimator = at_rest(model)
    inputs, statuses = safety.certify(np.full_like(estimator.states, np.nan), np.zeros((1, 10, 3)))
    assert statuses[0] == Status.RECOVERING
    assert not inputs.any()
    assert step(safety, estimator, 20.0)[3][0] == Status.CORRECTED


@pytest.mark.parametrize(("position", "speed"), [(0.9, 1.5), (1.5, 0.0), (0.0, 3.0)])
def test_from_an_uncertifiable_state_it_recovers_and_reports_it(model, position, speed):
    safety, estimator = at_rest(model)
    estimator.reset([position, *ARENA.centre[1:]], [speed, 0, 0])
    assert not safety.can_certify(estimator.states[0])
    history = [step(safety, estimator, [20, 0, 0]) for _ in range(300)]
    assert history[0][3][0] == Status.RECOVERING
    assert history[0][2][0, 0] < 0
    assert history[-1][3][0] == Status.CORRECTED
    assert ARENA.region.clearance(history[-1][0][0]) > 0


def test_can_certify_agrees_with_certify(model):
    safety, estimator = at_rest(model, lookahead=1)
    rng, answers = np.random.default_rng(0), []
    for _ in range(100):
        estimator.reset(rng.uniform(ARENA.min, ARENA.max), rng.uniform(-0.5, 0.5, 3))
        answers.append(safety.can_certify(estimator.states[0]))
        safety.reset()
        assert answers[-1] == (
            safety.certify(estimator.states, np.zeros((1, 1, 3)))[1][0] != Status.RECOVERING
        )
    assert 10 < sum(answers) < 90


def test_drones_in_a_batch_do_not_disturb_each_other(model):
    alone, batch = at_rest(model), at_rest(model, count=3)
    rng = np.random.default_rng(0)
    for _ in range(80):
        proposals = rng.normal(1, 2, (3, 10, 3))
        np.testing.assert_array_equal(step(*batch, proposals)[2][1], step(*alone, proposals[1])[2][0])


def test_limits_that_cannot_be_kept_are_refused_with_the_numbers(model):
    with pytest.raises(
        InputError, match=r"too small for the tube: it spans 0.050 m along y.* needs over 0.0\d\d m"
    ):
        TubeFilter(model, Region.box([0, 0, 0], [1, 0.05, 1]))
    with pytest.raises(InputError, match=r"limits\.speed of 0\.05 m/s is too low"):
        TubeFilter(model, ARENA.region, limits=LimitsConfig(speed=0.05))
    with pytest.raises(InputError, match="no time to stop"):
        TubeFilter(model, ARENA.region, FilterConfig(lookahead=40, horizon=0.8))
    with pytest.raises(InputError, match="no tube exists"):
        TubeFilter(model, ARENA.region, FilterConfig(slew=1))
