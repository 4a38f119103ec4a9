"""The docs are current, their links lead somewhere, and their commands and examples run."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import safeflie
from safeflie.app.cli import app
from safeflie.core.config import Config, load_config, override
from safeflie.core.config.loading import parse_settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

# These need a drone, an operator or a file of the reader's own. Their own tests run them; here they are parsed.
NEEDS_MORE = re.compile(
    r"lab\.yaml|rehearsal\.yaml|actor\.|\.csv --|safeflie (view|virtual-drone|doctor)|^safeflie$"
)
SHORTER = {"train": "--set train.steps=2048 --set train.evaluations=1 --set train.device.minutes=0.7"}


def blocks(page, language):
    return re.findall(rf"^```({language})\n(.*?)^```", page.read_text(), re.M | re.S)


def commands(text):
    lines = (shlex.join(shlex.split(line, comments=True)) for line in text.replace("\\\n", "").splitlines())
    return [line for line in lines if line.startswith("safeflie")]


def run(arguments, folder):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, (arguments, done.stderr[-2000:])
    return done.stdout


@each_page
def test_generated_tables_are_current(page):
    assert runpy.run_path(ROOT / "docs" / "generate.py")["regenerated"](page) == page.read_text(), (
        "run `make docs`"
    )


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.S)
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


@each_page
def test_commands_parse_and_name_real_keys(page):
    known = typer.main.get_command(app).commands
    for line in commands("".join(text for _, text in blocks(page, "sh"))):
        if arguments := shlex.split(line)[1:]:
            given = known[arguments[0]].make_context(arguments[0], arguments[1:]).params
            assert override(Config(), parse_settings(given.get("settings") or []))


@pytest.mark.parametrize("name", ["config.md", "first-flight.md"])
def test_sample_configs_load(name, tmp_path):
    (tmp_path / "sample.yaml").write_text(blocks(ROOT / "docs" / name, "yaml")[0][1])
    assert load_config(tmp_path / "sample.yaml") != Config()


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(
            page, id=page.name, marks=[] if page.stem in ("logs", "python") else pytest.mark.acceptance
        )
        for page in PAGES
    ],
)
def test_a_page_runs_from_top_to_bottom(page, tmp_path, monkeypatch):
    monkeypatch.delenv("QT_QPA_PLATFORM")
    for name in "DISPLAY", "WAYLAND_DISPLAY":
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "lab.yaml").touch()
    for language, text in blocks(page, "sh|python"):
        if language == "python":
            run(["-c", text], tmp_path)
        for line in commands(text) if language == "sh" else []:
            if not NEEDS_MORE.search(line):
                run(["-m", *shlex.split(f"{line} {SHORTER.get(line.split()[1], '')}")], tmp_path)


def test_the_filter_runs_alone(tmp_path):
    output = run([ROOT / "examples" / "filter_alone.py"], tmp_path)
    assert output.strip().endswith("in a box that ends at (0.95, 0.0, 0.95)")


@pytest.mark.parametrize("name", ["ram", "Integrating"])
def test_example_controllers_fly(name):
    result = safeflie.fly(
        load_config(settings=["task.duration=4"], controller=f"{ROOT}/examples/my_controller.py:{name}")
    )
    assert (result["outcome"], result["violations"]) == ("completed", 0)
