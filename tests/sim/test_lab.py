"""Each effect of a lab, measured from what the simulator puts out."""

from contextlib import closing

import numpy as np
import pytest
from scipy.signal import butter, filtfilt
from scipy.spatial.transform import Rotation

from safeflie.core.config import load_config
from safeflie.core.config.sim import SimConfig
from safeflie.core.drone.airframes import AIRFRAMES
from safeflie.core.drone.backend import Command
from safeflie.sim.backend import SimBackend, drone_of
from safeflie.sim.bare_world import BareWorld
from safeflie.sim.batch import BatchSim
from safeflie.sim.draws import draw
from safeflie.sim.drone import make_drones

PLUS = AIRFRAMES["cf21-plus"]


def hover(sim, height=1.0, seconds=10, count=32):
    """What a batch that is held at this height shows every 10 ms, by name: (steps, drones, ...)."""
    drones, names = (
        make_drones(PLUS, sim, count),
        ("orientation", "gust", "pose", "hidden_until", "stalled_until"),
    )
    drones["floor"], batch, rows = 0, BatchSim(drones, np.random.default_rng(0)), []
    batch.place(range(count), np.tile([0, 0, height], (count, 1)), np.zeros((count, 3)))
    commands = drones["setpoint"].copy()
    for _ in range(100 * seconds):
        drones["position"][:, 2], drones["velocity"][:, 2] = height, 0
        batch.step(commands, 0.01)
        rows.append([drones[name].copy() for name in names])
    return {name: np.array(column) for name, column in zip(names, zip(*rows, strict=True), strict=True)}


def simulated(*settings):
    return closing(SimBackend(load_config(None, settings)))


@pytest.mark.parametrize(("height", "degrees"), [(1.0, 0.7), (0.1, 1.1)])
def test_the_wobble_above_1_hz_is_nanobenchs(height, degrees):
    orientations = hover(SimConfig(lab="good"), height, count=8)["orientation"]
    angles = Rotation.from_quat(orientations.reshape(-1, 4)).as_euler("xyz", True).reshape(-1, 8, 3)
    wobble = filtfilt(*butter(2, 1, "high", fs=100), angles[..., :2], axis=0)
    assert wobble[100:].std() == pytest.approx(degrees, rel=0.12)


@pytest.mark.parametrize(("lab", "a_minute"), [("good", (0.5, 2, 2)), ("rough", (3, 12, 12))])
def test_mishaps_come_as_often_as_stated_and_gusts_last(lab, a_minute):
    seen = hover(SimConfig(lab=lab), seconds=30, count=128)
    occluded = np.isnan(seen["pose"][..., 0])
    begun = [
        np.diff(each, axis=0) > 0 for each in (1 * occluded, seen["hidden_until"], seen["stalled_until"])
    ]
    for events, rate in zip(begun, a_minute, strict=True):
        assert events.sum() == pytest.approx(64 * rate, abs=3.5 * np.sqrt(64 * rate))
    assert 0.01 * occluded.sum() / begun[0].sum() == pytest.approx(0.175, rel=0.2)
    gust = seen["gust"]
    assert gust.std() == pytest.approx(1, rel=0.05)
    assert np.mean(gust[150:] * gust[:-150]) == pytest.approx(1 / np.e, abs=0.05)


def test_what_lasts_is_drawn_within_the_labs_limits_and_can_be_kept():
    drawn = draw(SimConfig(lab="rough"), 500)
    for values, low, high in [
        (np.degrees(np.linalg.norm(drawn["body_rotation"][:, :2], axis=1)), 1, 4),
        (np.degrees(np.abs(drawn["body_rotation"][:, 2])), 1, 5),
        (np.degrees(np.linalg.norm(drawn["floor_slope"], axis=1)), 1, 3),
        (drawn["markers_mass"], 0.002, 0.006),
        (drawn["markers_offset"][:, 2], 0.01, 0.02),
        (drawn["motor_gains"], 0.96, 1.04),
    ]:
        assert (values.min(), values.max()) == pytest.approx((low, high), abs=0.02 * (high - low))
    assert set(drawn["mocap_rate"]) == {60, 120, 360}
    one, other = (draw(SimConfig(lab="rough", drone_seed=4), seed=seed) for seed in (0, 1))
    assert [key for key in one if not np.array_equal(one[key], other[key])] == ["draught"]


def test_a_standing_drone_shows_the_slope_to_its_accelerometer_and_the_mounting_to_the_cameras_too():
    mounted = ["sim.body_rotation=[0.05, -0.03, 0.08]", "sim.markers_offset=[0, 0, 0.02]"]
    quiet = [
        "sim.marker_steps=0",
        "sim.occlusions=0",
        "sim.accelerometer_offset=[0, 0]",
        "sim.mocap_rate=120",
    ]
    with simulated("sim.lab=rough", "sim.floor_slope=[0.05, 0]", *mounted, *quiet) as backend:
        readings = [backend.read(0.02 * step) for step in range(1000)][10:]
    felt = np.mean(
        [(each.telemetry.acc_x, each.telemetry.acc_y, each.telemetry.lift) for each in readings], 0
    )
    assert felt == pytest.approx((np.sin(0.05), 0, np.cos(0.05)), abs=1e-3)
    true = Rotation.from_euler("y", -0.05)
    expected = true * Rotation.from_euler("xyz", [0.05, -0.03, 0.08])
    errors = (expected.inv() * Rotation.from_quat([each.pose.orientation for each in readings])).as_rotvec(
        True
    )
    assert errors.mean(axis=0) == pytest.approx(0, abs=0.35)
    assert errors.std() == pytest.approx(np.hypot(1, 0.5), rel=0.06)
    arms = np.array([np.subtract(each.pose.position, each.truth.position) for each in readings])
    assert arms.mean(axis=0) == pytest.approx(true.apply([0, 0, 0.02]), abs=1e-4)
    assert arms.std(axis=0) == pytest.approx(0.0005, rel=0.1)


@pytest.mark.parametrize(
    ("trouble", "obeys", "is_heard"),
    [("stalled", False, False), ("deaf", False, True), ("mute", True, False)],
)
def test_the_radio_can_stall_or_lose_either_direction(trouble, obeys, is_heard):
    with simulated("sim.lab=ideal", "sim.loss=0") as backend:
        drones = backend.world.drones
        backend.read(0.0)
        drones[f"{trouble}_until"] = 0.2
        backend.send(Command(0, 0, 0, 0.3))
        assert backend.read(0.15).telemetry.link_age == pytest.approx(0 if is_heard else 0.15)
        assert drones["forces"].any() == obeys
        assert backend.read(0.25).telemetry.link_age == 0
        assert drones["forces"].any() == (trouble != "deaf")


def test_a_second_without_an_uplink_stops_the_motors_for_good():
    with simulated("sim.lab=ideal", "sim.loss=0") as backend:
        running = []
        for step in range(200):
            backend.read(0.02 * step)
            backend.send(Command(0, 0, 0, 0.3))
            running.append(backend.world.drones["setpoint"][0, 3] > 0)
            if step == 50:
                backend.world.drones["deaf_until"] = 2.5
    assert all(running[5:100]) and not any(running[103:])


def test_the_bare_world_lifts_off_as_pybullet_does():
    config, heights = load_config(None, ["sim.lab=ideal"]), []
    for world in None, BareWorld(drone_of(config)):
        with closing(SimBackend(config, world)) as backend:
            backend.read(0.0)
            backend.send(Command(0, 0, 0, 0.8))
            heights.append(backend.read(1.0).truth.position[2])
    assert heights[0] > 0.3 and heights[1] == pytest.approx(heights[0], abs=0.002)
