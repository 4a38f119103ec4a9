from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from safeflie.app.session.flying import fly
from safeflie.core.config import load_config
from safeflie.core.config.flight import FilterConfig, LimitsConfig
from safeflie.core.drone.model import LAST_COMMAND, VELOCITY
from safeflie.core.errors import InputError
from safeflie.core.geometry.region import Region
from safeflie.core.records.cause import Cause
from safeflie.core.records.status import Status
from safeflie.estimation.estimator import Estimator
from safeflie.filters.choice import make_filter
from safeflie.filters.tube.filter import TubeFilter
from safeflie.filters.tube.records import INPUT
from tests.filters.tube.reference_qp import ReferenceQP
from tests.filters.tube.stepping import AGILE, ARENA, BOXED, at_rest, pd, step


@pytest.fixture(scope="module")
def model():
    return BOXED


corners = st.tuples(*[st.sampled_from([-1.0, 1.0, 0.0])] * 3)


@given(
    drone=st.sampled_from([BOXED, AGILE]),
    lookahead=st.sampled_from([1, 2, 5, 10, 25]),
    objective=st.sampled_from(["multi-step", "one-step", "regularised"]),
    size=st.sampled_from([0.06, 0.25, 3.0]),
    legs=st.lists(st.tuples(corners, corners, st.integers(1, 90)), min_size=2, max_size=6),
)
def test_worst_case_errors_inside_the_bound_never_break_a_limit(drone, lookahead, objective, size, legs):
    model, region = drone, Region.box([-size] * 3, [size] * 3)
    safety, estimator = at_rest(model, region, lookahead=lookahead, objective=objective)
    noise, speed_error = np.array([(axis.bound.noise, axis.bound.speed) for axis in model.axes]).T
    slews = np.array([axis.authority.slew for axis in model.axes]) * model.dt
    for push, error, steps in legs:
        for _ in range(steps):
            measured, states, inputs, statuses = step(safety, estimator, 50 * np.array(push), np.array(error))
            assert statuses[0] <= Status.BACKUP
            assert (np.abs(measured) + noise <= size).all()
            assert (np.abs(states[0, :, VELOCITY]) + speed_error <= model.speeds + 1e-6).all()
            assert (np.abs(inputs) <= model.accelerations).all() and safety.inputs.contains(inputs[0], 1e-6)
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


def test_an_input_that_only_just_has_a_continuation_passes_too(model):
    """One filter's answers, braking hard at a wall, are proposed to a second whose walls are 1 mm further out."""
    first, estimator = at_rest(model, Region.box([-0.2] * 3, [0.2] * 3), lookahead=1)
    second, _ = at_rest(model, Region.box([-0.201] * 3, [0.201] * 3), lookahead=1)
    for _ in range(70):
        _, states, proposals, _ = step(first, estimator, 20.0)
        inputs, statuses = second.certify(states, proposals[None])
        assert statuses[0] == Status.PASSED
        assert inputs.tobytes() == proposals.tobytes()


@pytest.mark.parametrize(
    ("model", "size", "period"), [(BOXED, 0.42, 3.5), (BOXED, 0.2, 2.2), (AGILE, 0.33, 2.5)]
)
def test_what_one_step_leaves_alone_ten_steps_leave_alone(model, size, period):
    """A circle under noise, which comes within a few centimetres of the walls or near the limits of the input."""
    passed = []
    for lookahead in 1, 10:
        safety, estimator = at_rest(model, Region.box([-0.5] * 3, [0.5] * 3), lookahead=lookahead)
        rng, statuses, w = np.random.default_rng(0), [], 2 * np.pi / period
        for k in range(600):
            times = (k + np.arange(lookahead))[:, None] * model.dt
            path = size * np.tanh(times / 2) ** 2 * np.sin(w * times + [0, np.pi / 2, 0]) * [1, 1, 0]
            speeds = size * w * np.tanh(times / 2) ** 2 * np.cos(w * times + [0, np.pi / 2, 0]) * [1, 1, 0]
            controller = pd(safety, path, 3.0, 3.0, speeds, -0.8 * w**2 * path)
            statuses.append(step(safety, estimator, controller, rng.uniform(-0.1, 0.1, 3))[3][0])
        passed.append(np.mean(np.equal(statuses, Status.PASSED)))
    assert passed[0] == 1 and passed[1] >= 0.99


