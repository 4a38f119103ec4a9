import subprocess
import sys
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from safeflie.core.config.flight import FilterConfig
from safeflie.core.errors import InputError
from safeflie.core.plants import cartpole
from safeflie.core.plants.cartpole import CARTPOLE
from safeflie.core.plants.quadrotor import HOVER_THRUST, QUADROTOR
from safeflie.core.records.status import Status
from safeflie.filters import qp
from safeflie.filters.nonlinear.cost import Cost, Wish
from safeflie.filters.nonlinear.filter import NonlinearFilter
from safeflie.filters.nonlinear.model import successors
from safeflie.filters.objective import Objective
from safeflie.sim.plants import CartpoleWorld, QuadrotorWorld
from tests.filters.nonlinear.reference_ipopt import IpoptFilter

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
BOTH = pytest.mark.parametrize("plant", [CARTPOLE, QUADROTOR])
OBJECTIVES = [{"objective": "one-step"}, {"objective": "regularised"}, {"lookahead": 10}]
_made = cache(lambda plant, config: NonlinearFilter(plant, config))


def fresh(plant, **config):
    safety = _made(plant, FilterConfig(**config or {"objective": "one-step"}))
    safety.reset()
    return safety


def at_rest(plant):
    return np.split(plant.rest_point, [plant.size])


def on_model(safety, state, inputs):
    model = safety.model
    after = successors(model, ((np.concatenate([state, inputs]) - model.middle) / model.half)[None])[0]
    return model.middle[: model.size] + model.half[: model.size] * after


def certifiable_start(safety, random):
    while not safety.can_certify(state := random.uniform(*safety.plant.state_limits)):
        pass
    return state


def ram(safety, seed, steps):
    """Extreme proposals, and disturbances at the corners of their bound, each held for a random while."""
    plant, random = safety.plant, np.random.default_rng(seed)
    state, (low, high), change = (
        certifiable_start(safety, random),
        plant.input_limits,
        random.choice([0.02, 0.2, 1]),
    )
    for step in range(steps):
        if step == 0 or random.random() < change:
            proposal = np.where(random.random(len(low)) < 0.5, low, high)
            kick = random.choice([-1, 1], plant.size) * plant.disturbance
        certificate = safety.certify(state, proposal)
        state = on_model(safety, state, certificate.input) + kick
        assert certificate.certified
        assert np.all((low <= certificate.input) & (certificate.input <= high))
        assert not plant.violates(state)


@BOTH
@settings(max_examples=12)
@given(seed=st.integers(0, 2**32), objective=st.sampled_from(OBJECTIVES))
def test_no_controller_and_no_disturbance_within_the_bound_crosses_a_limit(plant, seed, objective):
    ram(fresh(plant, **objective), seed, 100)


@BOTH
@pytest.mark.acceptance
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_same_over_many_episodes(plant, objective):
    for seed in range(100):
        ram(fresh(plant, **objective), seed, 250)


@BOTH
def test_with_a_dead_solver_the_backup_holds_for_good_and_says_so(plant, monkeypatch):
    safety, random = fresh(plant), np.random.default_rng(3)
    state, proposal = certifiable_start(safety, random), plant.input_limits[1]
    for _ in range(15):
        state = on_model(safety, state, safety.certify(state, proposal).input)
    with monkeypatch.context() as patch:
        patch.setattr(qp, "solve", lambda *_: (False, None, None))
        statuses = set()
        for _ in range(150):
            certificate = safety.certify(state, proposal)
            state = on_model(safety, state, certificate.input) + plant.disturbance
            statuses.add(certificate.status)
            assert certificate.status == Status.BACKUP or np.array_equal(certificate.input, proposal)
            assert not plant.violates(state)
    assert Status.BACKUP in statuses and statuses <= {Status.BACKUP, Status.PASSED}
    assert safety.certify(state, at_rest(plant)[1]).status <= Status.CORRECTED


@pytest.mark.parametrize("answer", [0.0, 1.0, np.nan])
def test_a_solver_that_claims_success_is_not_believed(answer, monkeypatch):
    safety = fresh(CARTPOLE)

    def lie(solver, hessian, linear, rows, lower, *_):
        return True, np.full(len(hessian), answer), np.zeros(len(lower))

    monkeypatch.setattr(qp, "solve", lie)
    certificate = safety.certify([0, 0, 0.159, 0.99], [-10])
    assert certificate.status == Status.RECOVERING and abs(certificate.input[0]) <= 10


@BOTH
@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e300, "just outside", "far outside"])
def test_a_bad_state_is_never_certified_and_the_next_call_works(plant, bad):
    safety, (rest, hold) = fresh(plant), at_rest(plant)
    for index, high in enumerate(plant.state_limits[1]):
        state = rest.copy()
        state[index] = {"just outside": np.nextafter(high, 9), "far outside": high + 0.55}.get(bad, bad)
        certificate = safety.certify(state, hold)
        assert certificate.status == Status.RECOVERING
        assert np.array_equal(plant.clip(certificate.input), certificate.input)
        assert safety.certify(rest, hold).status == Status.PASSED
        assert not safety.can_certify(state)


@BOTH
@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_a_proposal_that_is_not_a_number_gets_the_backup(plant, bad):
    safety, (rest, hold) = fresh(plant), at_rest(plant)
    assert safety.certify(rest, hold * 0 + bad).status == Status.RECOVERING  # there is no plan yet
    assert safety.certify(rest, hold).status == Status.PASSED
    certificate = safety.certify(rest, hold * 0 + bad)
    assert certificate.status == Status.BACKUP and np.isfinite(certificate.input).all()
    assert safety.certify(rest, hold).status == Status.PASSED


