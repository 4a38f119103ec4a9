"""`safeflie.train`: a training run from Python."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from safeflie.app.session.flying import fly_mission
from safeflie.core.config import Config
from safeflie.training import simulation
from safeflie.training.device.flights import train_on_device
from safeflie.training.progress import Progress


def train(
    config: Config,
    out: Path | str,
    *,
    resume: bool = False,
    on_device: bool = False,
    on_progress: Callable[[Progress], None] = lambda row: None,
) -> dict[str, Any]:
    """Train as `config.train` says, write `out`/policy.safetensors, and return what `train --json` prints.

    `on_device` flies once, as `fly` does. `on_progress` gets each row of a simulated run's curve.
    """
    if on_device:
        return train_on_device(config, Path(out), resume, fly_mission)
    return simulation.train(config, Path(out), resume, on_progress, parallel=(os.cpu_count() or 1) > 1)
