"""Pick the backend that a config names."""

from pathlib import Path

from safeflie.core.backend import Backend
from safeflie.core.config import Config
from safeflie.core.model import DroneModel
from safeflie.hardware.client import HardwareBackend

LINK_MODULE = "safeflie.app.link_process"


def open_backend(config: Config, model: DroneModel, log: Path | None = None) -> Backend:
    """A real drone's guardian plans with `model`, and leaves its own log beside `log`."""
    if config.backend != "sim":
        flight = {"model": model.model_dump_json(), "log": log and str(log.resolve())}
        return HardwareBackend(config, LINK_MODULE, flight)
    from safeflie.sim.backend import SimBackend

    return SimBackend(config)
