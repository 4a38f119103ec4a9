"""A real drone as a Backend: the control loop's side of the link process."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from safeflie.core.config import Config
from safeflie.core.drone.checks import Check
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import InputError, RunError
from safeflie.hardware.firmware import Identity
from safeflie.hardware.mailbox import Mailbox
from safeflie.hardware.messages import Ask, Attach, Briefing, Status
from safeflie.hardware.port import Port
from safeflie.hardware.rendezvous import Line, dial, dial_or_start, socket_path

CONNECTING = 300.0  # s; a first run compiles
ANSWERING = 60.0  # s


class HardwareBackend(Port):
    """`module` runs the link process. Without a `flight` it has no guardian, and never arms."""

    def __init__(
        self, config: Config, module: str, flight: Briefing | None = None, model: DroneModel | None = None
    ) -> None:
        self.identity = Identity()  # once checked
        self.landing: dict[str, Any] = {}  # the guardian's report, once closed
        self._path = socket_path(config)
        self._stopped = self._crash_told = False
        self._asking = threading.Lock()  # stays held if an answer never came
        self._line = self._attach(module, Attach(config, flight, model))
        mailbox = Mailbox(self._line.descriptors)
        super().__init__(mailbox, mailbox.setpoint)

    def _attach(self, module: str, request: Attach) -> Line:
        for _ in range(3):  # a link process that was about to end hangs up on us
            line = dial_or_start(self._path, module)
            try:
                # It writes to our stderr if it is left to land the drone with nobody else to say so.
                line.ask(request, CONNECTING, [2] if os.path.exists("/dev/fd/2") else [])
                return line
            except OSError:
                line.close()
                time.sleep(0.1)
            except BaseException:
                line.close()
                raise
        raise RunError(f"the link process does not start; {self._path.with_suffix('.log')} may say why")

    def _ask(self, what: Ask) -> Any:
        if not self._asking.acquire(blocking=False):
            raise RunError("the link process is still busy")
        try:
            answer = self._line.ask(what, ANSWERING)
        except OSError:
            raise RunError("the link process has ended") from None
        except (InputError, RunError):
            self._asking.release()
            raise
        self._asking.release()
        return answer

    def checks(self) -> list[Check]:
        checks, self.identity = self._ask(Ask.EXAMINE)
        return list(checks)

    def tell_troubles(self, tell: Callable[[str], None], land: Callable[[str], None]) -> None:
        """`tell` hears once of a crash of motion capture, and `land` of a failing sender or a dead guardian."""
        if trouble := self.mailbox.trouble.get():
            land(trouble)
        if not self._crash_told and (crash := self.mailbox.mocap_crash.get()):
            self._crash_told = True
            tell(crash)

    def arm(self) -> None:
        self._ask(Ask.ARM)

    def disarm(self) -> None:
        with suppress(RunError):
            self._ask(Ask.DISARM)

    def stop(self) -> None:
        if not self._stopped:
            self._stopped = True
            emergency_stop(self._path)

    def close(self) -> None:
        """If the drone is still in the air, this waits for the guardian to land it."""
        with suppress(RunError):
            self.landing = self._ask(Ask.DETACH).landing
        self._line.close()
        self.mailbox.close()


def emergency_stop(path: Path) -> None:
    """From any process, past the control loop. Never blocks. `path` is the drone's `socket_path`."""
    with suppress(OSError):
        if line := dial(path):
            with closing(line):
                line.say(Ask.STOP)


def link_status(path: Path) -> Status | None:
    with suppress(OSError):
        if line := dial(path):
            with closing(line):
                status: Status = line.ask(Ask.STATUS, 5)
                return status
    return None
