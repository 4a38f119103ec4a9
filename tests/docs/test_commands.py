"""Each page's commands and Python, run from top to bottom, only shorter.

The virtual drone stands in for the reader's lab, `--arm` for the A key, and a timer for closing each window. That runs
in real time, which needs an idle machine. So outside `make acceptance` the simulator flies in its place, flights open
no window, and commands share this process.
"""

import shlex
import shutil
import subprocess
from contextlib import ExitStack

import pytest

from tests.docs.pages import PAGES, ROOT, blocks, commands, run
from tests.hardware.rig import SAFEFLIE, virtual_drone, wait_for

SHORTER = {
    "fly": "--set task.duration=2",
    "study": "--repeats 1 --jobs 1",
    "train": "--set train.steps=2048 --set train.evaluations=1 --set task.duration=2 "
    "--set train.device.minutes=0.4 --set train.device.episode=1",
}
WITH_A_TIMER = """
from PyQt6.QtCore import QTimer
from safeflie.app.cli.main import main
from safeflie.app.widgets import theme

def run(app, window, *rest, run=theme.run):
    timer = QTimer(window)
    timer.timeout.connect(lambda: getattr(window, "live", None) or window.close())
    timer.start(300)
    run(app, window, *rest)

theme.run = run
main()
"""


def reader_s_files(page, folder, stack):
    (folder / "examples").symlink_to(ROOT / "examples")
    if page.name == "first-flight.md":
        (folder / "lab.yaml").write_text(blocks(page, "yaml")[0][1])
    elif any("lab.yaml" in code for _, code in blocks(page, "sh|python")):
        config = stack.enter_context(virtual_drone(folder / "lab")).file
        shutil.copy(config, folder / "lab.yaml")
        shutil.copy(config.with_suffix(".model.yaml"), folder)
    if "actor.pt" in page.read_text():
        import torch

        from tests.controllers.importing.test_convert import perceptron

        torch.save(perceptron(inputs=8).state_dict(), folder / "actor.pt")


def start_rehearsal(line, folder, stack):
    """From here on, lab.yaml names the virtual drone too."""
    arguments = [*shlex.split(line)[1:], "--port=0", "--mocap-port=0", "--set=operator.sound=false"]
    drone = stack.enter_context(
        subprocess.Popen([*SAFEFLIE, *arguments], cwd=folder, stdin=subprocess.DEVNULL)
    )
    stack.callback(drone.terminate)
    wait_for(lambda: (folder / "rehearsal.yaml").exists() or drone.poll() is not None, "the virtual drone")
    shutil.copy(folder / "rehearsal.yaml", folder / "lab.yaml")


@pytest.mark.timeout(600)
@pytest.mark.parametrize("in_full", [False, pytest.param(True, marks=pytest.mark.acceptance)])
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh|python")], ids=lambda p: p.name)
def test_a_page_runs_from_top_to_bottom(page, in_full, tmp_path, cli_here):
    with ExitStack() as stack:
        reader_s_files(page, tmp_path, stack)
        for language, text in blocks(page, "sh|python"):
            if language == "python":
                run(["-c", text], tmp_path) if in_full else exec(text, {"__name__": "__main__"})
            for line in commands(text) if language == "sh" else []:
                name = [*line.split(), ""][1]
                if name == "virtual-drone":
                    start_rehearsal(line, tmp_path, stack)
                    continue
                in_lab = "lab.yaml" in line or "rehearsal.yaml" in line
                in_lab &= name != "train" or "--on-device" in line  # otherwise no drone flies
                if not in_full and (name in ("", "view") or (in_lab and name in ("calibrate", "doctor"))):
                    continue
                assert not in_lab or "udp://127.0.0.1" in (tmp_path / "lab.yaml").read_text()
                line += " --arm" if in_lab and name != "doctor" else ""
                if not in_full:
                    line += " --backend sim" * in_lab + " --headless" * (name == "fly")
                arguments = shlex.split(f"{line} {SHORTER.get(name, '')}")[1:]
                if in_full:
                    run(["-c", WITH_A_TIMER, *arguments], tmp_path)
                else:
                    assert (done := cli_here(*arguments)).returncode == 0, (line, done.stderr)
