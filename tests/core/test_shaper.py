import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from safeflie.core.config import load_config
from safeflie.core.config.sim import SimConfig
from safeflie.core.drone.airframes import AIRFRAMES, THRUST_CAP
from safeflie.core.drone.command import to_attitude
from safeflie.core.drone.shaper import Shaper
from safeflie.identification.simulator.model import model_for
from safeflie.sim.batch import BatchSim
from safeflie.sim.drone import make_drones

ZERO, NO_BIAS = np.zeros(1), np.zeros((1, 3))


@given(st.lists(st.floats(-2, 2), min_size=6, max_size=6), st.floats(-3, 3))
def test_a_steady_acceleration_ends_up_commanded_as_it_would_be_unshaped(model, numbers, yaw):
    wanted, bias = np.array([numbers[:3]]), 0.2 * np.array([numbers[3:]])
    expected = to_attitude(wanted[0], bias[0], yaw, model.hover_thrust)
    from_rest, settled = Shaper(model, 0.5), Shaper(model, 0.5)
    for _ in range(900):
        command = from_rest.commands(wanted, bias, yaw + ZERO, ZERO)
    settled.reset(bias, wanted)
    assert command[0, [0, 1, 3]] == pytest.approx(expected, abs=1e-5)
    assert settled.commands(wanted, bias, yaw + ZERO, ZERO)[0, [0, 1, 3]] == pytest.approx(expected, abs=1e-9)


@given(st.integers(0, 1000), st.floats(0.1, 1))
def test_nothing_that_it_sends_passes_the_tilt_limit_or_the_thrust_cap(model, seed, tilt):
    rng, shaper = np.random.default_rng(seed), Shaper(model, tilt, 20)
    for _ in range(30):
        asked = rng.choice([-8.0, 8.0], (20, 3)), rng.uniform(-1, 1, (20, 3)), *rng.uniform(-3, 3, (2, 20))
        roll, pitch, _, thrust = shaper.commands(*asked).T
        assert np.arccos(np.cos(roll) * np.cos(pitch)).max() <= tilt + 1e-9
        assert 0.1 < thrust.min() <= thrust.max() <= THRUST_CAP


def flown(model, accelerations):
    """The pitch and the height at each step."""
    sim = BatchSim(
        make_drones(AIRFRAMES["cf21-plus"], SimConfig(lab="ideal", loss=0, jitter=0)),
        np.random.default_rng(0),
    )
    sim.place([0], NO_BIAS, NO_BIAS)
    shaper, seen = Shaper(model, 0.5), []
    for acceleration in accelerations:
        sim.step(shaper.commands(np.array([[acceleration, 0, 0]]), NO_BIAS, ZERO, ZERO), model.dt)
        seen.append(
            (
                Rotation.from_quat(sim.drones["orientation"][0]).as_euler("xyz")[1],
                sim.drones["position"][0, 2],
            )
        )
    return np.transpose(seen)


def test_the_drone_neither_rings_nor_overshoots_as_it_does_unshaped():
    model = model_for(load_config(None, ["sim.lab=ideal"]))  # a lab's wobble is larger than the overshoot
    both = model, model.model_copy(update={"shaping": None})
    wave = np.sin(model.shaping.frequency * model.dt * np.arange(150))
    shaped, plain = (np.ptp(flown(each, wave)[0][100:]) for each in both)
    assert shaped < 0.35 * plain
    (pitch, height), (plain_pitch, plain_height) = (flown(each, np.full(50, 3.0)) for each in both)
    wanted = np.arctan(3 / 9.81)
    assert pitch.max() < 1.02 * wanted and plain_pitch.max() > 1.04 * wanted
    assert abs(height[:20]).max() < min(0.003, abs(plain_height[:20]).max())
