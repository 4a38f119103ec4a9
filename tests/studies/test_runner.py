import csv
import shutil
from functools import partial
from pathlib import Path

import pytest

import safeflie
from safeflie.core.config import Config, override
from safeflie.core.errors import InputError
from safeflie.core.paper.layout import Layout
from safeflie.studies import runner, store
from safeflie.studies.learning import steps_to_converge
from safeflie.studies.study import Run, Study, interleave
from safeflie.studies.summary import group, readable, summarise, write_latex, write_tables
from safeflie.studies.variants import stored
from tests.studies.toy import job

STOP_AT_FAILURE = partial(runner.in_turn, carry_on=lambda _: False)


def toy(repeats, **variants):
    return Study("toy", job, interleave(variants, repeats, lambda do, n: {"do": do, "number": n}))


def conduct(study, out, executor=STOP_AT_FAILURE):
    with store.open_folder(out, study.name):
        return runner.run_study(study, out, executor)


def test_a_run_that_raises_or_dies_loses_no_other(tmp_path):
    results = conduct(
        toy(2, a="work", b="raise", c="die", d="work"), tmp_path, partial(runner.on_cores, workers=2)
    )
    assert [one.run.variant for one in results] == list("abcdabcd")
    assert [one.metrics.get("value") for one in results] == [0, None, None, 0, 1, None, None, 1]
    assert "KeyError" in results[1].error and "oops" in (results[1].folder / "traceback.txt").read_text()
    assert "died" in results[2].error and "SIGKILL" in results[2].error


def test_a_folder_of_format_1_resumes_and_grows(tmp_path):
    out = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "study-v1", tmp_path / "out")
    assert [one.metrics["value"] for one in conduct(toy(3, a="work"), out)] == [41, 1, 4]


def test_on_a_drone_a_failure_stops_the_sitting_keeps_its_files_and_at_last_gives_way(tmp_path):
    study = toy(1, a="work", b="raise", c="work")
    for expected in "ab", "ab", "abc":
        assert "".join(one.run.variant for one in conduct(study, tmp_path)) == expected
    assert sorted(path.parent.name for path in tmp_path.glob("runs/b/*/began")) == [
        "0",
        "0-attempt-1",
        "0-attempt-2",
    ]


def test_results_of_other_settings_are_never_mixed_in(tmp_path):
    conduct(toy(1, a="work"), tmp_path)
    with pytest.raises(InputError, match="'a' made with a different do"):
        conduct(toy(1, a="other"), tmp_path)


def test_a_folder_that_is_not_this_studys_is_refused(tmp_path):
    with (
        store.open_folder(tmp_path / "a", "first"),
        pytest.raises(InputError, match="another study is running"),
    ):
        conduct(toy(1, a="work"), tmp_path / "a")
    with pytest.raises(InputError, match="holds the study 'first'"):
        conduct(toy(1, a="work"), tmp_path / "a")
    with pytest.raises(InputError, match="not empty"):
        conduct(toy(1, a="work"), tmp_path)
    (tmp_path / "a" / "study.json").write_text('{"version": 2, "name": "toy"}')
    with pytest.raises(InputError, match="format 2"):
        conduct(toy(1, a="work"), tmp_path / "a")


def test_names_stay_inside_the_folder_and_stay_text(tmp_path):
    names = ["..", "../../up", "=cmd()", "a/b", "a_b", "x" * 500]
    assert len({store.folder_of(tmp_path, Run(name, 0, {})).resolve().parent for name in names}) == len(names)
    study = toy(1, **dict.fromkeys(names, "work"))
    results = conduct(study, tmp_path)
    assert all(one.folder.resolve().parents[1] == tmp_path / "runs" for one in results)
    write_tables(summarise(group(results), {}), results, tmp_path)
    assert list(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))[2]["name"] == "'=cmd()"


def test_the_table_has_medians_and_ranges_and_shows_what_is_missing(tmp_path):
    study = toy(4, a="work")
    results = conduct(study, tmp_path)
    results[0].metrics.update(value=None, violations=3)
    (row,) = rows = summarise(group(results), {})
    assert (row["value"], row["spread"]["value"], row["violations_total"]) == (4, [1, 9], 3)
    assert readable(rows, ["value"])[1] == ("a", "4", "4 (1–9) in 3", "completed")


