import numpy as np
import pytest
from scipy.signal import lsim
from scipy.spatial.transform import Rotation

from safeflie.core.config import Config
from safeflie.core.drone.model import Markers
from safeflie.identification.fitting.markers import fit_markers
from safeflie.identification.fitting.shaping import with_fitted_shaping
from safeflie.identification.recordings.stretch import Stretch
from safeflie.identification.sources import Sources
from safeflie.identification.uncalibrated import uncalibrated_model

DT, FINE = 0.02, 10
ARM, ANGLES, DRAUGHT = (0.004, -0.003, 0.018), (0.05, -0.04, 0.07), (0.1, -0.05)


def rocking(turning):
    """A rigid body on a drone that rocks at random, in a draught, and the drone's own path."""
    rng, times = np.random.default_rng(0), np.arange(0, 60, DT / FINE)
    asked = np.repeat(rng.uniform(-2, 2, (len(times) // 50, 2)), 50, axis=0)
    attitude_loop = [800], np.polymul([0.13, 1], [1, 12, 800])
    x, y = (lsim(attitude_loop, each, times, interp=False)[1] / 9.81 for each in asked.T)
    heading = Rotation.from_rotvec(np.outer(turning * times, [0, 0, 1]))
    drone = Rotation.from_rotvec(np.column_stack([-y, x, 0 * x])) * heading
    pushes = drone.apply([0, 0, 9.81]) + np.array([*DRAUGHT, -9.81])
    path = np.column_stack([lsim(([1], [1, 0.4, 0]), each, times)[1] for each in pushes.T])
    gyro = np.vstack([(drone[:-1].inv() * drone[1:]).as_rotvec() * FINE / DT, np.zeros(3)])
    seen = (path + drone.apply(ARM))[::FINE]
    body = (drone * Rotation.from_euler("ZYX", ANGLES[::-1]))[::FINE]
    body = body * Rotation.from_rotvec(rng.normal(0, 0.01, seen.shape))
    commands = np.column_stack([asked, 0 * x])[::FINE]
    noisy = seen + rng.normal(0, 0.0003, seen.shape)
    return Stretch(noisy, commands, np.zeros(len(seen)), body.as_quat(), gyro=gyro[::FINE, :2]), path[::FINE]


def test_a_turning_flight_tells_the_lever_arm_and_the_rotation_from_a_draught():
    stretch, path = rocking(turning=0.6)
    markers, draught = fit_markers([stretch], DT)
    assert markers.offset == pytest.approx(ARM, abs=0.003)
    assert markers.rotation == pytest.approx(ANGLES, abs=0.005)
    assert draught == pytest.approx(DRAUGHT, abs=0.03)
    assert np.abs(stretch.without(markers).positions - path).mean() < 0.0015


def test_without_orientations_nothing_is_claimed():
    still = np.zeros((300, 3))
    assert fit_markers([Stretch(still, still, still[:, 0], np.full((300, 4), np.nan))], DT)[0] == Markers()


def test_high_markers_do_not_hide_the_firmwares_resonance(shared_flights):
    reader, path = Sources(None), shared_flights / "firmware/failures/high_markers_survey.csv"
    flight = reader.read(reader.open([path]), DT)[0].flight
    markers, _ = fit_markers(flight.stretches, DT)
    model = with_fitted_shaping(uncalibrated_model(Config()), flight.without(markers).stretches)
    assert markers.offset == pytest.approx((0, 0, 0.01), abs=0.002)
    assert model.shaping.frequency == pytest.approx(29, abs=1.5)
