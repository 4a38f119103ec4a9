import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from safeflie.core.config import load_config
from safeflie.core.config.hardware import MocapConfig
from safeflie.hardware.frames import Mounting
from safeflie.runtime.frame_clock import FrameClock
from safeflie.sim.drone import DUE, FRAME_SLOTS
from safeflie.sim.virtual.drone import VirtualDrone


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("up", "zy")
def test_mounting_recovers_the_pose_that_scipy_disguised(seed, up):
    rng = np.random.default_rng(seed)
    centre, offset, angles = rng.normal(size=3), rng.uniform(-0.05, 0.05, 3), rng.uniform(-1, 1, 3)
    attitude = Rotation.from_rotvec(rng.normal(size=3))
    stream = Rotation.from_euler("x", -90 if up == "y" else 0, degrees=True)
    assert stream.apply([0, 0, 1])["xyz".index(up)] == pytest.approx(1)
    seen = stream * attitude * Rotation.from_euler("xyz", angles) * stream.inv()
    mounting = Mounting(MocapConfig(up=up, scale=1e-3, offset=list(offset), rotation=list(angles)))
    position, orientation = mounting.drone_pose(
        1e3 * stream.apply(centre + attitude.apply(offset)), seen.as_quat()
    )
    assert position == pytest.approx(centre)
    assert (Rotation.from_quat(orientation) * attitude.inv()).magnitude() < 1e-9


@pytest.mark.parametrize(
    "pose", [((math.nan, 0, 0), (0, 0, 0, 1)), ((0, 0, 0), (math.nan,) * 4), ((0, 0, 0), (0, 0, 0, 0))]
)
def test_impossible_poses_are_dropped(pose):
    assert Mounting(MocapConfig()).drone_pose(*pose) is None


@pytest.mark.parametrize("rate", [100, 119.88, 240])
def test_the_clock_removes_scheduling_delays_across_dropped_frames(rate):
    rng = np.random.default_rng(0)
    true = 50 + np.flatnonzero(rng.random(3000) > 0.03) / rate
    delays = rng.exponential(5e-5, len(true)) + (rng.random(len(true)) < 0.1) * rng.uniform(
        0, 0.7 / rate, len(true)
    )
    clock = FrameClock()
    errors = np.array([clock.stamp(arrival) for arrival in true + delays]) - true
    assert delays.max() > 2.5e-3 and np.abs(errors[100:]).max() < 4e-4


@pytest.mark.parametrize("rate", [60, 120, 360])
def test_the_virtual_drones_frames_keep_their_true_times_through_a_rough_labs_jitter(rate):
    settings = ["sim.lab=rough", f"sim.mocap_rate={rate}", "sim.occlusions=0"]
    drone, clock, arrivals, errors = VirtualDrone(load_config(None, settings)), FrameClock(), [], []
    for step in range(1, 500):
        drone.advance(0.01 * step)
        for arrival, _ in drone.frames(drone.time):
            due = drone.body["frames"][drone.cameras.newest % FRAME_SLOTS, DUE]
            arrivals.append(arrival - due)
            errors.append(clock.stamp(arrival) - due)
    drone.world.close()
    assert len(errors) == pytest.approx(0.98 * 5 * rate, rel=0.03) and np.mean(arrivals) > 8e-4
    assert np.percentile(np.abs(errors[rate:] - np.median(errors)), 80) < 3e-4


def test_an_irregular_stream_keeps_its_times():
    arrivals = np.cumsum(np.random.default_rng(0).uniform(0.003, 0.02, 500))
    clock = FrameClock()
    assert [clock.stamp(arrival) for arrival in arrivals] == list(arrivals)
