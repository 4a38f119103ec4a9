import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from safeflie.core.geometry.quaternions import from_angles


def test_angles_give_scipys_quaternions_and_a_missing_one_gives_none():
    angles = np.random.default_rng(0).uniform(-4, 4, (50, 3))
    assert np.transpose(from_angles(*angles.T)) == pytest.approx(Rotation.from_euler("xyz", angles).as_quat())
    assert np.isnan(from_angles(*np.where(np.eye(3), np.nan, 0.1))).all()
