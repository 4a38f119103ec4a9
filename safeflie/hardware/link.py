"""The link process: it owns the radio and the mocap process, and lands the drone if the control loop does not.

One runs for each drone, and one control loop at a time attaches to it. The firmware's watchdog cannot be
switched off, so the process stays on between flights to feed it.
"""

import os
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from safeflie.core.config import Config
from safeflie.core.drone.backend import LinkState
from safeflie.core.errors import InputError, RunError
from safeflie.hardware.drone import FAREWELL, Drone, Guardian
from safeflie.hardware.messages import Ask, Attach, Flight, Status
from safeflie.hardware.radios import Radio, driver_of
from safeflie.hardware.rendezvous import Line
from safeflie.runtime.scheduling import Urgency, set_urgency

WATCH_PERIOD = 0.01  # s
UNCLAIMED = 60.0  # s that a new link process waits for whoever started it


def open_radio(config: Config) -> Radio:
    return driver_of(config).connect(config)


class LinkServer:
    """`guardian_maker` does all slow preparation."""

    def __init__(
        self,
        listener: socket.socket,
        guardian_maker: Callable[[Config, Flight], Callable[[], Guardian]],
        connect: Callable[[Config], Radio] = open_radio,
    ) -> None:
        self.drone: Drone | None = None
        self.ending = False  # land if need be, and end
        self._listener, self._guardian_maker, self._connect = listener, guardian_maker, connect
        self._attached = threading.Lock()
        self._idle_since = time.monotonic()

    def run(self) -> None:
        """Returns when the drone needs the link no more. The caller should then end the process."""
        threading.Thread(target=self._accept, daemon=True).start()
        threading.Thread(target=self._publish, daemon=True).start()
        while not (self.ending or self._finished()):
            time.sleep(WATCH_PERIOD)
            if self.drone:
                self.drone.watch()
        if drone := self.drone:
            drone.end("the link process was told to end")
            time.sleep(max(drone.sender.powered_at + FAREWELL - time.monotonic(), 0))
            drone.sender.closed = True
            closer = threading.Thread(target=drone.radio.close, daemon=True)  # cflib may be deadlocked
            closer.start()
            closer.join(1.5)
        Path(self._listener.getsockname()).unlink(missing_ok=True)

    def _finished(self) -> bool:
        """Once true, nothing can attach any more."""
        if not self._attached.acquire(blocking=False):
            return False
        idle = time.monotonic() - self._idle_since
        if self.drone.worth_keeping(idle) if self.drone else idle < UNCLAIMED:
            self._attached.release()
            return False
        self.ending = True
        return True

    def _publish(self) -> None:
        while True:
            time.sleep(WATCH_PERIOD)
            if self.drone:
                self.drone.publish()

    def _accept(self) -> None:
        while True:
            line = Line(self._listener.accept()[0])
            threading.Thread(target=self._serve, args=[line], daemon=True).start()

    def _serve(self, line: Line) -> None:
        with closing(line), suppress(OSError):
            request, drone = line.hear(), self.drone
            if isinstance(request, Attach):
                self._serve_flight(line, request)
            elif drone and request is Ask.STOP:
                drone.sender.stop()
            elif drone:
                line.say(status_of(drone))

    def _serve_flight(self, line: Line, request: Attach) -> None:
        if not self._attached.acquire(timeout=1):
            if not self.ending:
                line.say(RunError("another safeflie is using this drone, or is still landing it"))
            else:
                threading.Event().wait()  # the process ends, and the client starts a new one
            return
        screens = line.descriptors
        try:
            drone = self._attach(request)
            try:
                line.say(None, drone.mailbox.descriptors)
                while (what := line.hear()) is not Ask.DETACH:
                    line.say(answer(drone, what))
            except OSError:
                _land_orphan(drone, screens)
            finally:
                drone.end("the control loop ended in the air, and the guardian took over")
        except (RunError, InputError) as error:
            self.ending = self.drone is None
            line.say(error)
        else:
            line.say(status_of(drone))
        finally:
            for screen in screens:
                os.close(screen)
            self._idle_since = time.monotonic()
            self._attached.release()

    def _attach(self, request: Attach) -> Drone:
        config, flight, model = request
        if (drone := self.drone) and (drone.sender.stopped or drone.silent):
            self.ending = True
            threading.Event().wait()  # the process ends, and the client starts a new one
        set_urgency(None)  # starting up takes seconds of a core
        make_guardian = self._guardian_maker(config, flight) if flight else None
        if drone is None:
            drone = self.drone = Drone(config, self._connect(config))
            threading.Thread(target=drone.sender.run, daemon=True).start()
        drone.begin(config, flight.model if flight else model, make_guardian)
        set_urgency(Urgency.LINK)
        return drone


def answer(drone: Drone, what: Ask) -> object:
    try:
        return {Ask.EXAMINE: drone.examine, Ask.ARM: drone.arm, Ask.DISARM: drone.disarm}[what]()
    except (InputError, RunError) as error:
        return error


def status_of(drone: Drone) -> Status:
    flying = drone.state == LinkState.GUARDIAN_FLYING
    return Status(os.getpid(), flying, drone.cause, drone.landing)


def _land_orphan(drone: Drone, screens: Sequence[int]) -> None:
    drone.relieve("the control process died, and the guardian took over")
    if drone.landing:
        text = "".join(f"guardian: {fault}\n" for fault in drone.landing["faults"])
        text += f"guardian: the drone is down; log: {drone.landing['guardian_log']}\n"
        for screen in screens:
            with suppress(OSError):
                os.write(screen, text.encode())
