from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import HalfspaceIntersection

from safeflie.core.drone.envelope import NoClimbError, envelope
from safeflie.core.errors import InputError
from safeflie.filters.tube.records import MAX_FACES

BIAS = 0.4, 0.3, 1.0


def corners(inputs):
    normals = np.vstack([inputs.normals, np.eye(3), -np.eye(3)])
    offsets = np.concatenate([inputs.offsets, inputs.extent, inputs.extent])
    return HalfspaceIntersection(np.column_stack([normals, -offsets]), np.zeros(3)).intersections


drones = given(
    box=st.tuples(st.floats(0.5, 20), st.floats(0.5, 20), st.floats(0.5, 20)),
    sideways=st.none() | st.floats(1, 30),
    hover=st.floats(0.15, 0.78),
    tilt=st.floats(0.1, 0.9),
)


@drones
def test_no_corner_with_any_bias_passes_a_limit(box, sideways, hover, tilt):
    inputs = envelope(box, sideways, BIAS, hover, tilt)
    points = corners(inputs)
    assert len(inputs.offsets) <= MAX_FACES and (np.abs(points) <= np.add(box, 1e-9)).all()
    assert np.hypot(*points.T[:2]).max() <= (sideways or np.inf) + 1e-9
    for x, y in product((-1, 1), repeat=2):
        force = points + np.array([x * BIAS[0], y * BIAS[1], 9.81])
        assert np.arctan2(np.hypot(*force.T[:2]), force[:, 2]).max() <= tilt + 1e-9
        assert (
            hover * (1 + BIAS[2] / 9.81) * np.linalg.norm(force, axis=1).max() / 9.81 <= 60000 / 65535 + 1e-9
        )


@drones
def test_a_wider_tilt_never_gives_a_weaker_drone(box, sideways, hover, tilt):
    narrow, wide = (envelope(box, sideways, BIAS, hover, each) for each in (tilt, tilt + 0.1))
    assert wide.contains(corners(narrow)).all()


def test_clipping_ends_inside_and_leaves_what_is_inside_alone():
    inputs = envelope((5, 5, 2), 5, BIAS, 0.65, 0.7)
    proposals = np.random.default_rng(0).normal(0, 3, (500, 3))
    clipped, inside = inputs.clip(proposals), inputs.contains(proposals, 0)
    assert inputs.sideways == pytest.approx(5 * np.cos(np.pi / 12)) and 50 < inside.sum() < 450
    assert clipped[inside].tobytes() == proposals[inside].tobytes()
    np.testing.assert_allclose(inputs.usage(clipped[~inside]), 1)
    assert inputs.clip([50, 50, 0.5])[2] == 0.5


def test_a_drone_that_cannot_fly_is_refused():
    with pytest.raises(NoClimbError, match="hovering takes 85%"):
        envelope((2, 2, 2), None, BIAS, 0.85, 0.5)
    with pytest.raises(InputError, match="too little to fly with"):
        envelope((2, 2, 2), None, BIAS, 0.6, 0.05)
