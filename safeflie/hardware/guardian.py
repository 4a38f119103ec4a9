"""The guardian's process: a child of the link's, so that no kernel runs where the emergency stop does."""

import gc
import select
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from safeflie.core.config import Config
from safeflie.core.drone.backend import Link, LinkState, Reading
from safeflie.core.drone.hand_over import HandOver
from safeflie.core.errors import InputError, RunError
from safeflie.hardware.client import ANSWERING, CONNECTING, emergency_stop
from safeflie.hardware.mailbox import Mailbox
from safeflie.hardware.messages import Attach, Briefing
from safeflie.hardware.port import Port
from safeflie.hardware.rendezvous import Line, socket_path
from safeflie.runtime.child import start_child
from safeflie.runtime.scheduling import Urgency, set_urgency

HUNG = 1.0  # s without a command from a guardian that is flying


class Lander(Protocol):
    """The guardian's flying, which is good for one landing."""

    def land(self, link: Link, hand_over: HandOver, why: str) -> None: ...

    def report(self) -> dict[str, Any]: ...


class Guardian(Protocol):
    """As the link sees it. A RunError says that it has failed."""

    @property
    def trouble(self) -> str:
        """Why it could not land the drone now, if so."""

    def stand_by(self) -> None:
        """Before arming. Takes a moment."""

    def land(self, why: str) -> dict[str, Any]:
        """Returns its report, on the ground."""


class Seat(Port):
    """The Guardian inside its own process, and its lander's Link. The link process sees to arming."""

    trouble = ""

    def __init__(self, config: Config, mailbox: Mailbox, make_lander: Callable[[], Lander]) -> None:
        super().__init__(mailbox, mailbox.guardian_setpoint)
        self.stop, self._make_lander = partial(emergency_stop, socket_path(config)), make_lander

    def stand_by(self) -> None:
        self._lander = self._make_lander()

    def land(self, why: str) -> dict[str, Any]:
        link: Any = self
        hand_over = self.mailbox.hand_over.get()
        assert hand_over, "each setpoint follows one"
        self._lander.land(link, hand_over, why)
        return self._lander.report()

    def read(self, time: float) -> Reading:
        reading = super().read(time)
        if reading.telemetry.link_state == LinkState.STOPPED:
            return reading
        return reading._replace(telemetry=reading.telemetry._replace(link_state=LinkState.NORMAL))

    def brief(self, hand_over: HandOver) -> None:
        """Nobody takes over from the guardian."""


class GuardianProcess:
    """Runs `module.main`, which calls `serve`. It stays warm from flight to flight, and ends with this process."""

    def __init__(self, module: str) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self.process = start_child(module, theirs.fileno(), stdin=subprocess.DEVNULL)
        self._line = Line(ours)

    @property
    def trouble(self) -> str:
        status = self.process.poll()
        return "" if status is None else f"the guardian's process has died (exit status {status})"

    def prepare(self, request: Attach, mailbox: Mailbox) -> None:
        self._mailbox = mailbox
        self._ask(request, CONNECTING, mailbox.descriptors)

    def stand_by(self) -> None:
        self._ask(None, ANSWERING)

    def land(self, why: str) -> dict[str, Any]:
        began = time.monotonic()
        with suppress(OSError):
            self._line.say(why)
            while not select.select([self._line.socket], (), (), 0.05)[0]:
                last = self._mailbox.guardian_setpoint.get()
                down = last.time > began and last.command.thrust == 0  # and it is writing its log
                if time.monotonic() - max(last.time, began) > (ANSWERING if down else HUNG):
                    self.close()
                    raise RunError("the guardian hung")
            report: dict[str, Any] = self._line.hear()
            return report
        raise self._lost()

    def _ask(self, request: object, timeout: float, descriptors: tuple[int, ...] = ()) -> None:
        try:
            self._line.ask(request, timeout, descriptors)
        except OSError:
            raise self._lost() from None

    def _lost(self) -> RunError:
        self.close()
        return RunError(self.trouble)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


def serve(descriptor: int, prepare: Callable[[Config, Briefing], Callable[[], Lander]]) -> None:
    """The far side of GuardianProcess. `prepare` does all that is slow, and returns what makes a lander."""
    line, seat = Line(socket.socket(fileno=descriptor)), None
    with suppress(ConnectionError):
        while True:
            request = line.hear()
            if seat and isinstance(request, str):
                line.say(seat.land(request))
                continue
            set_urgency(None)  # what follows takes seconds of a core
            gc.enable()
            try:
                if isinstance(request, Attach) and request.flight:
                    if seat:
                        seat.mailbox.close()
                    mailbox, seat = Mailbox(line.descriptors), None
                    seat = Seat(request.config, mailbox, prepare(request.config, request.flight))
                elif seat:
                    seat.stand_by()
            except (InputError, RunError) as error:
                line.say(error)
                continue
            gc.collect()
            gc.disable()  # or the landing would begin with a collection
            set_urgency(Urgency.GUARDIAN)
            line.say(None)
