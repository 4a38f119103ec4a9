"""The learner's side, fed by hand."""

from contextlib import closing

import numpy as np
import pytest

from safeflie.controllers.policy import load_policy
from safeflie.core.config import load_config
from safeflie.core.errors import RunError
from safeflie.filters.choice import make_filter
from safeflie.runtime.channel import Channel
from safeflie.training.checkpoint import ON_DEVICE, load_checkpoint
from safeflie.training.device.exchange import Exchange, Kind
from safeflie.training.device.learner import Learning
from safeflie.training.run_folder import open_run
from safeflie.training.scaling import Scaling


class Bench:
    def __init__(self, config, model, scaling, run, channel):
        self.flight, self.run = Exchange(channel, 6), run
        self.learning = Learning(config, model, scaling, run, Exchange(Channel(channel.descriptor), 6))
        self.learner = self.learning.learner
        run.begin()

    @property
    def weights(self):
        return self.flight.newer_weights(0)

    def fly(self, kind, error, steps=20, whole=True):
        version = self.weights.version
        for number in range(steps):
            step = self.flight.steps.blank()
            step["kind"], step["version"], step["scored"] = kind, version, True
            step["last"], step["features"] = whole and number == steps - 1, np.sin(number + np.arange(33))
            step["reference"][0, 0] = error
        self.flight.steps.blank()
        self.flight.steps.send()
        while self.learning.work():
            pass


@pytest.fixture
def bench(model, tmp_path, request):
    settings = getattr(
        request, "param", ["train.device.learner=sac", "train.sac.warm_up=0", "train.device.updates=0.5"]
    )
    config = load_config(settings=settings)
    scaling = Scaling.of(make_filter(config, model))
    with (
        closing(Channel()) as channel,
        open_run(tmp_path, config, ON_DEVICE, scaling.info(config), False) as run,
    ):
        yield Bench(config, model, scaling, run, channel)


def test_it_keeps_the_best_policy_and_rolls_back_from_a_collapse(bench, tmp_path):
    bench.fly(Kind.EXPLORING, 0.3)
    best = bench.weights.layers[-1][0]
    bench.fly(Kind.TRIAL, 0.1)
    bench.fly(Kind.TRIAL, 0.01, whole=False)  # cut short by a landing, so no judgement
    bench.fly(Kind.TRIAL, 0.15)
    assert bench.weights.layers[-1][0] != pytest.approx(best, abs=1e-5)
    bench.fly(Kind.TRIAL, 0.25, steps=1)
    assert bench.weights.layers[-1][0] == pytest.approx(best, abs=1e-5)
    assert load_policy(tmp_path / "policy.safetensors").layers[-1][0] == pytest.approx(best)
    facts = load_checkpoint(tmp_path / "checkpoint.safetensors").facts
    assert (facts["rmse"], facts["rollbacks"]) == (pytest.approx(0.1), 1)


@pytest.mark.parametrize("bench", [["train.initial_policy=policy", "task.duration=2"]], indirect=True)
def test_weights_that_would_do_harm_are_held_back(bench):
    first = bench.weights.version
    bench.learner.actor.mean.biases[-1].data.fill_(0.5)
    bench.fly(Kind.EXPLORING, 0.1)
    assert (bench.weights.version, bench.run.checkpoint.facts["held_back"]) == (first, 1)
    bench.learner.actor.mean.biases[-1].data.zero_()
    bench.fly(Kind.EXPLORING, 0.1)
    assert bench.weights.version == first + 1


def test_updates_are_limited_by_the_steps_and_by_the_time_flown(bench, monkeypatch):
    clock = iter(range(10**6))
    monkeypatch.setattr("time.thread_time", lambda: 0.0)
    bench.fly(Kind.EXPLORING, 0.1, steps=41)
    assert int(bench.learner.updates) == 20
    monkeypatch.setattr("time.thread_time", lambda: next(clock) * 0.5)  # each update takes half a second
    bench.fly(Kind.EXPLORING, 0.1, steps=41)
    assert int(bench.learner.updates) == 20 + 4  # 84 ticks are 1.68 s


def test_a_diverged_network_is_neither_sent_nor_saved(bench, tmp_path):
    bench.fly(Kind.EXPLORING, 0.1)
    sent, saved = bench.weights[0], (tmp_path / "checkpoint.safetensors").read_bytes()
    bench.learner.critics.weights[0].data.fill_(np.nan)
    with pytest.raises(RunError, match="diverged"):
        bench.fly(Kind.EXPLORING, 0.1)
    assert (bench.weights[0], (tmp_path / "checkpoint.safetensors").read_bytes()) == (sent, saved)
