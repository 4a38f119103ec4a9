"""The design's conditions, checked on pairs of fresh paths rather than on the Jacobians that made it."""

from dataclasses import replace

import numpy as np
import pytest

from safeflie.core.plants.cartpole import CARTPOLE
from safeflie.core.plants.plant import Plant
from safeflie.core.plants.quadrotor import QUADROTOR
from safeflie.filters.nonlinear import synthesis
from safeflie.filters.nonlinear.model import compile_model, successors
from safeflie.filters.nonlinear.store import load_design
from safeflie.filters.tube.design import NoTubeError

BOTH = pytest.mark.parametrize("plant", [CARTPOLE, QUADROTOR])


def designed(plant):
    return (model := compile_model(plant)), load_design(plant, model)


def on_sphere(random, count, metric):
    directions = random.normal(size=(count, len(metric)))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True) @ np.linalg.inv(metric).T


@BOTH
def test_neighbouring_paths_stay_within_the_rate(plant):
    (model, design), random = designed(plant), np.random.default_rng(7)
    points = np.clip(random.uniform(-2, 2, (50_000, len(plant.names))), -0.99, 0.99)
    gaps = design.disturbance_size * on_sphere(random, len(points), design.metric)
    after = successors(model, points + np.hstack([gaps, gaps @ design.gain.T])) - successors(model, points)
    assert np.linalg.norm(after @ design.metric.T, axis=1).max() <= design.rate * design.disturbance_size


@BOTH
def test_the_tightening_covers_the_disturbance_in_the_tubes_own_norm(plant):
    (model, design), random = designed(plant), np.random.default_rng(8)
    kicks = random.choice([-1, 1], (20_000, plant.size)) * plant.disturbance / model.half[: plant.size]
    assert np.linalg.norm(kicks @ design.metric.T, axis=1).max() <= design.disturbance_size
    edge = on_sphere(random, 20_000, design.metric)
    reach, width = np.abs(np.hstack([edge, edge @ design.gain.T])).max(axis=0), 0.0
    for bounds in design.bounds:
        assert np.all(bounds + width * reach <= 1 + 1e-12)
        width = design.rate * width + design.disturbance_size


@BOTH
def test_the_terminal_set_is_robustly_invariant_and_within_the_limits(plant):
    (model, design), random = designed(plant), np.random.default_rng(9)
    last_kick = design.disturbance_size * design.rate**plant.horizon
    for radius in design.least_radius, design.most_radius:
        edge = radius * on_sphere(random, 20_000, design.terminal_metric)
        points = design.rest + np.hstack([edge, edge @ design.terminal_gain.T])
        after = successors(model, points) + last_kick * on_sphere(random, len(edge), design.metric)
        assert np.all(np.abs(points) <= design.bounds[-1])
        assert (
            np.linalg.norm((after - design.rest[: plant.size]) @ design.terminal_metric.T, axis=1).max()
            <= radius
        )


def test_only_what_the_dynamics_ignore_may_move():
    for plant, names in (CARTPOLE, ["x"]), (QUADROTOR, ["x", "y", "z"]):
        assert [plant.names[i] for i in designed(plant)[1].movable.argmax(axis=0)] == names


def simple(dynamics):
    return Plant(dynamics, {"a": (-1, 1), "b": (-1, 1)}, {"u": (-1, 1)}, 0.1, (1e-4, 1e-4))


def runs_away(state, u, rate):
    rate[0], rate[1] = state[0], u[0]


def never_rests(state, u, rate):
    rate[0], rate[1] = state[1], 0.5 + u[0]


def has_a_pole(state, u, rate):
    rate[0], rate[1] = state[1], u[0] * np.sqrt(0.5 + state[0])


def input_changes_sign(state, u, rate):
    rate[0], rate[1] = state[1], 20 * state[1] + u[0] * np.cos(3 * state[0])


@pytest.mark.parametrize(
    ("plant", "message"),
    [
        (simple(runs_away), "contraction fails, for no feedback stabilises"),
        (simple(never_rests), "not an equilibrium, for b moves"),
        (simple(has_a_pole), "not finite"),
        (simple(input_changes_sign), "contraction fails, for no one feedback"),
        (replace(CARTPOLE, disturbance=(0, 0, 0.05, 0)), "does not fit the limits.* theta"),
        (replace(CARTPOLE, disturbance=(2e-3, 2e-4, 3.3e-3, 4e-3)), "robustly invariant"),
    ],
)
def test_the_error_says_which_condition_failed(plant, message):
    with pytest.raises(NoTubeError, match=message):
        designed(plant)


def test_the_cache_serves_only_the_same_plant_and_only_whole_files(tmp_path, monkeypatch):
    monkeypatch.setenv("SAFEFLIE_CACHE", str(tmp_path))
    made, synthesise = [], synthesis.synthesise
    monkeypatch.setattr(synthesis, "synthesise", lambda *given: made.append(1) or synthesise(*given))

    def spring(stiffness):
        def dynamics(state, u, rate):
            rate[0], rate[1] = state[1], stiffness * state[0] + u[0]

        return simple(dynamics)

    first, again = designed(spring(0.5))[1], designed(spring(0.5))[1]
    assert len(made) == 1
    for one, other in zip(first, again, strict=True):
        np.testing.assert_array_equal(one, other)
    (path,) = (tmp_path / "tubes").iterdir()
    content = bytearray(path.read_bytes())
    content[-100] ^= 0x40
    path.write_bytes(content)
    np.testing.assert_array_equal(designed(spring(0.5))[1].bounds, first.bounds)
    designed(spring(0.6))
    assert len(made) == 3
