"""The batched drones: the same commands as a flight, and no violation behind the filter."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from safeflie.controllers.actions.kinds import KINDS
from safeflie.controllers.general import perceptron_for
from safeflie.controllers.policy import SHIPPED_POLICY, Policy, load_policy
from safeflie.core.config import load_config
from safeflie.core.controller import YAW_RATE
from safeflie.core.drone.model import Markers, save_model
from safeflie.core.errors import InputError
from safeflie.core.records.fields import Phase
from safeflie.flight import clocks
from safeflie.flight.loop import run_loop
from safeflie.flight.missions import FlyTask
from safeflie.flight.recording import AT
from safeflie.flight.setup import set_up
from safeflie.identification.simulator.model import model_for
from safeflie.sim.backend import SimBackend
from safeflie.tasks.references import Ramped
from safeflie.training.drones import Drones
from safeflie.training.environment import Modifications, SafeEnvironment
from safeflie.training.episodes import Episodes, Start, random_reference
from safeflie.training.twin import matched_to, randomised_drones
from tests.training.toy import act

GOAL = Path(__file__).parents[2] / "examples" / "goal.yaml"


def environment(model, *settings, count=8, file=None):
    config, rng = load_config(file, settings), np.random.default_rng(0)
    return SafeEnvironment(Drones(config, model, count, rng), Modifications.from_config(config.train), rng)


@pytest.mark.parametrize(("lookahead", "predict"), [(10, "rollout"), (10, "plan")])
def test_batched_training_and_a_flight_give_the_same_commands(model, lookahead, predict):
    """The flight's poses are played to the middle drone of a batch, from the same estimate and plan."""
    config = load_config(
        settings=[f"filter.lookahead={lookahead}", f"filter.predict={predict}", "task.duration=2.5"]
    )
    tick = set_up(config, model).tick
    drones, flown = Drones(config, model, 3, np.random.default_rng(0), networked=True), tick.flight.control
    shipped = perceptron_for(load_policy(SHIPPED_POLICY).layers, drones.model, drones.filter.margins)
    drones.look_ahead_with(layers := drones.scaling.to_learner(shipped))
    compared, rows, before_step, middle = [], [], {}, drones.sim.drones[1]
    middle["mocap_noise"], middle["next_frame"] = 0, np.inf

    def flights_pose():
        senses = tick.flight.senses
        middle["pose"] = *senses.pose.position, *senses.pose.orientation
        middle["pose_time"] = drones.sim.time + model.dt - senses.age

    def follow(row):
        rows.append(row)
        if row[AT["phase"]] == Phase.HOLD:
            before_step.update(plan=tick.filter.memories.copy(), shaper=flown.shaper.states[0].copy())
        if row[AT["phase"]] != Phase.TASK:
            return
        if row[AT["task_t"]] == 0:
            hover = row[AT["ref_x"] : AT["ref_z"] + 1]
            task = replace(tick.task, reference=Ramped(tick.task.reference, hover, tick.task.ramp))
            for index in range(3):
                drones.start(index, Start(task, hover, np.zeros(3)))
            drones.control.states[1], drones.control.shaper.states[1] = tick.state, before_step["shaper"]
            drones.filter.memories[1] = before_step["plan"][0]
            for name in "biases", "tracks", "accepted":
                getattr(drones.control.estimator.memory, name)[1] = getattr(flown.estimator.memory, name)[0]
            drones.control.attitudes[1], drones.control.yaws[1] = flown.attitudes[0], flown.yaws[0]
            return
        certified, corrections = drones.certify(act(layers, drones.observe()))
        # Played back, poses do not answer a command, so rounding would grow without the flight's own input.
        applied = rows[-2][AT["certified_ax"] : AT["certified_az"] + 1]
        compared.append((*(certified[1] * drones.limits - applied), corrections[1]))
        certified[1] = applied / drones.limits
        flights_pose()
        drones.step(certified)
        assert drones.commands[1] == pytest.approx(
            rows[-2][AT["roll_command"] : AT["thrust_command"] + 1], abs=1e-9
        )
        assert drones.control.states[1] == pytest.approx(tick.state, abs=1e-9)

    run_loop(tick, SimBackend(config), FlyTask(), clocks.lockstep(model.dt), [follow])
    assert len(compared) == 124
    assert np.abs(compared)[:, :3].max() < 1e-3  # m/s²; the networks are float32
    assert np.array(compared)[:, 3].max() > 0.01  # and the filter had work to do


