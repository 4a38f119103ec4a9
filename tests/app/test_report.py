import json
import statistics
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

import safeflie
from safeflie.app.analysis.comparison import METRICS, Comparison, differing_keys, group_key
from safeflie.app.analysis.figures import paths_figure
from safeflie.app.analysis.flights import open_flights
from safeflie.app.cli.output import print_table
from safeflie.core.errors import InputError
from safeflie.core.paper.latex import tabular
from safeflie.core.records.fields import Phase
from safeflie.logs.export import export_csv
from tests.app.playback import short_log, write_long_log

NASTY = "<script>alert(1)</script> $x^$"


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    return [
        short_log(
            folder / f"m{m}" / f"{seed}.mcap",
            seed=seed,
            filter__lookahead=m,
            log__tag=NASTY if m == 2 else "",
        )
        for m in (10, 2)
        for seed in (1, 2)
    ]


def test_json_has_each_flight_s_own_summary_and_the_groups_spread(cli, logs, tmp_path):
    done = cli("report", logs[0].path.parent, logs[2].path.parent, "--group-by", "Filter.Lookahead", "--json")
    report = json.loads(done.stdout)
    assert done.returncode == 0 and not list(tmp_path.iterdir())
    assert [flight["name"] for flight in report["flights"]] == ["1", "2", "m2/1", "m2/2"]
    for flight, log in zip(report["flights"], logs, strict=True):
        for key in "violations", "rmse", "return", "input_rate_norm", "correction_norm", "correction_max":
            assert flight[key] == pytest.approx(log.summary[key])
    assert [(group["name"], group["count"]) for group in report["groups"]] == [("2", 2), ("10", 2)]
    rates = [log.summary["input_rate_norm"] for log in logs[2:]]
    assert report["groups"][0]["mean"]["input_rate_norm"] == pytest.approx(statistics.mean(rates))
    assert report["groups"][0]["std"]["input_rate_norm"] == pytest.approx(statistics.stdev(rates))


def test_the_page_stands_alone_keeps_tags_as_text_and_overwrites_nothing(cli, logs, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    done = cli("report", *(log.path for log in logs), "--group-by", "tag")
    assert done.returncode == 0 and NASTY in done.stdout and (tmp_path / "report.html").read_text() == "mine"
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = (lambda *tag: tags.append(tag)), texts.append
    parser.feed((tmp_path / "report_2.html").read_text())
    assert "script" not in dict(tags) and NASTY in texts
    sources = [value for _, attributes in tags for name, value in attributes if name in ("src", "href")]
    assert len(sources) == 3 and all(source.startswith("data:image/png") for source in sources)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["report", "missing.mcap"], "no such file"),
        (["report", "notes.txt"], "--columns"),
        (["report", "notes.txt", "--out", "notes.txt"], "already exists"),
        (["report", "notes.txt", "--out", "paper.docx"], ".html"),
        (["view", "."], "no logs"),
        (["view", "--group-by", "filter.lookahed"], "filter.lookahead"),
    ],
)
def test_bad_input(cli, tmp_path, arguments, said):
    (tmp_path / "notes.txt").write_text("hello")
    done = cli(*arguments)
    assert done.returncode == 2 and said in done.stderr


def test_an_export_gives_the_figures_of_its_log(logs, tmp_path):
    export_csv(logs[0].records, tmp_path / "flight.CSV")
    (exported,) = open_flights([tmp_path / "flight.CSV"])
    assert exported.records.tobytes() == logs[0].records.tobytes()
    assert all(exported.metrics[m.key] == pytest.approx(logs[0].summary[m.key]) for m in METRICS[1:])
    assert Comparison([exported], group_key("tag")).groups[0].name == "(none)"


def test_a_long_log_is_summed_up_in_blocks_and_unequal_tasks_are_pointed_out(logs, tmp_path):
    write_long_log(tmp_path / "long.mcap", logs[0], 180)
    long, short = open_flights([tmp_path / "long.mcap", logs[0].path])
    assert long.metrics["return"] == pytest.approx(60 * short.metrics["return"])
    assert "from 3.0 to 180.0 s" in Comparison([long, short]).notices[0]


def test_only_settings_that_differ_are_offered_for_grouping(logs):
    assert set(differing_keys(open_flights([log.path for log in logs]))) == {
        "seed",
        "filter.lookahead",
        "log.tag",
    }
    with pytest.raises(InputError, match="did you mean 'tag'"):
        group_key("tags")


def test_a_folder_stands_for_its_readable_flights(logs, tmp_path):
    for name in "good.mcap", "good.guardian.mcap":
        (tmp_path / name).write_bytes(logs[0].path.read_bytes())
    (tmp_path / "empty.mcap").touch()
    comparison = Comparison(open_flights([tmp_path]), None)
    assert [flight.name for flight in comparison.flights] == ["good"] and "empty.mcap" in comparison.notices[
        0
    ]
    with pytest.raises(InputError, match="not an MCAP"):
        open_flights([tmp_path / "good.mcap", tmp_path / "empty.mcap"])


