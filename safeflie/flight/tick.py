"""The tick: pose -> estimator -> supervisor -> controller -> filter -> command, and one record.

It does no I/O and takes time as an argument. Simulation, hardware, on-device training and replay all run it.
"""

import json
import math
from time import perf_counter

import numpy as np
from numpy.typing import ArrayLike

from safeflie.controllers.features import preview_steps
from safeflie.controllers.lqr import make_lqr
from safeflie.core.arrays import Array
from safeflie.core.backend import MOTORS_OFF, Command, Pose, Reading
from safeflie.core.command import to_attitude
from safeflie.core.config import Config
from safeflie.core.controller import Controller, ControllerError, Situation
from safeflie.core.errors import InputError
from safeflie.core.event import Event
from safeflie.core.model import LAST_COMMAND, POSITION, VELOCITY
from safeflie.core.record import Phase
from safeflie.core.references import Ramped, Reference
from safeflie.core.region import Region
from safeflie.core.rotations import tilt_of, yaw_of
from safeflie.core.status import Status
from safeflie.core.task import Task
from safeflie.filters.estimator import BIAS_TIME, Estimator
from safeflie.filters.linear import TubeFilter
from safeflie.flight import legs, recording
from safeflie.flight.ground import Contact, Spool
from safeflie.flight.recording import AT
from safeflie.flight.supervisor import CERTIFIED, ON_GROUND, Fault, Signal, following, signal_for

POSE_TIMEOUT = 0.15  # s without an accepted pose
TUMBLE_TILT = 1.3  # rad
SETTLE_TIMEOUT = 15.0  # s past the end of a move
ARRIVED = 0.05, 0.1  # m and m/s
STEADY_TIME = 0.5  # s within the bound before the arena's limits take over
QUICK_BIAS_TIME = 0.7  # s; on the way up, where the walls are far, the bias is learnt quickly
BLIND_SPEED = 0.5  # m/s

_NO_POSITION = np.full((1, 3), np.nan)


