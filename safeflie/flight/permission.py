"""What a real drone may fly on a model that has not been validated on it, and without a certified filter."""

from safeflie.core.config import Config
from safeflie.core.config.consent import UNFILTERED_NEEDS_CONSENT, Consent
from safeflie.core.config.root import SIMULATOR
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import InputError


def check_consent(config: Config, consent: Consent) -> None:
    if config.on_hardware and not (config.filter.certifies or consent.unfiltered or config.dry_run):
        raise InputError(UNFILTERED_NEEDS_CONSENT)


def check_validated(config: Config, model: DroneModel) -> None:
    """Raise an InputError unless the model is validated, or the config is the baseline's hover."""
    ours = config.filter.enabled and not config.filter.is_users
    if not (config.controller == "lqr" and config.task.type == "hover" and ours):
        require_validated(config, model)


def require_validated(config: Config, model: DroneModel) -> None:
    # The virtual drone's own model was identified from the simulator itself, and not from recorded flights.
    proved = model.proof or (config.drone == SIMULATOR and model.covered is None)
    if not config.on_hardware or config.dry_run or (proved and config.drone in model.drones):
        return
    if config.model is None:
        lack = "it has no `model`"
    elif model.drones and config.drone not in model.drones:
        lack = f"its model is of {', '.join(model.drones)}"
    else:
        lack = "no flight has validated its model on it" + "".join(f" ({caveat})" for caveat in model.caveats)
    name = "the virtual drone, like a real one," if config.drone == SIMULATOR else config.drone
    raise InputError(
        f"{name} may fly only the baseline's hover (`controller: lqr`, `task.type: hover`), because {lack}. "
        "Run `safeflie calibrate`, which measures the drone and then validates the model by attacking it"
    )
