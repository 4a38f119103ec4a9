import numpy as np
import pytest

import safeflie
from safeflie.core.drone.airframes import AIRFRAMES
from safeflie.sim.batch import BatchSim
from safeflie.sim.drone import make_drones

CONFIG = safeflie.Config()


def test_it_keeps_a_simulated_drone_inside_from_a_loop_of_ones_own(model):
    sim = BatchSim(make_drones(AIRFRAMES[CONFIG.airframe], CONFIG.sim), np.random.default_rng(0))
    sim.place([0], np.array([CONFIG.arena.centre]), np.zeros((1, 3)))
    safety = safeflie.SafetyFilter(model, CONFIG.arena.region)
    for _ in range(300):
        positions, yaws, ages = sim.sense()
        safety.observe(positions[0], ages[0])
        assert safety.certify([20, -20, 20]).certified
        assert safety.bound_use <= 1
        sim.step(np.array([safety.command(yaws[0])]), model.dt)
        assert CONFIG.arena.region.clearance(sim.drones["position"][0]) > 0
    assert sim.drones["position"][0, 0] > CONFIG.arena.max[0] - 0.04


def test_misuse_is_named(model):
    safety = safeflie.SafetyFilter(model, CONFIG.arena.region)
    with pytest.raises(safeflie.InputError, match="start cannot be certified"):
        safety.observe([5, 0, 0])
    with pytest.raises(safeflie.InputError, match="call observe"):
        safety.certify([0, 0, 0])
    safety.observe(CONFIG.arena.centre)
    with pytest.raises(safeflie.InputError, match="shape"):
        safety.certify([0, 0])
