"""The tick: pose -> estimator -> supervisor -> controller -> filter -> command, and one record.

It does no I/O and takes time as an argument. Simulation, hardware, on-device training and replay all run it.
"""

import json
import math
from time import perf_counter

import numpy as np
from numpy.typing import ArrayLike

from safeflie.controllers.lqr import make_lqr
from safeflie.controllers.network import advance
from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.config.consent import UNFILTERED_NEEDS_CONSENT
from safeflie.core.config.root import BUILT_IN_BACKENDS, SIMULATOR
from safeflie.core.controller import Controller, ControllerError, Situation
from safeflie.core.drone.backend import (
    MOTORS_OFF,
    NO_POSE,
    Command,
    LinkState,
    Pose,
    Reading,
    Telemetry,
)
from safeflie.core.drone.command import to_attitude
from safeflie.core.drone.hand_over import HandOver
from safeflie.core.drone.model import LAST_COMMAND, POSITION, VELOCITY
from safeflie.core.errors import InputError
from safeflie.core.geometry.rotations import yaw_of
from safeflie.core.records.event import Event
from safeflie.core.records.fields import Phase
from safeflie.core.records.status import Status
from safeflie.estimation.estimator import BIAS_TIME
from safeflie.estimation.pose_gate import PoseScreen
from safeflie.filters.tube.filter import TubeFilter
from safeflie.flight import legs, recording
from safeflie.flight.control import ControlStep
from safeflie.flight.ground import Spool, respect_floor
from safeflie.flight.health import Health, wall_ahead
from safeflie.flight.recording import AT
from safeflie.flight.route import Route
from safeflie.flight.supervisor import (
    CERTIFIED,
    DRY_SHORTCUTS,
    ON_GROUND,
    Fault,
    Signal,
    following,
    signal_for,
)
from safeflie.tasks.task import Task

POSE_TIMEOUT = 0.15  # s without an accepted pose
STEADY_TIME = 0.5  # s within the bound before the arena's limits take over
QUICK_BIAS_TIME = 0.7  # s; on the way up, where the walls are far, the bias is learnt quickly
HAND_SMOOTHING = 0.1  # s, of the velocity in a dry run

_NO_POSITION = np.full((1, 3), np.nan)
_PASSIVE = (*ON_GROUND, Phase.RELIEVED)  # the tick watches, and commands nothing


