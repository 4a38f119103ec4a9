"""Settings of training."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationInfo, field_validator

from safeflie.core.config.schema import Section, built_in_or_code

Widths = Annotated[tuple[Annotated[int, Field(ge=1, le=1024)], ...], Field(min_length=1, max_length=6)]

_BUILT_IN = {"reward": ("task", "precise", "paper"), "reference": ("task", "random"), "filter": ("tube",)}


class StartConfig(Section):
    around: Literal["reference", "arena"] = "reference"
    """Start near a random point of the reference, or anywhere in the arena."""
    distance: float = Field(0.15, ge=0, le=100)
    """The most by which a start misses the reference along each axis, m."""
    speed: float = Field(0.3, ge=0, le=10)
    """The most by which its velocity differs from the reference's, or around the arena from rest, m/s."""
    at_rest: float = Field(0.2, ge=0, le=1)
    """The share of episodes that begin as a flight does: from a hover, with the reference ramping in."""


class RandomisationConfig(Section):
    mass: float = Field(0.04, ge=0, le=0.5)
    """Each simulated drone's mass differs by up to this fraction."""
    motor_lag: float = Field(0.05, ge=0, le=0.9)
    """And its motors' time constant by up to this fraction."""
    drag: float = Field(0.05, ge=0, le=1)
    """And its drag by up to this fraction."""
    latency: float = Field(0.0, ge=0, le=0.04)
    """And its latency by up to this, s."""
    wind: float = Field(0.2, ge=0, le=5)
    """And its wind by up to this along x and y, m/s."""
    obstacles: float = Field(0.0, ge=0, le=100)
    """Between episodes, each obstacle is placed up to this far from its centre along x and y, m."""


class PpoConfig(Section):
    environments: int = Field(32, ge=1, le=1024)
    """Drones that fly at once."""
    rollout: int = Field(32, ge=2, le=4096)
    """Steps of each between updates."""
    epochs: int = Field(4, ge=1, le=100)
    """Passes over each rollout."""
    batch: int = Field(256, ge=2, le=1 << 20)
    """Steps in one gradient."""
    learning_rate: float = Field(3e-3, gt=0, le=1)
    """At the start. It falls to nothing by the end of the run."""
    discount: float = Field(0.98, gt=0, lt=1)
    """What a reward is worth one step earlier."""
    gae: float = Field(0.92, ge=0, le=1)
    """λ of the advantage estimate."""
    clip: float = Field(0.2, gt=0, le=1)
    """How far an update may move an action's probability, as a fraction."""
    noise: float = Field(0.7, gt=0, le=10)
    """Standard deviation of exploration at the start, as a fraction of the acceleration limits."""
    final_noise: float = Field(0.15, gt=0, le=10)
    """Its size is learnt, under a ceiling that falls to this by the end, so the policy ends up fit to fly without."""


class SacConfig(Section):
    environments: int = Field(8, ge=1, le=1024)
    """Drones that fly at once, in simulation."""
    updates: float = Field(0.5, gt=0, le=50)
    """Gradient steps for each step flown, in simulation."""
    batch: int = Field(128, ge=2, le=1 << 16)
    """Steps in one gradient."""
    learning_rate: float = Field(1e-3, gt=0, le=1)
    """Of the critics."""
    policy_learning_rate: float = Field(3e-4, gt=0, le=1)
    """At the start. It falls to a tenth by the end of the run."""
    discount: float = Field(0.98, gt=0, lt=1)
    """What a reward is worth one step earlier."""
    returns: int = Field(8, ge=1, le=50)
    """Steps of real reward in each of the critics' targets."""
    memory: int = Field(200_000, ge=1000, le=2_000_000)
    """Steps kept for replay."""
    warm_up: int = Field(500, ge=0)
    """Gradient steps for the critics alone, before the policy moves."""
    noise: float = Field(0.2, gt=0, le=10)
    """The standard deviation of exploration that the temperature aims at, as a fraction of the limits."""
    persistence: float = Field(0.85, ge=0, lt=1)
    """Correlation of the noise from step to step. The slew limit and the lags would erase white noise."""


