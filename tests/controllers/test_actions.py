"""Each kind of action, and what controllers see, against SciPy's rotations and the simulator's true state."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from safeflie import Acceleration, Attitude, BodyRates, Position, Velocity
from safeflie.controllers.described import DescribedController
from safeflie.controllers.interface import Interface
from safeflie.controllers.network import Network
from safeflie.controllers.observation import Observation
from safeflie.controllers.user import UserController
from safeflie.controllers.wiring import Wiring
from safeflie.core.config import load_config
from safeflie.core.drone.airframes import AIRFRAMES
from safeflie.core.drone.attitude import level, motion_of
from safeflie.core.geometry.obstacles import Obstacle
from safeflie.flight.control import ControlStep
from safeflie.flight.setup import make_filter
from safeflie.sim.batch import BatchSim
from safeflie.sim.drone import make_drones
from tests.controllers.test_built_in import situation

EXACT = "sim.lab=ideal"  # in a good lab the body wobbles at 0.2 rad/s, and its own level is a degree off


def fly(model, act, steps, *settings, heading=np.nan):
    """Unfiltered, in free air. Each step's observation, command, and true orientation and body rates."""
    config, model = load_config(settings=settings), model.model_copy(update={"yaw_rate": 1.5})
    control = ControlStep(make_filter(config, model), config.limits.tilt)
    sim = BatchSim(make_drones(AIRFRAMES[config.airframe], config.sim), np.random.default_rng(0))
    sim.place([0], np.array([[0.0, 0, 2]]), np.zeros((1, 3)))
    control.start((0, 0, 2))
    controller, drone = UserController(act, model), sim.drones[0]
    reference, headings, rows = np.zeros((200, 3, 3)), np.array([[heading, 0]]), []
    for step in range(steps):
        control.bypass(control.propose(controller, step * model.dt, reference, False, heading=headings), True)
        seen, commands = control.observation(0.0, reference), control.command()
        rows.append((seen, commands[0], drone["orientation"].copy(), drone["rates"].copy()))
        sim.step(commands, model.dt)
        control.predict()
        positions, yaws, ages = sim.sense()
        control.observe(positions, ages, yaws, sim.drones["pose"][:, 3:].copy())
    seen, *others = zip(*rows, strict=True)
    return seen, *map(np.array, others)


def test_a_steady_attitude_is_flown_as_asked_even_in_a_wind(model):
    _, commands, orientations, _ = fly(
        model, lambda _: Attitude(0.04, -0.06, 1.0), 200, EXACT, "sim.wind=[0.5,0,0]"
    )
    _, pitch, roll = Rotation.from_quat(orientations[-50:]).as_euler("ZYX").mean(axis=0)
    assert (roll, pitch) == pytest.approx((0.04, -0.06), abs=0.012)
    assert commands[-50:, :2].mean(axis=0) == pytest.approx([0.04, -0.06], abs=0.012)


def test_body_rates_are_flown_and_are_seen_ahead_of_the_delay(model):
    def act(obs):
        return BodyRates(0.3 * np.cos(3 * obs.t), 0.3 * np.cos(4 * obs.t), 0.8, 1.0)

    seen, _, orientations, rates = fly(model, act, 200, EXACT)
    asked = np.array([act(type("Now", (), {"t": step * model.dt}))[:3] for step in range(200)])
    assert min(np.abs(rates[50 + lag :] - asked[50:-lag]).mean() for lag in range(2, 7)) < 0.05
    later = slice(50 + model.delay, None)
    turns = Rotation.from_quat([one.orientation for one in seen[50 : 200 - model.delay]])
    assert (turns.inv() * Rotation.from_quat(orientations[later])).magnitude().max() < 0.03
    assert np.abs([one.body_rates for one in seen[50 : 200 - model.delay]] - rates[later]).mean() < 0.04


def test_the_nose_follows_the_heading_the_short_way_within_the_limit(model):
    _, commands, orientations, _ = fly(model, lambda _: (0, 0, 0), 200, heading=4.0)
    assert commands[:, 2].min() == -1.5
    assert Rotation.from_quat(orientations[-1]).as_euler("ZYX")[0] == pytest.approx(4 - 2 * np.pi, abs=0.05)
    assert fly(model, lambda _: Acceleration(0, 0, 0, 9), 40, heading=4.0)[1][:, 2].max() == 1.5


