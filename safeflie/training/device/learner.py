"""The learner's process: it learns from the steps that the flight sends, and it alone writes the run's folder."""

import json
import math
import os
import select
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from safeflie.controllers.network import Layer
from safeflie.controllers.policy import Policy, layers_from, tensors_of
from safeflie.core.arrays import Array, Records
from safeflie.core.config import Config
from safeflie.core.config.schema import validate
from safeflie.core.drone.model import LAST_COMMAND, POSITION, VELOCITY, DroneModel
from safeflie.core.errors import InputError, RunError
from safeflie.core.files import objects
from safeflie.core.records.metrics import tracking_metrics
from safeflie.filters.choice import make_filter
from safeflie.runtime.channel import Channel
from safeflie.training.checkpoint import ON_DEVICE, under
from safeflie.training.device.exchange import Exchange, Kind
from safeflie.training.device.vetting import Vetting
from safeflie.training.environment import penalised
from safeflie.training.episodes import Episodes
from safeflie.training.learners import make_learner
from safeflie.training.model_learner import ModelLearner
from safeflie.training.progress import Progress
from safeflie.training.rewards import built_in_reward
from safeflie.training.run_folder import RunFolder, open_run
from safeflie.training.sac import Sac
from safeflie.training.scaling import Scaling, correction_size, scale_features

BURST = 0.2  # s of updates between looks at the flight
NICENESS = 10  # the loop and the radio come first


class _Sent(NamedTuple):
    policy: list[Layer]
    own: list[Layer]  # the part of it that the learner may change, in the learner's units


