"""What another filter, or controller, would have said at the states of a recorded flight."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from safeflie.controllers.choice import choose_controller
from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.controller import ControllerError, Situation
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import InputError
from safeflie.core.records.status import Status
from safeflie.flight import recording
from safeflie.flight.recording import AT
from safeflie.flight.setup import make_filter

CHANGEABLE = ("filter", "limits", "arena", "controller", "pid")


def check_changes(changes: Mapping[str, Any]) -> None:
    for key in changes:
        if key.partition(".")[0] not in CHANGEABLE:
            raise InputError(
                f"a replay cannot change {key[:60]}: the flight has been flown. It can change {', '.join(CHANGEABLE)}"
            )


class SecondOpinion:
    """Its answers move nothing: each starts from the recorded state, and so from the command really sent last."""

    def __init__(self, config: Config, model: DroneModel) -> None:
        self._enabled = config.filter.enabled
        self._filter = make_filter(config, model)
        self._controller = choose_controller(config, self._filter.model).controller
        self._limits = self._filter.model.accelerations
        self._time = math.inf

    def answer(self, situation: Situation, row: Array) -> None:
        """Write its proposal, certified input and status over those in `row`."""
        safety, states = self._filter, situation.state[None].copy()
        count = safety.lookahead if self._enabled else 1
        try:
            if situation.time <= self._time:  # a task begins
                self._controller.reset()
                safety.reset()
            self._time = situation.time
            planned = safety.along_plan(states)[0] if count > 1 and safety.config.predict == "plan" else None
            asked = situation._replace(bounds=safety.region.bounds, planned=planned)
            proposals = self._controller.propose(asked, count)
        except ControllerError as error:
            raise InputError(f"{situation.time:.2f} s into the task, {error}") from None
        if self._enabled:
            certified, statuses = safety.certify(states, proposals[None])
            applied, row[AT["status"]] = certified[0], statuses[0]
        else:
            applied, row[AT["status"]] = np.clip(proposals[0], -self._limits, self._limits), Status.UNFILTERED
        recording.note_inputs(row, situation.reference[0], proposals[0], applied, self._limits)
        row[AT["roll_command"] : AT["thrust_command"] + 1] = np.nan  # none was sent
