"""Settings of training."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationInfo, field_validator

from safeflie.core.config.schema import Section, built_in_or_code

Widths = Annotated[tuple[Annotated[int, Field(ge=1, le=1024)], ...], Field(min_length=1, max_length=6)]

_BUILT_IN = {"reward": ("task", "precise", "paper"), "reference": ("task", "random"), "filter": ("tube",)}


class StartConfig(Section):
    around: Literal["reference", "arena"] = "reference"
    """Where random starts lie."""
    distance: float = Field(0.15, ge=0, le=100)
    """Each axis's largest offset from the reference, m."""
    speed: float = Field(0.3, ge=0, le=10)
    """The same for velocity, m/s; around the arena, from rest."""
    at_rest: float = Field(0.2, ge=0, le=1)
    """The share that ramp in from a hover, as flights do."""


class RandomisationConfig(Section):
    mass: float = Field(0.04, ge=0, le=0.5)
    """Each drone's largest relative error."""
    motor_lag: float = Field(0.05, ge=0, le=0.9)
    """The same for its motors."""
    drag: float = Field(0.05, ge=0, le=1)
    """The same for its drag."""
    latency: float = Field(0.0, ge=0, le=0.04)
    """Its largest error, s."""
    wind: float = Field(0.2, ge=0, le=5)
    """The most along x and y, m/s."""
    obstacles: float = Field(0.0, ge=0, le=100)
    """Their largest shift along x and y, each episode, m."""


class PpoConfig(Section):
    environments: int = Field(32, ge=1, le=1024)
    """Drones at once."""
    rollout: int = Field(32, ge=2, le=4096)
    """Steps of each between updates."""
    epochs: int = Field(4, ge=1, le=100)
    """Passes over each rollout."""
    batch: int = Field(256, ge=2, le=1 << 20)
    """Steps in one gradient."""
    learning_rate: float = Field(3e-3, gt=0, le=1)
    """Initial; it falls to zero."""
    discount: float = Field(0.98, gt=0, lt=1)
    """For each step."""
    gae: float = Field(0.92, ge=0, le=1)
    """λ of the advantage estimate."""
    clip: float = Field(0.2, gt=0, le=1)
    """An update's limit on relative change in probability."""
    noise: float = Field(0.7, gt=0, le=10)
    """Exploration's initial standard deviation, over the acceleration limits."""
    final_noise: float = Field(0.15, gt=0, le=10)
    """The noise is learnt, under a ceiling that falls to this."""


class SacConfig(Section):
    environments: int = Field(8, ge=1, le=1024)
    """Simulated drones at once."""
    updates: float = Field(0.5, gt=0, le=50)
    """Gradient steps for each simulated step."""
    batch: int = Field(128, ge=2, le=1 << 16)
    """Steps in one gradient."""
    learning_rate: float = Field(1e-3, gt=0, le=1)
    """Of the critics."""
    policy_learning_rate: float = Field(3e-4, gt=0, le=1)
    """Initial; it falls to a tenth."""
    discount: float = Field(0.98, gt=0, lt=1)
    """For each step."""
    returns: int = Field(8, ge=1, le=50)
    """Steps of reward in a critic's target."""
    memory: int = Field(200_000, ge=1000, le=2_000_000)
    """Steps kept for replay."""
    warm_up: int = Field(500, ge=0)
    """Initial gradient steps for the critics alone."""
    noise: float = Field(0.2, gt=0, le=10)
    """The standard deviation that the temperature aims at, over the limits."""
    persistence: float = Field(0.85, ge=0, lt=1)
    """The noise's correlation between steps; lags would erase white noise."""


class GradientConfig(Section):
    updates: float = Field(0.04, gt=0, le=50)
    """The most gradient steps for each step flown, time permitting."""
    batch: int = Field(24, ge=1, le=4096)
    """Stretches of flight in one gradient."""
    learning_rate: float = Field(4e-3, gt=0, le=1)
    """Initial, or a quarter of it from a policy; it falls to zero."""
    noise: float = Field(0.05, gt=0, le=10)
    """Exploration's standard deviation, over the acceleration limits."""


class DeviceConfig(Section):
    learner: Literal["gradient", "sac"] = "gradient"
    """Gradients go through a model that the flight corrects. Your own reward takes SAC."""
    minutes: float = Field(6.0, gt=0, le=1440)
    """Aloft, over all batteries."""
    episode: float = Field(15.0, ge=1, le=600)
    """Length of an episode, s."""
    updates: float = Field(1.5, gt=0, le=50)
    """SAC's most gradient steps for each step flown, time permitting."""
    trial_every: int = Field(4, ge=2, le=1000)
    """Episodes between the noiseless trials that choose the best policy."""
    collapse: float = Field(2.0, gt=1)
    """A trial with this many times the best RMSE restores the best policy."""


class TrainConfig(Section):
    algorithm: Literal["ppo", "sac"] = "ppo"
    """The learner in simulation."""
    steps: int | None = Field(None, ge=1, le=10**10)
    """In simulation. Unset, 400,000 for PPO and 40,000 for SAC."""
    target_rmse: float | None = Field(None, gt=0)
    """Simulated training stops at an evaluation this good, m."""
    filter_actions: bool = True
    """Fly the certified action."""
    correction_penalty: float = Field(0.2, ge=0, le=1e6)
    """α: the reward loses α (correction / input range)²."""
    safe_reset: bool = True
    """Use only certifiable starts."""
    violation_penalty: float = Field(0.0, ge=0, le=1e6)
    """β, lost at each step outside a limit."""
    lookahead: int | None = Field(None, ge=1, le=50)
    """M in simulated training. Unset, the flight's, or 1 if no network can look ahead."""
    reward: str = "task"
    """task (its own, or else precise), precise, paper (exp(-2 |error|²)) or FILE.py:NAME."""
    smoothness: float = Field(0.01, ge=0, le=1e3)
    """The precise reward's loss for each (m/s²)² of change in command."""
    reference: str = "task"
    """task, random (a new smooth path each episode) or FILE.py:NAME."""
    filter: str = "tube"
    """tube or FILE.py:NAME, in simulation."""
    episode: float = Field(5.0, ge=0.2, le=120)
    """In simulation, s."""
    stray: float | None = Field(0.25, gt=0)
    """An episode ends once its error has grown by this, m."""
    hidden: Widths = (64, 64)
    """The hidden layers' widths."""
    initial_policy: Path | None = None
    """Learn a correction to this: a policy file, `policy` or `lqr`."""
    evaluations: int = Field(10, ge=1, le=10_000)
    """Filtered flights in pybullet, in a run."""
    keep: Literal["best", "last"] = "best"
    """The policy written; best is by RMSE. Your own reward keeps the last."""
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
