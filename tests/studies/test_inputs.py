"""What users give a study: starts, grids and options."""

import numpy as np
import pytest

from safeflie.app.cli.studies import Request, plan
from safeflie.core.config.consent import Consent
from safeflie.core.config.flight import FilterConfig
from safeflie.core.errors import InputError
from safeflie.filters.objective import Objective
from safeflie.studies.cartpole import read_starts

HARDWARE = {"backend": "cflib", "room.min": [-2, -2, 0], "room.max": [2, 2, 2]}


def written(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def test_starts_are_read_as_a_spreadsheet_saves_them(tmp_path):
    text = "\ufeffTheta [deg];X (cm);x dot;theta_dot;note\r\n4,5;-50;0,25;0;first\r\n\r\n"
    np.testing.assert_allclose(read_starts(written(tmp_path / "s.csv", text)), [[-0.5, 0.25, np.pi / 40, 0]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,x_dot,theta,theta_dot\n0,0,0,0\n0,0,0.5,0", "line 3: theta = 0.5 is outside"),
        ("x,x_dot,theta,theta_dot\n0,,0,0", "line 2: x_dot is missing"),
        ("x [ft],x_dot,theta,theta_dot\n0,0,0,0", "x is in 'ft'"),
        ("x,x_dot,theta\n0,0,0", "theta_dot"),
    ],
)
def test_bad_starts_are_refused_by_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_starts(written(tmp_path / "s.csv", text))


def test_a_grid_is_every_combination_interleaved_with_files_relative_to_it(tmp_path):
    written(tmp_path / "sub" / "base.yaml", "seed: 7\npid: {kd: 3}")
    mine = written(tmp_path / "sub" / "mine.py", "")
    text = "config: base.yaml\nset: {task.duration: 2}\nrepeats: 2\n"
    text += "grid:\n  filter: {lookahead: [1, 5]}\n  controller: [pid, 'mine.py:go']"
    runs = plan(Request(str(written(tmp_path / "sub" / "grid.yaml", text)), changes={"pid.kp": 8})).runs
    configs = [run.settings["config"] for run in runs]
    assert runs[1].variant == "filter.lookahead=1 controller=mine.py:go"
    assert [(one["seed"], one["filter"]["lookahead"]) for one in configs[::2]] == [
        (7, 1),
        (7, 5),
        (8, 1),
        (8, 5),
    ]
    assert configs[1]["controller"] == f"{mine}:go" and list(runs[1].settings["file"]) == ["controller"]
    assert (configs[0]["pid"]["kp"], configs[0]["pid"]["kd"], configs[0]["task"]["duration"]) == (8, 3, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("grid: {filter.lookahed: [1]}", "did you mean 'filter.lookahead'"),
        ("grid: {filter.lookahead: 5}", "needs a list"),
        ("grid: {filter.lookahead: [1, 1]}", "twice"),
        ("grid: {filter.lookahead: [1, 500]}", "filter.lookahead=500"),
        ("grid: {backend: [sim, cflib]}", "must be the same"),
        ("gird: {seed: [1]}", "did you mean 'grid'"),
        (f"grid: {{pid.kp: {list(range(200))}, pid.kd: {list(range(200))}}}", "over the limit"),
        ("repeats: 2", "nothing varies"),
        ("behind: [M11]", "unknown variant 'm11'"),
        ("behind: {a: {seed: 1}}", "only `filter` keys"),
        ("behind: [M5]\ngrid: {filter.lookahead: [1]}", "`behind` sets it too"),
        ("variants: {a: {seed: 1}}\ngrid: {seed: [1]}", "both `variants` and `grid`"),
        ("variants: {a: {pid.kq: 1}}", "a: .*did you mean"),
    ],
    ids=range(13),
)
def test_a_bad_grid_is_refused_before_any_run(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        plan(Request(str(written(tmp_path / "grid.yaml", text))))


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (Request("cartpol"), "did you mean 'cartpole'"),
        (Request("cartpole", only=["M11"]), "unknown variant"),
        (Request("cartpole", changes={"arena.min": [-2, -2, 0]}), "means nothing to the cartpole"),
        (Request("cartpole", changes={"filter.lookahead": 3}), "sets filter.lookahead itself"),
        (Request("cartpole", changes={"backend": "cflib"}), "takes no backend"),
        (Request("chatter", policies=["pid"]), "--policy is for"),
        (Request("chatter", changes=HARDWARE, only=["none"]), "--confirm-unfiltered"),
        (Request("policies"), "name the policies"),
        (Request("policies", policies=["a=pid", "a=lqr"]), "name of its own"),
        (Request("training", changes=HARDWARE), "trains in simulation"),
    ],
)
def test_options_that_cannot_be_honoured_are_refused(request_, message):
    with pytest.raises(InputError, match=message):
        plan(request_)


