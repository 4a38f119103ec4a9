"""What earlier releases wrote, in today's keys.

Logs, policies, checkpoints, runs and studies all store a config or some of its sections, and each is read through
`migrate`. They store every key, so a key that one lacks is younger than the file, and no version number is needed.
"""

from collections.abc import Collection, Mapping
from typing import Any

from safeflie.core.config.sim import LABS

# Today's dotted key: its value in a stored file that lacks it. For a default that has changed, and for a new key
# whose default is not how earlier releases behaved.
FORMERLY: dict[str, Any] = {
    "filter.decay": 0.85,
    "train.device.learner": "sac",
    "train.lookahead": 1,
    "train.ppo.noise": 0.4,
    "train.ppo.final_noise": 0.1,
    "train.reward": "precise",
    "pid.kp": 10.0,
    "pid.kd": 4.5,
    "mocap.accuracy": 0.0,
    "sim.lab": "ideal",
    "sim.motor_lag": 0.07,
    "sim.jitter": 0.0,
    "sim.loss": 0.0,
    "sim.fade": 0.0,
}


def migrate(stored: Mapping[str, Any], sections: Collection[str] | None = None) -> dict[str, Any]:
    """A stored config as plain, nested data. If only some top-level keys are a config's, `sections` names them."""
    data = _copied(stored)
    if (
        isinstance(sim := data.get("sim"), dict) and "lab" not in sim
    ):  # these were defaults, and are now the lab's
        sim |= {key: None for key, value in LABS["ideal"].items() if sim.get(key) == value}
    for key, value in FORMERLY.items():
        if sections is None or key.partition(".")[0] in sections:
            _offer(data, key, value)
    return data


def _copied(section: Mapping[str, Any]) -> dict[str, Any]:
    return {key: _copied(value) if isinstance(value, Mapping) else value for key, value in section.items()}


def _offer(section: Any, key: str, value: Any) -> None:
    """Give the key this value, unless it has one or its section is unset."""
    name, dot, rest = key.partition(".")
    if isinstance(section, dict):
        below = section.setdefault(name, {} if dot else value)
        if dot:
            _offer(below, rest, value)
