"""How quickly and how well training learns. Every policy is judged by a 30 s flight in pybullet, at M = 10.

    python benchmarks/training.py [PART ...] [--seeds N]

With no part named it runs launch, warm, peer and peer_batched, which take several minutes.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from _tools import safeflie

from safeflie.controllers.pid import Pid
from safeflie.controllers.policy import SHIPPED_POLICY, load_policy
from safeflie.core.config import load_config
from safeflie.core.config.flight import PidConfig
from safeflie.core.records.fields import Phase
from safeflie.identification.simulator.model import model_for
from safeflie.logs.reader import read_log
from safeflie.training.evaluation import evaluate

GOAL = 0.065  # m
ROOMY = ["arena.min=[-1.6,-1.2,0.2]", "arena.max=[1.6,0.8,1.6]"]
DIFFERENT = ["sim.mass_error=0.1", "sim.motor_lag=0.1", "sim.latency=0.04"]


def train(folder, seed, *options, settings=()):
    return safeflie(
        "train", "--out", tempfile.mkdtemp(dir=folder), "--seed", seed, *options, settings=settings
    )


def flown(policy, settings=()):
    config = load_config(settings=settings)
    flight = evaluate(config, model_for(config), load_policy(Path(policy)))
    assert not flight["violations"] and not flight["faults"], flight
    return flight


def show(name, values, form=".2f"):
    print(
        f"{name}: median {np.median(values):{form}} ({', '.join(f'{value:{form}}' for value in values)})",
        flush=True,
    )


def clocks():
    """Seconds on the wall, and of processor time in this process and all its children. Load inflates the first."""
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def launch(folder, seeds):
    """From starting the command to its exit, with a policy of at most 6.5 cm."""
    seconds, runs = [], []
    for seed in seeds:
        began = clocks()
        runs.append(train(folder, seed, settings=[f"train.target_rmse={GOAL}", "train.evaluations=40"]))
        seconds.append(clocks() - began)
    for name, values in zip(("seconds from launch", "processor seconds"), np.transpose(seconds), strict=True):
        show(name, values, ".1f")
    show("RMSE, cm", [100 * run["rmse"] for run in runs])
    for name in "steps", "steps_per_second", "violations":
        show(name, [run[name] for run in runs], ".0f")


def warm(folder, seeds):
    """The same from Python, with imports left out, as they are for the peer."""
    from safeflie.training import learners, simulation  # noqa: F401

    seconds = []
    for seed in seeds:
        config = load_config(settings=[f"train.target_rmse={GOAL}", "train.evaluations=40"], seed=seed)
        began = time.perf_counter()
        simulation.train(config, Path(tempfile.mkdtemp(dir=folder)), parallel=True)
        seconds.append(time.perf_counter() - began)
    show("seconds, imports left out", seconds, ".1f")


def peer(folder, seeds, batched=False):
    """Stable-Baselines3's PPO to the same RMSE, with our settings, on copies of our environment."""
    import gymnasium
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    from safeflie.controllers.importing.convert import import_policy

    class Batched(DummyVecEnv):
        """Gives Stable-Baselines3 the speed of the vector environment."""

        def __init__(self, count):
            super().__init__([lambda: gymnasium.make("safeflie.training.gym:Safeflie-v0")])
            self.num_envs, self.vector = count, gymnasium.make_vec("Safeflie-v0", count)

        def get_attr(self, name, indices=None):
            return super().get_attr(name, 0) * self.num_envs

        def reset(self):
            return self.vector.reset(seed=self._seeds[0])[0]

        def step_wait(self):
            observations, rewards, terminated, truncated, info = self.vector.step(self.actions)
            infos = [{} for _ in rewards]
            for i in np.flatnonzero(terminated | truncated):
                infos[i] = {
                    "terminal_observation": info["final_obs"][i],
                    "TimeLimit.truncated": not terminated[i],
                }
            return observations, rewards, terminated | truncated, infos

    torch.set_num_threads(1)
    config = load_config(settings=["task.duration=10"])
    model, ours, total = model_for(config), config.train.ppo, config.train.total_steps
    make = (
        Batched
        if batched
        else lambda count: DummyVecEnv([lambda: gymnasium.make("safeflie.training.gym:Safeflie-v0")] * count)
    )
    results = []
    for seed in seeds:
        began, rmse = clocks(), np.inf
        learner = PPO(
            "MlpPolicy",
            VecNormalize(make(ours.environments), norm_obs=False, gamma=ours.discount),
            n_steps=ours.rollout,
            batch_size=ours.batch,
            n_epochs=ours.epochs,
            gamma=ours.discount,
            gae_lambda=ours.gae,
            policy_kwargs={"log_std_init": np.log(ours.noise)},
            seed=seed,
        )
        while rmse > GOAL and learner.num_timesteps < total:
            rate = ours.learning_rate * (1 - learner.num_timesteps / total)
            learner.lr_schedule = lambda _, rate=rate: rate
            learner.learn(total // 40, reset_num_timesteps=False)
            learner.save(weights := Path(folder, "sb3.zip"))
            rmse = evaluate(config, model, import_policy(weights, "gymnasium", config, model)[0])["rmse"]
        results.append((*(clocks() - began), learner.num_timesteps, 100 * rmse))
    for label, values in zip(
        ("seconds, imports left out", "processor seconds", "steps", "RMSE, cm"),
        np.transpose(results),
        strict=True,
    ):
        show(label, values, ".1f")


def peer_batched(folder, seeds):
    """The same on our vector environment."""
    peer(folder, seeds, batched=True)


def best(folder, seeds):
    """A whole run with the default settings."""
    runs = [train(folder, seed) for seed in seeds]
    show("RMSE, cm", [100 * run["rmse"] for run in runs])
    for name in "seconds", "violations":
        show(name, [run[name] for run in runs], ".0f")


def pid(folder, seeds):
    """The best gains that a search finds, behind the same filter."""
    from scipy.optimize import minimize

    config = load_config(settings=["task.duration=10"])
    model = model_for(config)

    def rmse(gains, config=config):
        kp, kd, ki = np.abs(gains)
        return evaluate(config, model, Pid(PidConfig(kp=kp, kd=kd, ki=ki), model))["rmse"]

    first = min(([kp, kd, 0.5] for kp in (4, 8, 14, 22) for kd in (2, 4, 7)), key=rmse)
    simplex = first + np.array([[0, 0, 0], [3, 0, 0], [0, 1, 0], [0, 0, 2]])
    found = minimize(rmse, first, method="Nelder-Mead", options={"initial_simplex": simplex, "maxfev": 50}).x
    print(f"kp, kd, ki = {np.abs(found).round(2)}: RMSE {100 * rmse(found, load_config()):.2f} cm")


def unseen(folder, seeds):
    """Trained on random references, and flown on the figure-eight in a roomy arena."""
    runs = [train(folder, seed, settings=[*ROOMY, "train.reference=random"]) for seed in seeds]
    show("mean error, cm", [100 * flown(run["policy"], ROOMY)["mean_error"] for run in runs])
    show("violations", [run["violations"] for run in runs], ".0f")


def device(folder, seeds):
    """On one simulated drone, from scratch, for six minutes."""
    runs = [train(folder, seed, "--on-device") for seed in seeds]
    show("RMSE, cm", [100 * flown(run["policy"])["rmse"] for run in runs])
    for name in "seconds", "updates", "violations":
        show(name, [run[name] for run in runs], ".0f")


def adapt(folder, seeds):
    """On a heavier, slower and later drone, calibrated first, from the shipped policy, for five minutes."""
    model = Path(folder, "different.yaml")
    safeflie("calibrate", "--out", model, "--log", Path(folder, "calibration.mcap"), settings=DIFFERENT)
    drone = [*DIFFERENT, f"model={model}"]
    nominal, mismatched = (100 * flown(SHIPPED_POLICY, settings)["rmse"] for settings in ([], drone))
    print(f"the shipped policy: {nominal:.2f} cm on its own drone, {mismatched:.2f} cm on this one")
    runs = [
        train(folder, seed, "--on-device", "--from=policy", settings=[*drone, "train.device.minutes=5"])
        for seed in seeds
    ]
    after = np.array([100 * flown(run["policy"], drone)["rmse"] for run in runs])
    show("RMSE afterwards, cm", after)
    show("won back, %", 100 * (mismatched - after) / (mismatched - nominal), ".0f")
    show("violations", [run["violations"] for run in runs], ".0f")


def timing(folder, seeds):
    """The loop in real time against the virtual drone, through cflib: without the learner, and with it."""
    from tests.hardware.rig import virtual_drone

    with virtual_drone(Path(folder, "drone")) as rig:
        alone = rig.fly("--controller=policy", "--set=task.duration=40")["flight"]
        run = train(folder, seeds[0], rig.file, "--on-device", "--arm", settings=["train.device.minutes=1"])
    for name, log in ("without", alone), (f"with {run['updates']} updates", read_log(run["logs"][0])):
        task = log.records[log.records["phase"] == Phase.TASK]
        for field in "tick_us", "lateness_us":
            print(f"{name}: {field} median, p99, max: {np.percentile(task[field], [50, 99, 100]).round()}")


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (launch, warm, peer, peer_batched, best, pid, unseen, device, adapt, timing)
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for chosen in given.parts or ["launch", "warm", "peer", "peer_batched"]:
            print(f"== {chosen}: {parts[chosen].__doc__}", flush=True)
            parts[chosen](scratch, range(given.first_seed, given.first_seed + given.seeds))
