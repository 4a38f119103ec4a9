"""Pick the backend that a config names."""

from pathlib import Path

from safeflie.core.config import Config
from safeflie.core.drone.backend import Backend
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import InputError
from safeflie.core.files.user_code import describe, load_user_code
from safeflie.hardware.client import HardwareBackend
from safeflie.hardware.messages import Flight
from safeflie.hardware.mocap import place_obstacles
from safeflie.hardware.radios import target_of

LINK_MODULE = "safeflie.app.session.link_process"


def located(config: Config) -> Config:
    """For a real drone: checked, and with what the lab tells filled in, so that the log stands alone."""
    if not config.on_hardware:
        return config
    target_of(config)
    server = config.crazyswarm2.model_copy(update={"name": config.crazyswarm2.robot})
    return place_obstacles(config.model_copy(update={"crazyswarm2": server}))


def open_backend(config: Config, model: DroneModel, log: Path | None = None) -> Backend:
    """A real drone's guardian plans with `model`, and leaves its own log beside `log`."""
    if config.on_hardware:
        return HardwareBackend(config, LINK_MODULE, Flight(model, log and log.resolve()))
    if not config.on_simulator:
        return _users_simulator(config)
    from safeflie.sim.backend import SimBackend

    return SimBackend(config)


def _users_simulator(config: Config) -> Backend:
    make, _ = load_user_code(config.backend)
    # Checked before it is made, since making it might connect to something.
    if getattr(make, "simulated", None) is not True:
        raise InputError(
            f"{config.backend} must be a class with `simulated = True`. A backend from a file flies with no "
            "preflight, operator's go or guardian, and often faster than real time, so it must never drive a real drone"
        )
    if missing := [
        name for name in ("read", "send", "stop", "close") if not callable(getattr(make, name, None))
    ]:
        raise InputError(f"{config.backend} is no backend: it lacks {', '.join(missing)}")
    try:
        backend: Backend = make(config)
    except Exception as error:
        raise InputError(f"{config.backend} could not be made from the config: {describe(error)}") from None
    return backend