def test_a_real_drone_flies_unfiltered_only_with_consent():
    for consent in False, True:
        study = plan(Request("chatter", changes=HARDWARE, consent=Consent(unfiltered=consent)))
        assert any(run.variant == "none" for run in study.runs) == consent


def test_named_variants_meet_every_value_and_every_filter(tmp_path):
    text = "set: {controller: pid}\nvariants: {plain: , Stiff: {pid: {kp: 20}}}\ngrid: {pid.kd: [3]}\n"
    text += "behind: {short: {filter.lookahead: 2}, off: {filter.enabled: false}}\nrepeats: 1"
    runs = plan(Request(str(written(tmp_path / "grid.yaml", text)))).runs
    config = runs[2].settings["config"]
    assert (len(runs), runs[2].variant) == (4, "Stiff pid.kd=3 behind short")
    assert runs[2].swept == {"variant": "Stiff", "pid.kd": 3, "behind": "short"}
    assert (config["pid"]["kp"], config["pid"]["kd"], config["filter"]["lookahead"]) == (20, 3, 2)
    assert runs[3].swept["behind"] == "off"  # which YAML would read as false


@pytest.mark.parametrize("name", ["chatter", "cartpole"])
def test_variants_named_for_the_papers_have_the_papers_cost(name):
    filters = {
        run.variant: run.settings.get("config", run.settings)["filter"] for run in plan(Request(name)).runs
    }
    weights = 0.85 ** np.arange(10)
    for variant, tracking, smoothing in (
        ("one-step", [1], []),
        ("M10", weights, []),
        ("regularised-M5", [1], weights[:5]),
    ):
        config = FilterConfig(**filters[variant])
        cost = Objective.from_config(
            config, *[0.95] * (name == "chatter")
        )  # the drone has a decay of its own
        assert (cost.tracking, cost.smoothing) == (pytest.approx(tracking), pytest.approx(smoothing))
        assert name == "cartpole" or config.smoothing is not None  # which turns off its own smoothing


def test_presets_give_way_to_the_users_file(tmp_path):
    file = written(tmp_path / "lab.yaml", "Arena: {min: [-0.5, -0.5, 0.5], max: [0.5, 0.5, 1]}")
    config = plan(Request("chatter", file)).runs[0].settings["config"]
    assert (config["arena"]["max"], config["rate"]) == ([0.5, 0.5, 1], 25)


def test_the_training_studies_have_the_papers_variants():
    def settings(name, *keys):
        runs = plan(Request(name)).runs
        assert len(runs) == 40
        return {tuple(run.settings["config"]["train"][key] for key in keys) for run in runs}

    keys = "filter_actions", "safe_reset", "correction_penalty", "violation_penalty"
    assert settings("training", *keys) == {(a, b, c, 0) for a in (0, 1) for b in (0, 1) for c in (0, 1)}
    assert settings("penalties", *keys) == {(1, 1, alpha, 0) for alpha in (0.1, 1, 10, 100)} | {
        (0, 0, 0, beta) for beta in (0, 0.01, 0.1, 1)
    }
