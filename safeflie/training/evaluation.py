"""Judge a policy by a whole flight in pybullet, behind the flight's own filter."""

from contextlib import closing
from typing import Any

import numpy as np

from safeflie.controllers.choice import Choice
from safeflie.controllers.policy import Policy
from safeflie.core.arrays import Array, Records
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
from safeflie.tasks.task import Task, task_for
from safeflie.training.episodes import scored_from
from safeflie.training.twin import matched_to


def simulated(config: Config, model: DroneModel) -> Config:
    """The config of an evaluation: the simulator stands for the drone, and the filter is on."""
    filtered = config.filter.model_copy(update={"enabled": True})
    changes = {"backend": "sim", "dry_run": False, "filter": filtered}
    return matched_to(config, model).model_copy(update=changes)


def fly_task(
    config: Config, model: DroneModel, controller: Policy | Controller, task: Task
) -> tuple[Records, list[str]]:
    """The flight's records, and the names of its faults."""
    config = simulated(config, model)
    if isinstance(controller, Policy):
        controller = controller.controller(
            restrict(model, config.limits.tilt, config.filter.slew), task.rules
        )
    tick = set_up(config, model, Choice(controller)).tick
    tick.request(Assign(task, controller))
    rows: list[Array] = []
    with closing(SimBackend(config)) as backend:
        run_loop(tick, backend, FlyTask(), clocks.lockstep(model.dt), [rows.append])
    return np.array(rows).view(RECORD)[:, 0], [fault.name.lower() for fault in tick.faults]


def scored_steps(records: Records, task: Task) -> Records:
    return records[(records["phase"] == Phase.TASK.value) & (records["task_t"] >= scored_from(task))]


def evaluate(
    config: Config, model: DroneModel, controller: Policy | Controller, task: Task | None = None
) -> dict[str, Any]:
    """The summary of a flight of `task`, by default the config's. Its RMSE and mean error leave out the first lap.

    Its return sums the task's own reward, if there is one.
    """
    task = task or task_for(config)
    records, faults = fly_task(config, model, controller, task)
    flown, scored = records[records["phase"] == Phase.TASK.value], scored_steps(records, task)
    tracking = tracking_metrics(positions_of(scored), columns(scored, "ref_"))
    own = {"return": float(np.nansum(flown["reward"]))} if task.rules.reward else {}
    errors = {key: tracking[key] for key in ("rmse", "mean_error")}
    return summarise(records, model.dt) | own | errors | {"faults": faults}
