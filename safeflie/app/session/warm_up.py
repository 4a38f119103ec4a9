"""Flies briefly in simulation, so that no kernel is compiled or loaded while a real flight is in the air."""

from contextlib import closing

import numpy as np

from safeflie.controllers.choice import at_a_hover
from safeflie.controllers.user import load_kernels
from safeflie.core.config import Config
from safeflie.core.drone.model import DroneModel
from safeflie.core.geometry.obstacles import Obstacle
from safeflie.core.geometry.region import Region
from safeflie.flight import clocks
from safeflie.flight.guardian import baseline_only
from safeflie.flight.loop import run_loop
from safeflie.flight.missions import FlyTask
from safeflie.flight.route import Roadmap
from safeflie.flight.setup import set_up
from safeflie.flight.tick import Tick
from safeflie.identification.simulator.model import model_for
from safeflie.sim.backend import SimBackend, drone_of
from safeflie.sim.bare_world import BareWorld


def warm_up(config: Config, model: DroneModel) -> None:
    """The default drone flies, on its own model: on a real drone's, the simulated one might never leave the floor."""
    short = baseline_only(Config())
    tick = set_up(short, model_for(short)).tick
    world = None if config.on_simulator else BareWorld(drone_of(short))  # only our simulator needs pybullet
    with closing(SimBackend(short, world)) as backend:
        run_loop(tick, backend, FlyTask(), clocks.lockstep(tick.model.dt))
    tick.filter.planned_path(tick.state[None])
    _plan_a_route(tick)
    if config.on_hardware:
        load_kernels(at_a_hover(short, tick.model), tick.model)


def _plan_a_route(tick: Tick) -> None:
    """Round an obstacle of its own, since the flight's may stand where the simulated drone does."""
    region = Region.box((-1, -1, 0), (1, 1, 0.1)).among([Obstacle.cylinder((0, 0), 0.1)], 0.0)
    roadmap, origin = Roadmap(region, tick.filter), np.zeros(3)
    roadmap.landing_route(roadmap.resting_point(origin), 0.0, 1.0, 0.1)
