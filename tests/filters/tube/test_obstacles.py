import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from safeflie.core.config import load_config
from safeflie.core.drone.model import LAST_COMMAND, POSITION, VELOCITY
from safeflie.core.errors import InputError
from safeflie.core.records.cause import Cause
from safeflie.core.records.status import Status
from tests.fields import least_distance, random_field
from tests.filters.tube.stepping import AGILE, BOXED, at_rest, pd, step

LOW, HIGH, RADIUS = (-2.0, -2.0, 0.2), (2.0, 2.0, 1.8), 0.07
PILLAR = {"type": "cylinder", "centre": [0, 0], "radius": 0.15}
GATE = {"type": "gate", "centre": [0, 0, 1], "size": [0.4, 0.4], "bar": 0.05}


def among(*field, radius=RADIUS):
    return load_config(arena={"min": LOW, "max": HIGH}, obstacles=field, drone_radius=radius).free_space()


def worst_case(model, lookahead, seed, count, radius, legs):
    """Ram obstacles at full throttle under errors at their bound, and check every limit. Returns the Statuses."""
    rng, start = np.random.default_rng(seed), np.array([0.0, 0, 1])
    field = random_field(rng, LOW, HIGH, count, start)
    region = among(*field, radius=radius)
    safety, estimator = at_rest(model, region, start=start, lookahead=lookahead)
    noise, speed_error = np.array([(axis.bound.noise, axis.bound.speed) for axis in model.axes]).T
    slews = np.array([axis.authority.slew for axis in model.axes]) * model.dt
    path, statuses = [], []
    for target, error, steps in legs:
        aim = region.obstacles[target % count].solids["centre"][0] + rng.normal(0, 0.1, 3)
        for _ in range(steps):
            push = 50 * (np.clip(aim, LOW, HIGH) - estimator.states[0, :, POSITION])
            measured, states, inputs, status = step(safety, estimator, push, np.array(error))
            path.append(measured[0] + noise * rng.choice([-1, 1], 3))
            statuses.append(status[0])
            assert (np.abs(states[0, :, VELOCITY]) + speed_error <= safety.speed_limits + 1e-6).all()
            assert safety.inputs.contains(inputs[0], 1e-6)
            assert (np.abs(inputs - states[:, :, LAST_COMMAND]) <= slews + 1e-12).all()
    between = np.linspace(path[:-1], path[1:], 5).reshape(-1, 3)
    assert max(statuses) <= Status.BACKUP
    assert least_distance(field, between).min() > radius
    assert (between >= LOW).all() and (between <= HIGH).all()
    return statuses


corners = st.tuples(*[st.sampled_from([-1.0, 1.0, 0.0])] * 3)
cases = given(
    model=st.sampled_from([BOXED, AGILE]),
    lookahead=st.sampled_from([1, 2, 10]),
    seed=st.integers(0, 10_000),
    count=st.integers(1, 20),
    radius=st.sampled_from([0.0, RADIUS]),
    legs=st.lists(st.tuples(st.integers(0, 19), corners, st.integers(5, 120)), min_size=3, max_size=6),
)


@settings(max_examples=30)
@cases
def test_worst_case_errors_inside_the_bound_touch_no_obstacle(model, lookahead, seed, count, radius, legs):
    worst_case(model, lookahead, seed, count, radius, legs)


@pytest.mark.acceptance
@settings(max_examples=600)
@cases
def test_nor_in_many_more_cases(model, lookahead, seed, count, radius, legs):
    worst_case(model, lookahead, seed, count, radius, legs)


@pytest.mark.parametrize("lookahead", [1, 10])
@pytest.mark.parametrize(
    "obstacle",
    [
        PILLAR,
        {"type": "sphere", "centre": [0, 0, 1], "radius": 0.2},
        {"type": "box", "centre": [0, 0, 1], "size": [0.4, 3, 3], "yaw": 0.3},
        {"type": "wall", "point": [0, 0, 0], "normal": [-1, -1, 0]},
    ],
)
def test_it_settles_within_5_cm_of_an_obstacle(obstacle, lookahead):
    safety, estimator = at_rest(BOXED, among(obstacle), start=[-1, 0, 1], lookahead=lookahead)
    controller = pd(safety, np.array([0.1, 0, 1]))
    path = [step(safety, estimator, controller)[0][0] for _ in range(200)]
    assert 0 < least_distance([obstacle], path[-1:])[0] - RADIUS < 0.05
    assert safety.causes[0] & Cause.OBSTACLE


@pytest.mark.parametrize("lookahead", [1, 10])
@pytest.mark.parametrize("model", [BOXED, AGILE])
def test_a_pd_aimed_behind_a_pillar_slides_round_it(model, lookahead):
    safety, estimator = at_rest(model, among(PILLAR), start=[-1, 0.05, 1], lookahead=lookahead)
    controller = pd(safety, goal := np.array([1, 0.05, 1]))
    path = [step(safety, estimator, controller)[0][0] for _ in range(300)]
    assert np.abs(path[-1] - goal).max() < 0.02
    assert least_distance([PILLAR], path).min() > RADIUS


@pytest.mark.parametrize("lookahead", [1, 10])
def test_it_flies_a_40_cm_gate_at_speed(lookahead):
    safety, estimator = at_rest(AGILE, among(GATE), start=[-1.8, 0.02, 1.02], lookahead=lookahead)
    controller = pd(safety, np.array([0, 0.02, 1.02]), kp=np.array([0, 6, 6]), velocity=np.array([1.8, 0, 0]))
    while (state := step(safety, estimator, controller))[1][0, 0, POSITION] < 0:
        assert not safety.causes[0] & Cause.OBSTACLE
    assert state[1][0, 0, VELOCITY] > 1.5


def test_inside_an_obstacle_it_is_not_certified_and_backs_out():
    safety, estimator = at_rest(BOXED, among(PILLAR), start=[-0.2, 0, 1])
    assert not safety.can_certify(estimator.states[0])
    history = [step(safety, estimator, [20, 0, 0]) for _ in range(100)]
    assert history[0][3][0] == Status.RECOVERING and history[-1][3][0] == Status.CORRECTED
    assert least_distance([PILLAR], history[-1][0])[0] > RADIUS


def test_obstacles_that_leave_no_room_are_refused_with_the_numbers():
    with pytest.raises(
        InputError, match=r"hoop is too small: its opening is 0.200 m high, and needs over 0.2\d\d m"
    ):
        at_rest(BOXED, among(GATE | {"size": [0.5, 0.2], "name": "hoop"}))
    walls = [{"type": "wall", "point": [0.1 * side, 0, 0], "normal": [-side, 0, 0]} for side in (-1, 1)]
    with pytest.raises(
        InputError, match=r"no room in the arena: even at \(0.00, .* wall \d is 0.01\d m too near"
    ):
        at_rest(BOXED, among(*walls))
    at_rest(BOXED, among(PILLAR, PILLAR, GATE))  # they may overlap