def busy(model):
    attitude = level()
    attitude[0] = (0.02, -0.03), (0.1, 0.2), 2.0, 0.5, (0, 0)
    now = situation(model)
    obstacles = Obstacle.sphere((0, 1, 0.75), 0.2), Obstacle.cylinder((0.6, -0.2), 0.1, name="post")
    heading = np.column_stack([np.linspace(-3, -2, 100), np.ones(100)])
    return now._replace(attitude=attitude, heading=heading, region=now.region.among(obstacles, 0.07))


def test_a_description_gives_what_python_sees(model):
    now = busy(model)
    obs = Observation(now, motion_of(model))
    turn = Rotation.from_quat(obs.orientation)
    post = obs.position[:2] - (0.6, -0.2)
    wanted = [
        ({"name": "orientation", "axes": "wxyz"}, np.roll(obs.orientation, 1)),
        ("attitude", turn.as_euler("ZYX")[::-1]),
        ("rotation", turn.as_matrix().ravel()),
        ("body_y", obs.rotation[:, 1]),
        ("body_rates", obs.body_rates),
        ({"name": "down", "frame": "body"}, turn.inv().apply([0, 0, -1])),
        (
            {"name": "velocity", "frame": "body", "clip": [-0.05, 1]},
            np.maximum(turn.inv().apply(obs.velocity), -0.05),
        ),
        ({"name": "position_error", "ahead": [0.2, 1.9]}, (obs.reference([0.2, 1.9]) - obs.position).ravel()),
        ("ref_yaw", [obs.ref_yaw]),
        ("yaw_error", [2 * np.pi - 5]),
        ("obstacle", [*post / np.hypot(*post), 0, np.hypot(*post) - 0.17]),
        ({"name": "obstacle", "nearest": 2}, [*obs.obstacles[0].normal, obs.obstacles[0].distance]),
        ({"name": "obstacle", "nearest": 3}, [0, 0, 0, 1.5]),
    ]
    wiring = Wiring(Interface(observation=[term for term, _ in wanted], action="attitude"), model)
    batch = (
        now.state[None],
        now.attitude,
        now.reference[None],
        now.heading[None],
        np.zeros(1, int),
        now.region,
    )
    np.testing.assert_allclose(
        wiring.observe(*batch)[0], np.concatenate([row for _, row in wanted]), atol=0.011
    )
    assert obs.obstacles[1].name == "post"


def test_a_described_policy_looks_ahead_as_the_same_policy_in_python_does(model):
    rng, model = np.random.default_rng(0), model.model_copy(update={"yaw_rate": 1.5})
    weights, biases = rng.normal(0, 0.2, (4, 18)), np.array([0, 0, 0, 1.0])

    class Stacked:
        past, last = (), np.zeros(4)

        def __call__(self, obs):
            frame = np.concatenate([obs.orientation, obs.body_rates])
            self.past = (*(self.past or (frame, frame)), frame)[-3:]
            self.last = weights @ np.concatenate([self.past[0], frame, self.last]) + biases
            return BodyRates(*self.last)

    observation = [{"of": ["orientation", "body_rates"], "ago": [2, 0]}, "last_output"]
    interface = Interface(observation=observation, action="body-rates", outputs=["x", "y", "z", "thrust"])
    compiled = DescribedController(Network.of([(weights, biases)]), interface, model)
    python, now = UserController(Stacked, model), busy(model)
    for _ in range(4):
        np.testing.assert_allclose(compiled.propose(now, 10), python.propose(now, 10), atol=1e-4)
        now = now._replace(state=now.state + rng.normal(0, 0.1, now.state.shape))


def test_a_velocity_is_reached_without_overshoot_and_held_against_the_drag(model):
    wanted = np.array([0.8, -0.4, 0.3])
    seen = fly(model, lambda obs: Velocity(*wanted * (obs.t >= 3)), 300)[0]  # once the trim has been learnt
    speeds = np.array([one.velocity for one in seen[150:]])
    assert (speeds / wanted).max() < 1.12 and np.abs(speeds[60:] - wanted).max() < 0.06


@pytest.mark.parametrize("distance", [0.2, 3.0])
def test_a_position_is_reached_without_overshoot_from_near_and_far(model, distance):
    goal = np.array([distance, -distance, 2 + distance])
    gaps = goal - np.array([one.position for one in fly(model, lambda _: Position(*goal), 250)[0]])
    assert (gaps * [1, -1, 1]).min() > -0.03 and np.abs(gaps[-1]).max() < 0.02
