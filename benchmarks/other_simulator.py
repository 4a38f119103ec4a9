"""Stable-Baselines3 trains a body-rate policy in RotorPy, with 40 ms of delay; it is then imported and flown here.

It needs `pip install rotorpy[batched]`. The policy first imitates a geometric controller, and PPO goes on
from there. It is trained twice: with this airframe's drag, and with the lower drag of RotorPy's own Crazyflie.
"""

from pathlib import Path

import _tools
import gymnasium
import numpy as np
import torch
from controllers import CIRCLE, FOLDER, ROOMY, imported
from rotorpy.vehicles.crazyflie_params import quad_params
from rotorpy.vehicles.multirotor import BatchedMultirotor, BatchedMultirotorParams
from scipy.spatial.transform import Rotation
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from safeflie.core.records.fields import columns
from tests.rough import flight, task_of

DT, DELAY, GRAVITY, HOVER_SPEED = 0.02, 2, 9.81, 1788.53
AHEAD, SCALE = [0, 0.2, 0.4, 0.6], [2, 2, 1, 0.4]
SECONDS, SETTLED = 18, 3
DRAGS = {"This airframe's drag": {"k_d": 1.72e-6, "k_z": 2.18e-6}, "RotorPy's drag": {}}
DESCRIPTION = {
    "rate": 50,
    "normaliser": f"{FOLDER.name}/statistics.pkl",
    "observation": [
        {"name": "position_error", "ahead": AHEAD},
        *("velocity", "rotation", "body_rates"),
        {"name": "last_output", "ago": [1, 0]},
    ],
    "action": "body-rates",
    "outputs": ["x", "y", "z", "thrust"],
    "action_scale": SCALE,
    "action_offset": [0, 0, 0, 1],
}
# Amplitudes, frequencies and phases of the circle and of a planar eight, and the same as our tasks.
PATHS = (
    [[1, 1, 0], [0.5, 1, 0]],
    2 * np.pi / np.array([[6, 6, 6], [3.75, 7.5, 7.5]]),
    [[np.pi / 2, 0, 0], [0, 0, 0]],
)
TASKS = CIRCLE, ROOMY | {"task__type": "planar-eight", "task__size": [0.5, 1, 0]}


class RotorPy(VecEnv):
    """Each drone follows a random sinusoid for 6 s, or one of `paths` for good. No code of ours takes part."""

    render_mode = None

    def __init__(self, count, drag, paths=None):
        self.paths, self.rng = paths, np.random.default_rng(0)
        self.params = quad_params | drag | {"k_w": 20}  # its own rate gain is unstable at 50 Hz
        sizes = {"x": 3, "v": 3, "q": 4, "w": 3, "wind": 3, "rotor_speeds": 4}
        self.state = {name: torch.zeros(count, size, dtype=torch.double) for name, size in sizes.items()}
        device = torch.device("cpu")
        batch = BatchedMultirotorParams([self.params] * count, count, device)
        self.sim = BatchedMultirotor(batch, count, self.state, device, "cmd_ctbr", integrator="rk4")
        self.amplitude, self.frequency, self.phase = np.zeros((3, count, 3))
        self.t, self.queue = np.zeros((count, 1)), np.zeros((DELAY + 1, count, 4))
        super().__init__(
            count, gymnasium.spaces.Box(-np.inf, np.inf, (35,)), gymnasium.spaces.Box(-1, 1, (4,))
        )

    def reference(self, ahead=0.0, order=0):
        angle = self.frequency * (self.t + ahead) + self.phase + order * np.pi / 2
        return self.amplitude * self.frequency**order * np.sin(angle)

    def start(self, which):
        shape, rng = (len(which), 3), self.rng
        self.t[which] = self.queue[:, which] = 0
        self.frequency[which] = frequency = rng.uniform(0.4, 2.2, shape)
        self.amplitude[which] = (
            np.minimum(1.2, [2, 2, 1] / frequency**2) * rng.uniform(size=shape) * [1, 1, 0.4]
        )
        self.phase[which] = rng.uniform(0, 7, shape)
        if self.paths:
            self.amplitude[:], self.frequency[:], self.phase[:] = self.paths
        off, drift, turn = (0 if self.paths else size * rng.normal(size=shape) for size in (0.06, 0.15, 0.1))
        self.state["x"][which] = torch.tensor(self.reference()[which] + off)
        self.state["v"][which] = torch.tensor(self.reference(order=1)[which] + drift)
        self.state["q"][which] = torch.tensor(Rotation.from_rotvec(turn + np.zeros(shape)).as_quat())
        self.state["w"][which], self.state["rotor_speeds"][which] = 0, HOVER_SPEED

    def observe(self):
        self.rotation = Rotation.from_quat(self.state["q"].numpy()).as_matrix()
        noises = {"x": 3e-4, "v": 0.01, "w": 0.02}
        position, velocity, rates = (
            self.rng.normal(self.state[name].numpy(), size) for name, size in noises.items()
        )
        errors = [self.reference(ahead) - position for ahead in AHEAD]
        seen = [*errors, velocity, self.rotation.reshape(-1, 9), rates, self.queue[1], self.queue[0]]
        return np.hstack(seen).astype(np.float32)

    def reset(self):
        self.start(np.arange(self.num_envs))
        return self.observe()

    def step_async(self, actions):
        self.queue = np.concatenate([np.clip(actions, -1, 1)[None], self.queue[:-1]])

    def step_wait(self):
        late = torch.tensor(self.queue[-1] * SCALE)
        control = {"cmd_thrust": (1 + late[:, 3:]) * GRAVITY * self.params["mass"], "cmd_w": late[:, :3]}
        self.state, self.t = self.sim.step(self.state, control, DT), self.t + DT
        self.errors, seen = np.linalg.norm(self.state["x"].numpy() - self.reference(), axis=1), self.observe()
        change = np.square(self.queue[0] - self.queue[1]).sum(axis=1)
        rewards = np.exp(-self.errors / 0.1) - 0.3 * change - 0.3 * np.abs(self.rotation[:, 1, 0])
        lost = self.errors > 1
        done = lost | ((self.t[:, 0] > 6) & (self.paths is None))
        infos = [{} for _ in done]
        for index in np.flatnonzero(done):
            infos[index] = {"terminal_observation": seen[index], "TimeLimit.truncated": not lost[index]}
        if done.any():
            self.start(np.flatnonzero(done))
            seen = self.observe()
        return seen, rewards / 10, done, infos

    def expert(self):
        position, velocity, rates = (self.state[name].numpy() for name in "xvw")
        drag = 4 * HOVER_SPEED * self.params["k_d"] / self.params["mass"]
        force = 7 * (self.reference() - position) + 4 * (self.reference(order=1) - velocity)
        force += self.reference(0.2, 2) + drag * self.reference(0.2, 1) + [0, 0, GRAVITY]
        x, y, z = np.einsum("nji,nj->in", self.rotation, force)
        turn = 8 * np.array([-y, x]) / np.linalg.norm(force, axis=1) - 0.3 * rates.T[:2]
        return np.clip(np.column_stack([*turn, -2 * self.rotation[:, 1, 0], z / GRAVITY - 1]) / SCALE, -1, 1)

    def get_attr(self, name, indices=None):
        return [None] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = lambda *_: None


