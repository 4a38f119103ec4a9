"""The modifications as Gymnasium wrappers, for any environment that offers a safety filter.

The environment needs `certify(action)`, which returns the certified action and the size of the correction, and
`can_certify()`, which says whether the state that it was just reset to is safe.
"""

from typing import Any, SupportsFloat

from gymnasium import Env, Wrapper
from gymnasium.utils import RecordConstructorArgs

from safeflie.training.environment import certified_start, penalised

Step = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]


class FilterActions(Wrapper, RecordConstructorArgs):
    """Applies the certified action. `info` gains `certified_action` and `correction`."""

    filters_actions = True

    def __init__(self, env: Env) -> None:
        RecordConstructorArgs.__init__(self)
        Wrapper.__init__(self, env)
        if env.has_wrapper_attr("penalises_corrections"):
            raise ValueError(
                "put PenaliseCorrections outside FilterActions: inside, it would see no correction"
            )
        self._certify = env.get_wrapper_attr("certify")

    def step(self, action: Any) -> Step:
        certified, correction = self._certify(action)
        observation, reward, terminated, truncated, info = self.env.step(certified)
        info = info | {"certified_action": certified, "correction": correction}
        return observation, reward, terminated, truncated, info


class PenaliseCorrections(Wrapper, RecordConstructorArgs):
    """Takes α · correction² off the reward. Without FilterActions inside it, the filter is asked but not obeyed."""

    penalises_corrections = True

    def __init__(self, env: Env, alpha: float = 1.0) -> None:
        RecordConstructorArgs.__init__(self, alpha=alpha)
        Wrapper.__init__(self, env)
        self._alpha = alpha
        self._certify = None if env.has_wrapper_attr("filters_actions") else env.get_wrapper_attr("certify")

    def step(self, action: Any) -> Step:
        asked = {} if self._certify is None else {"correction": self._certify(action)[1]}
        observation, reward, terminated, truncated, info = self.env.step(action)
        reward = penalised(float(reward), (info | asked)["correction"], self._alpha)
        return observation, reward, terminated, truncated, info | asked


class PenaliseViolations(Wrapper, RecordConstructorArgs):
    """Takes β off the reward at each step whose `info["violation"]` is true."""

    def __init__(self, env: Env, beta: float) -> None:
        RecordConstructorArgs.__init__(self, beta=beta)
        Wrapper.__init__(self, env)
        self._beta = beta

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        reward = penalised(float(reward), 0, 0, info["violation"], self._beta)
        return observation, reward, terminated, truncated, info


class SafeReset(Wrapper, RecordConstructorArgs):
    """Resets again until the filter can certify the start. `info` gains `rejected_starts`."""

    def __init__(self, env: Env) -> None:
        RecordConstructorArgs.__init__(self)
        Wrapper.__init__(self, env)
        self._can_certify = env.get_wrapper_attr("can_certify")

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        seeds = iter([seed])  # seeding every try would draw the same start for ever
        (observation, info), rejected = certified_start(
            lambda: self.env.reset(seed=next(seeds, None), options=options), lambda _: self._can_certify()
        )
        return observation, info | {"rejected_starts": rejected}
