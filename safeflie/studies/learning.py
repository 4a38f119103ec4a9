"""Studies that train Crazyflie policies and then fly them behind the filter: `training`, `penalties`, and grids."""

import itertools
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from safeflie.core.arrays import Array
from safeflie.core.config import Config, override
from safeflie.core.errors import InputError
from safeflie.studies.flights import Fly, check_on_ground, flown
from safeflie.studies.study import Metrics, Study, behind, choose, interleave, save_traces
from safeflie.studies.variants import SAFE, STANDARD, laid_over, seeded

# As in the paper: its reward, starts all over the arena, and no picking among checkpoints.
# Every variant has the same learner, and trains behind the one-step filter that it then flies behind.
PRESETS = {
    "filter.lookahead": 1,
    "train.reward": "paper",
    "train.correction_penalty": 1,
    "train.keep": "last",
    "train.start.around": "arena",
    "train.start.speed": 1.0,
    "train.start.at_rest": 0.0,
    "train.steps": 250_000,
    "train.evaluations": 10,
    "train.smoothness": 0,
    "train.ppo.environments": 64,
    "train.ppo.rollout": 16,
    "train.ppo.noise": 0.4,
    "train.ppo.final_noise": 0.4,
    "task.duration": 15,
}
# On the papers' task the filter only trims the ends of the path. Here the path runs through two posts, so the filter
# decides where the drone can fly, and a policy has something to learn from it.
AMONG_POSTS = PRESETS | {
    "arena.min": (-1.3, -0.9, 0.4),
    "arena.max": (1.3, 0.4, 1.2),
    "obstacles": [{"type": "cylinder", "centre": (x, -0.25 - 0.3 * x), "radius": 0.1} for x in (-0.6, 0.6)],
    "task.period": 8,
    "task.duration": 16,
    "train.stray": 0.6,  # it must be free to go round
}
CONVERGED = 0.16  # m of RMSE, which earns 95 % of a perfect return


def training_study(
    name: str, config: Config, changes: Mapping[str, Any], repeats: int, only: Sequence[str], fly: Fly
) -> Study:
    """Every combination of filtered actions (FA), penalised corrections (PC) and safe reset (SR)."""
    variants = {}
    for used in (names for count in range(4) for names in itertools.combinations(("FA", "PC", "SR"), count)):
        variants["+".join(used) or "standard"] = {
            "train.filter_actions": "FA" in used,
            "train.safe_reset": "SR" in used,
            **({} if "PC" in used else {"train.correction_penalty": 0}),
        }
    mine = {key: value for key, value in changes.items() if key != "train.correction_penalty"}  # α is PC's
    configs = {key: laid_over(config, variant, mine) for key, variant in choose(variants, only).items()}
    return learning_study(name, configs, repeats, fly)


def penalties_study(
    name: str, config: Config, changes: Mapping[str, Any], repeats: int, only: Sequence[str], fly: Fly
) -> Study:
    variants = {
        **{
            f"safe-alpha-{alpha}": SAFE | {"train.correction_penalty": alpha, "train.violation_penalty": 0}
            for alpha in (0.1, 1, 10, 100)
        },
        **{
            f"standard-beta-{beta}": STANDARD | {"train.violation_penalty": beta}
            for beta in (0, 0.01, 0.1, 1)
        },
    }
    configs = {key: laid_over(config, variant, changes) for key, variant in choose(variants, only).items()}
    return learning_study(name, configs, repeats, fly)


def learning_study(
    name: str,
    configs: Mapping[str, Config],
    repeats: int,
    fly: Fly,
    filters: Mapping[str, Mapping[str, Any]] | None = None,
) -> Study:
    """Each policy flies behind the filter of its config, or once with each of the changes in `filters`."""
    if not all(config.on_simulator for config in configs.values()):
        raise InputError(
            f"`study {name}` trains in simulation. To fly its policies on a drone, use `study policies`"
        )

    def settings(config: Config, repeat: int) -> dict[str, Any]:
        flights = [
            (key, seeded(override(config, {"filter.enabled": True, **changes}), repeat))
            for key, changes in (filters or {}).items()
        ]
        return seeded(config, repeat) | {"behind": flights}

    checked = {
        behind(key, one) if one else key: override(config, {**changes, "controller": "pid"})
        for key, config in configs.items()
        for one, changes in {"": {}, **(filters or {})}.items()
    }
    runs = interleave(configs, repeats, settings)
    return Study(name, partial(learn, fly), runs, partial(check_on_ground, checked))


def learn(fly: Fly, settings: dict[str, Any], folder: Path) -> Metrics:
    from safeflie.training.simulation import train

    config = Config(**settings["config"])
    began = time.process_time()
    # Whole trials, so that the curve's return is the table's.
    trained = train(config, folder / "training", whole_trials=True)
    steps, returns, rmse, violations = np.array(
        [[row[key] for row in trained["curve"]] for key in ("steps", "return", "rmse", "violations")], float
    )
    converged = steps_to_converge(steps, rmse <= CONVERGED)
    of_training = {
        "steps": trained["steps"],
        "steps_to_converge": converged,
        "converged": int(converged is not None),
        "training_violations": trained["violations"],
        "training_seconds": time.process_time() - began,
    }

    def trial(config: Config, place: Path) -> Metrics:
        place.mkdir(exist_ok=True)
        policy = {"controller": str(folder / "training" / "policy.safetensors")}
        metrics, traces = flown(fly, override(config, policy), place)
        save_traces(place, steps=steps, returns=returns, violations=violations, **traces)
        return metrics | of_training

    flights = {
        name: trial(Config(**own["config"]), folder / f"behind-{number}")
        for number, (name, own) in enumerate(settings["behind"])
    }
    return {"behind": flights} if flights else trial(override(config, {"filter.enabled": True}), folder)


def steps_to_converge(steps: Array, good: ArrayLike) -> int | None:
    """The first evaluation from which all are `good`. None if there is none."""
    below = np.flatnonzero(np.logical_not(good))
    first = below[-1] + 1 if len(below) else 0
    return int(steps[first]) if first < len(steps) else None
