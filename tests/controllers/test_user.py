import numpy as np
import pytest

from safeflie.controllers.choice import choose_controller
from safeflie.core.config import load_config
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