class Tick:
    """Call `step` once a period. Between steps, a mission or the operator may call the other public methods."""

    def __init__(self, config: Config, safety: TubeFilter, controller: Controller, task: Task) -> None:
        self.config, self.controller, self.task = config, controller, task
        self.control = ControlStep(safety, config.limits.tilt)
        self.model = safety.model
        self.arena, self.room = safety.region, config.resolved_room().region
        self.estimator = self.control.estimator
        self.baseline = make_lqr(self.model)
        self.phase = Phase.IDLE
        self.faults: list[Fault] = []  # of this flight, in order
        self.events: list[Event] = []  # the loop takes them out
        self.t = 0.0  # s since the first tick
        self.state = self.estimator.states[0].copy()  # (3, n), the estimate that this tick acted on
        self.pose = NO_POSE  # the measured one, if this tick accepted it
        self.may_unfilter = True  # whether `use` may switch the filter off
        self.asking = False  # the chosen controller is running

        self._dt, self._limits = self.model.dt, self.model.accelerations
        self._slews = np.array([axis.authority.slew * self._dt for axis in self.model.axes])
        self._bounds = np.array([axis.bound.innovation for axis in self.model.axes])
        self._route = Route(safety, self.room, task.start)
        # Only a simulator can give the same pose twice in good faith.
        noisy_simulator = config.backend in BUILT_IN_BACKENDS and config.sim.mocap_noise > 0
        self._screen = PoseScreen(noisy=config.drone != SIMULATOR or noisy_simulator)
        self._health = Health(config, self._dt)
        self._began: float | None = None
        self._seen = self._starting = self._warned = False
        self._certified: Array | None = None  # the proposals that the last step filtered
        self._push: Array | None = None
        self._steady = 0.0  # s for which the innovations have been within their bound
        self._spool: Spool | None = None

    @property
    def filter(self) -> TubeFilter:
        return self.control.filter

    def step(self, time: float, reading: Reading) -> tuple[Command, Array]:
        """The command to send, and the record as a row of core.record.FIELDS. `time` is the tick's deadline."""
        row = recording.new_row(reading)
        self._keep_time(time)
        self._estimate(time, reading.pose)
        self._supervise(reading.telemetry)

        command, status, self._certified = MOTORS_OFF, Status.UNFILTERED, None
        self.control.applied = np.zeros((1, 3))
        if self._spool is not None:
            self.control.applied[0] = self._spool.next_acceleration()
            roll, pitch, thrust = to_attitude(
                self.control.applied[0], np.zeros(3), self._screen.yaw, self.model.hover_thrust
            )
            command = Command(roll, pitch, 0.0, thrust)
        elif self.phase not in _PASSIVE:
            began = perf_counter()
            proposals = self._propose()
            status = self._certify(proposals)
            row[AT["filter_us"]] = 1e6 * (perf_counter() - began)
            command = Command(*self.control.command()[0].tolist())
            reference = self._route.leg.samples()[0]
            recording.note_inputs(row, reference, proposals[0], self.control.applied[0], self._limits)
        self._record(row, time, command, status)
        return (MOTORS_OFF if self.config.dry_run else command), row

    def rehearse(self) -> None:
        """In the idle time after a step, solve for a guess at the next, which then needs few iterations."""
        proposals = self._certified
        if proposals is not None and len(proposals) == self.filter.lookahead:
            state = advance(self.estimator.dynamics, self._limits, self.state, self.control.applied[0])
            beyond = 2 * proposals[-1:] - proposals[-2:][:1]
            self.filter.rehearse(state[None], np.concatenate([proposals[1:], beyond])[None])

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
        self._route.aim(np.asarray(point, float))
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
        if not (config.filter.enabled or self.may_unfilter):
            raise InputError(UNFILTERED_NEEDS_CONSENT)
        self._note("request", "use", config.model_dump_json(include={"controller", "filter", "pid"}))
        safety.take_over(self.filter)
        self.config, self.controller = config, controller
        self.control.filter = self._route.safety = safety
        return True

    def fail(self, fault: Fault, why: str) -> None:
        """Report a fault. The supervisor's table says what follows."""
        if fault not in self.faults:
            self.faults.append(fault)
            self._note("fault", fault.name.lower(), why)
        self._signal(signal_for(fault))

    def check_start(self, position: ArrayLike) -> None:
        """Raise an InputError if no take-off from here could be certified."""
        self._route.check_start(np.asarray(position, float))

    # Handing over to the guardian, which runs a tick of its own.

    def hand_over(self, time: float) -> HandOver:
        """All that `resume` needs, after the step at `time`."""
        phase, control = Phase.IDLE if self._spool is not None else self.phase, self.control
        return HandOver(
            time,
            phase,
            self._route.ground,
            self._screen.yaw,
            control.applied[0],
            self.estimator.biases[0],
            control.shaper.states[0],
            control.states[0],
        )

    def resume(self, given: HandOver, time: float, fault: Fault, why: str) -> None:
        """Land a drone that has held another tick's last command until `time`."""
        control, self._began = self.control, given.time
        self._screen.yaw = control.yaws[0] = given.yaw
        control.applied[0], self.estimator.biases[0] = given.applied, given.bias
        control.states[0], control.shaper.states[0] = given.state, given.shaper
        self._keep_time(time)
        self.state = self.estimator.states[0].copy()
        self._route.stand_at(given.ground)
        self.filter.set_region(self._route.airspace)
        self.faults.append(fault)
        self._note("fault", fault.name.lower(), why)
        landings = {**dict.fromkeys(CERTIFIED, Phase.DESCENT), Phase.SPOOL: Phase.TOUCHDOWN}
        self._enter(landings.get(given.phase, given.phase))

    # The parts of a step, in order.

    def _keep_time(self, time: float) -> None:
        """Advance the model under the last command, which the drone also held through any missed deadline."""
        if self._began is None:
            self._began = time
        for _ in range(min(round((time - self._began - self.t) / self._dt), 1000)):
            self.control.predict()
            self._route.leg.step += 1
        self.t = time - self._began

    def _estimate(self, time: float, pose: Pose) -> None:
        estimator, dry = self.estimator, self.config.dry_run
        missed = int(estimator.missed[0])
        standing = self.phase in _PASSIVE or self._spool is not None
        # A blind descent is for good: whatever comes back may be another body.
        fresh = self._screen.admits(time, pose, self.phase not in _PASSIVE and not dry, missed * self._dt)
        fresh &= self.phase != Phase.BLIND
        position = np.array([pose.position]) if fresh else _NO_POSITION
        if standing:
            estimator.reset(position if fresh else self.state[:, POSITION])
            if self._spool is not None and self._spool.lifted(position[0]):
                self._spool.hand_over(estimator, position)
                self.control.shaper.reset(estimator.biases, estimator.states[:, :, LAST_COMMAND])
                self._spool = None
                self._route.climb_from(position[0])
        elif dry:  # the commands move nothing, so the model must not either
            moved = position[0] - self.state[:, POSITION] if fresh else np.zeros(3)
            velocity = self.state[:, VELOCITY] * (1 - self._dt / HAND_SMOOTHING) + moved / HAND_SMOOTHING
            estimator.states[0, :, :2] = np.column_stack([self.state[:, POSITION] + moved, velocity])
        else:
            if self.phase == Phase.TOUCHDOWN:
                respect_floor(estimator.states[0, 2], position[0, 2])
            self.control.observe(
                position, np.array([time - pose.time]), np.array([yaw_of(*pose.orientation)])
            )
        if standing or dry:
            estimator.missed[0] = 0 if fresh else missed + 1
        self.state = estimator.states[0].copy()
        self.pose = NO_POSE if estimator.missed[0] else pose
        if not estimator.missed[0]:
            self._seen = True
            self._screen.accept(pose)
            self.control.yaws[0] = self._screen.yaw

    def _supervise(self, telemetry: Telemetry) -> None:
        for fault, why in self._health.faults(telemetry, self.phase not in ON_GROUND):
            if self.phase != Phase.STOPPED:  # what follows from a stop is no further fault
                self.fail(fault, why)
        if self.phase == Phase.RELIEVED and telemetry.link_state == LinkState.GUARDIAN_DONE:
            self._signal(Signal.DONE)
        if self.phase in _PASSIVE:
            return
        if self._health.battery_weak and not self._warned:
            self._warned = True
            self._note("notice", "battery", f"the battery is getting low: {telemetry.battery:.2f} V")
        if found := self._fault_in_flight(telemetry):
            self.fail(*found)
        steady = self._steady >= STEADY_TIME
        if self._spool is None and self._route.is_done(self.phase, self.state, self.pose.position[2], steady):
            self._signal(Signal.DONE)

    def _fault_in_flight(self, telemetry: Telemetry) -> tuple[Fault, str] | None:
        phase, config, blind = self.phase, self.config, self.estimator.missed[0] * self._dt
        if self._screen.tumbling and not config.dry_run:
            return Fault.TUMBLE, "the drone has tumbled"
        if blind > POSE_TIMEOUT:
            return Fault.POSE_LOST, f"no usable pose for {blind:.2f} s: {self._screen.objection}"
        if config.dry_run:
            return None
        if self._spool is not None and self._spool.rises_unseen(telemetry.lift):
            return (
                Fault.NO_LIFT,
                "the drone feels itself rise, but is not seen to: motion capture follows another body, or a "
                "damaged propeller shakes the accelerometer",
            )
        if self._spool is not None and self._spool.stalled:
            return (
                Fault.NO_LIFT,
                "the drone did not lift at the most thrust that its model allows for: it is too heavy, a motor or "
                "the battery is weak, or motion capture follows another body",
            )
        if phase in (Phase.SPOOL, Phase.CLIMB, Phase.TRANSIT) and self._route.overdue:
            return (
                Fault.NOT_SETTLED,
                "the drone did not settle within its error bound; the model does not fit it",
            )
        if phase == Phase.TASK and not config.filter.enabled:
            if config.on_hardware:  # a simulated room has no walls to hit
                walls = self._route.airspace.bounds
                axis = wall_ahead(self.estimator.dynamics, self.state, walls, self._limits, self._slews)
                if axis >= 0:
                    return Fault.NEAR_WALL, f"the drone is nearing the room's limit along {'xyz'[axis]}"
        elif phase in (Phase.HOLD, Phase.TASK) and self._health.error_persists(self._steady == 0):
            return (
                Fault.MODEL_ERROR,
                "the model error is past its bound, and stays so; calibrate, or stop the draught",
            )
        return None

    def _propose(self) -> Array:
        control, leg, filtering = self.control, self._route.leg, self._filtering
        if self.phase != Phase.TASK:
            control.yaw_rates[:] = 0
        if self.phase == Phase.BLIND:
            state = self._route.without_height_error(self.state)
            situation = Situation(leg.time, state, leg.samples(), self.filter.region.bounds)
            return self.baseline.propose(situation, self.filter.lookahead)
        if self.phase != Phase.TASK:
            proposals = control.propose(self.baseline, leg.time, leg.samples(), filtering)
            if self._push is not None and self.phase == Phase.HOLD:
                return np.where(self._push, self._push, proposals)
            return proposals
        try:
            self.asking = True
            if self._starting:
                self._starting = False
                self.controller.reset()
            proposals = control.propose(self.controller, leg.time, leg.samples(), filtering)
            self.asking = False
        except ControllerError as error:
            self.asking = False
            self.fail(Fault.CONTROLLER_FAILED, str(error))
            return self._propose()
        return proposals

    @property
    def _filtering(self) -> bool:
        if self.phase == Phase.TASK:
            return self.config.filter.enabled
        return self.phase in CERTIFIED or self.phase == Phase.BLIND

    def _certify(self, proposals: Array) -> Status:
        if self._filtering:
            self._certified = proposals
            statuses = self.control.certify(proposals[None])
            # Without poses the plan holds for the model alone, which is no certificate.
            return Status.RECOVERING if self.phase == Phase.BLIND else Status(statuses[0])
        return self.control.bypass(proposals[:1], smoothly=self.phase != Phase.TASK)

    def _record(self, row: Array, time: float, command: Command, status: int) -> None:
        estimator = self.estimator
        recording.note_estimate(row, self.state, estimator.innovations[0], self._bounds, estimator.biases[0])
        self._steady = 0.0 if row[AT["bound_use"]] > 1 else self._steady + self._dt
        row[AT["t"]], row[AT["clock"]], row[AT["phase"]], row[AT["status"]] = self.t, time, self.phase, status
        row[AT["roll_command"] : AT["thrust_command"] + 1] = command
        row[AT["in_arena"]] = row[AT["violation"]] = 0
        if self.phase == Phase.TASK:
            row[AT["task_t"]] = self._route.leg.time
        if self.phase in CERTIFIED and not self.config.dry_run:
            row[AT["in_arena"]] = self.filter.region is self.arena
            recording.note_verdict(row, self.filter.region, self._limits, self.config.limits)

    # Changing phase.

    def _note(self, kind: str, name: str, text: str = "") -> None:
        self.events.append(Event(self.t, kind, name, text))  # type: ignore[arg-type]

    def _signal(self, signal: Signal) -> None:
        phase = following(self.phase, signal)
        if phase is None:
            return
        if self.phase == Phase.TASK and not self.config.filter.enabled:
            # Unfiltered, the drone may be anywhere: it must fly back into the arena before it can hold there.
            self.filter.set_region(self._route.airspace)
            if phase == Phase.HOLD:
                phase = Phase.TRANSIT
                self._route.aim(legs.stopping_point(self.state, self._limits))
        if self._spool is not None:
            self._spool = None
            phase = phase if phase in (Phase.STOPPED, Phase.RELIEVED) else Phase.LANDED
        self._enter(DRY_SHORTCUTS.get(phase, phase) if self.config.dry_run else phase)

    def _enter(self, phase: Phase) -> None:
        self._route.enter(phase, self.phase, self.state, self.task)
        if phase not in CERTIFIED:
            self.estimator.bias_time = math.inf  # ground contact would wind it up
        else:
            self.estimator.bias_time = QUICK_BIAS_TIME if phase == Phase.CLIMB else BIAS_TIME
        if phase == Phase.SPOOL:
            self._spool = Spool(self.model, self._route.ground)
        self.phase, self._starting = phase, phase == Phase.TASK
        self._note("phase", phase.name.lower())

    def _plan_take_off(self) -> None:
        if not self._seen or self.estimator.missed[0] * self._dt > POSE_TIMEOUT:
            raise InputError("cannot take off: motion capture does not see the drone")
        self._route.check_start(self.state[:, POSITION])
        self._route.stand_at(self.state[2, POSITION])
        self._route.aim(self.task.start)
        self._health, self._warned = Health(self.config, self._dt), False
        self.faults.clear()