def rough(environment, steps, size=3.0):
    rng, actions = np.random.default_rng(1), np.zeros((environment.count, environment.action_size))
    for _ in range(steps):
        actions = np.where(rng.random(actions.shape) < 0.05, rng.normal(0, size, actions.shape), actions)
        environment.step(actions)
    return environment.take_tally()


@pytest.mark.parametrize(
    "starts", [[], ["train.start.around=arena", "train.start.speed=2", "train.stray=null"]]
)
def test_wild_exploration_on_randomised_drones_breaks_no_limit(model, starts):
    tally = rough(environment(model, "train.episode=2", *starts), 500)
    assert (tally.steps, tally.violations) == (4000, 0)
    assert tally.rejected_starts > tally.resets > 40


def test_the_rough_lab_blinds_the_drones_now_and_then_but_never_the_learner(model):
    wild = environment(model, "sim.lab=rough", "sim.occlusions=60")
    hover, blind = [(np.zeros((3, 33)), np.zeros(3))], 0
    for _ in range(20):
        assert all(np.isfinite(part).all() for part in wild.roll_out(hover, np.zeros((5, 8, 3))))
        blind += np.count_nonzero(wild.plants.control.estimator.missed > 2)
    assert 0 < blind < 60


def test_unfiltered_it_does_and_lost_drones_start_again(model):
    unfiltered = environment(
        model, "train.filter_actions=false", "train.correction_penalty=0", "train.stray=null"
    )
    tally = rough(unfiltered, 200)
    assert tally.violations > tally.steps / 3
    assert len(tally.returns) >= 4  # sooner than their time was up


def test_drones_differ_within_the_stated_ranges(model):
    config = load_config(
        settings=["sim.lab=ideal", "train.randomise.mass=0.1", "train.randomise.latency=0.004"]
    )
    drones = randomised_drones(config, model, 500, np.random.default_rng(0))
    assert (drones["mass"].min(), drones["mass"].max()) == pytest.approx(
        (0.9 * 0.0318, 1.1 * 0.0318), rel=0.005
    )
    assert set(drones["mocap_delay"] + drones["radio_delay"]) == {8, 9, 10, 11, 12}


def test_random_references_stay_within_the_arena_and_the_limits(model):
    config, rng = (
        load_config(settings=["arena.min=[-2,-2,0.3]", "arena.max=[2,2,2]"]),
        np.random.default_rng(0),
    )
    samples = np.concatenate(
        [random_reference(config, model, rng).sample(np.arange(0, 20, 0.1)) for _ in range(200)]
    )
    assert config.arena.region.clearance(samples[:, 0]).min() >= 0
    assert 1.2 < np.abs(samples[:, 1]).max() <= config.limits.speed
    assert (np.abs(samples[:, 2]) <= model.accelerations).all()


def test_with_a_model_file_the_simulated_drone_is_the_models(tmp_path):
    """The model was identified from a simulated drone, so that is what must come back, but for what is changed."""
    model, markers = model_for(load_config(settings=["sim.lab=ideal"])), Markers(rotation=(0.03, 0, 0.05))
    heavier = model.model_copy(update={"hover_thrust": 1.1 * model.hover_thrust, "markers": markers})
    save_model(heavier, tmp_path / "m.yaml")
    config = load_config(model=tmp_path / "m.yaml", settings=["train.randomise.mass=0"])
    sim = matched_to(config, heavier).sim
    assert (sim.mass_error, sim.motor_lag, sim.latency) == pytest.approx((0.1, 0.107, 0.02), abs=0.006)
    assert (sim.markers_offset, sim.body_rotation) == (markers.offset, markers.rotation)
    drones = randomised_drones(config, heavier, 2, np.random.default_rng(0))
    assert drones["mass"] == pytest.approx(0.035, rel=0.01)
    given = load_config(model=tmp_path / "m.yaml", settings=["sim.latency=0.05"])
    assert matched_to(given, heavier).sim.latency == 0.05