class Learning:
    def __init__(
        self, config: Config, model: DroneModel, scaling: Scaling, run: RunFolder, exchange: Exchange
    ) -> None:
        self._config, self._model, self._scaling = config, model, scaling
        self._run, self._exchange = run, exchange
        self._train, self._limits = config.train, scaling.model.accelerations
        self._checkpoint = checkpoint = run.checkpoint
        self._air_time, self._violations = checkpoint.last.seconds, checkpoint.last.violations
        self._episodes = Episodes(config, scaling.model)
        self._tracks = self._episodes.trial_task().rules.reward is None
        kind: str = self._train.device.learner
        if checkpoint.learner:  # a run goes on with the learner that it began with
            kind = "gradient" if "steps" in checkpoint.learner else "sac"
        rng = np.random.default_rng([config.seed, 4, len(checkpoint.rows)])
        self.learner = make_learner(kind if self._tracks else "sac", config, scaling, checkpoint, rng)
        best = under("best.", checkpoint.learner)  # the kept policy's own part
        self._best = layers_from(best, "the checkpoint", None, None) if best else []
        self._episode: list[Records] = []  # its steps so far
        self._sent: dict[int, _Sent] = {}
        self._owed = 0.0  # updates that the steps flown allow
        self._spare_time = 0.0  # s of flight that no update has used yet
        improves = self._tracks and self._train.initial_policy is not None  # else there is nothing to lose
        self._vetting = Vetting(config, model, self._episodes.trial_task()) if improves else None
        if "rmse" in checkpoint.facts and self._tracks:
            self._offer(_Sent(checkpoint.kept, self._best))
        self._offer(self._newest())

    def ready(self) -> dict[str, Any]:
        return {
            "episodes": int(self._checkpoint.last.resets),
            "air_time": self._air_time,
            "trial_first": self._train.initial_policy is not None and "rmse" not in self._checkpoint.facts,
        }

    def work(self) -> bool:
        """Take the new steps and make some updates. False if there was nothing to do."""
        steps = self._exchange.steps.receive()
        for index in range(len(steps)):
            self._take(steps[index])
        self._spare_time += len(steps) * self._model.dt
        used = 0.0
        while (due := self._owed >= 1 and self._spare_time > 0 and self.learner.ready) and used < BURST:
            began = time.thread_time()
            self.learner.update(self._air_time / (60 * self._train.device.minutes))
            spent = time.thread_time() - began
            self._spare_time, self._owed, used = self._spare_time - spent, self._owed - 1, used + spent
        if not due:
            self._exchange.mark_digested()
        return bool(due)

    def finish(self) -> None:
        for step in self._exchange.steps.receive():
            self._take(step)
        if self._episode:
            self._end_episode()
        if self._air_time > self._checkpoint.last.seconds:  # the landing
            self._note(0, math.nan, math.nan, 0)
        self._run.draw(not self._tracks)

    def _take(self, step: Records) -> None:
        self._air_time, self._violations = float(step["air_time"]), self._violations + int(step["violation"])
        if step["kind"] == Kind.BETWEEN:
            if self._episode:
                self._end_episode()
            return
        if self._episode:
            self._remember(self._episode[-1], step)
        self._episode.append(step)
        for version in [version for version in self._sent if version < step["version"]]:
            del self._sent[version]

    def _remember(self, step: Records, reached: Records) -> None:
        """By the estimate: a real drone has no true position, so a simulated one's is not used either."""
        train, state = self._train, reached["state"]
        if isinstance(self.learner, ModelLearner):
            self.learner.remember(step["state"], step["features"], state, len(self._episode) - 1)
            self._owed += train.gradient.updates
            return
        change = state[:, LAST_COMMAND] - step["state"][:, LAST_COMMAND]
        tracking = built_in_reward(train, self._position(state), reached["reference"][0], change)
        correction = correction_size(step["proposed"], step["certified"], self._limits)
        penalties = correction, train.correction_penalty, reached["violation"], train.violation_penalty
        reward, done = (
            penalised(tracking if self._tracks else reached["reward"], *penalties),
            bool(reached["done"]),
        )
        seen, following = scale_features(step["features"]), scale_features(reached["features"])
        self.learner.replay.add(0, seen, step["proposed"] / self._limits, reward, following, done, done)
        self._owed += train.device.updates

    def _end_episode(self) -> None:
        steps, self._episode = np.array(self._episode), []
        if isinstance(self.learner, Sac):
            self.learner.replay.forget_waiting(0)
        positions, wanted, rmse = self._position(steps["state"]), steps["reference"][:, 0], math.nan
        if steps["kind"][0] == Kind.TRIAL and steps["last"][-1]:
            rmse = tracking_metrics(positions[steps["scored"]], wanted[steps["scored"]])["rmse"]
            self._judge(rmse, self._sent[int(steps["version"][0])], (positions - wanted)[steps["scored"]])
            self._checkpoint.facts["finished"] = self._train.device.minutes if steps["final"][-1] else 0
        earned = tracking_metrics(positions, wanted)["return"] if self._tracks else steps["reward"].sum()
        if not steps["done"][
            -1
        ]:  # as if it had the usual length, so that a short trial is no dip in the curve
            earned *= self._train.device.episode / (len(steps) * self._model.dt)
        corrections = correction_size(steps["proposed"], steps["certified"], self._limits)
        self._note(len(steps), float(earned), float(corrections.mean()), 1, rmse)
        if not steps["final"][-1]:
            self._offer(self._newest())

    def _judge(self, rmse: float, flown: _Sent, misses: Array) -> None:
        """Keep the best policy, and go back to it from a collapse."""
        checkpoint = self._checkpoint
        best = checkpoint.facts.get("rmse", math.inf)
        kept = self._run.offer(flown.policy, rmse, tracks=self._tracks)
        if self._vetting is not None:
            self._vetting.compare(Policy(flown.policy, self._run.info), misses, rmse < best)
        if kept:
            self._best = flown.own
        elif rmse > self._train.device.collapse * best:
            if self._best:
                self.learner.actor.mean.load_layers(self._best)
            checkpoint.facts["rollbacks"] = checkpoint.facts.get("rollbacks", 0) + 1
            self._send(_Sent(checkpoint.kept, self._best))

    def _note(
        self, steps: int, earned: float, correction: float, resets: int, rmse: float = math.nan
    ) -> None:
        checkpoint, minutes = self._checkpoint, self._train.device.minutes
        newest, last = self._newest(), checkpoint.last
        if "rmse" not in checkpoint.facts:
            checkpoint.kept = newest.policy
        finished = checkpoint.facts.get("finished") == minutes
        done = 1.0 if finished else min(self._air_time / (60 * minutes), 0.99)
        counts, judged = (
            (last.resets + resets, self._violations),
            (rmse, math.nan if math.isnan(rmse) else earned),
        )
        self._run.note(
            Progress(last.steps + steps, self._air_time, done, earned, correction, *counts, *judged)
        )
        best = {f"best.{name}": value for name, value in tensors_of(self._best).items()}
        checkpoint.learner = self.learner.arrays() | best
        checkpoint.facts["updates"] = int(self.learner.updates)
        self._run.save()

    def _newest(self) -> _Sent:
        return _Sent(self._scaling.to_policy(self.learner.layers()), self.learner.actor.mean.own_layers())

    def _offer(self, weights: _Sent) -> None:
        passes = self._vetting is None or self._vetting.passes(Policy(weights.policy, self._run.info))
        if passes or not self._sent:
            self._send(weights)
        else:
            self._checkpoint.facts["held_back"] = self._checkpoint.facts.get("held_back", 0) + 1

    def _send(self, weights: _Sent) -> None:
        self._sent[self._exchange.publish(weights.policy, self.learner.actor.std * self._limits)] = weights

    def _position(self, states: Records) -> Any:
        """Where the drone is by now, though the cameras show it late."""
        return states[..., POSITION] + self._config.mocap.latency * states[..., VELOCITY]


def main(shared: int) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a user's reward prints is no answer
    order = json.loads(sys.stdin.readline())
    os.setpriority(os.PRIO_PROCESS, 0, max(NICENESS, os.getpriority(os.PRIO_PROCESS, 0)))
    try:
        objects.adopt(order["objects"])
        config = validate(Config, order["config"], "settings")
        model = validate(DroneModel, order["model"], "model")
        scaling = Scaling.of(make_filter(config, model))
        with open_run(Path(order["out"]), config, ON_DEVICE, scaling.info(config), order["resume"]) as run:
            exchange = Exchange(Channel(shared), model.dynamics().shape[1])
            learning = Learning(config, model, scaling, run, exchange)
            run.begin()
            print(json.dumps(learning.ready()), file=answers, flush=True)
            while not select.select([sys.stdin], [], [], 0 if learning.work() else 0.002)[0]:
                pass
            learning.finish()
    except (InputError, RunError) as error:
        refusal = {"error": str(error), "bad_input": isinstance(error, InputError)}
        with suppress(OSError):
            print(json.dumps(refusal), file=answers, flush=True)
        sys.exit(1)
