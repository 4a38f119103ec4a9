"""The tick: sense, supervise, act, and write one record.

It does no I/O and takes time as an argument. Simulation, hardware, on-device training and replay all run it.
"""

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config.consent import Consent
from safeflie.core.controller import ControllerError
from safeflie.core.drone.backend import MOTORS_OFF, Command, Reading, Telemetry
from safeflie.core.drone.hand_over import HandOver
from safeflie.core.records.fields import Phase
from safeflie.core.records.status import Status
from safeflie.flight import recording, requests
from safeflie.flight.health import RADIO_SILENCE
from safeflie.flight.permission import check_consent, check_proof, require_proof
from safeflie.flight.phases import MOTIONS
from safeflie.flight.recording import AT
from safeflie.flight.requests import Assign, GoTo, Push, Request, Use
from safeflie.flight.state import Flight, FlightView
from safeflie.flight.supervisor import ON_GROUND, Fault, Mode, Signal, following, signal_for


class Tick(FlightView):
    """Call `step` once a period. Between steps, a mission or the operator may `request`, `fail` and `notify`."""

    def __init__(self, flight: Flight) -> None:
        self.flight = flight
        self._motion = MOTIONS[flight.phase](flight, None)
        self._began: float | None = None
        self._recovering = False

    def step(self, time: float, reading: Reading) -> tuple[Command, Array]:
        """The command to send, and the record as a row of FIELDS. `time` is the tick's deadline."""
        flight = self.flight
        on_time = self._keep_time(time) <= 1 and not reading.telemetry.link_age > RADIO_SILENCE
        self._motion.sense(time, reading.pose)
        if self._motion.watched and not flight.config.dry_run:
            flight.check_assumptions(time, on_time)
        self._supervise(reading.telemetry)
        try:
            act = self._motion.act()
        except ControllerError as error:
            self.fail(Fault.CONTROLLER_FAILED, str(error))
            act = self._motion.act()
        row = recording.record(flight, time, reading, act, self._motion.time)
        self._recovering = act.status == Status.RECOVERING
        if row[AT["violation"]] and self._motion.filtered:
            self.fail(Fault.VIOLATION, recording.describe_violation(row, flight))
        return (MOTORS_OFF if flight.config.dry_run else act.command), row

    def request(self, request: Request) -> bool:
        """Returns whether the phase allows it. What may not be flown, such as a bad start, raises an InputError."""
        flight, at_rest = self.flight, self.phase in (Phase.HOLD, *ON_GROUND)
        match request:
            case Signal() if following(self.phase, request):
                if request == Signal.TAKE_OFF:
                    flight.prepare_take_off()
            case GoTo(point) if following(self.phase, Signal.GO_TO):
                flight.goal = np.array(point, float)
            case Push(acceleration, yaw_rate):
                flight.push = np.array(acceleration, float) if np.any(acceleration) else None
                flight.push_yaw_rate = yaw_rate
            case Use(config, safety, controller) if at_rest and safety.model == self.model:
                check_proof(config, self.model)
                check_consent(config, flight.consent)
                safety.take_over(self.filter)
                flight.config, flight.control.filter, flight.controller = config, safety, controller
            case Assign() if at_rest:
                require_proof(flight.config, self.model)
                flight.task, flight.controller = request.task, request.controller
            case _:
                return False
        flight.asked_at = self.t
        flight.journal.note("request", *requests.logged(request))
        if request is Signal.STOP:
            self.fail(Fault.EMERGENCY_STOP, "emergency stop")
        elif isinstance(request, Signal | GoTo):
            self._signal(request if isinstance(request, Signal) else Signal.GO_TO)
        return True

    def permit(self, consent: Consent) -> None:
        """Before a flight. Raises an InputError unless it may be flown, and holds later requests to `consent`."""
        check_consent(self.config, consent)
        check_proof(self.config, self.model)
        self.flight.consent = consent

    def fail(self, fault: Fault, why: str) -> None:
        """Report a fault. The supervisor's table says what follows."""
        self.flight.journal.note_fault(fault, why)
        self._signal(signal_for(fault))

    def notify(self, name: str, text: str) -> None:
        """Put a notice in the log and on the screen."""
        self.flight.journal.note("notice", name, text)

    def resume(self, given: HandOver, time: float, why: str) -> None:
        """As the guardian, land a drone that has held another tick's last command until `time`."""
        self._began = given.time
        self.flight.take_over(given)
        self._keep_time(time)
        self.flight.senses.refresh()
        self.flight.journal.note_fault(Fault.LOOP_SILENT, why)
        self._signal(Signal.TAKE_OVER)

    def _keep_time(self, time: float) -> int:
        """Advance the model under the last command, which the drone also held through any missed deadline.

        Returns the number of periods since the last tick.
        """
        if self._began is None:
            self._began = time
        for _ in range(periods := min(round((time - self._began - self.t) / self.model.dt), 1000)):
            self.flight.control.predict()
            self._motion.steps += 1
        self.flight.journal.t = time - self._began
        return periods

    def _supervise(self, telemetry: Telemetry) -> None:
        for finding in self.flight.health.faults(telemetry, self.phase not in ON_GROUND):
            if self.phase != Phase.STOPPED:  # what follows from a stop is no further fault
                self.fail(*finding)
        if self._motion.watched and not self.config.dry_run:
            for finding in self.flight.watch.faults(self._motion.filtered, self._recovering):
                self.fail(*finding)
        if found := self._motion.fault(telemetry):
            self.fail(*found)
        if self._motion.is_done(telemetry):
            self._signal(Signal.DONE)

    def _signal(self, signal: Signal) -> None:
        flight, config = self.flight, self.flight.config
        mode = Mode.DRY_RUN if config.dry_run else Mode.USUAL if config.filter.certifies else Mode.UNFILTERED
        if (phase := following(flight.phase, signal, mode)) is not None:
            self._motion.leave()
            flight.phase, self._motion = phase, MOTIONS[phase](flight, self._motion)
            flight.journal.note("phase", phase.name.lower())
