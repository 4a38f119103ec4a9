from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from safeflie.app.analysis import charts
from safeflie.app.analysis.flights import open_flights
from safeflie.app.analysis.signals import signal_of
from safeflie.core.records.fields import RECORD
from tests.recordings import recording, write

(FLIGHT,) = open_flights([Path(__file__).parents[2] / "fixtures" / "0.2.0" / "flight.mcap"])


def test_the_estimate_has_no_point_before_the_first_pose():
    heights = FLIGHT.values(charts.POSITIONS[2], charts.POSITIONS[2].traces[-1])
    assert FLIGHT.records["z"][0] == 0 and np.isnan(heights[0]) and heights[1:].min() > 0.005


def test_the_tracking_error_is_what_the_rmse_is_of():
    assert np.sqrt(np.nanmean(FLIGHT.signal("tracking_error") ** 2)) == pytest.approx(
        FLIGHT.log.summary["rmse"]
    )


def test_measured_angles_agree_with_scipy():
    rotations, records = Rotation.random(50, 0), np.zeros(50, RECORD)
    for part, values in zip("xyzw", rotations.as_quat().T, strict=True):
        records[f"pose_q{part}"] = values
    angles = [signal_of(records, f"measured_{name}") for name in ("yaw", "pitch", "roll")]
    assert np.transpose(angles) == pytest.approx(rotations.as_euler("ZYX"))


def test_poses_alone_give_a_speed_and_no_tilt(tmp_path):
    times = recording(2)["t"]
    path, _ = write(
        tmp_path, {"t": times, "x": 0.3 * times - 300, "y": 400 - 0.4 * times, "z": 0 * times + 1}
    )
    (flight,) = open_flights([path])
    assert flight.signal("speed") == pytest.approx(0.5, rel=1e-3) and not flight.has(charts.TILTS[0])