def test_ten_steps_brake_for_a_wall_sooner_than_one(model):
    firsts = []
    for lookahead in 1, 10:
        safety, estimator = at_rest(model, Region.box([-0.5] * 3, [0.5] * 3), lookahead=lookahead)
        firsts.append([step(safety, estimator, [0.5, 0, 0])[3][0] for _ in range(90)].index(Status.CORRECTED))
    assert firsts[0] - 12 <= firsts[1] <= firsts[0] - 5


@pytest.mark.parametrize(
    ("size", "proposal", "steps", "cause"),
    [
        (9, [0.1, 0, 0], 1, Cause(0)),
        (9, [1, 0, 0], 1, Cause.SLEW),
        (9, [4, 4, 0], 10, Cause.ACCELERATION),
        (0.3, [0.5, 0, 0], 200, Cause.WALL),
        (90, [0, 0, 1], 300, Cause.SPEED),
    ],
)
def test_it_names_the_limit_behind_a_correction(size, proposal, steps, cause):
    safety, estimator = at_rest(AGILE, Region.box([-size] * 3, [size] * 3))
    for _ in range(steps):
        step(safety, estimator, proposal)
    assert safety.causes[0] == cause


def test_the_accuracy_of_the_positions_is_kept_once_from_walls_and_obstacles(model):
    exact, loose = (make_filter(load_config(mocap={"accuracy": each}), model) for each in (0, 0.08))
    np.testing.assert_allclose(loose.margins - exact.margins, 0.08)
    np.testing.assert_allclose(loose.obstacle_margins - exact.obstacle_margins, 0.08)
    estimator = Estimator(loose.model, 1)
    estimator.reset(ARENA.region.bounds.mean(axis=1))
    nearest = min(ARENA.region.clearance(step(loose, estimator, 20.0, 1.0)[0][0]) for _ in range(150))
    assert 0.08 < nearest < 0.08 + exact.margins.max()


def test_it_cruises_at_the_speeds_that_it_states(model):
    safety, estimator = at_rest(model, Region.box([-90] * 3, [90] * 3), lookahead=1)
    speeds = [step(safety, estimator, 20.0)[1][0, :, VELOCITY] for _ in range(300)]
    assert (np.mean(speeds[200:], axis=0) >= safety.speeds).all()
    assert (np.mean(speeds[200:], axis=0) <= 1.2 * safety.speeds).all()


