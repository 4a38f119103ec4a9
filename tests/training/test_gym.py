import runpy
import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from safeflie.controllers.importing.convert import import_policy
from safeflie.core.config import load_config
from safeflie.training.evaluation import evaluate
from safeflie.training.gym import DroneEnv
from safeflie.training.wrappers import FilterActions, PenaliseCorrections, PenaliseViolations, SafeReset


@pytest.mark.parametrize("name", ["Safeflie-v0", "SafeflieBare-v0"])
def test_gymnasiums_checker_passes_without_a_warning(name):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", ".*is different from the unwrapped version")
        check_env(gymnasium.make(f"safeflie.training.gym:{name}"))


def ram(env, steps=150):
    env.reset(seed=1)
    rewards, infos = [], []
    for _ in range(steps):
        _, reward, terminated, truncated, info = env.step(np.ones(3))
        rewards.append(reward)
        infos.append(info)
        if terminated or truncated:
            env.reset()
    return np.array(rewards), {key: np.array([info[key] for info in infos]) for key in infos[0]}


def test_each_wrapper_makes_its_own_modification():
    bare = SafeReset(DroneEnv())
    plain, unfiltered = ram(bare)
    filtered_rewards, filtered = ram(FilterActions(bare))
    assert unfiltered["violation"].any()
    assert not filtered["violation"].any()
    both, _ = ram(PenaliseCorrections(FilterActions(bare), 2.0))
    assert both == pytest.approx(filtered_rewards - 2 * filtered["correction"] ** 2)
    asked_only, asked = ram(PenaliseCorrections(bare, 2.0))
    assert asked["correction"].max() > 0.3
    assert asked_only == pytest.approx(plain - 2 * asked["correction"] ** 2)
    assert ram(PenaliseViolations(bare, 3.0))[0] == pytest.approx(plain - 3 * unfiltered["violation"])


def test_a_penalty_that_could_see_no_correction_is_refused():
    with pytest.raises(ValueError, match="outside FilterActions"):
        FilterActions(PenaliseCorrections(DroneEnv()))


def test_the_wrappers_serve_any_environment_with_a_filter():
    class Pendulum(gymnasium.Wrapper):
        def certify(self, action):
            return np.clip(action, -0.5, 0.5), float(max(abs(action[0]) - 0.5, 0))

        def can_certify(self):
            return abs(self.unwrapped.state[0]) < 0.1

    env = PenaliseCorrections(FilterActions(SafeReset(Pendulum(gymnasium.make("Pendulum-v1")))))
    observation, info = env.reset(seed=0)
    assert info["rejected_starts"] > 0
    assert abs(observation[1]) < 0.1
    assert env.step(np.array([2.0]))[4]["correction"] == 1.5
    assert env.unwrapped.last_u == 0.5


def test_the_vector_environment_is_the_single_one_many_times():
    single, vector = (
        gymnasium.make("Safeflie-v0"),
        gymnasium.make_vec("Safeflie-v0", 1, autoreset_mode="SameStep"),
    )
    assert np.array_equal(single.reset(seed=3)[0], vector.reset(seed=3)[0][0])
    ends = 0
    for action in np.random.default_rng(0).uniform(-1, 1, (300, 3)):
        observation, reward, terminated, truncated, _ = single.step(action)
        observations, rewards, _, cut, info = vector.step(action[None])
        assert (reward, truncated) == (pytest.approx(rewards[0]), cut[0])
        if terminated or truncated:
            assert observation == pytest.approx(info["final_obs"][0])
            observation, ends = single.reset()[0], ends + 1
        assert observation == pytest.approx(observations[0])
    assert ends > 1


@pytest.mark.parametrize(("name", "safe"), [("Safeflie-v0", True), ("SafeflieBare-v0", False)])
def test_vector_environments_work_with_gymnasiums_wrappers(name, safe):
    env = gymnasium.wrappers.vector.RecordEpisodeStatistics(
        gymnasium.make_vec(name, 4, settings=["train.episode=1"])
    )
    env.reset(seed=0)
    steps = [env.step(np.ones((4, 3))) for _ in range(60)]
    assert all(step[0] in env.observation_space for step in steps)
    assert any(step[4]["violation"].any() for step in steps) != safe
    assert len(env.return_queue) >= 4


def test_the_vector_environment_resets_as_gymnasiums_own_and_takes_its_normalisers():
    wrappers = gymnasium.wrappers.vector
    bare = gymnasium.make_vec("Safeflie-v0", 3, settings=["train.episode=0.2", "train.stray=null"])
    env = wrappers.NormalizeReward(wrappers.NormalizeObservation(wrappers.ClipAction(bare)))
    env.reset(seed=0)
    _, rewards, _, truncated, _ = map(
        np.array, zip(*(env.step(np.zeros((3, 3))) for _ in range(22)), strict=True)
    )
    assert (
        np.flatnonzero(truncated.all(axis=1)).tolist()
        == np.flatnonzero(truncated.any(axis=1)).tolist()
        == [9, 20]
    )
    assert np.flatnonzero((rewards == 0).all(axis=1)).tolist() == [10, 21]


def test_a_task_in_one_file_gives_the_spaces_the_reward_and_the_end():
    task = Path(__file__).parents[2] / "examples" / "my_task.py"
    env = gymnasium.make("Safeflie-v0", settings=[f"task.type={task}:Sway", "train.correction_penalty=0"])
    assert (env.observation_space.shape, env.action_space.shape) == ((17,), (3,))
    env.reset(seed=0)
    observation, reward, *_ = env.step(np.zeros(3))
    assert reward == pytest.approx(np.exp(-2 * np.linalg.norm(observation[:3])), rel=1e-4)


@pytest.mark.parametrize("action", [[0, 0], [0, np.nan, 0]])
def test_a_bad_action_is_refused(action):
    env = FilterActions(DroneEnv())
    env.reset(seed=0)
    with pytest.raises(ValueError, match="finite actions of shape"):
        env.step(action)


def test_the_stable_baselines_example_trains_a_policy_that_flies(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["stable_baselines.py", "1024"])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "stable_baselines.py"), run_name="__main__")
    config = load_config(settings=["task.duration=2"])
    policy = import_policy(tmp_path / "sb3.zip", "gymnasium", config, model)
    flight = evaluate(config, model, policy)
    assert (flight["violations"], flight["task_steps"], policy.info.interface) == (0, 100, None)