def test_among_obstacles_that_move_wild_exploration_touches_none(model):
    wild = environment(model, "train.randomise.obstacles=2", "task.duration=2", file=GOAL)
    first = wild.plants.filter.region
    tally = rough(wild, 250)
    assert (tally.violations, tally.resets) == (0, 24)
    assert not np.allclose(
        first.obstacles[0].centre, wild.plants.filter.region.obstacles[0].centre, atol=0.05
    )


TURNING = """
class Turning:
    action, turns = "{action}", True
    observation = ["position_error", "velocity", "attitude", {{"name": "last_output", "ago": [0, 1]}}, "yaw_error"]

    def reference(self, t):
        return 0, -0.24, 0.74, 1 + 0.5 * t
"""


@pytest.mark.parametrize("action", ["acceleration", "attitude", "body-rates"])
def test_each_kind_of_action_is_safe_and_looks_ahead_as_it_will_in_flight(model, tmp_path, action):
    (tmp_path / "task.py").write_text(TURNING.format(action=action))
    config, rng = load_config(settings=[f"task.type={tmp_path}/task.py:Turning"]), np.random.default_rng(0)
    drones = Drones(config, model, 4, rng, networked=True)
    wild = SafeEnvironment(drones, Modifications(), rng)
    assert (drones.observation_size, drones.action_size, drones.filter.lookahead) == (18, 4, 10)
    assert rough(wild, 150).violations == 0
    wild.reset()
    before, interface = drones.control.yaws.copy(), drones.scaling.interface
    turning = np.tile([float(name == KINDS[action].turning) for name in interface.output_names], (4, 1))
    for _ in range(50):
        drones.step(drones.certify(turning)[0])
    assert (np.sin(drones.control.yaws - before) > 0.4).all()  # the nose turns

    wild.reset()
    layers = [(rng.normal(0, 0.3, (8, 18)), np.zeros(8)), (rng.normal(0, 0.3, (4, 8)), np.zeros(4))]
    drones.look_ahead_with(layers)
    outputs = act(layers, drones.observe()).clip(-1, 1)
    expected = drones._look_ahead(outputs, drones._proposals(outputs))[2]
    situation = drones.control.situation(0.0, drones._courses.references[2], drones._courses.headings[2], 2)
    flying = Policy(layers, drones.scaling.info(config)).controller(drones.model)
    assert flying.propose(situation, 10)[:, :YAW_RATE] == pytest.approx(expected, abs=1e-4)
    answer, _ = drones.certify(outputs)  # what a wrapper is told was flown
    assert drones._proposals(answer)[:, :YAW_RATE] == pytest.approx(drones.control.applied, abs=0.3)


MINE = """
import numpy as np

def height(obs):
    return obs.position[2]

class Somewhere:
    def __init__(self, rng):
        self.x = rng.uniform(-0.5, 0.5)

    def __call__(self, t):
        return self.x, -0.25, 0.75

def brake(obs, proposal):
    return None if obs.position[0] < 0 else -4 * obs.velocity

def two(*args):
    return 1, 2

def broken(*args):
    return 1 / 0
"""


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    return tmp_path / "mine.py"


def test_a_users_reward_reference_and_filter_are_the_ones_used(model, mine):
    own = environment(
        model,
        f"train.reward={mine}:height",
        f"train.reference={mine}:Somewhere",
        f"train.filter={mine}:brake",
        "train.correction_penalty=0",
        "train.episode=1",
    )
    states = own.plants.control.estimator.states
    assert (states[:, 0, 0] >= 0).all()
    for _ in range(45):
        step = own.step(np.ones((8, 3)))
    assert step.rewards == pytest.approx(states[:, 2, 0])
    assert np.abs(states[:, :, 1]).max() < 0.15
    episodes, rng = Episodes(own.plants.config, model), np.random.default_rng(0)
    assert len({episodes.task(rng).reference.sample(np.zeros(1))[0, 0, 0] for _ in range(5)}) == 5


@pytest.mark.parametrize("part", ["reward", "reference", "filter"])
@pytest.mark.parametrize(
    ("name", "cause"), [("two", r"(returned|gave) \(1, 2\)"), ("broken", "ZeroDivisionError")]
)
def test_a_users_mistake_is_named(model, mine, part, name, cause):
    with pytest.raises(InputError, match=f"mine.py:{name}.*{cause}"):
        environment(model, f"train.{part}={mine}:{name}", count=1).step(np.zeros((1, 3)))
