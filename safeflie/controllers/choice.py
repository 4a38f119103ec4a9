"""From the `controller` setting to a controller that has been checked on the ground."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from safeflie.controllers.features import preview_steps
from safeflie.controllers.lqr import make_lqr
from safeflie.controllers.pid import Pid
from safeflie.controllers.policy import SHIPPED_POLICY, load_policy
from safeflie.controllers.user import UserController
from safeflie.core.config import Config
from safeflie.core.controller import Controller, ControllerError, Situation
from safeflie.core.drone.model import POSITION, DroneModel
from safeflie.core.errors import InputError
from safeflie.core.files.user_code import is_user_code, load_user_code
from safeflie.tasks.references import Sinusoid


@dataclass(frozen=True)
class Choice:
    controller: Controller
    files: dict[str, bytes] = field(default_factory=dict)  # its weights or source, for the log
    notices: list[str] = field(default_factory=list)


def choose_controller(config: Config, model: DroneModel) -> Choice:
    name = config.controller
    if name == "pid":
        return Choice(Pid(config.pid, model))
    if name == "lqr":
        return Choice(make_lqr(model))
    if is_user_code(name):
        return _users_own(config, model)
    path = SHIPPED_POLICY if name == "policy" else Path(name)
    if not path.suffix and not path.exists():
        raise InputError(
            f"unknown controller '{path.name}': use policy, pid, lqr, a policy file, or FILE.py:NAME"
        )
    policy = load_policy(path)
    notices = policy.check_fits(config, "the shipped policy" if name == "policy" else name)
    return Choice(policy.controller(model), {"policy.safetensors": policy.to_bytes()}, notices)


def _users_own(config: Config, model: DroneModel) -> Choice:
    function, source = load_user_code(config.controller)
    name = Path(config.controller).name
    state = np.zeros(model.dynamics().shape[:2])
    state[:, POSITION] = config.arena.centre
    reference = Sinusoid(config.arena.centre).sample(np.zeros(1 + preview_steps(model.rate)))
    situation = Situation(0.0, state, reference, config.arena.region.bounds)
    looks_ahead = (
        config.filter.enabled and config.filter.objective == "multi-step" and config.filter.lookahead > 1
    )
    trial = UserController(function, model, name)
    try:
        trial.reset()
        trial.propose(situation, 1)
        if looks_ahead:
            trial.check_stateless(situation)
    except ControllerError as error:
        raise InputError(f"tried on the ground, {error}") from None
    # Load it afresh, so that the trial leaves no trace in whatever state it keeps.
    return Choice(
        UserController(load_user_code(config.controller)[0], model, name), {"controller.py": source.encode()}
    )
