"""The guarantee among solids that move, on the filter's own model, with errors at their bound."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from safeflie.core.config.obstacles import ObstacleConfig
from safeflie.core.drone.model import POSITION, VELOCITY
from safeflie.core.geometry.solids import PASSING
from safeflie.core.geometry.traffic import Traffic
from safeflie.core.records.status import Status
from tests.fields import least_distance
from tests.filters.tube.stepping import AGILE, BOXED, at_rest, step
from tests.filters.tube.test_obstacles import RADIUS, among, corners

SHAPES = [
    {"type": "sphere", "radius": 0.15},
    {"type": "cylinder", "radius": 0.1},
    {"type": "box", "size": [0.5, 0.2, 0.4]},
    {"type": "gate", "size": [0.4, 0.4], "bar": 0.05},
]


def chased(model, lookahead, seed, shapes, speed, legs):
    """The drone rams them, and they it, by turns. Each is seen with noise, and now and then not at all."""
    rng, start = np.random.default_rng(seed), np.array([0.0, 0, 1])
    safety, estimator = at_rest(model, among(), start=start, lookahead=lookahead)
    noise, speed_error = np.array([(axis.bound.noise, axis.bound.speed) for axis in model.axes]).T
    listed = [ObstacleConfig(**shape, centre=start, speed=speed) for shape in shapes]
    traffic = Traffic([each.shape(1) for each in listed])
    turns = rng.uniform(0, 2 * np.pi, len(shapes))
    places, time = start + 1.5 * np.column_stack([np.cos(turns), np.sin(turns), 0 * turns]), 0.0
    moved = False
    for chasing, ramming, error, steps in legs:
        hidden, moved = rng.integers(0, 30), moved or chasing
        for count in range(steps):
            time, drone = time + model.dt, estimator.states[0, :, POSITION]
            way = drone - places + 1e-9
            places = places + chasing * speed * model.dt * way / np.linalg.norm(way, axis=1, keepdims=True)
            seen = places + moved * rng.uniform(-1e-3, 1e-3, places.shape)
            seen[[shape["type"] == "cylinder" for shape in shapes], 2] = 0
            sightings = np.column_stack([np.full(len(seen), time), seen, 0 * turns])
            traffic.update(time, sightings * (np.nan if 20 < count < hidden + 20 else 1))
            push = 50 * (places[ramming % len(shapes)] - drone)
            passing = traffic.passing(safety.steps, model.dt)
            measured, states, _, status = step(safety, estimator, push, np.array(error), passing)
            assert status[0] <= Status.BACKUP and not traffic.doubted
            field = [shape | {"centre": place.tolist()} for shape, place in zip(shapes, places, strict=True)]
            gap = least_distance(field, measured + noise * rng.choice([-1, 1], 3))[0] - RADIUS
            resting = (np.abs(states[0, :, VELOCITY]) + speed_error <= safety.rest_speeds + 1e-6).all()
            assert gap > 0 or (moved and resting)


cases = given(
    model=st.sampled_from([BOXED, AGILE]),
    lookahead=st.sampled_from([1, 10]),
    seed=st.integers(0, 10_000),
    shapes=st.lists(st.sampled_from(SHAPES), min_size=1, max_size=4),
    speed=st.sampled_from([0.2, 1.0, 2.0]),
    legs=st.lists(
        st.tuples(st.booleans(), st.integers(0, 3), corners, st.integers(5, 100)), min_size=2, max_size=4
    ),
)


@settings(max_examples=20)
@cases
def test_a_plan_always_holds_and_the_drone_is_at_rest_at_any_contact(
    model, lookahead, seed, shapes, speed, legs
):
    chased(model, lookahead, seed, shapes, speed, legs)


@pytest.mark.acceptance
@settings(max_examples=600)
@cases
def test_so_it_is_in_many_more_cases(model, lookahead, seed, shapes, speed, legs):
    chased(model, lookahead, seed, shapes, speed, legs)


def test_solids_for_another_number_of_steps_are_refused():
    safety, estimator = at_rest(BOXED)
    with pytest.raises(ValueError, match="passing solids for"):
        step(safety, estimator, [0, 0, 0], passing=np.zeros((1, 3), PASSING))