def train(drag):
    env = VecNormalize(drones := RotorPy(256, drag), norm_reward=False)
    options = {"n_steps": 32, "batch_size": 1024, "n_epochs": 4, "gamma": 0.98, "seed": 0}
    learner = PPO("MlpPolicy", env, policy_kwargs={"log_std_init": -2.3}, **options)
    env.reset()
    shown = []
    for _ in range(400):
        shown.append((env.get_original_obs(), drones.expert()))
        env.step(drones.rng.normal(shown[-1][1], 0.12))
    env.training = False
    seen, wanted = (np.vstack(part) for part in zip(*shown, strict=True))
    seen, wanted = torch.tensor(env.normalize_obs(seen)), torch.tensor(wanted, dtype=torch.float32)

    actor = torch.nn.Sequential(learner.policy.mlp_extractor.policy_net, learner.policy.action_net)
    optimiser = torch.optim.Adam(actor.parameters(), 3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 6000)
    for rows in torch.randint(len(seen), (6000, 256)):
        (actor(seen[rows]) - wanted[rows]).square().mean().backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    for acting, rate, steps in (
        (False, 2e-3, 200_000),
        (True, 2e-5, 300_000),
    ):  # the critic first catches up alone
        actor.requires_grad_(acting)
        learner.policy.log_std.requires_grad_(acting)
        learner.lr_schedule = lambda _, rate=rate: rate
        learner.learn(steps, reset_num_timesteps=not acting)
    return learner, env


def errors_there(learner, env, drag):
    drones, errors = RotorPy(2, drag, PATHS), []
    seen = drones.reset()
    for _ in range(round(SECONDS / DT)):
        seen, *_ = drones.step(learner.predict(env.normalize_obs(seen), deterministic=True)[0])
        errors.append(drones.errors)
    return np.sqrt(np.square(errors[round(SETTLED / DT) :]).mean(axis=0))


if __name__ == "__main__":
    torch.set_num_threads(1)
    _tools.header("Trained with", "Path", "RMSE in RotorPy, cm", "RMSE here, cm", "Ratio", "Violations")
    for label, drag in DRAGS.items():
        learner, env = train(drag)
        learner.save(weights := Path(FOLDER.name, "rotorpy.zip"))
        env.save(DESCRIPTION["normaliser"])
        policy = imported(weights, DESCRIPTION)
        for settings, there in zip(TASKS, errors_there(learner, env, drag), strict=True):
            summary, records = flight(controller=policy, task__duration=SECONDS, **settings)
            task = task_of(records, SETTLED)
            here = np.sqrt(np.square(columns(task, "true_") - columns(task, "ref_")).sum(axis=1).mean())
            _tools.row(
                label, settings["task__type"], 100 * there, 100 * here, here / there, summary["violations"]
            )
