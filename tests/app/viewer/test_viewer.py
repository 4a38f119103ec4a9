import csv
from xml.etree import ElementTree

import numpy as np
import pytest
from PyQt6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PyQt6.QtGui import QDragEnterEvent, QDropEvent, QImage, QWheelEvent
from PyQt6.QtWidgets import QApplication, QFileDialog

from safeflie.app.viewer.exports import EXPORTS
from safeflie.core.records.fields import FIELDS, Phase
from tests.app.playback import short_log
from tests.rough import Rough

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("viewer")
    return [
        short_log(folder / "one.mcap", filter__lookahead=1, log__tag="=A1 <b>$x^$"),
        short_log(folder / "ten.mcap", sim__start=[0.8, 0.5, 0]),
        short_log(folder / "wild.mcap", Rough("wall"), filter__enabled=False, task__duration=1.2),
    ]


def drop(viewer, *paths):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    how = Qt.DropAction.CopyAction, data, LEFT, PLAIN
    QApplication.sendEvent(viewer, QDragEnterEvent(QPoint(9, 9), *how))
    QApplication.sendEvent(viewer, QDropEvent(QPointF(9, 9), *how))
    QApplication.processEvents()


def test_two_logs_are_compared_from_the_start_of_their_tasks(qtbot, viewer, logs):
    drop(viewer, logs[0].path, logs[1].path)
    assert viewer.shown[0].offset != viewer.shown[1].offset
    reference, *curves = viewer.plots.curves[0]
    assert reference[2].field == "ref_x" and np.nanmax(reference[0].getData()[1]) > 0.1
    for (curve, flight, _), log in zip(curves, logs[:2], strict=True):
        times, values = curve.getData()
        assert values[np.abs(times).argmin()] == log.records["x"][log.records["phase"] == Phase.TASK][0]
        assert viewer.table.item_of(flight).text(4) == f"{100 * log.summary['rmse']:.2f}"

    viewer.group.activated.emit(viewer.group.findText("filter.lookahead"))
    groups = [viewer.table.topLevelItem(index) for index in range(viewer.table.topLevelItemCount())]
    assert [group.text(0) for group in groups] == ["lookahead = 1", "lookahead = 10"]
    groups[0].setCheckState(0, Qt.CheckState.Unchecked)
    qtbot.waitUntil(lambda: viewer.focus.name == "ten", timeout=60_000)
    assert len(viewer.shown) == 1 and [trace.field for *_, trace in viewer.plots.curves[0]] == [
        "ref_x",
        "x",
    ]
    groups[1].setCheckState(0, Qt.CheckState.Unchecked)
    qtbot.waitUntil(lambda: not viewer.focus, timeout=60_000)
    assert not viewer.grab().isNull()


def test_zoom_and_cursor_are_linked(qtbot, viewer, logs):
    drop(viewer, logs[0].path)
    viewer.grab()  # lays the plots out
    plots, whole = viewer.plots, viewer.plots.span
    middle = plots.mapFromScene(plots.plots[2].getViewBox().sceneBoundingRect().center())
    turn = QWheelEvent(
        QPointF(middle),
        QPointF(plots.mapToGlobal(middle)),
        QPoint(),
        QPoint(0, 600),
        Qt.MouseButton.NoButton,
        PLAIN,
        Qt.ScrollPhase.NoScrollPhase,
        False,
    )
    QApplication.sendEvent(plots.viewport(), turn)
    start, end = plots.span
    assert whole[0] < start < end < whole[1]
    assert all(plot.viewRange()[0] == pytest.approx([start, end]) for plot in plots.plots)
    qtbot.waitUntil(
        lambda: len(viewer.scenes.stage.paths[0][0]) == pytest.approx(50 * (end - start), abs=2),
        timeout=60_000,
    )

    qtbot.mouseClick(plots.viewport(), LEFT, pos=middle)
    assert viewer.timeline.time == pytest.approx((start + end) / 2, abs=0.03)
    bar = viewer.timeline.overview
    qtbot.mouseClick(bar, LEFT, pos=QPoint(bar.width() - 1, 4))
    assert viewer.timeline.time == pytest.approx(whole[1], abs=0.03)
    assert plots.span == pytest.approx((whole[1] - (end - start), whole[1]))  # the plots follow the cursor
    qtbot.keyClick(viewer, Qt.Key.Key_Home)
    assert plots.span == pytest.approx(whole)


