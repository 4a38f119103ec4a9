"""From a day's folder of mixed flights to a right table and a figure for a paper."""

import csv
import re
import shutil
import statistics
from pathlib import Path

import numpy as np
import pytest
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QFileDialog

from safeflie.app.analysis.charts import SPEED
from safeflie.app.viewer.past_flights import HEADINGS
from safeflie.app.viewer.viewer import Viewer
from safeflie.core.records.fields import Phase
from safeflie.logs.writer import LogWriter
from tests.app.playback import short_log

OLD = Path(__file__).parents[2] / "fixtures" / "0.2.0"
ON, OFF = Qt.CheckState.Checked, Qt.CheckState.Unchecked
OUTCOMES = {
    **dict.fromkeys("abc", "completed"),
    "calibration": "calibration",
    "careful": "cautious",
    "connected": "never flew",
    "crash": "aborted",
    "dry-run": "dry run",
    "interrupted": "cut short",
}


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    """Three good flights, and six that are not. Of those, 0.2.0 called four completed."""
    folder = tmp_path_factory.mktemp("day")
    good = [
        short_log(folder / f"{name}.mcap", pid__kp=gain)
        for name, gain in zip("abc", (6, 10, 14), strict=True)
    ]
    for name in "dry-run.mcap", "calibration.mcap":
        shutil.copy(OLD / name, folder)
    records = good[0].records
    crash = records.copy()
    crash["true_x"] += 1
    crash["violation"][-7:] = 1
    for name, rows, outcome in (
        ("crash", crash, "aborted"),
        ("careful", records, "cautious"),
        ("connected", records[records["phase"] == Phase.IDLE], "completed"),
        ("interrupted", records[~(records["task_t"] > 1)], "completed"),
    ):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("safeflie.logs.writer.__version__", "0.2.0")
            writer = LogWriter(folder / f"{name}.mcap", good[0].config, good[0].model, {})
        for row in np.ascontiguousarray(rows).view(float).reshape(len(rows), -1):
            writer.write_row(row)
        writer.close({"outcome": outcome})
    return folder, [100 * log.summary["rmse"] for log in good]


def cell(viewer, heading):
    return viewer.table.topLevelItem(0).text(viewer.comparison.headings.index(heading))


def flight_named(viewer, name):
    return next(flight for flight in viewer.comparison.flights if flight.name == name)


def as_mean(values):
    return f"{statistics.mean(values):.2f} ± {statistics.stdev(values):.2f} ({len(values)})"


def test_from_a_mixed_folder_to_a_right_table_and_a_one_column_pdf(qtbot, viewer, day, tmp_path, monkeypatch):
    folder, errors = day
    viewer.open_files([folder])
    table = viewer.table
    assert {item.text(0): item.text(1) for item, row in table.lines if row.flight} == OUTCOMES
    assert (cell(viewer, "Outcome"), cell(viewer, "RMSE [cm]")) == ("3 of 9 count", as_mean(errors))
    assert viewer.left_out.text() == (
        "Left out of the means: 1 calibration, 1 cautious, 1 never flew, 1 aborted, 1 dry run, 1 cut short, "
        "with 7 violations."
    )

    table.item_of(flight_named(viewer, "b")).setCheckState(0, OFF)
    table.item_of(flight_named(viewer, "a")).setText(0, "50% gain_$")
    qtbot.waitUntil(lambda: cell(viewer, "RMSE [cm]") == as_mean(errors[::2]), timeout=60_000)
    assert {flight.name for _, flight, _ in viewer.plots.curves[-1]} == {"a", "c"}

    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *given, **_: (str(tmp_path / given[2]), ""))
    viewer.export.widths[1].trigger()
    for name in "signals.pdf", "metrics.svg", "table.tex", "table.csv":
        viewer.export.actions_by_file[name].trigger()
    pdf = (tmp_path / "signals.pdf").read_bytes()
    assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)[1]) == 3.5 * 72 and b"/Type3" not in pdf
    words = re.findall(r"font(?:-size)?: ([\d.]+)px[^>]*>([^<]*)<", (tmp_path / "metrics.svg").read_text())
    assert min(float(size) for size, _ in words) >= 7
    assert {"50% gain_$", "c", "b", "crash"} & {word for _, word in words} == {"50% gain_$", "c"}
    latex = (tmp_path / "table.tex").read_text()
    assert (
        r"50\% gain\_\$" in latex
        and f"{statistics.mean(errors[::2]):.2f} $\\pm$" in latex
        and "7 (7)" in latex
    )
    rows = {
        row["flight"]: row
        for row in csv.DictReader((tmp_path / "table.csv").read_text("utf-8-sig").splitlines())
    }
    assert list(rows) == ["a", "c", "mean", "std", "n", "left out"] and rows["left out"]["Violations"] == "7"

    table.item_of(flight_named(viewer, "calibration")).setCheckState(0, ON)  # it has violations, but no RMSE
    qtbot.waitUntil(lambda: cell(viewer, "Violations").endswith("(3)"), timeout=60_000)
    assert cell(viewer, "RMSE [cm]").endswith("(2)")
    for state, counting in (OFF, "0 of 9 count"), (ON, "3 of 9 count"):
        table.topLevelItem(0).setCheckState(0, state)
        qtbot.waitUntil(lambda counting=counting: cell(viewer, "Outcome") == counting, timeout=60_000)


