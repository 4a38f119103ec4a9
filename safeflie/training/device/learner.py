"""The learner's process: SAC on the steps that the flight sends. It alone writes the run's folder."""

import json
import math
import os
import select
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from safeflie.controllers import features
from safeflie.controllers.learning import rescale, unscale
from safeflie.controllers.network import Layer, pack
from safeflie.core.arrays import Records
from safeflie.core.config import Config
from safeflie.core.config.schema import validate
from safeflie.core.drone.model import LAST_COMMAND, POSITION, DroneModel
from safeflie.core.errors import InputError, RunError
from safeflie.core.records.metrics import tracking_metrics
from safeflie.runtime.channel import Channel
from safeflie.training.checkpoint import ON_DEVICE
from safeflie.training.device.exchange import Exchange, Kind, step_type
from safeflie.training.environment import penalised
from safeflie.training.learners import make_learner
from safeflie.training.progress import Progress
from safeflie.training.rewards import Reward
from safeflie.training.run_folder import RunFolder, open_run
from safeflie.training.sac import Sac
from safeflie.training.scaling import correction_size, scale_features

BURST = 25  # updates between looks at the flight
NICENESS = 10  # the loop and the radio come first


class Learning:
    def __init__(self, config: Config, model: DroneModel, run: RunFolder, exchange: Exchange) -> None:
        self._train, self._run, self._exchange = config.train, run, exchange
        self._limits, self._dt = model.accelerations, model.dt
        self._checkpoint = checkpoint = run.checkpoint
        self._air_time, self._violations = checkpoint.last.seconds, checkpoint.last.violations
        learner = make_learner(
            config, self._limits, checkpoint, np.random.default_rng([config.seed, 4, len(checkpoint.rows)])
        )
        assert isinstance(learner, Sac)
        self._sac, self._reward = learner, Reward(config.train)
        self._reward_of(
            *np.zeros(2, step_type(model.dynamics().shape[1]))
        )  # a user's mistake shows on the ground
        self._episode: list[Records] = []  # its steps so far
        self._published: dict[int, list[Layer]] = {}
        self._owed = 0.0  # updates that the steps flown allow
        self._spare_time = 0.0  # s of flight that no update has used yet
        self._publish()

    def ready(self) -> dict[str, Any]:
        facts = self._checkpoint.facts
        return {
            "widths": [features.SIZE, *facts["hidden"], 3],
            "episodes": int(self._checkpoint.last.resets),
            "air_time": self._air_time,
            "trial_first": self._train.initial_policy is not None and "rmse" not in facts,
        }

    def work(self) -> bool:
        """Take the new steps and make some updates. False if there was nothing to do."""
        steps = self._exchange.steps.receive()
        for index in range(len(steps)):
            self._take(steps[index])
        self._spare_time += len(steps) * self._dt
        count = 0
        while count < BURST and self._owed >= 1 and self._spare_time > 0 and self._sac.replay.size:
            began = time.thread_time()
            self._sac.update(self._air_time / (60 * self._train.device.minutes))
            self._spare_time -= time.thread_time() - began
            self._owed, count = self._owed - 1, count + 1
        if count:
            self._publish()
        if count < BURST:
            self._exchange.mark_digested()
        return count > 0

    def finish(self) -> None:
        for step in self._exchange.steps.receive():
            self._take(step)
        if self._episode:
            self._end_episode()
        last = self._checkpoint.last
        if self._air_time > last.seconds:  # the landing
            self._note(0, math.nan, math.nan, 0)
        self._run.draw()

    def _take(self, step: Records) -> None:
        self._air_time, self._violations = float(step["air_time"]), self._violations + int(step["violation"])
        if step["kind"] == Kind.BETWEEN:
            if self._episode:
                self._end_episode()
            return
        if self._episode:
            self._remember(self._episode[-1], step)
        self._episode.append(step)
        for version in [version for version in self._published if version < step["version"]]:
            del self._published[version]

    def _reward_of(self, step: Records, reached: Records) -> float:
        """By the estimate: a real drone has no true position, so a simulated one's is not used either."""
        time, state, reference = (reached[name][None] for name in ("task_time", "state", "reference"))
        earlier = step["state"][None, :, LAST_COMMAND]
        return float(self._reward(time, state, state[:, :, POSITION], reference, earlier)[0])

    def _remember(self, step: Records, reached: Records) -> None:
        train, reward = self._train, self._reward_of(step, reached)
        correction = correction_size(step["proposed"], step["certified"], self._limits)
        reward = penalised(
            reward, correction, train.correction_penalty, reached["violation"], train.violation_penalty
        )
        seen, following = scale_features(step["features"]), scale_features(reached["features"])
        self._sac.replay.add(0, seen, step["proposed"] / self._limits, reward, following, False, False)
        self._owed += train.device.updates

    def _end_episode(self) -> None:
        steps, self._episode = np.array(self._episode), []
        self._sac.replay.forget_waiting(0)
        positions, wanted = steps["state"][:, :, POSITION], steps["reference"][:, 0]
        episode_return, rmse = tracking_metrics(positions, wanted)["return"], math.nan
        if steps["kind"][0] == Kind.TRIAL and steps["last"][-1]:
            rmse = tracking_metrics(positions[steps["scored"]], wanted[steps["scored"]])["rmse"]
            self._judge(rmse, self._published[int(steps["version"][0])])
            self._checkpoint.facts["finished"] = self._train.device.minutes if steps["final"][-1] else 0
        corrections = correction_size(steps["proposed"], steps["certified"], self._limits)
        # As if it had the usual length, so that a short trial does not look like a collapse on the curve.
        episode_return *= self._train.device.episode / (len(steps) * self._dt)
        self._note(len(steps), episode_return, float(corrections.mean()), 1, rmse)

    def _judge(self, rmse: float, layers: list[Layer]) -> None:
        """Keep the best policy, and go back to it from a collapse."""
        checkpoint = self._checkpoint
        best = checkpoint.facts.get("rmse", math.inf)
        if not self._run.offer(layers, rmse) and rmse > self._train.device.collapse * best:
            self._sac.actor.mean.load_layers(rescale(checkpoint.kept, self._limits))
            checkpoint.facts["rollbacks"] = checkpoint.facts.get("rollbacks", 0) + 1
            self._publish()

    def _note(
        self, steps: int, episode_return: float, correction: float, resets: int, rmse: float = math.nan
    ) -> None:
        checkpoint, minutes = self._checkpoint, self._train.device.minutes
        layers, last = unscale(self._sac.layers(), self._limits), checkpoint.last
        if "rmse" not in checkpoint.facts:
            checkpoint.kept = layers
        done = (
            1.0 if checkpoint.facts.get("finished") == minutes else min(self._air_time / (60 * minutes), 0.99)
        )
        scored = math.nan if math.isnan(rmse) else episode_return
        counts = last.resets + resets, self._violations
        self._run.note(
            Progress(
                last.steps + steps, self._air_time, done, episode_return, correction, *counts, rmse, scored
            )
        )
        checkpoint.learner, checkpoint.facts["updates"] = self._sac.arrays(), int(self._sac.updates)
        self._run.save()

    def _publish(self) -> None:
        layers = unscale(self._sac.layers(), self._limits)
        values = np.concatenate([pack(layers)[0], self._sac.actor.std * self._limits])
        self._published[self._exchange.publish(values)] = layers


def main(shared: int) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a user's reward prints is no answer
    order = json.loads(sys.stdin.readline())
    os.setpriority(os.PRIO_PROCESS, 0, max(NICENESS, os.getpriority(os.PRIO_PROCESS, 0)))
    try:
        config, model = (
            validate(Config, order["config"], "settings"),
            validate(DroneModel, order["model"], "model"),
        )
        with open_run(Path(order["out"]), config, ON_DEVICE, model.accelerations, order["resume"]) as run:
            learning = Learning(config, model, run, Exchange(Channel(shared), model.dynamics().shape[1]))
            run.begin()
            print(json.dumps(learning.ready()), file=answers, flush=True)
            while not select.select([sys.stdin], [], [], 0 if learning.work() else 0.002)[0]:
                pass
            learning.finish()
    except (InputError, RunError) as error:
        with suppress(OSError):
            print(
                json.dumps({"error": str(error), "bad_input": isinstance(error, InputError)}),
                file=answers,
                flush=True,
            )
        sys.exit(1)