def test_the_drawn_reference_has_no_jump_at_the_end_of_the_task(logs):
    reference = paths_figure(Comparison(open_flights([logs[0].path]), None)).axes[0].lines[-1].get_xydata()
    assert abs(reference[1:] - reference[:-1]).max() < 0.05


def test_a_wide_table_comes_in_parts_that_fit(capsys):
    print_table([("first", *["x" * 30] * 9)], ("name", *"abcdefghi"))
    lines = capsys.readouterr().out.splitlines()
    assert sum(line.startswith("first") for line in lines) == 2 and "".join(lines).count("x" * 30) == 9


def test_a_group_is_drawn_as_its_mean_and_band_under_its_label(logs):
    paths = [log.path for log in logs]
    made = safeflie.report(paths, group_by="m", signals="Input x", width=1, labels={2: "M = 2"})
    figure = made.figure()
    (axes,), legend = figure.axes, [text.get_text() for text in figure.legends[0].texts]
    inputs = np.array([log.records["certified_ax"][log.records["phase"] == Phase.TASK] for log in logs[2:]])
    times, mean = axes.lines[0].get_data()
    assert mean[(times > -1e-6) & (times < 2.99)] == pytest.approx(inputs.mean(axis=0))
    band = axes.collections[0].get_paths()[0].vertices
    edges = band[np.isclose(band[:, 0], 1), 1]
    assert np.ptp(edges) == pytest.approx(2 * inputs[:, 50].std(ddof=1))
    assert legend[:2] == ["M = 2 (n = 2)", "lookahead = 10 (n = 2)"] and figure.get_figwidth() == 3.5
    assert axes.lines[0].get_linestyle() != axes.lines[1].get_linestyle()


def test_flights_are_counted_in_and_out_by_name(logs):
    paths = [logs[0].path, logs[1].path, Path(__file__).parents[1] / "fixtures" / "0.2.0" / "dry-run.mcap"]

    def counted(**choices):
        return [
            flight["name"]
            for flight in safeflie.report(paths, **choices).data["flights"]
            if flight["counted"]
        ]

    assert counted() == ["1", "2"] and counted(include="dry-run", exclude="1") == ["2", "dry-run"]
    for wrong, message in [
        ({"include": "dry"}, "there are all, cautious, dry run"),
        ({"exclude": "dryrun"}, "did you mean 'dry-run'"),
        ({"labels": ["3=x"]}, "one of 1, 2, dry-run"),
        ({"signals": "sped"}, "did you mean 'speed'"),
        ({"width": 3}, "1 or 2 columns"),
    ]:
        with pytest.raises(InputError, match=message):
            counted(**wrong)


def test_latex_leaves_no_command_in_a_user_s_text():
    table = tabular([["name", "n"], [r"[1] \input{x} 5% a_b & $^~#" + "\n*", "1"]], notes=["a\n\\input{y}"])
    assert (
        r"{[}1{]} \textbackslash{}input\{x\} 5\% a\_b \& \$\textasciicircum{}\textasciitilde{}\# {*} & 1"
        in table
    )
    assert r"\input" not in table


def test_obstacles_are_drawn_where_they_stand(logs, tmp_path):
    post = {"type": "cylinder", "centre": [0.5, -0.2], "radius": 0.1, "z": [0, 0.6]}
    write_long_log(tmp_path / "post.mcap", logs[0], 20, obstacles=[post])
    above, side = (axes.patches[-1].get_xy() for axes in safeflie.report(tmp_path).figure("paths").axes)
    assert np.linalg.norm(above - [0.5, -0.2], axis=1) == pytest.approx(0.1)
    assert [*side.min(axis=0), *side.max(axis=0)] == pytest.approx([0.4, 0, 0.6, 0.6])


def test_a_user_s_filter_is_measured_apart_from_the_backstop(logs, tmp_path):
    (tmp_path / "mine.py").write_text("def lower(obs, proposal):\n    return proposal - [0, 0, 0.25]\n")
    for name, backstop in ("alone", False), ("backed", True):
        short_log(
            tmp_path / f"{name}.mcap", filter__type=f"{tmp_path}/mine.py:lower", filter__backstop=backstop
        )
    made = safeflie.report([tmp_path, logs[0].path], include="all")
    alone, backed, ours = made.data["flights"]
    for flight in alone, backed:  # the clipping of a proposal is not the user's doing
        assert flight["user_correction_norm"] == pytest.approx(0.25 * np.sqrt(flight["task_steps"]))
    assert backed["backstop_correction_norm"] > 0
    assert np.isnan([alone["backstop_correction_norm"], ours["user_correction_norm"]]).all()
    assert "Correction by the backstop" in [axes.get_title("left") for axes in made.figure().axes]


def test_a_table_that_its_headings_make_wide_is_turned_for_one_column():
    rows = [["variant", "runs", "cut short", "magnitude of corrections"], ["policy", "2", "0", "14.26"]]
    assert r"cut short & 0 \\" in tabular(rows, 1) and r"policy & 2 & 0 & 14.26 \\" in tabular(rows, 2)
