import os

import numpy as np
import pytest

from safeflie.controllers.choice import choose_controller
from safeflie.core.config import load_config, override
from safeflie.core.errors import InputError
from tests.controllers.test_built_in import situation

COUNTER = """
calls = []
def act(obs):
    calls.append(obs.t)
    return len(calls), 0, 0
"""

STATEFUL = """
class Counting:
    def reset(self):
        self.calls = 0
    def __call__(self, obs):
        self.calls += 1
        return self.predict(obs)
    def predict(self, obs):
        return self.calls, obs.t, 0
"""


def load(tmp_path, model, source, name="act", *settings):
    (tmp_path / "mine.py").write_text(source)
    return choose_controller(
        load_config(settings=settings, controller=f"{tmp_path}/mine.py:{name}"), model
    ).controller


def test_a_function_that_keeps_state_is_refused_unless_nothing_looks_ahead(tmp_path, model):
    with pytest.raises(InputError, match=r"keeps state.*predict"):
        load(tmp_path, model, COUNTER)
    controller = load(tmp_path, model, COUNTER, "act", "filter.lookahead=1")
    assert controller.propose(situation(model), 1)[0, 0] == 1  # the trial on the ground left no trace


def test_a_stateful_controller_is_called_once_a_step(tmp_path, model):
    controller = load(tmp_path, model, STATEFUL, "Counting")
    controller.reset()
    controller.propose(situation(model), 10)
    np.testing.assert_allclose(
        controller.propose(situation(model), 3), [[2, 0, 0], [2, 0.02, 0], [2, 0.04, 0]]
    )


def test_a_controller_that_writes_into_its_observation_harms_nothing(tmp_path, model):
    source = "def act(obs):\n    obs.position[:] = obs.ref_position[:] = 9\n    return 0, 0, 0"
    now, untouched = situation(model), situation(model)
    load(tmp_path, model, source).propose(now, 10)
    np.testing.assert_array_equal(now.state, untouched.state)
    np.testing.assert_array_equal(now.reference, untouched.reference)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def act(obs:", "SyntaxError"),
        ("import not_installed", "ModuleNotFoundError.*line 1"),
        ("def acts(obs): pass", "did you mean 'acts'"),
        ("act = 3", "cannot be called"),
        ("def act(obs): return obs.speed", "AttributeError.*line 1"),
        ("def act(obs): return '1', '2', '3'", "three finite numbers"),
        ("def act(obs): return 0.1, 0.1, 0.1, 0.1", "Motor commands cannot"),
        ("import safeflie\ndef act(obs): return safeflie.Attitude(0, 0, 1, float('nan'))", "finite"),
        ("def act(obs): return obs.reference(2.5)", "0 to 2 s ahead"),
        ("import random\ndef act(obs): return random.random(), 0, 0", "random numbers"),
    ],
)
def test_what_cannot_fly_is_refused_on_the_ground(tmp_path, model, source, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, model, source)


def test_two_controllers_each_get_their_own_neighbours(tmp_path, model):
    source = "import my_gains\ndef act(obs): return my_gains.GAIN, 0, 0"
    for gain in 1, 2, 1:
        (folder := tmp_path / str(gain)).mkdir(exist_ok=True)
        (folder / "my_gains.py").write_text(f"GAIN = {gain}")
        assert load(folder, model, source).propose(situation(model), 1)[0, 0] == gain


RECURRENT = """
import collections, numpy as np, torch
class Remembering(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.cell, self.hidden = torch.nn.GRUCell(9, 3), torch.zeros(3)
        self.past, self.rng = collections.deque([np.zeros(3)] * 3, maxlen=3), np.random.default_rng(0)
    def forward(self, obs):
        self.past.append(obs.position + self.rng.normal(size=3))
        self.hidden = self.cell(torch.tensor(np.concatenate(self.past), dtype=torch.float32), self.hidden)
        return self.hidden
"""


def test_the_look_ahead_advances_a_copy_of_whatever_is_remembered(tmp_path, model):
    short, long = (load(tmp_path, model, RECURRENT, "Remembering") for _ in range(2))
    now = situation(model)
    for _ in range(3):
        np.testing.assert_array_equal(short.propose(now, 1)[0], long.propose(now, 10)[0])
    for step, expected in enumerate(long.propose(now, 4)):  # it is what would come, were nothing corrected
        proposal = short.propose(now._replace(reference=now.reference[step:]), 1)[0]
        np.testing.assert_allclose(proposal, expected, atol=1e-6)
        now = now._replace(
            state=np.einsum("aij,aj->ai", model.dynamics(), np.column_stack([now.state, proposal]))
        )


def test_a_plan_is_asked_for_once_and_its_end_is_held(tmp_path, model):
    controller = load(
        tmp_path, model, COUNTER.replace("len(calls), 0, 0", "[(len(calls), k, 0) for k in range(3)]")
    )
    controller.propose(situation(model), 10)
    assert controller.propose(situation(model), 4).tolist() == [[2, 0, 0], [2, 1, 0], [2, 2, 0], [2, 2, 0]]


def test_a_slow_controller_is_told_so_with_the_remedy(tmp_path, model, monkeypatch):
    (tmp_path / "mine.py").write_text("import os\ndef act(obs):\n    os.spent += 0.003\n    return 0, 0, 0")
    monkeypatch.setattr(os, "spent", 0.0, raising=False)
    monkeypatch.setattr("safeflie.controllers.choice.perf_counter", lambda: os.spent)
    config = load_config(controller=f"{tmp_path}/mine.py:act")
    (notice,) = choose_controller(config, model).notices
    assert "30 ms of each 20 ms" in notice and "filter.lookahead=5" in notice
    assert not choose_controller(override(config, {"filter.lookahead": 5}), model).notices