@pytest.mark.parametrize(
    ("objective", "lookahead", "steps"),
    [
        ("multi-step", 10, 90),
        ("multi-step", 1, 90),
        ("regularised", 5, 90),
        *(
            pytest.param(objective, lookahead, 600, marks=pytest.mark.acceptance)
            for objective, lookahead in [*(("multi-step", m) for m in (1, 2, 5, 10)), ("regularised", 10)]
        ),
    ],
)
def test_the_first_input_agrees_with_clarabel(model, objective, lookahead, steps):
    """The filter searches a few moves and Clarabel every input, so they differ by what the moves cannot do."""
    safety, estimator = at_rest(model, objective=objective, lookahead=lookahead, decay=0.85)
    weights = 0.85 ** np.arange(lookahead)
    tracking, smoothing = (
        (weights, weights * (lookahead > 1)) if objective == "multi-step" else (weights[:1], weights)
    )
    references = [
        ReferenceQP(model, axis, ARENA.region.bounds[axis], 2.0, tracking, 60, smoothing) for axis in range(3)
    ]
    np.testing.assert_allclose(safety.margins, [reference.margin for reference in references], atol=1e-5)
    rng, push, errors = np.random.default_rng(1), np.full(3, 1.0), []
    for k in range(steps):
        push = np.where(rng.random(3) < 0.01, -push, push)
        proposals = np.tile(push + rng.normal(0, 0.1, 3), (safety.lookahead, 1))
        _, states, inputs, _ = step(safety, estimator, proposals, rng.uniform(-0.2, 0.2, 3))
        if k % 3 == 0 and safety.causes[0] & Cause.WALL:
            expected = [
                each.first_input(states[0, axis], proposals[:, axis]) for axis, each in enumerate(references)
            ]
            errors += np.abs(inputs[0] - expected).tolist()
    median, most = np.percentile(errors, [50, 95])
    print(
        f"{len(errors)} differences from Clarabel: median {median:.1e}, p95 {most:.1e}, largest {max(errors):.1e}"
    )
    assert len(errors) > 20 and median < 0.05 and most < 0.15 and max(errors) < 0.3


def test_without_a_solver_the_backup_plan_stops_the_drone_and_says_so(model):
    safety, estimator = at_rest(model)
    for _ in range(25):
        step(safety, estimator, 20.0)
    safety.core.work["solver"]["settings"]["iter_limit"] = 0
    history = [step(safety, estimator, 20.0, errors=1.0) for _ in range(100)]
    # Now and then the proposal is safe with the braking tail, which takes no solver.
    assert sum(statuses[0] == Status.BACKUP for *_, statuses in history) > 80
    assert max(statuses[0] for *_, statuses in history) == Status.BACKUP
    assert min(ARENA.region.clearance(measured[0]) for measured, *_ in history) > 0


def test_a_wrong_answer_from_the_solver_is_not_trusted(model):
    safety, estimator = at_rest(model)
    step(safety, estimator, 0.0)
    for objective, moves in product(("one_step", "multi_step"), ("coarse", "fine")):
        safety.core.design[objective][moves]["effects"] *= (
            3  # so it takes a third of a correction for the whole
        )
    history = [step(safety, estimator, 20.0, errors=1.0) for _ in range(150)]
    assert sum(statuses[0] == Status.BACKUP for *_, statuses in history) > 50
    assert all(
        ARENA.region.clearance(measured[0]) > 0 and statuses[0] <= Status.BACKUP
        for measured, *_, statuses in history
    )


def test_a_solver_that_ignores_the_pinned_proposal_cannot_have_it_passed(model):
    safety, estimator = at_rest(model, lookahead=1)
    for moves in safety.core.design["one_step"]["coarse"], safety.core.design["one_step"]["fine"]:
        moves["near"], moves["effects"][0, INPUT, :, 0] = np.inf, 0  # so it takes the first input to stay put
    history = [step(safety, estimator, [0.3, 0, 0], errors=1.0) for _ in range(250)]
    assert all(ARENA.region.clearance(measured[0]) > 0 for measured, *_ in history)
    assert max(statuses[0] for *_, statuses in history) in (Status.CORRECTED, Status.BACKUP)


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
    assert inputs == pytest.approx(0, abs=1e-12)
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


def test_looking_ahead_adds_no_chatter_at_the_speed_from_which_a_plan_can_only_just_stop():
    settings = {
        "arena": {"min": [-1.6, -1.2, 0.2], "max": [1.6, 0.8, 1.6]},
        "controller": "pid",
        "task": {"duration": 8, "centre": [0, -0.2, 0.9], "size": [1, 0.25, 0.4]},
    }
    ahead, plain = (fly(load_config(None, settings | {"filter.lookahead": steps})) for steps in (10, 1))
    assert ahead["causes"]["horizon"] > 20
    assert ahead["input_rate_norm"] < 1.1 * plain["input_rate_norm"]
