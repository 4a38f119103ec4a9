"""The rigid body's mounting and the witnesses of its orientation, against scipy's rotations."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from safeflie.core.drone.backend import NOWHERE
from safeflie.core.drone.model import Markers
from safeflie.estimation.mount import Mount
from safeflie.estimation.reckoning import Reckoning
from safeflie.estimation.witness import Witness

DT = 0.02


def quaternion(rotation):
    return tuple(rotation.as_quat().tolist())


def degrees_between(found, rotation):
    return math.degrees((Rotation.from_quat(found) * rotation.inv()).magnitude())


@pytest.mark.parametrize("seed", range(5))
def test_a_tilted_body_is_told_from_a_sloping_floor(seed):
    rng, mount = np.random.default_rng(seed), Mount(Markers(), DT)
    body = Rotation.from_rotvec([*rng.uniform(-0.07, 0.07, 2), 0])
    drone = Rotation.from_euler("xyz", [*rng.uniform(-0.05, 0.05, 2), rng.uniform(-3, 3)])
    for _ in range(5):
        mount.rest(quaternion(drone * body), tuple(drone.inv().apply([0, 0, 1])))
    assert degrees_between(mount.attitude(quaternion(drone * body)), drone) < 0.3
    assert mount.resting == pytest.approx(drone.as_euler("xyz")[:2])


def test_the_centre_is_the_markers_origin_less_their_lever_arm():
    drone, offset = Rotation.from_euler("xyz", [0.3, -0.2, 2]), (0.004, -0.002, 0.02)
    centre = Mount(Markers(offset=offset), DT).centre(tuple(drone.apply(offset) + 1), quaternion(drone))
    assert centre == pytest.approx((1, 1, 1))


def test_a_heading_that_is_off_is_learnt_from_the_lean():
    mount, off = Mount(Markers(), DT), 0.2
    for step in range(3000):
        modelled = 0.2 * np.exp(2j * step * DT)
        mount.learn_heading(modelled * np.exp(-1j * (off - mount.turned)), modelled)
    assert mount.turned == pytest.approx(off, abs=0.01)


def judged(shown_for, seconds, gyro=True):
    """The witness and its error in degrees at each tick, on a drone that turns about the vertical at 1 rad/s."""
    witness, rng, errors = Witness(True, DT), np.random.default_rng(0), []
    for time in np.arange(1, round(seconds / DT)) * DT:
        drone = Rotation.from_euler("z", time)
        shown = quaternion(shown_for(time, drone * Rotation.from_rotvec(rng.normal(0, 0.003, 3))))
        witness.turn((0.0, 0.0, 1.0) if gyro else NOWHERE, (0.0, 0.0, 1.0))
        found = witness.judge(shown, shown, time, 0j)
        errors.append(math.nan if found is None else degrees_between(found, drone))
    return witness, errors


@pytest.mark.parametrize("gyro", [True, False])
@pytest.mark.parametrize(("lasts", "objects"), [(0.4, False), (9, True)])
def test_a_jump_that_the_drone_did_not_make_is_taken_out(gyro, lasts, objects):
    jump = Rotation.from_euler("x", 25, degrees=True)
    witness, errors = judged(lambda time, drone: drone * jump if 1 < time < 1 + lasts else drone, 2.2, gyro)
    assert max(errors[:75]) < 8 and bool(witness.objection) == objects and witness.trusted != objects


def test_an_orientation_that_freezes_is_a_fault_but_a_single_marker_is_not():
    still = Rotation.from_euler("z", 1)
    assert "no longer changes" in judged(lambda time, drone: still if time > 1 else drone, 2.2)[0].objection
    single, errors = judged(lambda *_: Rotation.identity(), 2.2)
    assert not single.objection and not single.trusted and np.isnan(errors).all()


@pytest.mark.parametrize("seen", [True, False])
def test_a_rise_that_is_felt_counts_only_while_it_is_not_seen(seen):
    reckoning = Reckoning(DT, 0j)
    for step in range(1, 16):
        reckoning.feel(1.2, seen * 0.2 * 9.81 * step * DT)
    assert reckoning.unseen == pytest.approx(0 if seen else 0.18 * 9.81 * 0.3, abs=1e-3)
