"""`safeflie study`, as a user runs it."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from safeflie.app.cli import studies
from safeflie.app.session.flying import fly
from safeflie.logs.reader import read_log
from safeflie.studies import runner
from tests.hardware.rig import virtual_drone, wait_for

STUDY = [sys.executable, "-m", "safeflie", "study"]


def results(done):
    assert done.returncode == 0, done.stderr
    return {row["name"]: row for row in json.loads(done.stdout)["results"]}


def without_timings(rows):
    return {name: {**row, "filter_us": None, "spread": None} for name, row in rows.items()}


def test_cartpole_reproduces_the_paper_after_being_killed(cli_here, tmp_path):
    out = tmp_path / "out"
    first = subprocess.Popen([*STUDY, "cartpole", "--out", out, "--jobs", "1"], stderr=subprocess.DEVNULL)
    wait_for(lambda: list(out.glob("runs/*/0/result.json")), "the first run")
    first.kill()
    first.wait()
    before = {path: path.stat().st_mtime_ns for path in out.glob("runs/*/*/result.json")}
    rows = results(cli_here("study", "cartpole", "--out", out, "--json", "--jobs", 1))
    assert all(path.stat().st_mtime_ns == when for path, when in before.items())
    assert {"table.csv", "runs.csv", "metrics.png", "trajectories.png"} <= {
        path.name for path in out.iterdir()
    }

    none, best, keys = (
        rows.pop("none"),
        rows["best"],
        ("input_rate_norm", "correction_norm", "correction_max"),
    )
    assert (none["input_rate_norm"], none["violations"]) == pytest.approx((67.3, 64), rel=0.05)
    assert len(rows) == 8
    assert all(
        (row["runs"], row["violations_total"], row["outcome"]) == (10, 0, "completed")
        for row in rows.values()
    )
    cuts = [1 - rows["M10"][key] / rows["one-step"][key] for key in keys]
    assert cuts == pytest.approx([0.70, 0.24, 0.52], abs=0.08)
    assert all(best[key] < peer for key, peer in zip(keys, (66, 11.4, 1.85), strict=True))


def test_a_start_with_no_certificate_is_reported_as_such(cli_here, tmp_path):
    (tmp_path / "starts.csv").write_text("x,x_dot,theta,theta_dot\n1.9,1.9,0,0\n")
    row = results(
        cli_here("study", "cartpole", "--out", "out", "--starts", "starts.csv", "--variants", "m2", "--json")
    )["M2"]
    assert row["outcome"] == "uncertified" and row["recovering"] > 0 and row["violations"] > 0


def test_chatter_falls_at_the_wall(cli_here, tmp_path):
    options = "--repeats=1", "--variants=none,one-step,M10", "--set=rate=50"  # the shipped model's
    rows = results(cli_here("study", "chatter", "--out=out", *options, "--json"))
    assert (
        rows["none"]["violations"]
        > 0
        == rows["M10"]["violations_total"]
        == rows["one-step"]["violations_total"]
    )
    assert rows["M10"]["wall_input_rate"] < 0.7 * rows["one-step"]["wall_input_rate"]
    assert (tmp_path / "out" / "wall.png").is_file()


def test_a_controller_that_fails_in_flight_costs_only_its_own_runs(cli_here, tmp_path):
    (tmp_path / "bad.py").write_text("def go(obs):\n    assert obs.t < 1\n    return 0, 0, 0\n")
    options = (
        "--policy",
        "$bad$=bad.py:go",
        "--policy",
        "$\\good=pid",
        "--set",
        "task.duration=2",
        "--repeats",
        2,
    )
    done = cli_here("study", "policies", "--out", "out", *options, "--jobs", 1, "--json")
    report = json.loads(done.stdout)
    assert done.returncode == 1 and [one["name"] for one in report["failed"]] == ["$bad$"] * 2
    assert [(row["name"], row["runs"], row["violations"]) for row in report["results"]] == [("$\\good", 2, 0)]


@pytest.mark.acceptance
def test_ray_gives_the_same_results_as_local_cores(cli, tmp_path):
    """In a network namespace that has only loopback."""
    pytest.importorskip("ray")
    isolated = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("no network namespace can be made here")
    (tmp_path / "grid.yaml").write_text(
        "set: {controller: pid, task.duration: 2}\ngrid: {filter.lookahead: [1, 5]}"
    )
    environment = os.environ | {"RAY_USAGE_STATS_ENABLED": "0"}
    for study, raw in ("cartpole", "traces.npz"), ("grid.yaml", "flight.mcap"):
        options = [study, "--repeats", "2", "--json", "--out"]
        command = [*isolated, *STUDY, *options, f"ray-{study}", "--ray", "local"]
        on_ray = results(
            subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        )
        assert without_timings(on_ray) == without_timings(results(cli("study", *options, f"local-{study}")))
        assert len(list(tmp_path.glob(f"ray-{study}/runs/*/*/{raw}"))) == 2 * len(on_ray)


@pytest.mark.acceptance
def test_policies_fly_in_turn_through_cflib_across_a_battery_swap(cli, tmp_path):
    options = [
        "policies",
        "--policy",
        "pid",
        "--policy",
        "lqr",
        "--repeats",
        "2",
        "--out",
        tmp_path / "out",
        "--json",
    ]
    with virtual_drone(tmp_path, "task.duration=3") as rig:
        options += ["--config", rig.file]
        assert cli("study", *options).returncode == 2 and not list(
            tmp_path.glob("out/runs/*/*/traces.npz")
        )  # no go
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        rig.launched.append(first := subprocess.Popen([*STUDY, *options, "--arm"], text=True, **streams))
        wait_for(
            lambda: (tmp_path / "out/runs/lqr/0/flight.mcap").exists() or first.poll() is not None, "a flight"
        )
        rig.inject("battery-low")
        report = json.loads(first.communicate(timeout=240)[0])
        assert (first.returncode, report["not_run"]) == (1, 2) and "battery" in report["failed"][0]["error"]
    with virtual_drone(tmp_path / "swapped", "task.duration=3") as rig:
        options[-1] = rig.file
        done = cli("study", *options, "--arm")
    assert [line for line in done.stderr.splitlines() if "next:" in line] == [
        "next: lqr 0",
        "next: pid 1",
        "next: lqr 1",
    ]
    assert [(row["runs"], row["violations_total"]) for row in results(done).values()] == [(2, 0), (2, 0)]


@pytest.mark.parametrize(
    ("study", "variant", "steps"),
    [
        ("quadrotor", "safe", 2048),
        pytest.param("quadrotor", "safe", 100_000, marks=pytest.mark.acceptance),
        pytest.param("training", "FA+PC+SR", 20_000, marks=pytest.mark.acceptance),
        pytest.param("penalties", "safe-alpha-10", 20_000, marks=pytest.mark.acceptance),
    ],
)
def test_safe_training_has_no_violation(cli_here, tmp_path, study, variant, steps):
    options = (
        "--variants",
        variant,
        "--repeats",
        1,
        "--set",
        f"train.steps={steps}",
        "--set",
        "train.evaluations=1",
    )
    row = results(cli_here("study", study, "--out", "out", *options, "--json"))[variant]
    assert row["steps"] >= steps and row["training_violations"] == row["violations"] == 0
    assert (tmp_path / "out" / "curves.png").is_file() and (tmp_path / "out" / "paths.png").is_file()


def test_a_flight_that_is_flown_again_still_counts_its_violations(tmp_path, monkeypatch):
    aborted = [{"outcome": "aborted", "violations": 37, "faults": ["model_error: a gust"]}]
    monkeypatch.setattr(
        studies, "_fly", lambda _, config, log: aborted.pop() if aborted else fly(config, log)
    )
    monkeypatch.setattr(runner, "on_cores", lambda *given, workers: runner.in_turn(*given, lambda _: True))
    request = studies.Request("policies", None, {"task.duration": 1}, 1, policies=["pid"])
    (row,) = studies.conduct(request, tmp_path)["results"]
    assert (row["runs"], row["cut_short"], row["violations_total"]) == (1, 1, 37) and "37" in row["outcome"]


def test_a_grid_trains_each_policy_once_and_flies_it_behind_each_filter(tmp_path, cli_here):
    (tmp_path / "grid.yaml").write_text(
        "run: train\nset: {train.steps: 2000, train.evaluations: 1, task.duration: 1}\n"
        "variants: {safe: {}}\nbehind: [one-step, M10]\nrepeats: 1"
    )
    rows = results(cli_here("study", "grid.yaml", "--out", "out", "--json"))
    assert list(rows) == ["safe behind one-step", "safe behind M10"]
    assert len(list(tmp_path.rglob("policy.safetensors"))) == 1
    assert [read_log(log).config.filter.lookahead for log in sorted(tmp_path.rglob("flight.mcap"))] == [1, 10]
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    assert results(cli_here("study", "grid.yaml", "--out", moved, "--json")) == rows