class Tick:
    """Call `step` once a period. Between steps, a mission or the operator may call the other public methods."""

    def __init__(self, config: Config, safety: TubeFilter, controller: Controller, task: Task) -> None:
        self.config, self.filter, self.controller, self.task = config, safety, controller, task
        self.model = safety.model
        self.arena, self.room = safety.region, config.resolved_room().region
        self.estimator = Estimator(self.model)
        self.baseline = make_lqr(self.model)
        self.phase = Phase.IDLE
        self.faults: list[Fault] = []  # of this flight, in order
        self.events: list[Event] = []  # the loop takes them out
        self.t = 0.0  # s since the first tick
        self.state = self.estimator.states[0].copy()  # (3, n), the estimate that this tick acted on

        self._dt, self._limits = self.model.dt, self.model.accelerations
        self._slews = np.array([axis.authority.slew * self._dt for axis in self.model.axes])
        self._bounds = np.array([axis.bound.innovation for axis in self.model.axes])
        self._margins = safety.problem.margins
        self._began: float | None = None
        self._pose_time, self._yaw = math.nan, 0.0
        self._applied = np.zeros((1, 3))
        self._push: Array | None = None
        self._starting = False
        self._steady = 0.0  # s for which the innovations have been within their bound
        self._airspace, self._target, self._ground = self.room, task.start, 0.0
        self._spool: Spool | None = None
        self._contact = Contact(self._dt)
        self._follow(*legs.hover(self._target))

    # What may be asked of it. Each returns whether the present phase allows it.

    def request(self, signal: Signal) -> bool:
        """TAKE_OFF, START, HOLD, LAND or STOP. A take-off that cannot be certified raises an InputError."""
        if following(self.phase, signal) is None:
            return False
        if signal == Signal.TAKE_OFF:
            self._plan_take_off()
        self._note("request", signal.name.lower())
        if signal == Signal.STOP:
            self.fail(Fault.EMERGENCY_STOP, "emergency stop")
        else:
            self._signal(signal)
        return True

    def go_to(self, point: ArrayLike) -> bool:
        """Fly to the nearest point of the arena on the baseline, and hold there."""
        if following(self.phase, Signal.GO_TO) is None:
            return False
        self._note("request", "go_to", json.dumps(np.asarray(point, float).tolist()))
        self._target = legs.inside(np.asarray(point, float), self.arena.bounds, self._margins)
        self._signal(Signal.GO_TO)
        return True

    def push(self, acceleration: ArrayLike) -> bool:
        """While holding, propose this acceleration on its non-zero axes, as a hand shoving the drone would."""
        self._note("request", "push", json.dumps(np.asarray(acceleration, float).tolist()))
        self._push = np.array(acceleration, float) if np.any(acceleration) else None
        return self.phase == Phase.HOLD

    def use(self, config: Config, safety: TubeFilter, controller: Controller) -> bool:
        """While holding or on the ground, change the controller, or the objective of a filter on the same model."""
        if self.phase not in (Phase.HOLD, *ON_GROUND) or safety.model != self.model:
            return False
        self._note("request", "use", config.model_dump_json(include={"controller", "filter", "pid"}))
        safety.take_over(self.filter)
        self.config, self.filter, self.controller = config, safety, controller
        return True

    def fail(self, fault: Fault, why: str) -> None:
        """Report a fault. The supervisor's table says what follows."""
        if fault not in self.faults:
            self.faults.append(fault)
            self._note("fault", fault.name.lower(), why)
        if (signal := signal_for(fault)) is not None:
            self._signal(signal)

    # The tick itself.

    def step(self, time: float, reading: Reading) -> tuple[Command, Array]:
        """The command to send, and the record as a row of core.record.FIELDS. `time` is the tick's deadline."""
        row = recording.new_row(reading)
        self._keep_time(time)
        position = self._estimate(time, reading.pose)
        self._supervise(position, reading.pose)

        command, status = MOTORS_OFF, Status.UNFILTERED
        self._applied = np.zeros((1, 3))
        if self._spool is not None:
            self._applied[0] = self._spool.next_acceleration()
            command = self._command(np.zeros(3))
        elif self.phase not in ON_GROUND:
            began = perf_counter()
            proposals = self._propose()
            status = self._certify(proposals)
            row[AT["filter_us"]] = 1e6 * (perf_counter() - began)
            command = self._command(self.estimator.biases[0])
            recording.note_inputs(row, self._leg.samples()[0], proposals[0], self._applied[0], self._limits)
        self._record(row, time, command, status)
        return command, row

    def _keep_time(self, time: float) -> None:
        """Advance the model under the last command, which the drone also held through any missed deadline."""
        if self._began is None:
            self._began = time
        for _ in range(min(round((time - self._began - self.t) / self._dt), 1000)):
            self.estimator.predict(self._applied)
            self._leg.step += 1
        self.t = time - self._began

    def _estimate(self, time: float, pose: Pose) -> Array:
        """Returns the measured position, or NaN if there is no new pose or it was gated."""
        estimator = self.estimator
        fresh = pose.time != self._pose_time and math.isfinite(pose.time + sum(pose.position))
        self._pose_time = pose.time
        position = np.array([pose.position]) if fresh else _NO_POSITION
        if self.phase in ON_GROUND or self._spool is not None:
            missed = estimator.missed[0]
            estimator.reset(position if fresh else self.state[:, POSITION])
            estimator.missed[0] = 0 if fresh else missed + 1
            if self._spool is not None and self._spool.lifted(position[0]):
                self._spool.hand_over(estimator, position)
                self._spool = None
                self._climb_from(position[0])
        else:
            estimator.correct(position, np.array([time - pose.time]))
        self.state = estimator.states[0].copy()
        if estimator.missed[0]:
            return _NO_POSITION[0]
        if math.isfinite(yaw := yaw_of(*pose.orientation)):
            self._yaw = yaw
        return position[0]

    def _supervise(self, position: Array, pose: Pose) -> None:
        if self.phase in ON_GROUND:
            return
        if (blind := self.estimator.missed[0] * self._dt) > POSE_TIMEOUT:
            self.fail(Fault.POSE_LOST, f"no usable pose for {blind:.2f} s")
        elif not blind and (tilt := tilt_of(*pose.orientation)) > TUMBLE_TILT:
            self.fail(Fault.TUMBLE, f"tilted by {math.degrees(tilt):.0f}°")
        elif self._spool is not None and self._spool.stalled:
            self.fail(
                Fault.NO_LIFT,
                "the drone did not lift at full thrust: too heavy, or a motor or battery is weak",
            )
        elif self._phase_is_done(position):
            self._signal(Signal.DONE)
        elif (
            self.phase in (Phase.SPOOL, Phase.CLIMB, Phase.TRANSIT)
            and self._leg.time > self._leg.duration + SETTLE_TIMEOUT
        ):
            self.fail(
                Fault.NOT_SETTLED,
                "the drone did not settle within its error bound; the model does not fit it",
            )

    def _phase_is_done(self, position: Array) -> bool:
        state, leg, phase = self.state, self._leg, self.phase
        if phase == Phase.TASK:
            return leg.over
        if phase == Phase.SPOOL:
            clear = self._spool is None and state[2, POSITION] > self._ground + self._margins[2]
            return clear and self.filter.can_certify(state, self._airspace)
        if phase == Phase.CLIMB:
            return leg.over
        if phase == Phase.TRANSIT:
            distance, speed = np.abs([state[:, POSITION] - self._target, state[:, VELOCITY]]).max(axis=1)
            arrived = (
                leg.over and distance < ARRIVED[0] and speed < ARRIVED[1] and self._steady >= STEADY_TIME
            )
            return arrived and self.filter.can_certify(state, self.arena)
        if phase == Phase.DESCENT:
            return leg.over and (
                state[2, POSITION] < self._target[2] + ARRIVED[0] or leg.time > leg.duration + 3
            )
        if phase == Phase.TOUCHDOWN:
            return self._contact.made(position[2], state[2, LAST_COMMAND])
        return phase == Phase.BLIND and leg.over

    def _propose(self) -> Array:
        filtering = self._filtering
        count = self.filter.lookahead if filtering else 1
        along_plan = count > 1 and self.filter.config.predict == "plan"
        planned = self.filter.along_plan(self.estimator.states)[0] if along_plan else None
        situation = Situation(
            self._leg.time, self.state, self._leg.samples(), self.filter.region.bounds, planned
        )
        if self.phase != Phase.TASK:
            proposals = self.baseline.propose(situation, count)
            if self._push is not None and self.phase == Phase.HOLD:
                return np.where(self._push, self._push, proposals)
            return proposals
        try:
            if self._starting:
                self._starting = False
                self.controller.reset()
            proposals = self.controller.propose(situation, count)
            if not math.isfinite(proposals.sum()):
                raise ControllerError(f"the controller proposed {proposals[0]}")
        except ControllerError as error:
            self.fail(Fault.CONTROLLER_FAILED, str(error))
            return self._propose()
        return proposals

    @property
    def _filtering(self) -> bool:
        return self.phase in CERTIFIED and (self.phase != Phase.TASK or self.config.filter.enabled)

    def _certify(self, proposals: Array) -> Status:
        if self._filtering:
            self._applied, statuses = self.filter.certify(self.estimator.states, proposals[None])
            return Status(statuses[0])
        wanted = proposals[0]
        if self.phase != Phase.TASK:
            wanted = np.clip(
                wanted, self.state[:, LAST_COMMAND] - self._slews, self.state[:, LAST_COMMAND] + self._slews
            )
        self._applied[0] = np.clip(wanted, -self._limits, self._limits)
        return Status.UNFILTERED

    def _command(self, bias: Array) -> Command:
        roll, pitch, thrust = to_attitude(self._applied[0], bias, self._yaw, self.model.hover_thrust)
        return Command(roll, pitch, 0.0, thrust)

    def _record(self, row: Array, time: float, command: Command, status: int) -> None:
        estimator = self.estimator
        recording.note_estimate(row, self.state, estimator.innovations[0], self._bounds, estimator.biases[0])
        self._steady = 0.0 if row[AT["bound_use"]] > 1 else self._steady + self._dt
        row[AT["t"]], row[AT["clock"]], row[AT["phase"]], row[AT["status"]] = self.t, time, self.phase, status
        row[AT["roll_command"] : AT["thrust_command"] + 1] = command
        row[AT["in_arena"]] = row[AT["violation"]] = 0
        if self.phase == Phase.TASK:
            row[AT["task_t"]] = self._leg.time
        if self.phase in CERTIFIED:
            row[AT["in_arena"]] = self.filter.region is self.arena
            recording.judge(row, self.filter.region.bounds, self._limits, self.config.limits)

    # Changing phase.

    def _note(self, kind: str, name: str, text: str = "") -> None:
        self.events.append(Event(self.t, kind, name, text))  # type: ignore[arg-type]

    def _signal(self, signal: Signal) -> None:
        phase = following(self.phase, signal)
        if phase is None:
            return
        stop = legs.stopping_point(self.state, self._limits)
        if self.phase == Phase.TASK and not self.config.filter.enabled:
            # Unfiltered, the drone may be anywhere: it must fly back into the arena before it can hold there.
            self.filter.set_region(self._airspace)
            if phase == Phase.HOLD:
                phase, self._target = Phase.TRANSIT, legs.inside(stop, self.arena.bounds, self._margins)
        if self._spool is not None:
            phase, self._spool = (Phase.STOPPED if phase == Phase.STOPPED else Phase.LANDED), None
        self._enter(phase, stop)
        self.phase = phase
        self._note("phase", phase.name.lower())

    def _enter(self, phase: Phase, stop: Array) -> None:
        """Set the walls, the reference and the bias estimate for a phase. `stop` is where the drone could stop."""
        if phase in (Phase.SPOOL, Phase.DESCENT):
            self.filter.set_region(self._airspace)
        elif phase == Phase.HOLD:
            self.filter.set_region(self.arena)
        if phase not in CERTIFIED:
            self.estimator.bias_time = math.inf  # ground contact would wind it up
        else:
            self.estimator.bias_time = QUICK_BIAS_TIME if phase == Phase.CLIMB else BIAS_TIME
        stop = legs.inside(stop, self.filter.region.bounds, self._margins)
        position = self.state[:, POSITION]

        if phase == Phase.SPOOL:
            self._spool = Spool(self.model, self._ground)
            self.filter.reset()
            self._follow(*legs.hover(position))
        elif phase == Phase.TRANSIT:
            self._move(stop, self._target)
        elif phase == Phase.HOLD:
            self._target = self._target if self.phase == Phase.TRANSIT else stop
            self._follow(*legs.hover(self._target))
        elif phase == Phase.TASK:
            self._follow(Ramped(self.task.reference, self._target, self.task.ramp), self.task.duration)
            self._starting = True
            self._leg.step = -1  # asked for between ticks, so the next one is its first
        elif phase == Phase.DESCENT:
            self._target = legs.inside(
                np.array([*stop[:2], self._ground]), self._airspace.bounds, self._margins
            )
            self._move(stop, self._target)
        elif phase == Phase.TOUCHDOWN:
            self._contact = Contact(self._dt)
            self._follow(*legs.sink(position))
        elif phase == Phase.BLIND:
            self._follow(legs.sink(stop, BLIND_SPEED)[0], (stop[2] - self._ground) / BLIND_SPEED + 0.5)

    def _plan_take_off(self) -> None:
        position, (low, high) = self.state[:, POSITION], self.room.bounds.T
        if (
            self._began is None
            or self.estimator.missed[0] * self._dt > POSE_TIMEOUT
            or not math.isfinite(self._pose_time)
        ):
            raise InputError("cannot take off: motion capture does not see the drone")
        clearance = np.minimum(position - low, high - position) - self._margins
        clearance[2] = min(high[2] - position[2] - 3 * self._margins[2] - 0.05, position[2] - low[2] + 0.3)
        if clearance.min() < 0:
            axis = int(clearance.argmin())
            raise InputError(
                f"the start cannot be certified: the drone stands at {'xyz'[axis]} = {position[axis]:.3f} m, the room "
                f"spans {low[axis]:g} to {high[axis]:g} m there, and the filter keeps "
                f"{self._margins[axis]:.3f} m from its walls"
            )
        self._ground = position[2]
        self._airspace = Region.box(
            [low[0], low[1], min(max(low[2], self._ground), self.arena.bounds[2, 0])], high
        )
        self.filter.tightened(self._airspace, "room")
        self._target = legs.inside(self.task.start, self.arena.bounds, self._margins)
        self.faults.clear()

    def _climb_from(self, position: Array) -> None:
        top = np.array([*position[:2], max(self._target[2], self._ground + 2 * self._margins[2] + 0.05)])
        self._move(position + np.array([0, 0, 0.05]), legs.inside(top, self._airspace.bounds, self._margins))

    def _move(self, start: Array, end: Array) -> None:
        self._follow(*legs.move(start, end, self._limits, self.filter.problem.speed))

    def _follow(self, reference: Reference, duration: float) -> None:
        self._leg = legs.Leg(reference, duration, self._dt, 50 + preview_steps(self.model.rate))
