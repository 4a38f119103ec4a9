"""Another built-in filter is one module and its name. Nothing else may need to know of it."""

from pathlib import Path

import pytest

from safeflie import filters, fly, load_config, override, read_log
from safeflie.core.config import flight
from safeflie.flight.replay import replay
from safeflie.training.gym import DroneVectorEnv


@pytest.fixture
def config(monkeypatch):
    monkeypatch.setattr(filters, "__path__", [*filters.__path__, str(Path(__file__).with_name("added"))])
    monkeypatch.setattr(flight, "BUILT_IN_FILTERS", (*flight.BUILT_IN_FILTERS, "barrier"))
    return load_config(controller="pid", filter={"type": "barrier"}, task={"duration": 2})


def test_it_flies_and_replays(config, tmp_path):
    result = fly(config, tmp_path / "flight.mcap")
    assert result["outcome"] == "completed" and list(result["causes"]) == ["wall"]
    assert result["min_clearance"] > 0.05  # the tube filter comes within 2 cm
    replayed = replay(log := read_log(tmp_path / "flight.mcap"), changes={"filter.type": "tube"})
    assert replayed.reproduced and (replayed.other["certified_ay"] != log.records["certified_ay"]).any()


def test_learners_train_behind_it(config):
    def rewards(kind):
        environments = DroneVectorEnv(2, override(config, {"filter.type": kind}))
        environments.reset(seed=0)
        return sum(environments.step([[0, 1, 0], [0, -1, 0]])[1].sum() for _ in range(30))

    assert rewards("barrier") != pytest.approx(rewards("tube"))
