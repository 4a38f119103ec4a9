"""The model of a simulated drone, identified from flights that excite it to its limits, and cached."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from safeflie import __version__
from safeflie.core.config import Config, override, to_plain
from safeflie.core.drone.model import Authority, DroneModel, cache_model, configured_model, load_model
from safeflie.core.errors import InputError
from safeflie.core.files.places import cache_folder
from safeflie.filters.tube.design import NoTubeError
from safeflie.identification.fitting.axes import with_each
from safeflie.identification.uncalibrated import uncalibrated_model

SHIPPED = Path(__file__).with_name("models")
USUAL_SLEW, NO_SLEW_LIMIT = 40.0, 100.0  # m/s³
# The `sim` keys that the filter is not told of, and those that matter only on the floor.
_HIDDEN = {"mass_error", "markers_mass", "wind", "draught", "fade", "accelerometer_offset"}
_HIDDEN |= {"start", "start_yaw", "floor_slope", "drone_seed"}


def model_for(config: Config) -> DroneModel:
    """The model that a flight with this config plans with."""
    if config.model is None:
        return simulated_model(config) if config.on_simulator else uncalibrated_model(config)
    return configured_model(config.model, config)


def fingerprint(config: Config) -> str:
    """Names all that the identification depends on."""
    lab = config.sim.model_dump(exclude=_HIDDEN, exclude_none=True) | {
        "onboard": config.sim.setting("onboard")
    }
    facts = [
        config.airframe,
        config.rate,
        lab,
        to_plain(config.limits),
        config.filter.slew,
        config.filter.horizon,
        config.mocap.accuracy,
    ]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


def simulated_model(config: Config) -> DroneModel:
    """A slew limit too high for any bound, as in the papers' baseline, gets the usual model with its slew lifted."""
    slew = config.filter.slew
    if slew is not None and slew > USUAL_SLEW:
        if slew < NO_SLEW_LIMIT:
            with suppress(NoTubeError):
                return _identified(config)
        return _lifted(_identified(override(config, {"filter.slew": None})), slew)
    return _identified(config)


def _lifted(model: DroneModel, slew: float) -> DroneModel:
    # With room to spare, so that the tube's share does not bring a limit back.
    lifted = [
        Authority(acceleration=limit, slew=min(slew, 10 * limit * model.rate))
        for limit in model.accelerations
    ]
    caveat = (
        f"filter.slew is past the {model.x.authority.slew:g} m/s³ that the model's bound was measured under, "
        "so the bound may not hold"
    )
    return with_each(model, "authority", lifted).model_copy(update={"caveats": (caveat,)})


def _identified(config: Config) -> DroneModel:
    name = f"{fingerprint(config)}.yaml"
    cached = cache_folder() / "models" / __version__ / name
    for path in *SHIPPED.glob(f"*.{name}"), cached:
        with suppress(InputError):
            return load_model(path)
    from safeflie.identification.simulator.identify import identify_simulator

    usual = type(config.sim)(**config.sim.model_dump(exclude=_HIDDEN))
    model = identify_simulator(config.model_copy(update={"sim": usual}))
    with suppress(OSError):
        cache_model(model, cached)
    return model