class GradientConfig(Section):
    updates: float = Field(0.04, gt=0, le=50)
    """Gradient steps for each step flown, at most: the learner never takes longer than the flight."""
    batch: int = Field(24, ge=1, le=4096)
    """Stretches of flight in one gradient."""
    learning_rate: float = Field(4e-3, gt=0, le=1)
    """At the start, and a quarter of that on top of a policy. It falls to nothing by the end of the run."""
    noise: float = Field(0.05, gt=0, le=10)
    """Standard deviation of exploration, as a fraction of the acceleration limits."""


class DeviceConfig(Section):
    learner: Literal["gradient", "sac"] = "gradient"
    """Gradients through a model that the flight corrects, or SAC. A reward of your own always takes SAC."""
    minutes: float = Field(6.0, gt=0, le=1440)
    """Time in the air, over all batteries."""
    episode: float = Field(15.0, ge=1, le=600)
    """Length of an episode, s."""
    updates: float = Field(1.5, gt=0, le=50)
    """SAC's gradient steps for each step flown, at most: the learner never takes longer than the flight."""
    trial_every: int = Field(4, ge=2, le=1000)
    """Every so many episodes, one is flown without noise. These trials choose the best policy."""
    collapse: float = Field(2.0, gt=1)
    """A trial whose RMSE is this many times the best one's rolls the policy back to the best."""


class TrainConfig(Section):
    algorithm: Literal["ppo", "sac"] = "ppo"
    """The learner in simulation."""
    steps: int | None = Field(None, ge=1, le=10**10)
    """Steps to fly in simulation. By default 400,000 for PPO and 40,000 for SAC."""
    target_rmse: float | None = Field(None, gt=0)
    """In simulation, stop at the first evaluation that is at least this good, m."""
    filter_actions: bool = True
    """Fly the certified action in place of the proposed one."""
    correction_penalty: float = Field(0.2, ge=0, le=1e6)
    """α: the reward loses α |correction|², with the correction as a fraction of the input's range."""
    safe_reset: bool = True
    """Begin episodes only from starts that the filter can certify."""
    violation_penalty: float = Field(0.0, ge=0, le=1e6)
    """β: the reward loses this at each step outside a limit."""
    lookahead: int | None = Field(None, ge=1, le=50)
    """M of the filter in simulated training. By default the flight's, or 1 where no network can be asked ahead."""
    reward: str = "task"
    """task (its own, or else precise), precise, paper (exp(-2 |error|²)) or FILE.py:NAME."""
    smoothness: float = Field(0.01, ge=0, le=1e3)
    """The precise reward loses this for each (m/s²)² by which a command differs from the one before."""
    reference: str = "task"
    """task, random (a new smooth path each episode) or FILE.py:NAME."""
    filter: str = "tube"
    """tube, or a safety filter of your own as FILE.py:NAME, in simulation."""
    episode: float = Field(5.0, ge=0.2, le=120)
    """Length of a simulated episode, s."""
    stray: float | None = Field(0.25, gt=0)
    """An episode is cut short when the drone is this much further from the reference than at its start, m."""
    hidden: Widths = (64, 64)
    """Widths of the networks' hidden layers."""
    initial_policy: Path | None = None
    """A policy file to learn a correction to, `policy` for the shipped one, or `lqr`. By default, from scratch."""
    evaluations: int = Field(10, ge=1, le=10_000)
    """How many times in a run the policy is flown in pybullet, behind the filter."""
    keep: Literal["best", "last"] = "best"
    """Which evaluated policy is written: the one with the least RMSE, or the last. With your own reward, the last."""
    start: StartConfig = StartConfig()
    randomise: RandomisationConfig = RandomisationConfig()
    ppo: PpoConfig = PpoConfig()
    sac: SacConfig = SacConfig()
    gradient: GradientConfig = GradientConfig()
    device: DeviceConfig = DeviceConfig()

    @field_validator("reward", "reference", "filter")
    @classmethod
    def _built_in_or_code(cls, value: str, info: ValidationInfo) -> str:
        return built_in_or_code(value, _BUILT_IN[str(info.field_name)])

    @property
    def total_steps(self) -> int:
        return self.steps or (400_000 if self.algorithm == "ppo" else 40_000)
