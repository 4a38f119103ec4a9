"""Judge a policy by a whole flight in pybullet, behind the flight's own filter."""

from contextlib import closing
from typing import Any

import numpy as np

from safeflie.controllers.choice import Choice
from safeflie.controllers.policy import Policy
from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.controller import Controller
from safeflie.core.drone.envelope import restrict
from safeflie.core.drone.model import DroneModel
from safeflie.core.records.fields import RECORD, Phase, columns
from safeflie.core.records.metrics import tracking_metrics
from safeflie.core.records.summary import positions_of, summarise
from safeflie.flight import clocks
from safeflie.flight.loop import run_loop
from safeflie.flight.missions import FlyTask
from safeflie.flight.requests import Assign
from safeflie.flight.setup import set_up
from safeflie.sim.backend import SimBackend
from safeflie.tasks.task import Task
from safeflie.training.episodes import scored_from


def evaluate(
    config: Config, model: DroneModel, controller: Policy | Controller, task: Task | None = None
) -> dict[str, Any]:
    """The summary of a flight of `task`, by default the config's. Its RMSE and mean error leave out the first lap."""
    filtered = config.filter.model_copy(update={"enabled": True})
    config = config.model_copy(update={"backend": "sim", "dry_run": False, "filter": filtered})
    if isinstance(controller, Policy):
        controller = controller.controller(restrict(model, config.limits.tilt, config.filter.slew))
    tick = set_up(config, model, Choice(controller)).tick
    if task is not None:
        tick.request(Assign(task, tick.controller))
    rows: list[Array] = []
    with closing(SimBackend(config)) as backend:
        run_loop(tick, backend, FlyTask(), clocks.lockstep(model.dt), [rows.append])
    records = np.array(rows).view(RECORD)[:, 0]
    scored = records[(records["phase"] == Phase.TASK.value) & (records["task_t"] >= scored_from(tick.task))]
    tracking = tracking_metrics(positions_of(scored), columns(scored, "ref_"))
    return summarise(records, model.dt) | {
        "rmse": tracking["rmse"],
        "mean_error": tracking["mean_error"],
        "faults": [fault.name.lower() for fault in tick.faults],
    }
