"""A flight in real time in its own process, as the window and the terminal see it. Nothing here needs Qt."""

import multiprocessing
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from safeflie.app.session import desk
from safeflie.app.session.control_process import RING_ROWS, SHARED_SIZE, Shared, serve
from safeflie.app.session.gamepad import Gamepad
from safeflie.core.arrays import Array, Records
from safeflie.core.config import Config
from safeflie.core.config.consent import Consent
from safeflie.core.errors import InputError, RunError
from safeflie.core.records.event import Event
from safeflie.core.records.fields import RECORD
from safeflie.core.records.summary import summarise
from safeflie.flight.missions import Mission
from safeflie.flight.setup import Setup
from safeflie.flight.supervisor import Signal
from safeflie.hardware.client import emergency_stop, link_status
from safeflie.hardware.rendezvous import socket_path
from safeflie.logs.reader import read_log

WEDGED = 12.0  # s without a tick, after which a control process that the guardian relieved is killed


class FlightProcess:
    """Starts at once. It ends on the ground: if `close` is called or this process dies, it lands first.

    `messages` gives ("ready", {"model", "margins", "task_duration"}), ("checks", [Check]) on hardware,
    ("event", Event), and at last ("result", summary) or ("error", text). `make_mission`, which must be picklable,
    gets the Setup and flies it without the operator; on hardware it waits for `arm`, or for `consent.armed`.
    The gamepad and the alarms are served from here. `ask_first` refuses a flight that nobody could arm.
    """

    def __init__(
        self,
        config: Config,
        log: Path | None,
        make_mission: Callable[[Setup], Mission] | None = None,
        consent: Consent | None = None,
        ask_first: bool = False,
    ) -> None:
        self.error: Exception | None = None
        self._config, self._log, consent = config, log, consent or Consent()
        self._link = socket_path(config) if config.on_hardware else None
        self._inbox: deque[tuple[str, Any]] = deque()
        self._may_arm = self._concluded = False
        context = multiprocessing.get_context("spawn")
        memory = context.RawArray("d", SHARED_SIZE)
        self._shared, self._seen = Shared(memory), 0
        self._pipe, far_end = context.Pipe()
        self.gamepad: Gamepad = desk.open_gamepad(config, self, self._notice)
        if ask_first:
            desk.require_operator(config, consent.armed, self.gamepad)
        self._process = context.Process(
            target=serve, args=(config, log, make_mission, consent, memory, far_end), name="flight"
        )
        self._process.start()
        far_end.close()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    @property
    def alive(self) -> bool:
        """Until the last message is there to be taken, which is after the drone is down."""
        return self._watcher.is_alive()

    @property
    def pid(self) -> int | None:
        return self._process.pid

    def request(self, signal: Signal) -> None:
        if signal == Signal.STOP and self._link:
            emergency_stop(self._link)  # past the control loop, which may hang
        self._send("request", signal)

    def arm(self) -> None:
        """The go from a key or button. One from before preflight was shown does not count."""
        if self._may_arm:
            self.request(Signal.TAKE_OFF)

    def stop(self) -> None:
        self.request(Signal.STOP)

    def interrupt(self, why: str) -> None:
        self._send("interrupt", why)

    def push(self, acceleration: ArrayLike) -> None:
        self._send("push", acceleration)

    def change(self, settings: Mapping[str, Any]) -> None:
        """While holding, change `controller`, `pid.*` or the objective's `filter.*` keys."""
        self._send("change", dict(settings))

    def close(self) -> None:
        self._send("close", None)

    def join(self, timeout: float | None = None) -> None:
        self._watcher.join(timeout)

    def new_records(self) -> Records:
        """The ticks since the last call."""
        written = int(self._shared.written[0])
        indices = np.arange(max(self._seen, written - RING_ROWS + 64), written) % RING_ROWS
        self._seen = written
        return self._shared.ring[indices].view(RECORD)[:, 0]

    def plan(self) -> Array:
        """The positions that the filter's newest plan passes through, (steps, 3)."""
        plan = self._shared.plan.copy()
        return plan[~np.isnan(plan[:, 0])]

    def messages(self) -> list[tuple[str, Any]]:
        return [self._inbox.popleft() for _ in range(len(self._inbox))]

    def _send(self, kind: str, value: Any) -> None:
        with suppress(OSError):
            self._pipe.send((kind, value))

    def _notice(self, text: str) -> None:
        self._post("event", Event(self._time, "notice", "gamepad", text))

    @property
    def _time(self) -> float:
        return float(self._shared.ring[(int(self._shared.written[0]) - 1) % RING_ROWS, 0])

    def _post(self, kind: str, value: Any) -> None:
        if kind == "event":
            desk.alarm(self._config, value)
        elif kind == "error":
            self.error, value = value, str(value)
        self._may_arm |= kind == ("checks" if self._link else "ready")
        self._concluded |= kind in ("result", "error")
        self._inbox.append((kind, value))

    def _watch(self) -> None:
        told, ticks, quiet_since = False, 0.0, time.monotonic()
        with suppress(EOFError, OSError):
            while (ready := wait([self._pipe, self._process.sentinel], 0.2)) != [self._process.sentinel]:
                if ready:
                    self._post(*self._pipe.recv())
                if ticks != self._shared.written[0] or self._concluded or not (ticks and self._link):
                    ticks, quiet_since = float(self._shared.written[0]), time.monotonic()
                elif time.monotonic() - quiet_since > 0.6 and (status := link_status(self._link)).get(
                    "cause"
                ):
                    if not told:
                        told = True
                        self._post("event", Event(self._time, "fault", "loop_silent", status["cause"]))
                    if not status["flying"] and time.monotonic() - quiet_since > WEDGED:
                        self._process.kill()
        self._process.join()
        if not self._concluded:
            self._conclude(told)
        self.gamepad.close()

    def _conclude(self, told: bool) -> None:
        """The control process died without a word. Wait for the guardian, and sum up from what was logged."""
        died = f"the control process died (exit status {self._process.exitcode})"
        if self._link is None or not self._shared.written[0]:
            self._post("error", RunError(died))
            return
        if not told:
            self._post("event", Event(self._time, "fault", "loop_silent", died))
        time.sleep(0.3)  # for the link process to notice
        while (status := link_status(self._link)).get("flying"):
            time.sleep(0.1)
        records = np.empty(0, RECORD)
        with suppress(InputError):
            records = read_log(self._log).records if self._log else records
        result = {
            "outcome": "aborted",
            **summarise(records, 1 / self._config.rate),
            "faults": [f"loop_silent: {died}"],
            "notices": [],
            "flight_seconds": self._time,
            "log": self._log and str(self._log),
        }
        self._post("result", result | status.get("landing", {}))