@pytest.mark.parametrize(
    ("plant", "make_world", "outside"),
    [
        (CARTPOLE, CartpoleWorld, {"theta": 0.25, "theta_dot": 0.5}),
        (CARTPOLE, CartpoleWorld, {"x": 1.9, "x_dot": 1.9}),
        (QUADROTOR, QuadrotorWorld, {"x": 1.5}),
        (QUADROTOR, QuadrotorWorld, {"vy": 1.9, "vz": -1.9, "roll": -0.45}),
    ],
)
def test_it_brings_an_uncertifiable_state_back(plant, make_world, outside):
    safety, statuses = fresh(plant), []
    state = at_rest(plant)[0] + [outside.get(name, 0) for name in plant.states]
    with closing(make_world()) as world:
        world.reset(state)
        for _ in range(200):
            certificate = safety.certify(state, plant.input_limits[1])
            statuses.append(certificate.status)
            state = world.step(certificate.input)
    assert statuses[0] == Status.RECOVERING
    assert Status.RECOVERING not in statuses[120:] and not plant.violates(state)


@pytest.mark.parametrize("config", [{"objective": "one-step"}, {"predict": "rollout"}, {"predict": "plan"}])
def test_a_safe_controller_passes_bit_for_bit(config):
    safety, state = fresh(CARTPOLE, **config), np.array([0.3, 0.1, 0.02, 0])
    for step in range(60):
        certificate = safety.step(
            state, lambda at, _: cartpole.controller(at + cartpole.reference(0), 0), step / 15
        )
        assert certificate.status == Status.PASSED
        assert certificate.input == cartpole.controller(state + cartpole.reference(0), 0)
        state = on_model(safety, state, certificate.input)


def test_damping_does_not_touch_safe_thrusts():
    safety, random = fresh(QUADROTOR), np.random.default_rng(4)
    for _ in range(20):
        safety.reset()
        thrusts = HOVER_THRUST * random.uniform(0.85, 1.15, 4)
        certificate = safety.certify(at_rest(QUADROTOR)[0], thrusts)
        assert certificate.status == Status.PASSED and np.array_equal(certificate.input, thrusts)


def test_a_clipped_proposal_is_not_called_unchanged():
    certificate = fresh(CARTPOLE).certify([0, 0, 0.1, 0.5], [50.0])
    assert (certificate.status, certificate.input[0]) == (Status.CORRECTED, 10)


@pytest.mark.parametrize("lookahead", [1, 5])
def test_corrections_are_near_those_of_ipopt(lookahead):
    safety = fresh(CARTPOLE, lookahead=lookahead)
    peer, state, gaps, corrections = IpoptFilter(safety), cartpole.STARTS[0], [], []
    for step in range(45):
        proposals = np.tile(CARTPOLE.clip(cartpole.controller(state, step / 15)), (lookahead, 1))
        ours, theirs = safety.certify(state, proposals).input, peer.certify(state, proposals)
        gaps.append(abs(ours - theirs)[0])
        corrections.append(abs(theirs - proposals[0])[0])
        state = on_model(safety, state, ours)
    # We keep half a per cent further from the limits, which is worth 0.25 N on the pole's angle.
    assert max(corrections) > 1.5 and np.mean(gaps) < 0.15 and max(gaps) < 0.6


def test_the_quadratic_is_the_objective_with_the_controller_answering_the_plan():
    random, steps, count = np.random.default_rng(6), 6, 4
    objective = Objective.from_config(FilterConfig(lookahead=count, smoothing=0.7))
    guess, free, last = (
        random.normal(size=(steps + 1, 5)),
        random.normal(size=(steps, 3)),
        random.normal(size=2),
    )
    forced = random.normal(size=(steps, 3, 2 * steps))
    wish = Wish(
        random.normal(size=(count, 2)), random.normal(size=(count, 2, 3)), random.normal(size=(count, 3))
    )

    def cost(changes):
        inputs = guess[:-1, 3:] + changes.reshape(steps, 2)
        states, total = (
            [guess[0, :3], *(free + forced @ changes)],
            0.1 * 0.85**3 * np.sum(changes[2 * count :] ** 2),
        )
        for j in range(count):
            asked = wish.inputs[j] + wish.gains[j] @ (states[j] - wish.states[j])
            change = inputs[j] - (inputs[j - 1] if j else last)
            total += 0.85**j * (np.sum((inputs[j] - asked) ** 2) + 0.7 * np.sum(change**2))
        return total / 2

    hessian, linear = Cost(objective, steps, 2, 0, 0.1).quadratic(wish, last, guess, free, forced)
    for changes in random.normal(size=(5, 2 * steps)):
        assert changes @ hessian @ changes / 2 + linear @ changes == pytest.approx(
            cost(changes) - cost(0 * changes)
        )


def test_wrong_shapes_are_refused():
    with pytest.raises(InputError, match="a state is x, x_dot, theta, theta_dot"):
        fresh(CARTPOLE).certify([0, 0, 0], [0])
    with pytest.raises(InputError, match="expected one proposal"):
        fresh(CARTPOLE).certify([0, 0, 0, 0], [0, 0])
    with pytest.raises(InputError, match="past the horizon"):
        fresh(CARTPOLE, lookahead=21)


def test_the_example_adds_a_plant_in_under_forty_lines():
    example = Path(__file__).parents[3] / "examples" / "pendulum.py"
    words = subprocess.run(
        [sys.executable, example], capture_output=True, text=True, check=True
    ).stdout.split()
    assert len(example.read_text().splitlines()) < 40
    assert 0.5 < float(words[2]) <= 0.6 and words[-1] == "corrected"
