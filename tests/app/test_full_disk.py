"""A disk that fills gives a message and leaves no partial file. A limit on the size of files stands in for it."""

import os
import resource
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from safeflie.app.cli.main import main
from safeflie.core.kernels import kernel
from safeflie.logs.reader import read_log
from tests.recordings import recording, write

OLD_FLIGHT = Path(__file__).parents[1] / "fixtures" / "0.2.0" / "flight.mcap"
FLY = "fly --headless --controller pid --set task.duration=6 --log"
SLOW = pytest.mark.acceptance


@contextmanager
def disk_with(room):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room or usual[0], usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """The exit status and the output of a command, which may write `room` bytes to each file."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "out").mkdir()

    def run(command, room=None):
        monkeypatch.setattr("sys.argv", ["safeflie", *command.split()])
        with disk_with(room), pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, "".join(capsys.readouterr())

    return run


def prepare(run, command):
    if "old.mcap" in command:
        Path("old.mcap").symlink_to(OLD_FLIGHT)
    if "new.mcap" in command:
        run(f"{FLY} new.mcap")
    if "flight.csv" in command:
        write(Path(), recording(12))
    if "import-policy" in command:
        weights = {"0.weight": np.full((3, 6), 0.1, "f4"), "0.bias": np.zeros(3, "f4")}
        safetensors.numpy.save_file(weights, "net.safetensors")
        Path("net.yaml").write_text(
            "{rate: 50, observation: [position_error, velocity], action: acceleration}"
        )
        run(command.replace("out/", ""))  # so that what it compiles is kept for other tests


@pytest.mark.parametrize(
    "command",
    [
        "export old.mcap out/ticks.csv",
        *(f"report old.mcap --out out/report.{kind}" for kind in ("csv", "json", "html")),
        "replay new.mcap --out out/ticks.csv",
        "identify flight.csv --columns map.yaml --out out/model.yaml",
        "import-policy net.safetensors --describe net.yaml --out out/policy.safetensors",
        pytest.param("train --out out --set train.steps=2000", marks=SLOW),
        "study cartpole --out out --variants none --jobs 1",
    ],
)
def test_a_command_says_so_and_leaves_no_partial_file(run, command):
    prepare(run, command)
    status, said = run(command, room=20)
    assert status == 1 and "error: " in said and "out" in said and "File too large" in said
    assert [path for path in Path("out").rglob("*") if path.is_file() and path.stat().st_size] == []


def test_a_flight_goes_on_and_its_log_keeps_what_it_has(run):
    run(f"{FLY} whole.mcap")
    _, said = run(f"{FLY} part.mcap", room=Path("whole.mcap").stat().st_size * 2 // 3)
    whole, part = read_log("whole.mcap"), read_log("part.mcap")
    assert "completed" in said and "File too large" in said and part.damage
    assert len(part.records) > len(whole.records) / 4
    assert part.records["z"][:100] == pytest.approx(whole.records["z"][:100], abs=1e-6)


def test_a_calibration_makes_no_model_of_a_log_that_ends_early(run):
    status, said = run("calibrate --out drone.yaml --log part.mcap", room=300_000)
    assert status == 1 and "File too large" in said and read_log("part.mcap").damage
    assert "ended before the calibration did" in said and not Path("drone.yaml").exists()


def test_output_sent_to_a_full_disk_gets_a_message(tmp_path):
    command = [sys.executable, "-m", "safeflie", "--version"]
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, env=buffered)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and "No space left" in done.stderr


def test_a_kernel_that_cannot_be_cached_still_runs(tmp_path, monkeypatch):
    def double(number):
        return 2 * number

    monkeypatch.setenv("SAFEFLIE_CACHE", str(tmp_path))
    with disk_with(20):
        assert kernel(double)(2) == 4
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
