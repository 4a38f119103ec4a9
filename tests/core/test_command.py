import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from safeflie.core.drone.command import to_acceleration, to_attitude
from safeflie.core.geometry.rotations import roll_pitch_of, rotate, tilt_of, yaw_of

vectors = st.tuples(*[st.floats(-5, 5)] * 3).map(np.array)
yaws = st.floats(-3.1, 3.1)


@given(vectors, yaws)
def test_the_attitude_points_the_thrust_along_the_acceleration(acceleration, yaw):
    roll, pitch, thrust = to_attitude(acceleration, np.zeros(3), yaw, 0.6)
    force = Rotation.from_euler("ZYX", [yaw, pitch, roll]).apply([0, 0, 9.81 * thrust / 0.6])
    np.testing.assert_allclose(force - [0, 0, 9.81], acceleration, atol=1e-9)


@given(vectors, vectors, yaws)
def test_the_conversion_can_be_undone(acceleration, bias, yaw):
    attitude = to_attitude(acceleration, bias / 5, yaw, 0.6)
    np.testing.assert_allclose(to_acceleration(*attitude, bias / 5, yaw, 0.6), acceleration, atol=1e-9)


@given(yaws, st.floats(-1.5, 1.5), yaws, vectors)
def test_angles_agree_with_scipy(yaw, pitch, roll, vector):
    rotation = Rotation.from_euler("ZYX", [yaw, pitch, roll])
    q = rotation.as_quat()
    np.testing.assert_allclose([yaw_of(*q), *roll_pitch_of(*q)], [yaw, roll, pitch], atol=1e-9)
    np.testing.assert_allclose(np.cos(tilt_of(*q)), rotation.as_matrix()[2, 2], atol=1e-9)
    np.testing.assert_allclose(rotate(*q, *vector), rotation.apply(vector), atol=1e-9)
