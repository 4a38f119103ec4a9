"""The control process: the far side of `FlightProcess`."""

import queue
import signal
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from safeflie.app.session.desk import Attended
from safeflie.app.session.flying import fly, prepare
from safeflie.app.session.messages import (
    Change,
    Failure,
    Interrupt,
    Leave,
    News,
    Order,
    Preflight,
    Ready,
    Result,
    Shared,
)
from safeflie.controllers.choice import choose_controller
from safeflie.core.arrays import Array
from safeflie.core.config import Config, override
from safeflie.core.config.consent import Consent
from safeflie.core.errors import InputError, RunError
from safeflie.core.records.event import Event
from safeflie.core.records.fields import RECORD, Phase
from safeflie.filters.choice import make_filter
from safeflie.filters.user import files_of
from safeflie.flight.missions import MakeMission, Mission
from safeflie.flight.recording import AT
from safeflie.flight.requests import Push, Use
from safeflie.flight.setup import Setup
from safeflie.flight.supervisor import CERTIFIED, ON_GROUND, Signal
from safeflie.flight.tick import Tick
from safeflie.runtime.channel import Channel

NO_STOP = 2.0  # s for which a real drone may fly with no working emergency stop


class _Manual:
    """The operator asks for everything."""

    def step(self, tick: Tick, row: Array) -> bool:
        return tick.phase not in (Phase.LANDED, Phase.STOPPED)


class Remote(Attended):
    """An operator at the other end of a pipe. Threads carry the messages, so a frozen window cannot stall the loop."""

    def __init__(
        self, setup: Setup, mission: Mission | None, go: bool, shared: Shared, pipe: Any, outbox: Any
    ) -> None:
        super().__init__(mission or _Manual(), setup.tick.config, go or mission is None)
        self._setup, self._shared, self._pipe, self._outbox = setup, shared, pipe, outbox
        self._changes = 0
        threading.Thread(target=self._listen, daemon=True).start()

    def step(self, tick: Tick, row: Array) -> bool:
        powered = tick.config.on_hardware and not tick.config.dry_run and tick.phase not in ON_GROUND
        if powered and time.monotonic() - self._shared.heartbeat.get() > NO_STOP:
            self.interrupt(f"no emergency stop has worked for {NO_STOP:g} s, and there is no gamepad")
        return super().step(tick, row)

    def show(self, row: Array) -> None:
        tick = self._setup.tick
        self._shared.ticks.send(row.view(RECORD)[0])
        if len(bodies := tick.flight.lookout.row):
            self._shared.bodies.put((float(row[AT["clock"]]), bodies))
        self._shared.plan.put(
            tick.filter.planned_path(tick.state[None])[0] if tick.phase in CERTIFIED else None
        )

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._take(self._pipe.recv())
        self.leave("the window or terminal is gone")

    def _take(self, order: Order) -> None:
        match order:
            case Leave(why):
                self.leave(why)
            case Interrupt(why):
                self.interrupt(why)
            case Change(settings):  # loading takes a while, and an emergency stop must not wait behind it
                threading.Thread(target=self._change, args=(settings,), daemon=True).start()
            case Signal.TAKE_OFF if not isinstance(self.mission, _Manual):
                self.go = True  # only ever the go: a second press must not arm again after a refusal
            case Signal() | Push() as request:
                self.orders.append(lambda tick: tick.request(request))

    def _change(self, settings: Mapping[str, Any]) -> None:
        def use(tick: Tick) -> None:
            if not tick.request(Use(config, safety, choice.controller)):
                raise InputError("the controller and the objective can be changed only while holding")
            self._changes += 1
            self._setup.later_files.extend(
                (f"{self._changes}/{name}", data) for name, data in (choice.files | files_of(safety)).items()
            )
            for text in choice.notices:
                tick.notify("setup", text)

        try:
            config = override(self._setup.tick.config, settings)
            safety = make_filter(config, self._setup.model)
            choice = choose_controller(config, safety.model, self._setup.tick.task.rules)
            self.orders.append(use)
        except InputError as error:
            self._outbox.put(Event(self._setup.tick.t, "notice", "refused", str(error)))


def serve(
    config: Config,
    log: Path | None,
    make_mission: MakeMission | None,
    consent: Consent,
    channel: Channel,
    pipe: Any,
) -> None:
    # These reach the operator's process too, which acts on them.
    for number in signal.SIGINT, signal.SIGHUP, signal.SIGQUIT:
        signal.signal(number, signal.SIG_IGN)
    sys.setswitchinterval(0.0002)
    outbox: queue.SimpleQueue[News | None] = queue.SimpleQueue()

    def deliver() -> None:
        with suppress(OSError):
            for message in iter(outbox.get, None):
                pipe.send(message)

    courier = threading.Thread(target=deliver, daemon=True)
    courier.start()
    try:
        setup = prepare(config)
        mission = make_mission(setup) if make_mission else None
        operator = Remote(setup, mission, consent.armed, Shared(channel), pipe, outbox)
        signal.signal(signal.SIGTERM, lambda *_: operator.interrupt("told to end"))
        tick = setup.tick
        outbox.put(Ready(tick.model, tick.filter.margins, tick.task.duration, tick.config.obstacles))
        result = fly(
            setup,
            log,
            operator,
            real_time=True,
            on_row=[operator.show],
            on_event=[outbox.put],
            consent=consent,
            on_checks=lambda checks: outbox.put(Preflight(checks)),
        )
        outbox.put(Result(result))
    except (InputError, RunError) as error:
        outbox.put(Failure((InputError if isinstance(error, InputError) else RunError)(str(error))))
    finally:
        outbox.put(None)
        courier.join(30)
