"""A policy's `closing`: the walls that it sees along a look-ahead, and the files that keep it."""

import json

import numpy as np
import pytest
import safetensors.numpy

from safeflie.controllers.features import linear_law
from safeflie.controllers.policy import SHIPPED_POLICY, Policy, PolicyInfo, load_policy, tensors_of
from safeflie.core.config import Config
from safeflie.filters.choice import make_filter
from safeflie.flight.control import ControlStep
from safeflie.flight.episode import Episode, Explorer

ROOMS = [(linear_law(room_below=np.array([1, 0, 0]), room_above=np.array([1, 0, 0])), np.zeros(3))]


@pytest.fixture(scope="module")
def situation(model):
    control = ControlStep(make_filter(Config(), model), 0.5)
    control.start((0, -0.2, 0.7))
    return control.situation(0.0, np.zeros((60, 3, 3)))


def test_the_walls_close_in_evenly_for_a_fifth_of_a_second(model, situation):
    policy = Policy(ROOMS, PolicyInfo(rate=50, limits=(1, 1, 1), closing=0.05))
    widths = policy.controller(model).propose(situation, 13)[:, 0]
    assert widths == pytest.approx(1.9 - 0.01 * np.minimum(np.arange(13), 10), abs=1e-5)


def test_a_file_that_names_none_sees_the_walls_where_they_are(model, situation, tmp_path):
    shipped = load_policy(SHIPPED_POLICY)
    described = json.dumps(shipped.info.model_dump(mode="json", exclude={"closing"}))
    safetensors.numpy.save_file(tensors_of(shipped.layers), tmp_path / "old", {"safeflie": described})
    old = load_policy(tmp_path / "old")
    assert old.info == shipped.info.model_copy(update={"closing": 0})
    then, now = (policy.controller(model).propose(situation, 10) for policy in (old, shipped))
    assert np.array_equal(then[0], now[0]) and not np.allclose(then[-1], now[-1])


@pytest.mark.parametrize(("numbers", "width"), [(3, 1.9), (4, 1.8)])
def test_an_episode_in_a_log_keeps_it_or_has_none(model, situation, numbers, width):
    episode = Episode(ROOMS, np.zeros((1, 3, 3)), np.zeros((1, 2)), np.zeros((1, 3)), 0.5, 1.0, 0.0, 0.05)
    stored = safetensors.numpy.load(episode.to_bytes())
    stored["numbers"] = stored["numbers"][:numbers]
    explorer = Explorer(Episode.from_bytes(safetensors.numpy.save(stored), "it"), model)
    assert explorer.propose(situation, 11)[-1, 0] == pytest.approx(width, abs=1e-5)
