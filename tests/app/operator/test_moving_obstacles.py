"""Obstacles that move: in the scene before and during a flight, on their cards, and in the saved file."""

import math
import shutil

import numpy as np
import pytest
from PyQt6.QtCore import QPoint, Qt

from safeflie.app.operator.ground_link import GroundLink
from safeflie.core.config import load_config
from safeflie.core.drone.backend import pose_at
from safeflie.core.records.assumption import Assumption
from safeflie.core.records.cause import Cause
from safeflie.core.records.event import Event
from safeflie.core.records.fields import Phase
from safeflie.core.records.status import Status
from tests.app.analysis.test_movers import EXAMPLE
from tests.app.operator.test_file_bar import saved_with
from tests.app.operator.test_lab import LEFT, fill, type_in
from tests.app.widgets.test_scene import colour_at

POST = {"type": "cylinder", "centre": [0.6, 0.3], "radius": 0.1}
WAND = {"type": "sphere", "centre": {"body": "wand"}, "radius": 0.15, "speed": 1}


@pytest.fixture
def lab(tmp_path):
    shutil.copy(EXAMPLE.with_suffix(".py"), tmp_path)
    return tmp_path / shutil.copy(EXAMPLE, tmp_path)


def in_lab_tab(window):
    window.timer.stop()
    window.tabs.setCurrentWidget(window.lab)
    window.refresh()
    window.grab()
    return window.lab.space


def shown(window):
    movers = window.view.scenes.views[1].moving.movers
    return {each.shape.number: (*each.pose[:2].round(2), each.seen) for each in movers}


def drag(qtbot, window, start, end):
    window.grab()
    top = window.view.scenes.views[1]
    start, end = (
        QPoint(*top.project(np.array([*at, 0])).round().astype(int).tolist()) for at in (start, end)
    )
    qtbot.mousePress(top, LEFT, pos=start)
    qtbot.mouseMove(top, end)
    qtbot.mouseRelease(top, LEFT, pos=end)


def test_in_flight_it_is_drawn_named_and_marked_when_lost(watching):
    window, playback = watching(obstacles=[POST, WAND])
    top, tile = window.view.scenes.views[1], window.tiles[1]

    def frame(clock, x, **fields):
        playback.sighting = clock, np.array([[clock + 0 * x, x, -0.3, 1, 0, *[math.nan] * 4]])
        playback.serve(60, **fields)
        window.refresh()
        colour = colour_at(top, (-0.5, -0.38, 1))
        return colour.blue() - colour.red()

    empty = frame(0, math.nan)
    assert not shown(window) and frame(1, -0.5, status=Status.PASSED) > empty + 10
    assert frame(2, -0.5, status=Status.CORRECTED, cause=Cause.GIVING_WAY) < empty  # lit in yellow
    assert (tile.indicator.title, tile.indicator.text) == ("FILTER: GIVING WAY TO", "wand 2")
    frame(3, math.nan, status=Status.UNCERTIFIED, broken=Assumption.OBSTACLES)
    assert shown(window) == {2: (-0.5, -0.3, False)} and tile.indicator[:2] == ("OBSTACLE", "caution")
    playback.say(Event(3.0, "fault", "obstacle_lost", "wand is not seen"))
    frame(4, math.nan, phase=Phase.LANDED)
    assert window.banner.alert.title == "OBSTACLE LOST" and "cameras lose it" in window.banner.alert.advice


def test_before_a_flight_a_tracked_one_is_where_the_cameras_see_it(open_window, monkeypatch):
    window, bodies = open_window(config=load_config(obstacles=[POST, WAND])), {}
    monkeypatch.setattr(GroundLink, "bodies", property(lambda _: bodies))
    monkeypatch.setattr("safeflie.app.analysis.movers.POSE_LATE", 0)
    in_lab_tab(window)
    stage = window.view.scenes.stage
    assert not shown(window)
    for x in 0.1, -0.4:
        bodies["wand"] = pose_at(0.0, (x, 0.2, 1), 0)
        window.refresh()
        assert shown(window) == {2: (x, 0.2, True)} and window.view.scenes.stage is stage
    bodies.clear()
    window.refresh()
    assert shown(window) == {2: (-0.4, 0.2, False)}


def test_dragging_and_undo_keep_a_path_and_a_speed(qtbot, open_window, lab):
    window = open_window(config=load_config(lab), file=lab)
    space, first = in_lab_tab(window), window.setup.config.obstacles
    drag(qtbot, window, (-1.2, 0), (0, 0.5))
    assert window.setup.config.obstacles == first and "path places it" in space.cards[0].problem.text()
    assert shown(window) == {1: (-1.2, 0, True)}
    fill(qtbot, space.cards[1].numbers["speed"], [0.5])
    drag(qtbot, window, (0.9, 0.7), (0.5, -0.5))
    wand, post = window.setup.config.obstacles
    assert wand == first[0] and (*post.centre, post.speed) == pytest.approx((0.5, -0.5, 0.5), abs=0.011)
    assert shown(window)[2] == (*post.centre, True) and not window.view.scenes.stage.obstacles
    for _ in range(2):
        space.undo.click()
    assert window.setup.config.obstacles == first


def test_a_card_edits_a_path_and_says_what_is_wrong_with_it(qtbot, open_window, lab, monkeypatch):
    monkeypatch.chdir(lab.parent)
    rows = {"t": [0, 4], "x": [0.5, 0], "y": [0, 0], "z": [1, 1]}
    window = open_window(config=load_config(obstacles=[POST, WAND | {"centre": {"path": rows}}]))
    space, listed = in_lab_tab(window), window.setup.config.obstacles[1]
    card = space.cards[0]
    type_in(qtbot, card.path, "wand.py:swee")
    assert "needs a speed" in space.problems[0].detail and card.numbers["speed"].boxes[0].property("bad")
    fill(qtbot, card.numbers["speed"], [1])
    assert card.path.property("bad") and "swee" in card.problem.text()
    qtbot.keyClicks(card.path, "p")
    assert not card.problem.text() and shown(window) == {1: (-1.2, 0, True), 2: (0.5, 0, True)}
    post, kept = window.setup.config.obstacles
    assert (post.path, post.centre, kept) == (f"{lab.parent}/wand.py:sweep", None, listed)
    window.view.scenes.setFocus()
    window.view.scenes.select(1)
    qtbot.keyClick(window.view.scenes, Qt.Key.Key_Delete)
    assert shown(window) == {1: (0.5, 0, True)}


def test_saving_keeps_how_the_centre_is_spelt(lab):
    path, before = f"{lab.parent}/wand.py:sweep", lab.read_text()
    wand, post = (each.model_dump(exclude_defaults=True) for each in load_config(lab).obstacles)
    for centre, text in (
        ({"body": "w", "path": path}, "centre: {body: w, path: wand.py:sweep}"),
        ({"body": "w"}, "centre: {body: w}"),
        ({"path": path}, "centre: {path: wand.py:sweep}"),
        ([0, 1, 1], "centre: [0.0, 1.0, 1.0]"),
    ):
        assert (
            saved_with(lab, {"obstacles": [wand | {"path": None, "centre": centre, "speed": 2}, post]})
            is None
        )
        assert text in lab.read_text().replace("'", "") and lab.read_text().startswith(before[:150])
