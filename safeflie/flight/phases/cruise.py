"""The certified phases between take-off and landing."""

import numpy as np

from safeflie.controllers.choice import too_slow
from safeflie.core.arrays import Array
from safeflie.core.controller import ControllerError, Situation
from safeflie.core.drone.backend import Telemetry
from safeflie.core.drone.model import POSITION, VELOCITY
from safeflie.core.errors import InputError
from safeflie.core.geometry.rotations import wrap
from safeflie.core.records.status import Status
from safeflie.estimation.estimator import BIAS_TIME
from safeflie.estimation.monitor import START_TIME
from safeflie.flight import legs
from safeflie.flight.health import wall_ahead
from safeflie.flight.phases.base import NOT_SETTLED, QUICK_BIAS_TIME, Airborne, Motion
from safeflie.flight.recording import Act
from safeflie.flight.supervisor import Fault, Finding
from safeflie.tasks.headings import ANY_HEADING
from safeflie.tasks.references import Ramped

SLOW_TICKS = 10  # in a row; a busy computer holds up fewer
NEAR, SLOW = 0.05, 0.1  # m and m/s, within which it has arrived
TURNED = 0.1  # rad
IDLE_TIMEOUT = 600.0  # s of holding with no request
CAUTIOUS_SHARE = 0.5  # of the input limits
BACK_OFF = 0.1  # m that a cautious drone keeps from walls and obstacles, beyond the filter's margins


class Climb(Airborne):
    bias_time = QUICK_BIAS_TIME

    def enter(self, previous: Motion | None) -> None:
        flight, start = self.flight, self.stopping_point()
        flight.monitor.start()
        self.move(np.array([start, flight.airspace.top_of_climb(start, flight.task.start)]))

    def own_fault(self, telemetry: Telemetry) -> Finding | None:
        return NOT_SETTLED if self.overdue else None

    def is_done(self, telemetry: Telemetry) -> bool:
        return self.leg_over


class Transit(Airborne):
    bias_time = BIAS_TIME

    def enter(self, previous: Motion | None) -> None:
        flight, airspace = self.flight, self.flight.airspace
        stop = self.stopping_point()
        self.end = airspace.roadmap(airspace.arena).resting_point(
            stop if flight.goal is None else flight.goal
        )
        flight.goal = None
        way = airspace.roadmap(flight.control.filter.region).route(stop, self.end)
        if way is None:
            flight.journal.note("notice", "refused", "the obstacles leave no way there")
            self.end = airspace.roadmap(airspace.arena).resting_point(stop)
        self.move(np.array([stop, self.end]) if way is None else way, flight.task.first_heading)

    def own_fault(self, telemetry: Telemetry) -> Finding | None:
        return NOT_SETTLED if self.overdue else None

    def is_done(self, telemetry: Telemetry) -> bool:
        flight, state = self.flight, self.flight.senses.state
        distance, speed = np.abs([state[:, POSITION] - self.end, state[:, VELOCITY]]).max(axis=1)
        arrived = self.leg_over and distance < NEAR and speed < SLOW and flight.monitor.steady >= START_TIME
        wanted = self.leg.headings(self.steps)[0, 0]
        turning = (
            flight.control.model.yaw_rate > 0
            and abs(wrap(np.nan_to_num(wanted - flight.control.yaws[0]))) > TURNED
        )
        return arrived and not turning and flight.control.filter.can_certify(state, flight.airspace.arena)


class _InArena(Airborne):
    """Someone other than the baseline may be flying."""

    bias_time = BIAS_TIME

    def temper(self, proposals: Array) -> Array:
        """Half the authority. Near a wall or an obstacle the baseline takes over, and backs away."""
        flight, safety = self.flight, self.flight.control.filter
        halved = CAUTIOUS_SHARE * safety.inputs.clip(proposals / CAUTIOUS_SHARE)
        heading_for = self.stopping_point(anywhere=True)
        refuge = flight.airspace.roadmap(safety.region).resting_point(heading_for, BACK_OFF)
        if not (share := min(np.abs(refuge - heading_for).max() / (BACK_OFF / 3), 1.0)):
            return halved
        samples = np.zeros_like(self.leg.samples(self.steps))
        samples[:, 0] = refuge
        away = flight.baseline.propose(
            Situation(0.0, flight.senses.state, samples, safety.region), len(halved)
        )
        blend: Array = share * away + (1 - share) * halved
        return blend