def test_a_cautious_flight_is_in_no_median_but_its_violations_and_its_training_count(tmp_path):
    results = conduct(toy(4, a_1="work"), tmp_path)
    results[3].metrics.update(outcome="cautious", violations=2, training_violations=7)
    (row,) = rows = summarise(group(results), {})
    assert (row["value"], row["violations_total"], row["training_violations"]) == (1, 2, 7)
    assert row["outcome"] == "completed, 1 cautious and left out"
    write_latex(rows, ["value"], Layout(), tmp_path)
    assert r"a\_1 & 4 & 1 & 2 & \shortstack[r]{1\\(0--4)\\in 3} \\" in (tmp_path / "table.tex").read_text()


def test_a_folder_of_0_2_0_redraws_by_its_name_or_by_its_command(tmp_path):
    out = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "0.2.0" / "study", tmp_path / "out")
    before = (out / "runs/pid/0/result.json").read_bytes()
    report = safeflie.study(out, metrics=["mean_error"], labels={"pid": "PID"})
    assert r"PID & 1 & 0.00753 \\" in (out / "table.tex").read_text() and (out / "paths.pdf").is_file()
    again = safeflie.study("policies", out, policies="pid", settings={"task.duration": 1}, repeats=1)
    assert again["results"] == report["results"] and (out / "runs/pid/0/result.json").read_bytes() == before
    with pytest.raises(InputError, match=r"different .*task\.duration"):
        safeflie.study("policies", out, policies="pid", settings={"task.duration": 2})
    for options, message in ({"metrics": "rms"}, "did you mean 'rmse'"), ({"repeats": 2}, "only redrawn"):
        with pytest.raises(InputError, match=message):
            safeflie.study(out, **options)


def test_a_copied_folder_keeps_the_order_of_its_table(tmp_path):
    results = conduct(toy(1, c="work", a="work", b="work"), tmp_path)
    write_tables(summarise(group(results), {}), results, tmp_path)
    assert [one.run.variant for one in store.earlier_results(tmp_path, [])] == ["c", "a", "b"]


def test_convergence_must_last():
    assert steps_to_converge([1, 2, 3, 4], [True, False, True, True]) == 3
    assert steps_to_converge([1, 2], [True, False]) is None


def test_resuming_notices_an_edited_file_but_not_a_moved_one_or_a_new_address(tmp_path):
    def study(name, source, uri):
        (tmp_path / name).write_text(source)
        config = override(Config(), {"controller": f"{tmp_path / name}:go", "radio.uri": uri})
        return Study("toy", job, [Run("a", 0, stored(config) | {"do": "work", "number": 3})])

    conduct(study("a.py", "one", "udp://127.0.0.1:1"), tmp_path / "out")
    moved = study("b.py", "one", "udp://127.0.0.1:2")
    assert store.finished(tmp_path / "out", moved.runs[0]).metrics["value"] == 9
    with pytest.raises(InputError, match="different controller"):
        conduct(study("a.py", "two", "udp://127.0.0.1:1"), tmp_path / "out")


def test_other_variants_add_to_a_grids_tables_which_have_a_column_for_each_key(tmp_path):
    (tmp_path / "grid.yaml").write_text("set: {controller: pid, task.duration: 1}\ngrid: {pid.kp: [6, 10]}")
    for variant in "pid.kp=10", "pid.kp=6":
        report = safeflie.study(tmp_path / "grid.yaml", tmp_path / "out", repeats=1, variants=variant, jobs=1)
    assert [row["pid.kp"] for row in report["results"]] == [10, 6]
    for table in "runs.csv", "table.csv":
        rows = list(csv.DictReader((tmp_path / "out" / table).read_text().splitlines()))
        assert [(row["name"], row["pid.kp"]) for row in rows] == [("pid.kp=10", "10"), ("pid.kp=6", "6")]
