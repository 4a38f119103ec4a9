import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PyQt6.QtGui import QColor
from scipy.spatial.transform import Rotation

from safeflie.app.analysis import palette
from safeflie.app.analysis.stage import lab_stage, planned_stage
from safeflie.app.widgets import theme
from safeflie.app.widgets.drawing import round_range
from safeflie.app.widgets.scene import Moving, Scenes
from safeflie.app.widgets.trail import Trail, trail_of
from safeflie.core.config import Config, override
from safeflie.core.records.fields import RECORD, Phase


@pytest.fixture
def scenes(qtbot):
    widget = Scenes()
    qtbot.addWidget(widget)
    widget.resize(700, 600)
    widget.set_stage(planned_stage(Config(), None, np.full(3, 0.04)))
    widget.grab()
    return widget


def test_no_view_is_mirrored(scenes):
    solid, top, side = (view.project(np.eye(3)) - view.project(np.zeros(3)) for view in scenes.views)
    assert np.sign(top.round(6)).tolist() == [[1, 0], [0, -1], [0, 0]]  # pixels count downwards
    assert np.sign(side.round(6)).tolist() == [[1, 0], [0, 0], [0, -1]]
    assert np.linalg.det(solid[:2]) < 0 and solid[2, 1] < 0  # seen from above, x turns left into y


def test_the_trail_is_coloured_by_correction(scenes):
    points = np.array([[-0.6, -0.1, 0.8], [0, -0.1, 0.8], [0.6, -0.1, 0.8], [np.nan] * 3])
    scenes.show_motion(Moving([Trail(points, np.array([0, 0, 9, np.nan]))]))
    top = scenes.views[1]
    image = top.grab().toImage()
    for x, colour in (-0.3, palette.RAMP[0]), (0.3, palette.RAMP[-1]):
        across, down = top.project(np.array([x, -0.1, 0.8]))
        assert image.pixelColor(int(across), int(down)) == QColor(colour)


def colour_at(view, place):
    return view.grab().toImage().pixelColor(*view.project(np.array(place)).astype(int).tolist())


def test_obstacles_are_drawn_where_they_stand(scenes):
    turned = {"type": "box", "centre": [0.5, -0.2, 0.7], "size": [0.6, 0.1, 0.1], "yaw": np.pi / 4}
    gate = {"type": "gate", "centre": [-0.5, -0.2, 0.7], "size": [0.4, 0.4], "bar": 0.1, "yaw": np.pi / 2}
    unplaced = {"type": "sphere", "body": "ball", "radius": 0.1}
    scenes.set_stage(lab_stage(override(Config(), {"obstacles": [turned, gate, unplaced]})))
    scenes.grab()
    _, top, side = scenes.views

    def solid(view, place):
        return colour_at(view, place).red() > QColor(theme.LINE).red() + 20

    assert solid(top, (0.62, -0.08, 0)) and not solid(top, (0.38, -0.08, 0))
    assert solid(side, (-0.75, 0, 0.7)) and not solid(side, (-0.55, 0, 0.7))


def test_the_drone_is_drawn_and_described_as_it_is_turned():
    orientation = Rotation.from_euler("ZYX", [2.0, 0.3, 0]).as_quat()
    trail = Trail(np.array([[0.5, -0.25, 1]]), orientation=tuple(orientation))
    assert trail.caption == "x +0.50  y -0.25  z +1.00 m   heading +115°   tilt 17°"
    tip = max(trail.body.reshape(-1, 3), key=np.linalg.norm)
    assert tip / np.linalg.norm(tip) == pytest.approx(Rotation.from_quat(orientation).apply([1, 0, 0]))


@pytest.mark.parametrize(("field", "value"), [("phase", Phase.BLIND), ("pose_time", -0.5)])
def test_a_guessed_position_looks_guessed(scenes, field, value):
    records, points = np.zeros(20, RECORD), np.linspace((-0.6, -0.1, 0.8), (0.6, -0.1, 0.8), 20)
    records[field][10:] = value
    scenes.show_motion(Moving([trail := trail_of(records, points)]))
    assert trail.caption.startswith("GUESSED") and not trail_of(records[:10], points[:10]).blind
    top = scenes.views[1]
    assert colour_at(top, points[4:6].mean(0)) == QColor(palette.RAMP[0])
    assert colour_at(top, points[12:14].mean(0)) == QColor(theme.ALARM)


def test_a_drone_that_leaves_stays_in_view(scenes):
    far = np.array([3.0, 2.0, 2.5])
    scenes.keep_in_view(far)
    scenes.grab()
    assert all(view.rect().contains(*view.project(far).astype(int).tolist()) for view in scenes.views)


@given(st.floats(-1e9, 1e9), st.floats(0, 1e9))
def test_a_round_range_holds_its_values(low, width):
    start, end = round_range(low, low + width)
    slack = 1e-6 * (end - start)
    assert start - slack <= low and low + width <= end + slack and start < end
