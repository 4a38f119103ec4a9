"""Train Stable-Baselines3's PPO through the safety filter, and make a policy file of it.

python examples/stable_baselines.py [STEPS]
safeflie import-policy sb3.zip --describe gymnasium --out sb3.safetensors
safeflie fly --controller sb3.safetensors
"""

import sys

import gymnasium
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

from safeflie.training.wrappers import FilterActions, PenaliseCorrections, SafeReset


def make_env() -> gymnasium.Env:
    env = gymnasium.make("safeflie.training.gym:SafeflieBare-v0")
    env = PenaliseCorrections(FilterActions(SafeReset(env)), alpha=0.1)
    return gymnasium.wrappers.TransformReward(env, lambda reward: 0.05 * reward)  # returns of about one


if __name__ == "__main__":
    envs = DummyVecEnv([make_env] * 8)  # the observations are scaled already
    model = PPO(
        "MlpPolicy",
        envs,
        n_steps=128,
        batch_size=256,
        n_epochs=4,
        gamma=0.98,
        learning_rate=lambda remaining: 2e-3 * max(remaining, 0),
        policy_kwargs={"log_std_init": -0.4},
        seed=0,
    )
    model.learn(int(sys.argv[1]) if len(sys.argv) > 1 else 200_000)
    model.save("sb3.zip")
