import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from safeflie.core.config import Config
from safeflie.core.records.fields import columns
from tests.rough import flight, task_of

SHORT = ("--set", "task.duration=2")


def test_fly_prints_one_json_object_and_its_log_exports(cli, tmp_path):
    (tmp_path / "noisy.py").write_text(
        "print('loading')\ndef act(obs):\n    print('hi')\n    return 0, 0, 1\n"
    )
    run = cli(
        "fly", "--headless", "--json", "--log", "a.mcap", "--controller", "noisy.py:act", "--seed", 3, *SHORT
    )
    assert run.returncode == 0, run.stderr
    result = json.loads(run.stdout)
    assert (result["outcome"], result["violations"]) == ("completed", 0)
    assert {"rmse", "return", "input_rate_norm", "correction_norm", "correction_max"} <= set(result)
    assert cli("export", "a.mcap", "a.csv").returncode == 0
    with (tmp_path / "a.csv").open() as file:
        assert len(list(csv.DictReader(file))) == result["steps"]

    before = (tmp_path / "a.mcap").read_bytes()
    again = cli("fly", "--headless", "--log", "a.mcap")
    assert (again.returncode, (tmp_path / "a.mcap").read_bytes()) == (2, before)


def test_with_no_display_it_flies_the_shipped_policy_without_torch_or_qt(tmp_path, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    command = [sys.executable, "-X", "importtime", "-m", "safeflie", "fly", *SHORT]
    run = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert run.returncode == 0
    assert "completed" in run.stdout
    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert "numba" in imported
    assert not imported & {"torch", "PyQt6", "cvxpy"}
    assert len(list((tmp_path / "logs").glob("*.mcap"))) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "filter.lookahed=2"], "filter.lookahead"),
        (["missing.yaml"], "no such file"),
        (["--controller", "pdi"], "unknown controller"),
        (["--controller", "pid", "--set", "sim.start=[1.94, 0, 0]"], "needs 0.25 m"),
    ],
)
def test_bad_input_exits_with_2_and_leaves_no_log(cli_here, tmp_path, arguments, message):
    run = cli_here("fly", "--headless", "--log", "a.mcap", *arguments)
    assert (run.returncode, run.stdout) == (2, "")
    assert message in run.stderr
    assert "Traceback" not in run.stderr
    assert not (tmp_path / "a.mcap").exists()


def test_an_aborted_flight_exits_with_1(cli_here, tmp_path):
    (tmp_path / "bad.py").write_text("def act(obs):\n    assert obs.t < 1, '[red]boom'\n    return 0, 0, 0\n")
    run = cli_here("fly", "--headless", "--controller", "bad.py:act")
    assert run.returncode == 1
    assert "[red]boom" in run.stdout


def test_the_shipped_policy_tracks_within_8_cm():
    result, records = flight(controller="policy")
    laps = task_of(records, after=5)
    rmse = (((columns(laps, "true_") - columns(laps, "ref_")) ** 2).sum(axis=1).mean()) ** 0.5
    assert Config().filter.lookahead == 10
    assert (result["violations"], result["notices"], len(laps)) == (0, [], 1250)
    assert rmse <= 0.08


def test_a_policy_of_one_task_is_told_of_another_arena_or_reference_and_the_shipped_one_is_not():
    elsewhere = {"task__duration": 1, "task__type": "circle", "arena__max": [1, 1, 1]}
    trained = Path(__file__).parents[1] / "fixtures" / "0.2.0" / "run" / "policy.safetensors"
    arena, reference = flight(controller=str(trained), **elsewhere)[0]["notices"][:2]
    assert "another arena" in arena and "another reference" in reference
    assert flight(controller="policy", **elsewhere)[0]["notices"] == []


def test_a_file_of_the_wrong_kind_is_named_for_what_it_is(cli_here, tmp_path):
    fixtures = Path(__file__).parents[1] / "fixtures"
    for arguments, said in (
        (["fly", fixtures / "model-1.yaml"], "--set model="),
        (["fly", fixtures / "policy-1.safetensors"], "--controller takes"),
        (["fly", "--json", "--controller", fixtures / "checkpoint-1.safetensors"], "is a checkpoint"),
        (["export", fixtures / "log-1.mcap", "figure.png"], "written as CSV"),
        (["train", "--out", "mistyped", "--resume"], "no run to go on with"),
    ):
        done = cli_here(*arguments)
        assert done.returncode == 2 and said in done.stderr
    assert not list(tmp_path.iterdir())


def test_an_ascii_terminal_gets_the_summary_too(cli, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    done = cli("fly", "--headless", "--set", "task.duration=1", "--set", "task.size='0.3'")
    assert done.returncode == 0 and "m/s?" in done.stdout


def test_a_file_that_a_controller_leaves_open_is_whole_after_the_command(cli, tmp_path):
    (tmp_path / "noting.py").write_text(
        "class Noting:\n"
        "    def __call__(self, obs):\n"
        "        return 0, 0, 0\n"
        "Noting.notes = open('notes.txt', 'w')\n"
        "Noting.notes.write('kept')\n"
    )
    assert cli("fly", "--headless", "--controller=noting.py:Noting", "--set=task.duration=1").returncode == 0
    assert (tmp_path / "notes.txt").read_text() == "kept"
