"""The limits that a plan must keep, once the tube has had its share, and refusing those that leave no room."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from safeflie.core.arrays import Array, Records
from safeflie.core.drone.model import AxisModel, DroneModel, discretise
from safeflie.core.errors import InputError
from safeflie.core.geometry.input_set import InputSet
from safeflie.core.geometry.obstacles import Obstacle
from safeflie.core.geometry.region import Region, Space, roomiest
from safeflie.filters.tube.design import FEEDBACK_SHARE, NoTubeError, Tube, design_tube, measurement_margin
from safeflie.filters.tube.records import INPUT, LIMITS, PLACE, SLEW, SPEED

FACE_SHARE = 0.8  # of the way to a slanted face of the input set, at most, goes to the three tubes together
CREEP = 0.02  # m/s that count as rest beyond the tube's own speeds, so that a plan can have some choice there


class Tightened(NamedTuple):
    """What `Core` holds of one region."""

    limits: Records
    loose_limits: Records
    solids: Records


def design_tubes(model: DroneModel, inputs: InputSet, steps: int) -> tuple[Tube, ...]:
    """One for each axis. Where they would crowd a slanted face together, each is given less."""
    tubes = _tubes(model, steps, 1.0)
    per_input = np.abs(inputs.normals) / inputs.offsets[:, None]
    if (per_input @ [np.abs(tube.feedback).sum() for tube in tubes]).max(initial=0) <= FACE_SHARE:
        return tubes
    return _tubes(model, steps, FACE_SHARE / FEEDBACK_SHARE / (per_input @ inputs.extent).max())


def _tubes(model: DroneModel, steps: int, share: float) -> tuple[Tube, ...]:
    tubes = []
    for name, axis in zip("xyz", model.axes, strict=True):
        try:
            tubes.append(_tube(axis, share, model.delay, model.dt, steps))
        except NoTubeError as error:
            raise NoTubeError(f"along {name}, {error}") from None
    return tuple(tubes)


@lru_cache(maxsize=48)  # a training run or a study builds the same filter for every flight
def _tube(axis: AxisModel, share: float, delay: int, dt: float, steps: int) -> Tube:
    authority = axis.authority.model_copy(update={"acceleration": share * axis.authority.acceleration})
    return design_tube(discretise(axis.response, dt, delay), axis.observer, authority, dt, steps)


class Tightening:
    """Of one model, for any region. `accuracy` is how far the positions may be off beyond their noise, m."""

    def __init__(
        self, model: DroneModel, inputs: InputSet, tubes: tuple[Tube, ...], speeds: Array, accuracy: float
    ) -> None:
        self._inputs, self._steps = inputs, len(tubes[0].feedback)
        self._taken = np.stack([tube.tightening() for tube in tubes], axis=1)  # (signal, axis, step)
        self._taken[PLACE] += [[measurement_margin(axis, model.dt) + accuracy] for axis in model.axes]
        self._taken[SPEED] += [[axis.bound.speed] for axis in model.axes]
        self._slews = np.array([axis.authority.slew * model.dt for axis in model.axes])
        self._speeds = speeds
        self._stride = float(np.linalg.norm(speeds)) * model.dt  # m between two samples, at most
        self.margins: Array = self._taken[PLACE, :, -1]
        self.rest_speeds: Array = self._taken[SPEED, :, -1] + CREEP
        self._hop = float(np.linalg.norm(self.rest_speeds + inputs.extent * model.dt)) * model.dt
        for name, speed, errors in zip("xyz", speeds, self._taken[SPEED, :, -1], strict=True):
            if speed <= errors:
                raise InputError(
                    f"limits.speed of {speed:g} m/s is too low: along {name} the model's errors alone take "
                    f"{errors:.2f} m/s"
                )

    def berth(self, radius: Array | float) -> Array:
        """How far two samples must be from a point for the line between them to be `radius` from it."""
        return np.hypot(radius, self._stride / 2)

    def of(self, region: Region, name: str) -> Tightened:
        """Raises an InputError, with the numbers, if the region leaves no room."""
        solids = region.space.solids.copy()
        solids["centre"] += region.drone_radius * solids["normal"]
        solids["ball"] = self.berth(solids["ball"] + region.drone_radius)
        self._check_walls(region, name)
        for obstacle in region.obstacles:
            self._check_opening(obstacle, region.drone_radius)
        self._check_room(region, solids, name)
        loose = self._taken * np.array([0, 0, 1, 0])[:, None, None]
        loose[SPEED] = -np.inf
        return Tightened(self._limits(region, self._taken), self._limits(region, loose), solids)

    def _limits(self, region: Region, taken: Array) -> Records:
        records, steps, inputs = np.zeros(1, LIMITS), self._steps, self._inputs
        limits, faces = records[0], len(inputs.offsets)
        high = np.empty((4, 3))
        high[INPUT], high[SLEW], high[SPEED] = inputs.extent, self._slews, self._speeds
        low = -high
        low[PLACE], high[PLACE] = region.bounds.T
        limits["low"][..., :steps], limits["high"][..., :steps] = (
            low[..., None] + taken,
            high[..., None] - taken,
        )
        limits["spread"][:, :steps] = taken[PLACE]
        limits["resting"][:, :steps] = self.rest_speeds[:, None] - taken[SPEED]
        limits["berth"], limits["hop"] = self.berth(region.drone_radius), self._hop
        offsets = inputs.offsets - taken[INPUT].T @ np.abs(inputs.normals).T
        limits["faces"], limits["normals"][:, :faces] = faces, inputs.normals.T
        limits["offsets"][:steps, :faces] = offsets
        limits["inner"][:steps] = offsets.min(axis=1, initial=np.inf) ** 2
        return records

    def _check_walls(self, region: Region, name: str) -> None:
        for axis, span, margin in zip("xyz", np.diff(region.bounds).ravel(), self.margins, strict=True):
            if span <= 2 * margin:
                raise InputError(
                    f"the {name} is too small for the tube: it spans {span:.3f} m along {axis}, and the "
                    f"filter keeps {margin:.3f} m from each wall, so it needs over {2 * margin:.3f} m"
                )

    def _check_opening(self, gate: Obstacle, radius: float) -> None:
        if gate.opening is None:
            return
        x, y, z = self.margins
        across = math.fabs(gate.solids["sin"][0]) * x + math.fabs(gate.solids["cos"][0]) * y
        for side, size, margin in zip(("wide", "high"), gate.opening, (across, z), strict=True):
            if size <= (needed := 2 * (self.berth(radius) + margin)):
                raise InputError(
                    f"{gate.name} is too small: its opening is {size:.3f} m {side}, and needs over {needed:.3f} m "
                    f"for the drone's radius of {radius:.3f} m and a margin of {needed / 2 - radius:.3f} m on each side"
                )

    def _check_room(self, region: Region, solids: Records, name: str) -> None:
        if not region.obstacles:
            return
        inner = region.bounds + np.outer(self.margins, [1, -1])
        clearance, point = roomiest(Space(inner, solids, 0.0), tuple(self.margins))
        if clearance <= 0:
            raise InputError(
                f"the obstacles leave no room in the {name}: even at ({point[0]:.2f}, {point[1]:.2f}, {point[2]:.2f}) "
                f"{region.nearest_obstacle(point)[0].name} is {-clearance:.3f} m too near for the drone's radius of "
                f"{region.drone_radius:.3f} m and the filter's margin of {self.margins.max():.3f} m"
            )
