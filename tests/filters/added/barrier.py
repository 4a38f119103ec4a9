"""A second built-in filter, which shares nothing with the tube filter: a control barrier function on each wall."""

import numpy as np

from safeflie.core.drone.envelope import input_set, restrict
from safeflie.core.drone.model import LAST_COMMAND, POSITION, VELOCITY
from safeflie.core.errors import InputError
from safeflie.core.records.cause import Cause
from safeflie.core.records.status import Status
from safeflie.filters.protocol import EVERY


class BarrierFilter:
    lookahead, along_plans = 1, False

    def __init__(self, model, region, config, limits, count):
        self.model, self.inputs = restrict(model, limits.tilt, config.slew), input_set(model, limits.tilt)
        self.region, self.files, self.memories = region, {}, np.zeros(0)
        self.margins = self.obstacle_margins = np.full(3, 0.04)
        self.speeds = self.speed_limits = np.minimum(model.speeds, limits.speed)
        self.causes, self.user_inputs = np.zeros(count, int), np.full((count, 3), np.nan)
        self._slews = np.array([axis.authority.slew * model.dt for axis in self.model.axes])

    def certify(self, states, proposals, observe=None):
        low, high = self.region.bounds.T
        position, damping = states[..., POSITION], -4 * states[..., VELOCITY]
        safe = proposals[:, 0].clip(
            damping + 4 * (low + self.margins - position), damping + 4 * (high - self.margins - position)
        )
        last = states[..., LAST_COMMAND]
        inputs = self.inputs.clip(safe).clip(last - self._slews, last + self._slews)
        changed = (inputs != proposals[:, 0]).any(axis=1)
        self.causes[:] = Cause.WALL * changed
        return inputs, np.where(changed, Status.CORRECTED, Status.PASSED)

    def can_certify(self, state, region=None, observe=None):
        return (region or self.region).clearance(state[:, POSITION] + state[:, VELOCITY] / 2) > 0

    def check_region(self, region, name="region"):
        if region.obstacles:
            raise InputError("the barrier filter knows no obstacles")

    def set_region(self, region):
        self.region = region

    def reset(self, which=EVERY):
        pass

    def take_over(self, other):
        self.region = other.region

    def planned_path(self, states):
        return states[:, None, :, POSITION]


FILTER = BarrierFilter
