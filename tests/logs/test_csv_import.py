from pathlib import Path

import numpy as np
import pytest

from safeflie.core.errors import InputError
from safeflie.core.records.fields import Phase
from safeflie.logs.column_map import load_column_map, preset_names
from safeflie.logs.csv_import import import_csv
from safeflie.logs.timestamps import mend_times
from tests.recordings import GROUND_ROWS, MAP, STEP, recording, write

TIMES = 0.01 * np.arange(600)
PATH = np.column_stack([np.sin(2 * TIMES), np.cos(3 * TIMES), TIMES])


def test_units_become_ours_and_the_ground_is_left_out(tmp_path):
    columns = recording(10)
    records = import_csv(*write(tmp_path, columns)).records
    assert records["t"] == pytest.approx(columns["t"] - 1000, abs=1e-6)
    assert records["roll_command"] == pytest.approx(np.radians(columns["roll"]), abs=1e-6)
    assert records["thrust_command"] == pytest.approx(columns["thrust"] / 65535, abs=1e-6)
    assert records["pose_qz"] == pytest.approx(np.sin(0.3))
    flying = np.flatnonzero(records["phase"] == Phase.TASK)
    assert flying[0] >= GROUND_ROWS and flying[-1] < len(records) - GROUND_ROWS and len(flying) * STEP > 9


def test_the_stored_map_clips_scales_offsets_and_flips():
    roles = load_column_map(Path(__file__).parents[1] / "fixtures" / "columns-1.yaml").roles
    cells = np.array([-3, 0.5])
    assert roles["thrust"].convert("thrust", cells, "", "") == pytest.approx(np.array([35000, 50000]) / 65535)
    assert roles["pitch"].convert("pitch", cells, "", "") == pytest.approx(np.radians([3, -0.5]))
    assert roles["y"].convert("y", cells, "cm", "") == pytest.approx([-0.03, 0.005])
    with pytest.raises(InputError, match="header has"):
        roles["x"].convert("x", cells, "cm", "")


@pytest.mark.parametrize(
    ("column_map", "message"),
    [
        (MAP.replace("unit: deg", "unit: mm"), "roll cannot be in 'mm'"),
        (MAP.replace("x: x", "x: east"), "not found: east"),
        (MAP.replace("time:", "tiem:"), "did you mean 'time'"),
        (MAP + "qx: x\n", "give the orientation"),
        (MAP + "version: 2\n", "version"),
    ],
)
def test_a_bad_map_is_named(tmp_path, column_map, message):
    with pytest.raises(InputError, match=message):
        import_csv(*write(tmp_path, recording(2), column_map=column_map))


def test_presets_load_and_an_unknown_one_lists_them():
    assert all(load_column_map(name.upper()).roles for name in preset_names())
    with pytest.raises(InputError, match="nanobench"):
        load_column_map("nanobnech")


@pytest.mark.parametrize(
    "stamps", [np.round(TIMES * 64) / 64, TIMES + np.random.default_rng(0).uniform(0, 0.006, len(TIMES))]
)
def test_a_coarse_or_late_clock_is_evened(stamps):
    rows, times = mend_times(stamps, PATH)
    assert len(rows) == len(TIMES) and np.diff(times) == pytest.approx(0.01, abs=5e-4)


@pytest.mark.parametrize(
    "order",
    [
        np.arange(600)[::-1],
        np.repeat(np.arange(600), 2),
        np.flatnonzero(np.random.default_rng(0).random(600) > 0.3),
    ],
)
def test_true_times_survive_reversed_repeated_and_missing_rows(order):
    rows, times = mend_times(TIMES[order], PATH[order])
    assert order[rows].tolist() == sorted(set(order))
    assert times == pytest.approx(TIMES[order[rows]] - TIMES[order.min()])


def test_a_clock_that_restarts_begins_a_new_recording():
    rows, times = mend_times(np.tile(TIMES, 2), np.vstack([PATH, PATH]))
    assert rows.tolist() == list(range(1200)) and times[600] - times[599] > 0.5