def test_step_play_and_jump(qtbot, viewer, logs):
    drop(viewer, logs[2].path)
    timeline, flight = viewer.timeline, viewer.focus
    qtbot.keyClick(viewer, Qt.Key.Key_Right)
    qtbot.keyClick(viewer, Qt.Key.Key_Right)
    qtbot.mouseClick(timeline.back, LEFT)
    assert timeline.time == pytest.approx(0.02) and "task, unfiltered" in timeline.clock.text()

    qtbot.keyClick(viewer, Qt.Key.Key_V)
    assert flight.index_at(timeline.time) == np.argmax(logs[2].records["violation"] == 1)
    assert timeline.jumps["fault"].isEnabled() == bool(logs[2].summary["faults"])
    jumped = timeline.time
    qtbot.keyClick(viewer, Qt.Key.Key_Space)
    qtbot.waitUntil(lambda: timeline.time > jumped + 0.1, timeout=60_000)
    qtbot.keyClick(viewer, Qt.Key.Key_V, Qt.KeyboardModifier.ShiftModifier)
    assert timeline.play.text() == "Play" and timeline.time in flight.moments["violation"]


def test_a_click_on_a_figure_goes_to_its_moment(qtbot, viewer, logs):
    drop(viewer, *(log.path for log in logs))
    table, (_, ten, wild) = viewer.table, viewer.comparison.flights

    def record_behind(flight, heading):
        column = next(n for n, each in enumerate(viewer.comparison.headings) if each.startswith(heading))
        cell = table.visualRect(table.indexFromItem(table.item_of(flight), column))
        qtbot.mouseClick(table.viewport(), LEFT, pos=cell.center())
        assert viewer.focus is flight
        return flight.records[flight.index_at(viewer.timeline.time)]

    assert record_behind(ten, "Max correction")["correction"] == logs[1].summary["correction_max"]
    assert viewer.scenes.views[0].moving.reason.words
    assert record_behind(ten, "Clearance")["clearance"] == logs[1].summary["min_clearance"]
    fault = next(event for event in logs[2].events if event.kind == "fault")
    assert record_behind(wild, "Outcome")["t"] == pytest.approx(fault.t)
    assert fault.name.replace("_", " ") in table.item_of(wild).text(1) and fault.text in viewer.faults.text()
    assert fault.text in viewer.story.item(0).text()


def test_contacts_have_a_column_once_a_flight_has_any_and_lead_to_the_first(viewer, logs, tmp_path):
    drop(viewer, logs[0].path)
    assert not {"Room clearance [cm]", "Contacts"} & set(viewer.comparison.headings)
    pillar = {"type": "cylinder", "centre": [0.5, -0.2], "radius": 0.15}
    log = short_log(tmp_path / "hit.mcap", filter__enabled=False, obstacles=[pillar])
    drop(viewer, log.path)
    hit, column = viewer.comparison.flights[1], viewer.comparison.headings.index("Contacts")
    assert viewer.table.item_of(hit).text(column) == str(log.summary["contacts"]) != "0"
    contact = next(event for event in hit.faults if event.name == "contact")
    assert hit.moment_of("contacts") == pytest.approx(contact.t)
    nearest = hit.records[hit.index_at(hit.moment_of("min_room_clearance"))]
    assert nearest["room_clearance"] == log.summary["min_room_clearance"] < 0


def test_a_goal_task_says_whether_it_arrived(viewer, logs, tmp_path):
    far, near = (short_log(tmp_path / f"{n}.mcap", task__type="goal", task__duration=n) for n in (0.3, 8))
    drop(viewer, far.path, near.path, logs[0].path)
    arrival = viewer.comparison.headings.index("Arrival [s]")
    assert [(item.text(1), item.text(arrival)) for item, row in viewer.table.lines if row.flight] == [
        ("completed, did not arrive", "–"),
        ("completed, arrived", f"{near.summary['arrival_time']:.2f}"),
        ("completed", "–"),
    ]
    assert viewer.comparison.flights[1].moment_of("arrival_time") == pytest.approx(
        near.summary["arrival_time"]
    )


