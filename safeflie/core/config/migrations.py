"""What earlier releases wrote, in today's keys.

Logs, policies, checkpoints, runs and studies all store a config or some of its sections, and each is read through
`migrate`. They store every key, so a key that one lacks is younger than the file, and no version number is needed.
"""

from collections.abc import Collection, Mapping
from copy import deepcopy
from typing import Any

from safeflie.core.config.sim import LABS
from safeflie.core.errors import InputError

# Old dotted key, of a value or a whole section: its name today. Users' configs may go on using the old one.
RENAMED: dict[str, str] = {}

# Dotted key: what to do instead. It is dropped from what we stored, and refused in a user's config.
REMOVED: dict[str, str] = {}

# Today's dotted key: its value in a stored file that lacks it. For a default that has changed, and for a new key
# whose default is not how earlier releases behaved.
FORMERLY: dict[str, Any] = {
    "filter.decay": 0.85,
    "train.device.learner": "sac",
    "train.lookahead": 1,
    "train.ppo.noise": 0.4,
    "train.ppo.final_noise": 0.1,
    "train.reward": "precise",
    "sim.lab": "ideal",
    "sim.motor_lag": 0.07,
    "sim.jitter": 0.0,
    "sim.loss": 0.0,
    "sim.fade": 0.0,
}


def migrate(stored: Mapping[str, Any], sections: Collection[str] | None = None) -> dict[str, Any]:
    """A stored config as plain, nested data. If only some top-level keys are a config's, `sections` names them."""
    data = _renamed(stored)
    for key in REMOVED:
        _take(data, key)
    if (
        isinstance(sim := data.get("sim"), dict) and "lab" not in sim
    ):  # these were defaults, and are now the lab's
        sim |= {key: None for key, value in LABS["ideal"].items() if sim.get(key) == value}
    for key, value in FORMERLY.items():
        if sections is None or key.partition(".")[0] in sections:
            _offer(data, key, deepcopy(value))
    return data


def in_todays_keys(given: Mapping[str, Any], source: str) -> dict[str, Any]:
    """A user's nested settings. What they leave out takes today's default."""
    data = _renamed(given)
    for key, advice in REMOVED.items():
        if _take(data, key):
            raise InputError(f"{source}: '{key}' is no longer a setting; {advice}")
    return data


def _renamed(settings: Mapping[str, Any]) -> dict[str, Any]:
    data = _copied(settings)
    for old, new in RENAMED.items():
        for value in _take(data, old):
            _offer(data, new, value)
    return data


def _copied(section: Mapping[str, Any]) -> dict[str, Any]:
    return {key: _copied(value) if isinstance(value, Mapping) else value for key, value in section.items()}


def _take(section: Any, key: str) -> list[Any]:
    """Remove the key's value, and return it as a list of one, or of none if there was none."""
    name, dot, rest = key.partition(".")
    if not isinstance(section, dict) or name not in section:
        return []
    if not dot:
        return [section.pop(name)]
    taken = _take(section[name], rest)
    if taken and not section[name]:
        del section[name]
    return taken


def _offer(section: Any, key: str, value: Any) -> None:
    """Give the key this value, unless it has one or its section is unset."""
    name, dot, rest = key.partition(".")
    if isinstance(section, dict):
        below = section.setdefault(name, {} if dot else value)
        if dot:
            _offer(below, rest, value)
