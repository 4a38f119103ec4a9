"""The model of a simulated drone, identified from flights that strain it, and cached."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

import yaml

from safeflie import __version__
from safeflie.core.config import Config, to_plain
from safeflie.core.errors import InputError
from safeflie.core.files import replace_atomically
from safeflie.core.model import DroneModel, load_model
from safeflie.core.places import cache_folder
from safeflie.filters.uncalibrated import uncalibrated_model

SHIPPED = Path(__file__).with_name("models")


def model_for(config: Config) -> DroneModel:
    """The model that a flight with this config plans with."""
    if config.model is None:
        return simulated_model(config) if config.backend == "sim" else uncalibrated_model(config)
    model = load_model(config.model)
    if model.rate != config.rate:
        raise InputError(
            f"{config.model} was identified at {model.rate:g} Hz and its bound holds at that rate only, but the "
            f"loop runs at {config.rate:g} Hz; set rate to {model.rate:g} or identify again"
        )
    return model


def fingerprint(config: Config) -> str:
    """Names all that the identification depends on. Wind and mass error are hidden from the filter."""
    lab = config.sim.model_dump(include={"motor_lag", "latency", "mocap_rate", "mocap_noise"})
    facts = [
        config.airframe,
        config.rate,
        lab,
        to_plain(config.limits),
        config.filter.slew,
        config.filter.horizon,
    ]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


def simulated_model(config: Config) -> DroneModel:
    name = f"{fingerprint(config)}.yaml"
    cached = cache_folder() / "models" / __version__ / name
    for path in SHIPPED / name, cached:
        with suppress(InputError):
            return load_model(path)
    from safeflie.training.strain import identify_simulator

    model = identify_simulator(config)
    with suppress(OSError), replace_atomically(cached) as file:
        file.write(yaml.safe_dump(to_plain(model), sort_keys=False).encode())
    return model
