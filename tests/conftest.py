"""Shared set-up: no display, logs in a scratch folder, and seeded hypothesis."""

import io
import os
import signal
import subprocess
import sys
from pathlib import Path

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from hypothesis import settings

from safeflie.core.config import Config
from safeflie.identification.simulator.model import model_for

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def scratch_logs(tmp_path, monkeypatch):
    monkeypatch.setenv("SAFEFLIE_LOGS", str(tmp_path / "logs"))
    monkeypatch.setenv("SAFEFLIE_SETTINGS", str(tmp_path / "settings"))


@pytest.fixture(scope="session")
def model():
    """The default simulated drone's."""
    return model_for(Config())


@pytest.fixture(scope="session")
def shared_flights():
    folder = Path(__file__).parents[2] / "shared" / "flights"
    if not folder.is_dir():
        pytest.skip("the public flight recordings are not beside the checkout")
    return folder


@pytest.fixture
def cli(tmp_path):
    """Run `safeflie ARGS` in a process of its own, in the test's folder."""

    def run(*args):
        command = [sys.executable, "-m", "safeflie", *map(str, args)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, stdin=subprocess.DEVNULL)

    return run


@pytest.fixture
def cli_here(tmp_path, monkeypatch, capfd):
    """As `cli`, but in this process and with no workers, which spares each command seconds of loading."""
    from safeflie.app.cli.main import main
    from safeflie.studies import runner

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.StringIO())
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    monkeypatch.setattr(runner, "on_cores", _in_turn)
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def run(*args):
        monkeypatch.setattr("sys.argv", ["safeflie", *map(str, args)])
        with pytest.raises(SystemExit) as ended:
            main()
        return subprocess.CompletedProcess(args, ended.value.code, *capfd.readouterr())

    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)


def _in_turn(job, runs, out, workers):
    from safeflie.studies import runner

    for run in runs:
        yield next(runner.in_turn(job, [run], out, lambda _: False))


@pytest.fixture
def make_bench(monkeypatch, model):
    """One virtual drone behind real cflib, on the test's own clock."""
    from tests.hardware.bench import Bench

    made = []
    yield lambda *settings: made.append(Bench(monkeypatch, model, *settings)) or made[-1]
    for bench in made:
        bench.switch_off()