def test_a_crash_on_its_own_is_drawn(viewer, day):
    viewer.open_files([day[0] / "crash.mcap"])
    assert viewer.focus.outcome == "aborted" and viewer.plots.curves[0] and viewer.left_out.isHidden()


def test_past_flights_are_sorted_tagged_and_opened(qtbot, viewer, day, tmp_path):
    folder = shutil.copytree(day[0], tmp_path / "logs")
    (folder / "broken.mcap").touch()
    before, past = (folder / "a.mcap").read_bytes(), viewer.past
    viewer.list_past_flights()
    qtbot.waitUntil(lambda: not past.waiting, timeout=60_000)

    def listed(heading):
        return [past.shown.index(row, HEADINGS.index(heading)).data() for row in range(past.shown.rowCount())]

    assert sorted(listed("Outcome")) == sorted([*OUTCOMES.values(), "unreadable"])
    past.list.sortByColumn(HEADINGS.index("RMSE [cm]"), Qt.SortOrder.AscendingOrder)
    errors = [float(text) for text in listed("RMSE [cm]")[:7]]
    assert errors == sorted(errors) and errors[-1] > 90

    qtbot.keyClicks(past.search, "COMPLETED")
    past.list.selectAll()
    qtbot.keyClicks(past.tag, "figure 3\r")
    assert listed("Tag") == ["figure 3"] * 3 and (folder / "a.mcap").read_bytes() == before
    past.open_selected()
    viewer.group.activated.emit(viewer.group.findText("tag"))
    assert past.isHidden() and [(g.name, len(g.flights)) for g in viewer.comparison.groups] == [
        ("figure 3", 3)
    ]


def test_the_layout_is_remembered_and_a_damaged_memory_costs_nothing_else(qtbot, viewer, day, tmp_path):
    viewer.open_files([day[0] / "a.mcap"])
    viewer.signals.list.findItems(SPEED.heading, Qt.MatchFlag.MatchCaseSensitive)[0].setCheckState(ON)
    viewer.export.widths[1].trigger()
    viewer.across.setSizes([0, 300, 900])
    plotted = viewer.signals.chosen
    viewer.close()

    def reopened():
        qtbot.addWidget(window := Viewer(viewer.comparison.flights))
        window.show()
        return window.signals.chosen, window.export.columns, window.across.sizes()[0] == 0

    assert reopened() == (plotted, 1, True) and plotted[-1] == SPEED
    (tmp_path / "settings" / "viewer.json").write_text('{"columns": 7')
    assert reopened() == (plotted[:-1], 2, False)
