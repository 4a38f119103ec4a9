"""Pick the backend that a config names."""

from safeflie.core.backend import Backend
from safeflie.core.config import Config
from safeflie.core.errors import InputError


def open_backend(config: Config) -> Backend:
    if config.backend != "sim":
        raise InputError(f"backend {config.backend} is not available")
    from safeflie.sim.backend import SimBackend

    return SimBackend(config)
