"""What `safeflie train` adds at the terminal. The runs themselves are tested in tests/training."""

import io
import sys

import pytest

from safeflie.app.cli import training
from safeflie.core.config import Config
from safeflie.core.errors import InputError
from safeflie.training import simulation


@pytest.mark.parametrize(
    ("keyboard", "typed", "flights"),
    [
        (True, "\n", [(False, True), (True, False)]),
        (True, "", [(False, True)]),
        (False, "\n", [(False, True)]),
    ],
)
def test_after_a_battery_swap_it_resumes_but_needs_a_new_go(monkeypatch, tmp_path, keyboard, typed, flights):
    flown = []

    def train_on_device(config, out, resume, fly):
        flown.append((resume, fly.keywords["consent"].armed))
        return {"outcome": "completed" if resume else "low battery"}

    monkeypatch.setattr("safeflie.training.device.flights.train_on_device", train_on_device)
    monkeypatch.setattr("safeflie.app.session.keys.has_keyboard", lambda: keyboard)
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    training.on_device(Config(), tmp_path, resume=False, arm=True)
    assert flown == flights


@pytest.mark.parametrize(
    ("option", "cause"), [("--backend=cflib", "--on-device"), ("--set=train.reward=mine", "FILE.py:NAME")]
)
def test_bad_input_writes_nothing(cli_here, tmp_path, option, cause):
    result = cli_here("train", "--out", "run", option)
    assert (result.returncode, cause in result.stderr, (tmp_path / "run").exists()) == (2, True, False)


def test_without_torch_it_names_the_command_that_adds_it(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=f"{sys.executable} -m pip install torch tensorboard"):
        simulation.train(Config(), tmp_path / "run")
    assert not (tmp_path / "run").exists()
