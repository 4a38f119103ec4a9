"""Other programs' logs, written here as their sources write them."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from safeflie.core.records.fields import Phase
from safeflie.logs.opening import open_logs
from tests.recordings import recording, write

TIMES = 0.02 * np.arange(300)
PUBLIC_SD_LOG = Path(__file__).parents[3] / "shared" / "public" / "usd_deck" / "log10"


def block(path, start=50_000, step=20, **variables):
    stamps = start + step * np.arange(300)
    rows = np.column_stack([stamps % (1 << 24), *(signal(stamps / 1000) for signal in variables.values())])
    header = ",".join(["Timestamp", *variables]).replace("__", ".")
    np.savetxt(path, rows, "%.9g", ",", header=header, comments="")
    return path


def position(path, **timing):
    return block(
        path, stateEstimate__x=np.sin, stateEstimate__y=np.cos, stateEstimate__z=np.ones_like, **timing
    )


def commands(path, **timing):
    thrust = {"controller__cmd_thrust": lambda t: 0 * t + 39321}
    return block(path, controller__roll=np.sin, controller__pitch=np.cos, **thrust, **timing)


@pytest.mark.parametrize("start", [50_000, (1 << 24) - 3000])
def test_cfclient_blocks_are_joined_by_time_in_our_units_and_signs(tmp_path, start):
    files = commands(tmp_path / "a.csv", start=start + 7), position(tmp_path / "b.csv", start=start)
    (log,) = open_logs([tmp_path]).logs
    records, times = log.records[1:], start / 1000 + TIMES[1:]
    assert (log.files_read, log.unfit) == (files[::-1], None)
    assert records["t"] == pytest.approx(TIMES[1:]) and records["x"] == pytest.approx(np.sin(times))
    assert records["roll_command"] == pytest.approx(np.radians(np.sin(times)), abs=1e-5)
    assert records["pitch_command"] == pytest.approx(-np.radians(np.cos(times)), abs=1e-5)
    assert records["thrust_command"] == pytest.approx(0.6)


def test_blocks_of_other_flights_stay_apart_and_a_doubtful_one_is_named(tmp_path):
    for stamp in "20260301T10-00-00", "20260301T10-30-00":
        position(tmp_path / f"pos-{stamp}.csv"), commands(tmp_path / f"cmd-{stamp}.csv")
    doubtful = block(tmp_path / "battery.csv", pm__vbat=np.ones_like)
    opened = open_logs([tmp_path])
    assert [[part.stem[-5:] for part in log.parts] for log in opened.logs] == [["00-00"] * 2, ["30-00"] * 2]
    assert "could belong to" in opened.failures[doubtful]


def test_a_slow_block_can_be_viewed_and_says_why_it_gives_no_model(tmp_path):
    (log,) = open_logs([position(tmp_path / "a.csv", step=100), commands(tmp_path / "b.csv", step=100)]).logs
    assert len(log.records) == 300 and "0.1 s apart" in log.unfit


def sd_log(version=2):
    data = struct.pack("<BHH", 0xBC, version, 2)
    data += b"\xff\xfffixedFrequency\0\x02\0stabilizer.yaw(f)\0motor.m1(H)\0"
    data += b"\x03\0estPosition\0\x04\0source(B)\0ext_pos.X(f)\0ext_pos.Y(f)\0ext_pos.Z(f)\0"
    clock, scale = ("Q", 1e6) if version == 2 else ("I", 1e3)
    for row, t in enumerate(TIMES + 9):
        data += struct.pack(f"<H{clock}fH", 0xFFFF, round(t * scale), 90, row)
        data += struct.pack(f"<H{clock}Bfff", 3, round((t + 0.004) * scale), 1, np.sin(t), 0, 1)
    return data + struct.pack("<I", zlib.crc32(data))


@pytest.mark.parametrize("version", [1, 2])
def test_the_sd_decks_events_become_one_flight(tmp_path, version):
    (tmp_path / "log00").write_bytes(sd_log(version))
    (log,) = open_logs([tmp_path]).logs
    assert log.damage is None and log.records["t"] == pytest.approx(TIMES)
    assert log.records["x"] == pytest.approx(np.sin(TIMES + 9), abs=1e-6)
    assert log.records["pose_qz"] == pytest.approx(np.sqrt(0.5))
    assert log.signals["motor.m1"].tolist() == list(range(300)) and "estPosition.source" in log.signals


@given(share=st.floats(0, 0.999), cut=st.booleans(), byte=st.integers(1, 255))
def test_damage_to_an_sd_log_never_passes_in_silence(tmp_path_factory, share, cut, byte):
    data, path = bytearray(sd_log()), tmp_path_factory.getbasetemp() / "log01"
    data[at := int(share**3 * len(data))] ^= byte
    path.write_bytes(data[:at] if cut else data)
    opened = open_logs([path])
    assert opened.failures or opened.logs[0].damage


@pytest.mark.skipif(not PUBLIC_SD_LOG.exists(), reason="the public log is not beside the checkout")
def test_a_real_sd_log_opens_with_its_own_variables():
    (log,) = open_logs([PUBLIC_SD_LOG]).logs
    assert (log.damage, len(log.records)) == (None, 50_496) and "no positions" in log.unfit
    assert np.median(log.signals["acc.z"]) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("names", ["t x y z", "Time p_x p_y p_z"])
def test_poses_alone_open_and_other_files_go_on_past_a_bad_one(tmp_path, names):
    columns = recording(4)
    path, _ = write(tmp_path, dict(zip(names.split(), map(columns.get, "txyz"), strict=True)))
    (bad := tmp_path / "bad.csv").write_text("a,b\n1,2\n")
    opened = open_logs([bad, tmp_path / "gone.mcap", path])
    (log,) = opened.logs
    assert log.records["z"] == pytest.approx(columns["z"], abs=1e-6) and "--columns" in log.unfit
    assert np.count_nonzero(log.records["phase"] == Phase.TASK) == 400
    assert list(opened.failures) == [tmp_path / "gone.mcap", bad]


@pytest.mark.parametrize(
    ("column", "growth", "named"),
    [("roll", 40, "roll"), ("pitch", -90, "pitch"), ("x", 30, "position")],
)
def test_a_runaway_tail_is_trimmed_from_where_it_begins(tmp_path, column, growth, named):
    columns = {name: values[200:-200] for name, values in recording(20).items()}
    columns[column][1600:] += growth * 0.01 * np.arange(400)
    path, column_map = write(tmp_path, columns)
    (log,) = open_logs([path], column_map).logs
    assert 14.5 < log.records["t"][-1] < 16 and f"the {named}" in log.notes[0]


@pytest.mark.parametrize("tail", ["0.75\n", "56000,0.1,0.2", "56000,0.1,0.2,", "\0\0\0", "Logging stopped\n"])
def test_a_cut_or_stray_last_line_costs_that_line(tmp_path, tail):
    path = position(tmp_path / "a.csv")
    path.write_text(path.read_text() + tail)
    (log,) = open_logs([path]).logs
    assert len(log.records) == 300 and "line 302 is cut off or stray" in log.notes[0]


def test_thrust_past_full_scale_is_full_thrust_and_a_compressed_reference_is_in_millimetres(tmp_path):
    signals = {f"stateEstimate__{axis}": lambda t: 1 + 0.1 * np.sin(t) for axis in "xyz"}
    signals |= {f"ctrltargetZ__{axis}": lambda t: 1030 + 100 * np.sin(t) for axis in "xyz"}
    signals["controller__cmd_thrust"] = lambda t: np.where(t < 50.27, 90_000, 55_000)
    records = open_logs([block(tmp_path / "a.csv", **signals)]).logs[0].records
    assert records["thrust_command"] == pytest.approx([1] * 14 + [55_000 / 65_535] * 286)
    assert records["ref_z"] - records["z"] == pytest.approx(0.03)
