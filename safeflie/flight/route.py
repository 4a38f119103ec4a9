"""Where the baseline is headed in each phase, and when a phase has done its job."""

import numpy as np

from safeflie.controllers.features import preview_steps
from safeflie.core.arrays import Array
from safeflie.core.drone.model import LAST_COMMAND, POSITION, VELOCITY
from safeflie.core.errors import InputError
from safeflie.core.geometry.region import Region
from safeflie.core.records.fields import Phase
from safeflie.filters.tube.filter import TubeFilter
from safeflie.flight import legs
from safeflie.flight.ground import Contact
from safeflie.tasks.references import Ramped, Reference
from safeflie.tasks.task import Task

ARRIVED = 0.05, 0.1  # m and m/s
SETTLE_TIMEOUT = 15.0  # s past the end of a move
BLIND_SPEED = 0.45  # m/s
BLIND_RAMP = 0.8  # s, in which the drone also brakes
BLIND_EXTRA = 0.35  # m that a blind descent goes on for below where the floor should be
BLIND_DEPTH = 5.0  # m; blind, the filter keeps the walls but must let the drone through the floor


class Route:
    """Sets the filter's walls and the reference. `safety` may be replaced by a filter on the same model."""

    def __init__(self, safety: TubeFilter, room: Region, start: Array) -> None:
        self.safety = safety
        self.arena, self.room = safety.region, room
        self.airspace = room  # the room, from the height at which the drone stood
        self._shaft = self.arena  # the arena, continued down to that height
        self.target, self.ground, self._floor = start, 0.0, 0.0
        self._bottomless: dict[Region, Region] = {}
        self._limits, self._margins = safety.model.accelerations, safety.problem.margins
        self._contact = Contact(safety.model.dt)
        self._follow(*legs.hover(start))

    @property
    def overdue(self) -> bool:
        return self.leg.time > self.leg.duration + SETTLE_TIMEOUT

    def aim(self, point: Array) -> None:
        """Make the nearest point of the arena the next transit's end."""
        self.target = legs.inside(point, self.arena.bounds, self._margins)

    def check_start(self, position: Array) -> None:
        low, high = self.room.bounds.T
        clearance = np.minimum(position - low, high - position) - self._margins
        clearance[2] = min(high[2] - position[2] - 3 * self._margins[2] - 0.05, position[2] - low[2] + 0.3)
        if clearance.min() < 0:
            axis = int(clearance.argmin())
            raise InputError(
                f"the start cannot be certified: the drone stands at {'xyz'[axis]} = {position[axis]:.3f} m, the room "
                f"spans {low[axis]:g} to {high[axis]:g} m there, and the filter keeps "
                f"{self._margins[axis]:.3f} m from its walls"
            )

    def stand_at(self, ground: float) -> None:
        """Prepare every set of walls that a flight from this height may need."""
        low, high = self.room.bounds.T
        self.ground = ground
        self.airspace = Region.box([*low[:2], min(max(low[2], ground), self.arena.bounds[2, 0])], high)
        self.safety.tightened(self.airspace, "room")
        low, high = self.arena.bounds.T
        self._shaft = Region.box([*low[:2], self.airspace.bounds[2, 0]], high)
        self.safety.tightened(self._shaft)
        # The floor may lie below where the drone took off, as when that was from a table.
        self._floor, self._bottomless = min(ground, self.room.bounds[2, 0]), {}
        for region in self.arena, self._shaft, self.airspace:
            low, high = region.bounds.T
            self._bottomless[region] = Region.box([*low[:2], self._floor - BLIND_DEPTH], high)
            self.safety.tightened(self._bottomless[region])

    def enter(self, phase: Phase, previous: Phase, state: Array, task: Task) -> None:
        safety, position = self.safety, state[:, POSITION]
        if phase == Phase.DESCENT and safety.region is self.arena:
            safety.set_region(
                self._shaft
            )  # a drone that is told to land at speed still brakes inside the arena
        elif phase in (Phase.SPOOL, Phase.DESCENT):
            safety.set_region(self.airspace)
        elif phase == Phase.HOLD:
            safety.set_region(self.arena)
        elif phase == Phase.BLIND:
            safety.set_region(self._bottomless[safety.region])
        stop = legs.inside(legs.stopping_point(state, self._limits), safety.region.bounds, self._margins)

        if phase == Phase.SPOOL:
            safety.reset()
            self._follow(*legs.hover(position))
        elif phase == Phase.TRANSIT:
            self._move(stop, self.target)
        elif phase == Phase.HOLD:
            self.target = self.target if previous == Phase.TRANSIT else stop
            self._follow(*legs.hover(self.target))
        elif phase == Phase.TASK:
            self._follow(Ramped(task.reference, self.target, task.ramp), task.duration)
            self.leg.step = -1  # asked for between ticks, so the next one is its first
        elif phase == Phase.DESCENT:
            self.target = legs.inside(np.array([*stop[:2], self.ground]), self.airspace.bounds, self._margins)
            self._move(stop, self.target)
        elif phase == Phase.TOUCHDOWN:
            self._contact = Contact(safety.model.dt)
            self._follow(*legs.sink(position))
        elif phase == Phase.BLIND:
            self.target = np.array([*stop[:2], self._floor - BLIND_EXTRA])
            self._follow(
                legs.sink(stop, BLIND_SPEED, BLIND_RAMP)[0], (stop[2] - self.target[2]) / BLIND_SPEED
            )

    def without_height_error(self, state: Array) -> Array:
        """Blind, only the rate of descent matters: catching up with the reference would double it at the floor."""
        level = state.copy()
        level[2, POSITION] = self.leg.samples()[0, 0, 2]
        return level

    def climb_from(self, position: Array) -> None:
        top = np.array([*position[:2], max(self.target[2], self.ground + 2 * self._margins[2] + 0.05)])
        self._move(position + np.array([0, 0, 0.05]), legs.inside(top, self.airspace.bounds, self._margins))

    def is_done(self, phase: Phase, state: Array, height: float, steady: bool) -> bool:
        """`height` is measured, or NaN. `steady` says that the model error has been within its bound of late."""
        leg = self.leg
        if phase in (Phase.TASK, Phase.CLIMB):
            return leg.over
        if phase == Phase.BLIND:
            return state[2, POSITION] < self.target[2] or self.overdue
        if phase == Phase.SPOOL:
            clear = state[2, POSITION] > self.ground + self._margins[2]
            return clear and self.safety.can_certify(state, self.airspace)
        if phase == Phase.TRANSIT:
            distance, speed = np.abs([state[:, POSITION] - self.target, state[:, VELOCITY]]).max(axis=1)
            arrived = leg.over and distance < ARRIVED[0] and speed < ARRIVED[1] and steady
            return arrived and self.safety.can_certify(state, self.arena)
        if phase == Phase.DESCENT:
            return leg.over and (
                state[2, POSITION] < self.target[2] + ARRIVED[0] or leg.time > leg.duration + 3
            )
        return phase == Phase.TOUCHDOWN and self._contact.made(height, state[2, LAST_COMMAND])

    def _move(self, start: Array, end: Array) -> None:
        self._follow(*legs.move(start, end, self._limits, self.safety.problem.speed))

    def _follow(self, reference: Reference, duration: float) -> None:
        model = self.safety.model
        self.leg = legs.Leg(reference, duration, model.dt, 50 + preview_steps(model.rate))
