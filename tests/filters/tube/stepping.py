"""Stepping a filter on its own model, with errors of our choosing."""

from functools import cache
from pathlib import Path

import numpy as np

from safeflie.core.config import Config
from safeflie.core.config.flight import FilterConfig, LimitsConfig
from safeflie.core.drone.model import POSITION, DroneModel, load_model
from safeflie.core.geometry.solids import NOTHING_PASSING
from safeflie.estimation.estimator import Estimator
from safeflie.filters.tube.filter import TubeFilter

ARENA = Config().arena
# Fixed models, so that these tests do not move with the simulator. The first has a box of inputs.
BOXED = load_model(Path(__file__).with_name("boxed_model.yaml"))
_WIDE = {"acceleration": 5.0, "slew": 40.0}
AGILE = BOXED.model_validate(
    BOXED.model_dump()
    | {"sideways": 5.0, "speed": 3.0, "vertical_speed": 1.5, "horizon": 1.6, "delay": 2}
    | {name: getattr(BOXED, name).model_dump() | {"authority": _WIDE} for name in "xy"}
)
RAISED = LimitsConfig(speed=3.0, tilt=0.7)
dynamics_of = cache(DroneModel.dynamics)


def at_rest(model, region=ARENA.region, count=1, start=None, **config):
    safety = TubeFilter(model, region, FilterConfig(**config), RAISED if model is AGILE else None, count)
    estimator = Estimator(safety.model, count)
    estimator.reset(region.bounds.mean(axis=1) if start is None else start)
    return safety, estimator


def step(safety, estimator, proposals, errors=0.0, passing=NOTHING_PASSING):
    """One step. `errors` are the innovations, as shares of their bound."""
    bounds = np.array([axis.bound.innovation for axis in safety.model.axes]) * (1 - 1e-9)
    measured = estimator.states[:, :, POSITION] + errors * bounds
    states = estimator.correct(measured).copy()
    proposals = proposals(states[0]) if callable(proposals) else proposals
    proposals = np.broadcast_to(np.asarray(proposals, float), (len(states), safety.lookahead, 3)).copy()
    inputs, statuses = safety.certify(states, proposals, None, passing)
    estimator.predict(inputs)
    return measured, states, inputs, statuses


def pd(safety, goal, kp=6.0, kd=4.0, velocity=0.0, feedforward=0.0):
    """A controller for `step`, which looks ahead along its own flight on the model."""
    dynamics = dynamics_of(safety.model)
    wanted = [np.broadcast_to(each, (safety.lookahead, 3)) for each in (goal, velocity, feedforward)]

    def propose(state):
        proposals = []
        for p, v, a in zip(*wanted, strict=True):
            proposals.append(a + kp * (p - state[:, 0]) + kd * (v - state[:, 1]))
            state = np.einsum(
                "aij,aj->ai", dynamics, np.column_stack([state, safety.inputs.clip(proposals[-1])])
            )
        return proposals

    return propose