def test_the_timeline_lines_up_with_the_plots(qtbot, viewer, logs):
    drop(viewer, logs[0].path)
    viewer.plots.zoom(0.5, 2)
    viewer.grab()
    bar, area = viewer.timeline.bar, viewer.plots.areas[0]
    left = viewer.plots.viewport().mapFromGlobal(bar.mapToGlobal(QPoint())).x()
    assert (left, left + bar.width()) == pytest.approx((area.left(), area.right()), abs=1.5)
    assert bar.span == viewer.plots.span == (0.5, 2)


def test_any_signal_is_found_and_plotted(qtbot, viewer, logs):
    drop(viewer, logs[0].path)
    viewer.signals.search.setFocus()
    qtbot.keyClicks(viewer.signals.search, "learnt steady")
    qtbot.keyClick(viewer.signals.search, Qt.Key.Key_Return)
    assert viewer.plots.charts[-1].heading == "bias_x [m/s²]"
    assert viewer.plots.curves[-1][0][0].getData()[1][5:].tolist() == logs[0].records["bias_x"][5:].tolist()
    for name in [name for name in FIELDS if name != "bias_x"][1::8]:
        viewer.signals.search.setText(name)
        viewer.signals.search.returnPressed.emit()
        assert viewer.plots.charts[-1].title == name
    assert not viewer.grab().isNull()


def test_bad_files_are_named_and_the_good_ones_open(viewer, logs, tmp_path):
    (tmp_path / "cut.mcap").write_bytes(logs[0].path.read_bytes()[:-30_000])
    (tmp_path / "photo.png").write_bytes(b"\x89PNG" + bytes(99))
    drop(viewer, tmp_path / "photo.png", tmp_path / "cut.mcap", logs[1].path, logs[1].path)
    assert [flight.name for flight in viewer.comparison.flights] == ["cut", "ten"]
    assert "photo.png: not an MCAP file" in viewer.problem.text() and "cut off" in viewer.problem.text()
    assert viewer.table.item_of(viewer.comparison.flights[0]).text(1) == "cut off"


def test_another_program_s_flight_opens(viewer, shared_flights):
    drop(viewer, shared_flights / "nanobench" / "B2_circle_fast_rep1.csv")
    assert viewer.problem.isHidden() and viewer.scenes.stage.arena is None
    assert np.ptp(viewer.plots.curves[0][-1][0].getData()[1]) > 0.5
    assert viewer.table.item_of(viewer.comparison.flights[0]).text(4) == "–"


def test_every_export(viewer, logs, monkeypatch, tmp_path):
    drop(viewer, logs[0].path, logs[1].path)
    viewer.group.activated.emit(viewer.group.findText("tag"))
    viewer.plots.zoom(0, 1)
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *given, **_: (str(tmp_path / given[2]), ""))
    actions = list(viewer.export.actions_by_file.values())
    for action in actions:
        action.trigger()
    assert viewer.problem.isHidden(), viewer.problem.text()
    for what in "signals", "paths", "metrics":
        assert QImage(str(tmp_path / f"{what}.png")).width() > 1000
        assert ElementTree.parse(tmp_path / f"{what}.svg").getroot().tag.endswith("svg")
        assert (tmp_path / f"{what}.pdf").read_bytes().startswith(b"%PDF")
    assert len(actions) == sum(len(kinds) for _, kinds in EXPORTS.values()) == len(list(tmp_path.glob("*.*")))

    rows = list(csv.DictReader((tmp_path / "signals.csv").read_text("utf-8-sig").splitlines()))
    task = logs[1].records[logs[1].records["phase"] == Phase.TASK]
    assert [float(row["correction"]) for row in rows if row["flight"] == "ten"] == task["correction"][
        :51
    ].tolist()
    assert "'=A1" in (tmp_path / "table.csv").read_text()
    actions[3].trigger()
    assert "already exists" in viewer.problem.text()


def test_a_log_of_positions_alone_shows_no_angles(viewer, tmp_path):
    rows = "".join(f"{step / 50},{step / 500},0.2,1\n" for step in range(200))
    (tmp_path / "poses.csv").write_text(f"t,x,y,z\n{rows}")
    drop(viewer, tmp_path / "poses.csv")
    viewer.timeline.seek(2)
    assert viewer.scenes.views[0].moving.trails[0].caption == "x +0.20  y +0.20  z +1.00 m"
    assert np.isnan(viewer.focus.signal("measured_yaw")).all()
    assert [chart.title for chart in viewer.plots.charts] == [
        "Position x",
        "Position y",
        "Position z",
        "Speed",
    ]
