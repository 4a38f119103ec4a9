"""A training run in simulation: learn on the batched drones, evaluate in pybullet, and keep checkpoints."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from safeflie.controllers.choice import Choice
from safeflie.controllers.learning import unscale
from safeflie.controllers.lqr import make_lqr
from safeflie.controllers.network import Layer
from safeflie.controllers.policy import Policy
from safeflie.core.config import Config
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import InputError
from safeflie.flight.setup import set_up
from safeflie.identification.simulator.model import model_for
from safeflie.training.evaluation import evaluate
from safeflie.training.fleet import Fleet
from safeflie.training.progress import Progress, read_progress
from safeflie.training.run_folder import CURVES, POLICY, RunFolder, check_folder, check_installed, open_run

ROWS = 200  # of the learning curve, at most about
SAVE_EVERY = 10.0  # s


def train(
    config: Config,
    out: Path,
    resume: bool = False,
    on_progress: Callable[[Progress], None] = lambda row: None,
    interrupted: Callable[[], bool] = lambda: False,
    parallel: bool = False,
) -> dict[str, Any]:
    """Train as `config.train` says, write `out`/policy.safetensors, and return the summary.

    With `parallel`, a second process flies half of the drones. The result is the same.
    """
    began = time.perf_counter()
    check_installed()
    check_folder(out, resume)
    model = model_for(config)
    count = (config.train.ppo if config.train.algorithm == "ppo" else config.train.sac).environments
    seed = config.seed, len(read_progress(out))  # a resumed run does not fly its first episodes again
    with closing(Fleet(config, model, count, seed, parallel)) as fleet:
        set_up(config, model, Choice(make_lqr(model)))  # refuse now what the first evaluation would
        with open_run(out, config, config.train.algorithm, fleet.drones.limits, resume) as run:
            if run.outdated and run.checkpoint.last.steps >= config.train.total_steps:
                raise InputError(
                    f"{out} has flown all its steps, so it would learn nothing of the changed settings; raise "
                    f"train.steps past {run.checkpoint.last.steps:,.0f}, or start a new run with --from {out / POLICY}"
                )
            session = _Session(config, model, fleet, run, began)
            run.begin()
            summary = session.summary(session.learn(on_progress, interrupted))
            run.draw()
    return summary


class _Session:
    def __init__(self, config: Config, model: DroneModel, fleet: Fleet, run: RunFolder, began: float) -> None:
        from safeflie.training.learners import make_learner  # torch loads while the second process starts

        self._config, self._model, self._fleet, self._drones, self._run = (
            config,
            model,
            fleet,
            fleet.drones,
            run,
        )
        self._checkpoint = checkpoint = run.checkpoint
        self._began, self._steps = began - checkpoint.last.seconds, int(checkpoint.last.steps)
        rng = np.random.default_rng([config.seed, self._steps, 2])
        self._learner = make_learner(config, self._drones.limits, checkpoint, rng)
        self._task = self._drones.episodes.evaluation_task()
        self._first_step, self._learning_time = self._steps, 0.0

    def learn(self, on_progress: Callable[[Progress], None], interrupted: Callable[[], bool]) -> str:
        train, checkpoint = self._config.train, self._checkpoint
        total, saved = train.total_steps, time.monotonic()
        stopping = reached = False
        while self._steps < total and not (stopping or reached):
            before, began = self._steps, time.perf_counter()
            self._learner.advance(self._fleet, before / total)
            self._learning_time += time.perf_counter() - began
            layers = unscale(self._learner.layers(), self._drones.limits)
            self._steps = int(checkpoint.last.steps) + self._fleet.tally.steps

            stopping = interrupted()
            evaluating = self._steps * train.evaluations // total > before * train.evaluations // total
            saving = evaluating or stopping or time.monotonic() - saved > SAVE_EVERY
            if saving or self._steps * ROWS // total > before * ROWS // total:
                row = self._note(layers, evaluating, saving)
                saved = time.monotonic() if saving else saved
                reached = evaluating and checkpoint.facts.get("rmse", math.inf) <= (train.target_rmse or 0)
                on_progress(row)
        return "interrupted" if stopping and self._steps < total else "completed"

    def summary(self, outcome: str) -> dict[str, Any]:
        checkpoint, folder = self._checkpoint, self._run.folder
        flight = {}
        if outcome == "completed":
            flight = evaluate(self._config, self._model, Policy(checkpoint.kept, self._run.info), self._task)
        curve = [
            {
                "steps": int(row.steps),
                "seconds": row.seconds,
                "violations": int(row.violations),
                "return": row.evaluation_return,
                "rmse": row.rmse,
            }
            for row in checkpoint.rows
            if not math.isnan(row.evaluation_return)
        ]
        return {
            "outcome": outcome,
            "steps": self._steps,
            "seconds": time.perf_counter() - self._began,
            "violations": int(checkpoint.last.violations),
            "steps_per_second": (self._steps - self._first_step) / (self._learning_time or math.nan),
            "resets": int(checkpoint.last.resets),
            "rmse": flight.get("rmse", math.nan),
            "faults": [f"{fault} in the last evaluation" for fault in flight.get("faults", ())],
            "policy": str(folder / POLICY),
            "curves": str(folder / CURVES),
            "evaluation": flight,
            "curve": curve,
        }

    def _note(self, layers: list[Layer], evaluating: bool, saving: bool) -> Progress:
        checkpoint, tally = self._checkpoint, self._fleet.take_tally()
        flight = {"rmse": math.nan, "return": math.nan}
        if evaluating:
            short = self._drones.episodes.trial_task()
            flight = evaluate(self._config, self._model, Policy(layers, self._run.info), short)
            self._run.offer(layers, flight["rmse"], sound=not flight["faults"])
        if "rmse" not in checkpoint.facts:
            checkpoint.kept = layers
        row = Progress(
            self._steps,
            time.perf_counter() - self._began,
            min(self._steps / self._config.train.total_steps, 1),
            float(np.mean(tally.returns)) if tally.returns else math.nan,
            tally.correction_sum / tally.steps,
            checkpoint.last.resets + tally.resets,
            checkpoint.last.violations + tally.violations,
            flight["rmse"],
            flight["return"],
        )
        self._run.note(row)
        if saving:
            checkpoint.learner = self._learner.arrays()
            self._run.save()
        return row
