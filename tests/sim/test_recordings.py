"""Our drone against recordings of Bitcraze's own firmware, given the commands that were sent to that."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from safeflie.core.config.sim import SimConfig
from safeflie.core.drone.airframes import AIRFRAMES
from safeflie.sim.batch import BatchSim
from safeflie.sim.drone import make_drones


def rms(angles):
    return np.degrees(np.sqrt(np.mean(np.sum(angles**2, axis=1))))


@pytest.mark.parametrize("flight", ["eight", "ram", "calibration"])
@pytest.mark.parametrize("onboard", ["poses", "positions"])
def test_attitude_and_onboard_error_match(shared_flights, onboard, flight):
    rows = np.genfromtxt(shared_flights / "firmware" / f"{onboard}_{flight}.csv", delimiter=",", names=True)
    aloft = np.flatnonzero(rows["pose_z"] > 0.3)
    rows = rows[aloft[0] : aloft[-1]]
    lab = SimConfig(lab="ideal", latency=0.01, jitter=0, loss=0, fade=0, onboard=onboard)
    sim = BatchSim(make_drones(AIRFRAMES["cf21-plus"], lab), np.random.default_rng(0))
    sim.place([0], np.zeros((1, 3)), np.zeros((1, 3)))
    orientations, errors = [], []
    for row in rows:
        sim.drones["velocity"] = (
            row["true_vx"],
            row["true_vy"],
            row["true_vz"],
        )  # with no pilot it would drift
        orientations.append(sim.drones["orientation"][0].copy())
        errors.append(sim.drones["attitude_error"][0].copy())
        sim.step(np.array([[row["roll_command"], row["pitch_command"], 0, row["thrust_command"]]]), 0.02)
    true, believed = (np.c_[rows[f"{kind}_roll"], rows[f"{kind}_pitch"]] for kind in ("true", "onboard"))
    missed = rms(Rotation.from_quat(orientations).as_euler("xyz")[:, :2] - true)
    print(
        f"attitude {missed:.2f}°; onboard error {rms(np.array(errors)):.2f}°, theirs {rms(believed - true):.2f}°"
    )
    assert missed <= 0.5
    assert rms(np.array(errors)) == pytest.approx(rms(believed - true), rel=1 / 3)
