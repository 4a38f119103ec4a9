"""Which of a calibration's three flights comes next, and the config that it is flown with.

The survey finds the drone's mass, lags and resonance. The range flight grows to its limits behind the shaper that those
give. The validation attacks the filter on the model that came of that. Each flight's model says what it `awaits`.
"""

import hashlib
from typing import Literal

from pydantic import AliasChoices, Field

from safeflie.core.config import Config, override
from safeflie.core.config.flight import TaskConfig
from safeflie.core.config.schema import Section
from safeflie.core.drone.model import DroneModel, cache_model, configured_model
from safeflie.core.drone.shaper import CALM_DAMPING
from safeflie.core.errors import InputError
from safeflie.core.files.places import cache_folder
from safeflie.identification.calibration.space import calibration_arena
from safeflie.identification.uncalibrated import uncalibrated_model

Kind = Literal["survey", "range", "proof"]
NAMES = {"survey": "survey", "range": "range", "proof": "validation"}  # as users read what files store
REPORT_FILE = "calibration.json"
UNFINISHED = (
    "the model is from a calibration that is not finished; `safeflie calibrate` with it goes on from there"
)


class Report(Section):
    """What a calibration flight did. Its log holds this as REPORT_FILE."""

    kind: Kind
    finished: bool
    gave_way: bool = False
    """It was ended early by the drone's own errors, rather than by the operator, the battery or a lost link."""
    borne: tuple[float, float, float] | None = None
    """The envelope of the hardest stage that was flown to its end."""
    broken_off: tuple[tuple[float, float], ...] = Field(
        (), validation_alias=AliasChoices("broken_off", "strained")
    )
    """From and to, s, of stages that lie beyond `borne`, so the filter will not repeat them. 0.3.0 wrote `strained`."""

    @property
    def conclusive(self) -> bool:
        """A flight in which the drone gave way has found something too."""
        return self.finished or self.gave_way


def kind_for(model: DroneModel) -> Kind:
    return "survey" if model.awaits is None else "range" if model.awaits == "range" else "proof"


def calibration_config(config: Config) -> Config:
    """The config to fly `Calibration` with. Unless its `model` awaits a flight, the calibration starts afresh."""
    if config.dry_run:
        raise InputError("a dry run cannot calibrate: the drone has to fly")
    known = None if config.model is None else configured_model(config.model, config)
    model = known if known is not None and known.awaits else _survey_model(config, known)
    model = model.model_copy(update={"caveats": ()})
    path = (
        cache_folder()
        / "models"
        / f"calibration-{hashlib.sha256(repr(model).encode()).hexdigest()[:16]}.yaml"
    )
    try:
        cache_model(model, path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; set SAFEFLIE_CACHE") from None
    plain = type(config.filter)(
        objective="one-step", lookahead=1, slew=config.filter.slew, horizon=config.filter.horizon
    )
    arena = calibration_arena(config, model)
    return override(
        config.model_copy(update={"task": TaskConfig(type="hover"), "filter": plain}),
        {
            "model": path,
            "controller": "lqr",
            "arena": {"min": arena.min, "max": arena.max},
            "room": config.resolved_room().model_dump(),
            "log.tag": config.log.tag or "calibration",
        },
    )


def _survey_model(config: Config, known: DroneModel | None) -> DroneModel:
    """With no notch, so that the resonance shows. An earlier model of this drone gives its hover thrust."""
    model = uncalibrated_model(config, None if known is None else known.hover_thrust)
    assert model.shaping is not None
    return model.model_copy(update={"shaping": model.shaping.model_copy(update={"damping": CALM_DAMPING})})
