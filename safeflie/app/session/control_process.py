"""The control process: the far side of `FlightProcess`."""

import queue
import signal
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from safeflie.app.session.desk import Attended
from safeflie.app.session.flying import fly, prepare
from safeflie.controllers.choice import choose_controller
from safeflie.core.arrays import Array
from safeflie.core.config import Config, override
from safeflie.core.config.consent import Consent
from safeflie.core.errors import InputError, RunError
from safeflie.core.records.event import Event
from safeflie.core.records.fields import FIELDS, Phase
from safeflie.flight.missions import Mission
from safeflie.flight.setup import Setup, make_filter
from safeflie.flight.supervisor import CERTIFIED, Signal
from safeflie.flight.tick import Tick

RING_ROWS = 4096  # ticks that the window may fall behind by without losing any
PLAN_ROWS = 300  # the longest horizon
SHARED_SIZE = 1 + 3 * PLAN_ROWS + RING_ROWS * len(FIELDS)


class Shared:
    def __init__(self, memory: Any) -> None:
        values = np.frombuffer(memory)
        self.written, self.plan = values[:1], values[1 : 1 + 3 * PLAN_ROWS].reshape(-1, 3)
        self.ring = values[1 + 3 * PLAN_ROWS :].reshape(RING_ROWS, -1)
        self.plan[:] = np.nan


class _Manual:
    """The operator asks for everything."""

    def step(self, tick: Tick, row: Array) -> bool:
        return tick.phase not in (Phase.LANDED, Phase.STOPPED)


class _Remote(Attended):
    """An operator at the other end of a pipe. Threads carry the messages, so a frozen window cannot stall the loop."""

    def __init__(
        self, setup: Setup, mission: Mission | None, go: bool, shared: Shared, pipe: Any, outbox: Any
    ) -> None:
        super().__init__(mission or _Manual(), setup.tick.config, go or mission is None)
        self._setup, self._shared, self._pipe, self._outbox = setup, shared, pipe, outbox
        self._changes = 0
        threading.Thread(target=self._listen, daemon=True).start()

    def show(self, row: Array) -> None:
        shared, tick = self._shared, self._setup.tick
        shared.ring[int(shared.written[0]) % RING_ROWS] = row
        shared.written[0] += 1
        path = tick.filter.planned_path(tick.state[None])[0]
        shared.plan[: len(path)] = path if tick.phase in CERTIFIED else np.nan

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._take(*self._pipe.recv())
        self.leave("the window or terminal is gone")

    def _take(self, kind: str, value: Any) -> None:
        if kind == "close":
            self.leave("the window was closed")
        elif kind == "interrupt":
            self.interrupt(value)
        elif kind == "change":  # loading takes a while, and an emergency stop must not wait behind it
            threading.Thread(target=self._change, args=(value,), daemon=True).start()
        elif kind == "request" and value == Signal.TAKE_OFF and not isinstance(self.mission, _Manual):
            self.go = True  # only ever the go: a second press must not arm again after a refusal
        else:
            self.orders.append(lambda tick: getattr(tick, kind)(value))

    def _change(self, settings: Mapping[str, Any]) -> None:
        def use(tick: Tick) -> None:
            if not tick.use(config, safety, choice.controller):
                raise InputError("the controller and the objective can be changed only while holding")
            self._changes += 1
            self._setup.later_files.extend(
                (f"{self._changes}/{name}", data) for name, data in choice.files.items()
            )
            tick.events += [Event(tick.t, "notice", "setup", text) for text in choice.notices]

        try:
            config = override(self._setup.tick.config, settings)
            safety = make_filter(config, self._setup.model)
            choice = choose_controller(config, safety.model)
            self.orders.append(use)
        except InputError as error:
            self._outbox.put(("event", Event(self._setup.tick.t, "notice", "refused", str(error))))


def serve(
    config: Config,
    log: Path | None,
    make_mission: Callable[[Setup], Mission] | None,
    consent: Consent,
    memory: Any,
    pipe: Any,
) -> None:
    for number in (
        signal.SIGINT,
        signal.SIGHUP,
    ):  # these reach the operator's process too, which asks us to land
        signal.signal(number, signal.SIG_IGN)
    sys.setswitchinterval(0.0002)
    outbox: queue.SimpleQueue[tuple[str, Any] | None] = queue.SimpleQueue()

    def deliver() -> None:
        with suppress(OSError):
            for message in iter(outbox.get, None):
                pipe.send(message)

    courier = threading.Thread(target=deliver, daemon=True)
    courier.start()
    try:
        setup = prepare(config)
        mission = make_mission(setup) if make_mission else None
        operator = _Remote(setup, mission, consent.armed, Shared(memory), pipe, outbox)
        signal.signal(signal.SIGTERM, lambda *_: operator.interrupt("told to end"))
        tick = setup.tick
        facts = {
            "model": tick.model,
            "margins": tick.filter.problem.margins,
            "task_duration": tick.task.duration,
        }
        outbox.put(("ready", facts))
        result = fly(
            setup,
            log,
            operator,
            real_time=True,
            on_row=[operator.show],
            on_event=[lambda event: outbox.put(("event", event))],
            consent=consent,
            on_checks=lambda checks: outbox.put(("checks", checks)),
        )
        outbox.put(("result", result))
    except (InputError, RunError) as error:
        outbox.put(("error", (InputError if isinstance(error, InputError) else RunError)(str(error))))
    finally:
        outbox.put(None)
        courier.join(30)
