"""The training paper's simulation: PPO on the 12-state quadrotor, standard against safe."""

import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from safeflie.controllers.network import Layer, Network
from safeflie.controllers.policy import tensors_of
from safeflie.core.arrays import Array
from safeflie.core.config import Config, override, to_plain
from safeflie.core.config.training import TrainConfig
from safeflie.core.plants.quadrotor import QUADROTOR, REFERENCE, STEPS
from safeflie.core.records.metrics import correction_metrics, input_rate_norm, tracking_metrics
from safeflie.core.records.status import Status
from safeflie.filters.nonlinear.filter import NonlinearFilter
from safeflie.studies.learning import steps_to_converge
from safeflie.studies.study import Metrics, Study, choose, interleave, save_traces
from safeflie.studies.variants import SAFE, STANDARD, laid_over, refuse_others
from safeflie.training.environment import Modifications, SafeEnvironment, certified_start
from safeflie.training.networks import torch
from safeflie.training.plant_tasks import QUADROTOR_TASK, TaskPlants
from safeflie.training.ppo import Ppo

PRESETS = {
    "train.hidden": (128, 128),
    "train.correction_penalty": 0.2,
    "train.ppo.environments": 16,
    "train.ppo.rollout": 128,
    "train.ppo.batch": 256,
    "train.ppo.epochs": 8,
    "train.ppo.learning_rate": 1e-3,
    "train.ppo.discount": 0.98,
    "train.ppo.gae": 0.95,
    "train.ppo.noise": 0.6,
    "train.ppo.final_noise": 0.6,
}
EPISODES = 4  # in each evaluation, from the same certifiable starts for every run
CONVERGED = 0.8  # of a perfect return; a start can be 1.9 m from the reference


def quadrotor_study(changes: Mapping[str, Any], repeats: int, only: Sequence[str] = ()) -> Study:
    usable = ("steps", "hidden", "evaluations", "correction_penalty", "violation_penalty", "ppo")
    refuse_others(changes, ["seed", *(f"train.{key}" for key in usable)], "the 12-state quadrotor")
    base = override(Config(), {**PRESETS, **changes})
    # α is the safe run's alone.
    mine = {key: value for key, value in changes.items() if key != "train.correction_penalty"}
    variants = choose({"standard": STANDARD, "safe": SAFE}, only)
    trainings = {name: to_plain(laid_over(base, variant, mine).train) for name, variant in variants.items()}
    runs = interleave(trainings, repeats, lambda train, repeat: {"train": train, "seed": base.seed + repeat})
    return Study("quadrotor", learn, runs, partial(NonlinearFilter, QUADROTOR))


def learn(settings: dict[str, Any], folder: Path) -> Metrics:
    train, rng = TrainConfig(**settings["train"]), np.random.default_rng(settings["seed"])
    torch.set_num_threads(1)
    with closing(TaskPlants(QUADROTOR_TASK, train.ppo.environments)) as plants:
        environment = SafeEnvironment(plants, Modifications.from_config(train), rng)
        ppo = Ppo([plants.observation_size, *train.hidden, plants.action_size], train.ppo, rng)
        steps, violations, seconds = 0, 0, 0.0
        curve: list[tuple[int, float, int]] = []
        while steps < train.total_steps:
            began = time.thread_time()
            ppo.advance(environment, steps / train.total_steps)
            tally = environment.take_tally()
            seconds += time.thread_time() - began
            steps, violations = steps + tally.steps, violations + tally.violations
            if steps * train.evaluations >= (len(curve) + 1) * train.total_steps:
                metrics, paths = evaluate(ppo.actor.mean.layers())
                curve.append((steps, metrics["return"], violations))

    at, returns, so_far = np.transpose(curve)
    arena = QUADROTOR.state_limits[:, :3]
    save_traces(
        folder,
        steps=at,
        returns=returns,
        violations=so_far,
        position=paths[0],
        reference=REFERENCE[:, :3],
        arena=arena,
    )
    weights = tensors_of(ppo.actor.mean.layers())
    save_file(weights, folder / "network.safetensors", {"version": "1", "plant": "quadrotor"})
    converged = steps_to_converge(at, returns >= CONVERGED * STEPS)
    return metrics | {
        "steps": steps,
        "steps_to_converge": converged,
        "converged": int(converged is not None),
        "training_violations": violations,
        "steps_per_second": steps / seconds,
    }


def evaluate(layers: Sequence[Layer]) -> tuple[Metrics, Array]:
    """The policy without noise, behind the filter: each metric's mean over the episodes, and their paths."""
    rng, network = np.random.default_rng(12), Network.of(layers)
    paths = np.empty((EPISODES, STEPS, 3))
    proposed, applied = np.empty((2, EPISODES, STEPS, 4))
    violations = recovering = 0
    with closing(TaskPlants(QUADROTOR_TASK, EPISODES)) as plants:
        for index in range(EPISODES):
            plants.start(index, certified_start(partial(plants.sample_start, rng), plants.can_certify)[0])
        for step in range(STEPS):
            actions = network(plants.observe())
            certified, _ = plants.certify(actions)
            violations += int(plants.step(certified).violated.sum())
            recovering += int(np.sum(plants.statuses == Status.RECOVERING))
            proposed[:, step], applied[:, step] = plants.inputs(actions), plants.inputs(certified)
            paths[:, step] = plants.states[:, :3]
    episodes = [
        tracking_metrics(path, np.roll(REFERENCE[:, :3], -1, axis=0))
        | correction_metrics(np.linalg.norm(inputs - asked, axis=1))
        | {"input_rate_norm": input_rate_norm(inputs, QUADROTOR.dt)}
        for path, asked, inputs in zip(paths, proposed, applied, strict=True)
    ]
    means = {key: float(np.mean([episode[key] for episode in episodes])) for key in episodes[0]}
    return means | {"violations": violations, "outcome": "uncertified" if recovering else "completed"}, paths
