"""A real drone as a Backend: the control loop's side of the link process."""

import os
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from safeflie import __version__
from safeflie.core.config import Config
from safeflie.core.drone.checks import Check
from safeflie.core.errors import RunError
from safeflie.hardware.mailbox import Mailbox
from safeflie.hardware.port import Port
from safeflie.hardware.rendezvous import Line, Message, dial, dial_or_start, socket_path
from safeflie.hardware.settings import require_ros

CONNECTING = 300.0  # s; a first run compiles
ANSWERING = 60.0  # s


class HardwareBackend(Port):
    """`module` runs the link process, and `flight` tells it how to make a guardian; without, it never arms."""

    def __init__(self, config: Config, module: str, flight: Message | None = None) -> None:
        if config.backend == "crazyswarm2":
            require_ros()
        self.landing: Message = {}  # the guardian's report, once closed
        self._path = socket_path(config)
        self._stopped = False
        request = {
            "do": "attach",
            "version": __version__,
            "config": config.model_dump_json(),
            "flight": flight,
        }
        self._line = self._attach(module, request)
        mailbox = Mailbox(self._line.descriptors)
        super().__init__(mailbox, mailbox.command)

    def _attach(self, module: str, request: Message) -> Line:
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

    def _ask(self, what: str) -> Message:
        try:
            return self._line.ask({"do": what}, ANSWERING)
        except OSError:
            raise RunError("the link process has ended") from None

    def checks(self) -> list[Check]:
        return [Check(*check) for check in self._ask("checks")["checks"]]

    def arm(self) -> None:
        self._ask("arm")

    def disarm(self) -> None:
        with suppress(RunError):
            self._ask("disarm")

    def stop(self) -> None:
        if not self._stopped:
            self._stopped = True
            emergency_stop(self._path)

    def close(self) -> None:
        """If the drone is still in the air, this waits for the guardian to land it."""
        with suppress(RunError):
            self.landing = self._ask("detach")
        self._line.close()
        self.mailbox.close()


def emergency_stop(path: Path) -> None:
    """From any process, past the control loop. Never blocks. `path` is the drone's `socket_path`."""
    with suppress(OSError):
        if line := dial(path):
            with closing(line):
                line.say({"do": "stop"})


def link_status(path: Path) -> dict[str, Any]:
    """Its `pid`, whether the guardian is `flying`, the `cause`, and the report on `landing`. Empty if no link."""
    with suppress(OSError):
        if line := dial(path):
            with closing(line):
                return line.ask({"do": "status"}, 5)
    return {}