class Hold(_InArena):
    def enter(self, previous: Motion | None) -> None:
        self.flight.control.filter.set_region(self.flight.airspace.arena)
        self.point = previous.end if isinstance(previous, Transit) else self.stopping_point()
        self.flight.goal = None
        self.follow(
            *legs.hover(self.point), previous.leg.heading if isinstance(previous, Transit) else ANY_HEADING
        )

    def own_fault(self, telemetry: Telemetry) -> Finding | None:
        if min(self.time, self.flight.journal.t - self.flight.asked_at) > IDLE_TIMEOUT:
            return (
                Fault.TIMED_OUT,
                f"the drone has held for {IDLE_TIMEOUT / 60:g} minutes with nothing asked of it",
            )
        return None

    def temper(self, proposals: Array) -> Array:
        """A calibration's pushes seek out the bound, and see to their own caution."""
        return super().temper(proposals) if self.flight.push is None else proposals

    def propose(self) -> Array:
        proposals, push = super().propose(), self.flight.push
        if self.flight.push_yaw_rate:
            self.flight.control.yaw_rates[0] = self.flight.push_yaw_rate
        return proposals if push is None else np.where(push, push, proposals)


class FlyingTask(_InArena):
    def enter(self, previous: Motion | None) -> None:
        assert isinstance(previous, Hold)
        task = self.flight.task
        self.filtered, self._starting = self.flight.config.filter.certifies, True
        self.follow(Ramped(task.reference, previous.point, task.ramp), task.duration, task.heading)
        self._reward, self._ended = np.nan, False  # by the task's own rules
        self._slow = 0  # ticks in a row that took longer than the period
        self.steps = -1  # asked for between ticks, so the next one is its first

    def leave(self) -> None:
        self.flight.task_cut_short |= not (self.leg_over or self._ended)
        if not self.filtered:  # the drone may be anywhere
            self.flight.control.filter.set_region(self.flight.airspace.room)

    def own_fault(self, telemetry: Telemetry) -> Finding | None:
        flight = self.flight
        if self.filtered or not flight.config.on_hardware:  # a simulated crash costs nothing
            return None
        room, position = flight.airspace.room, flight.senses.state[:, POSITION]
        if (axis := wall_ahead(flight.control, room)) is not None:
            return Fault.NEAR_WALL, f"the drone is nearing the room's limit along {'xyz'[axis]}"
        if room.obstacles:
            stop = legs.stopping_point(
                position, flight.senses.state[:, VELOCITY], flight.control.filter.inputs.extent
            )
            if not room.is_clear(position, stop, flight.control.filter.obstacle_margins):
                return Fault.NEAR_WALL, f"the drone is nearing {room.nearest_obstacle(stop)[0].name}"
        return None

    def is_done(self, telemetry: Telemetry) -> bool:
        return self.leg_over or self._ended

    def act(self) -> Act:
        """Raises a ControllerError if the user's controller, task or filter fails."""
        flight = self.flight
        try:
            flight.asking = True
            self._ask_rules()
            act = super().act()
        except InputError as error:
            raise ControllerError(str(error)) from None
        finally:
            flight.asking = False
        self._time(act.seconds)
        return act if flight.task.rules.reward is None else act._replace(reward=self._reward)

    def _time(self, seconds: float) -> None:
        """A solver may be quick at the hover where it was tried, and slow in flight. It is told once."""
        control = self.flight.control
        if self._slow < SLOW_TICKS:
            self._slow = self._slow + 1 if seconds > control.model.dt else 0
            if self._slow == SLOW_TICKS:
                text = too_slow("the controller", seconds, control.model.dt, control.filter.lookahead)
                self.flight.journal.note("notice", "slow", text)

    def _ask_rules(self) -> None:
        rules = self.flight.task.rules
        if rules.reward or rules.done:
            seen = self.observation()
            self._reward = rules.reward(seen) if rules.reward else np.nan
            self._ended = bool(rules.done and rules.done(seen))

    def propose(self) -> Array:
        if self._starting:
            self._starting = False
            self.flight.controller.reset()
        return self.ask(self.flight.controller)

    def apply(self, proposals: Array) -> Status:
        control = self.flight.control
        if not self.flight.config.filter.enabled:
            return control.bypass(proposals[:1])
        return Status(control.certify(proposals[None], lambda _: self.observation())[0])
