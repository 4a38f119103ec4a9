"""A flight in real time in its own process, as the window sees it. Nothing here blocks the loop, or needs Qt."""

import multiprocessing
import queue
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from safeflie.app.flying import fly, prepare
from safeflie.controllers.choice import choose_controller
from safeflie.core.arrays import Array, Records
from safeflie.core.config import Config, override
from safeflie.core.errors import InputError, RunError
from safeflie.core.event import Event
from safeflie.core.record import FIELDS, RECORD, Phase
from safeflie.flight.missions import Mission
from safeflie.flight.setup import Setup, make_filter
from safeflie.flight.supervisor import CERTIFIED, Fault, Signal
from safeflie.flight.tick import Tick

RING_ROWS = 4096  # ticks that the window may fall behind by without losing any
PLAN_ROWS = 300  # the longest horizon


class FlightProcess:
    """Starts at once. It ends on the ground: if `close` is called or this process dies, it lands first.

    `messages` gives ("ready", {"model", "margins", "task_duration"}), ("event", Event), ("result", summary) and
    ("error", text). `make_mission`, which must be picklable, gets the Setup and flies it without the operator.
    """

    def __init__(
        self, config: Config, log: Path | None, make_mission: Callable[[Setup], Mission] | None = None
    ) -> None:
        context = multiprocessing.get_context("spawn")
        memory = context.RawArray("d", 1 + 3 * PLAN_ROWS + RING_ROWS * len(FIELDS))
        self._shared, self._seen = _Shared(memory), 0
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(
            target=_serve, args=(config, log, make_mission, memory, far_end), name="flight"
        )
        self._process.start()
        far_end.close()

    @property
    def alive(self) -> bool:
        return self._process.is_alive()

    def request(self, signal: Signal) -> None:
        self._send("request", signal)

    def push(self, acceleration: ArrayLike) -> None:
        self._send("push", acceleration)

    def change(self, settings: Mapping[str, Any]) -> None:
        """While holding, change `controller`, `pid.*` or the objective's `filter.*` keys."""
        self._send("change", dict(settings))

    def close(self) -> None:
        self._send("close", None)

    def join(self, timeout: float | None = None) -> None:
        self._process.join(timeout)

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
        received = []
        with suppress(EOFError, OSError):
            while self._pipe.poll():
                received.append(self._pipe.recv())
        return received

    def _send(self, kind: str, value: Any) -> None:
        with suppress(OSError):
            self._pipe.send((kind, value))


class _Shared:
    def __init__(self, memory: Any) -> None:
        values = np.frombuffer(memory)
        self.written, self.plan = values[:1], values[1 : 1 + 3 * PLAN_ROWS].reshape(-1, 3)
        self.ring = values[1 + 3 * PLAN_ROWS :].reshape(RING_ROWS, -1)
        self.plan[:] = np.nan


class _Operator:
    """The mission under the window. Threads carry its messages, so a frozen window cannot stall the loop."""

    def __init__(
        self, setup: Setup, mission: Mission | None, shared: _Shared, pipe: Any, outbox: Any
    ) -> None:
        self._setup, self._mission, self._shared, self._pipe, self._outbox = (
            setup,
            mission,
            shared,
            pipe,
            outbox,
        )
        self._orders: deque[Callable[[Tick], object]] = deque()
        self._closed = False
        threading.Thread(target=self._listen, daemon=True).start()

    def step(self, tick: Tick, row: Array) -> bool:
        while self._orders:
            try:
                self._orders.popleft()(tick)
            except InputError as error:
                tick.events.append(Event(tick.t, "notice", "refused", str(error)))
        if self._closed and tick.phase in CERTIFIED and tick.phase != Phase.DESCENT:
            tick.fail(Fault.INTERRUPTED, "the window was closed")
        wanted = (
            tick.phase not in (Phase.LANDED, Phase.STOPPED)
            if self._mission is None
            else self._mission.step(tick, row)
        )
        return wanted and not self._closed

    def show(self, row: Array) -> None:
        shared, tick = self._shared, self._setup.tick
        shared.ring[int(shared.written[0]) % RING_ROWS] = row
        shared.written[0] += 1
        path = tick.filter.planned_path(tick.state[None])[0]
        shared.plan[: len(path)] = path if tick.phase in CERTIFIED else np.nan

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while (message := self._pipe.recv())[0] != "close":
                kind, value = message
                if kind == "change":  # loading takes a while, and an emergency stop must not wait behind it
                    threading.Thread(target=self._change, args=(value,), daemon=True).start()
                else:
                    self._orders.append(lambda tick, kind=kind, value=value: getattr(tick, kind)(value))  # type: ignore[misc]
        self._closed = True

    def _change(self, settings: Mapping[str, Any]) -> None:
        def use(tick: Tick) -> None:
            if not tick.use(config, safety, choice.controller):
                raise InputError("the controller and the objective can be changed only while holding")
            tick.events += [Event(tick.t, "notice", "setup", text) for text in choice.notices]

        try:
            config = override(self._setup.tick.config, settings)
            safety = make_filter(config, self._setup.model)
            choice = choose_controller(config, safety.model)
            self._orders.append(use)
        except InputError as error:
            self._outbox.put(("event", Event(self._setup.tick.t, "notice", "refused", str(error))))


def _serve(config: Config, log: Path | None, make_mission: Any, memory: Any, pipe: Any) -> None:
    for number in (
        signal.SIGINT,
        signal.SIGHUP,
    ):  # these end the window; losing the window then lands the drone
        signal.signal(number, signal.SIG_IGN)
    sys.setswitchinterval(0.0005)
    outbox: queue.SimpleQueue[tuple[str, Any] | None] = queue.SimpleQueue()

    def deliver() -> None:
        with suppress(OSError):
            for message in iter(outbox.get, None):
                pipe.send(message)

    courier = threading.Thread(target=deliver, daemon=True)
    courier.start()
    try:
        setup = prepare(config)
        operator = _Operator(setup, make_mission and make_mission(setup), _Shared(memory), pipe, outbox)
        tick = setup.tick
        outbox.put(
            (
                "ready",
                {
                    "model": tick.model,
                    "margins": tick.filter.problem.margins,
                    "task_duration": tick.task.duration,
                },
            )
        )
        result = fly(
            setup, log, operator, True, [operator.show], [lambda event: outbox.put(("event", event))]
        )
        outbox.put(("result", result))
    except (InputError, RunError) as error:
        outbox.put(("error", str(error)))
    finally:
        outbox.put(None)
        courier.join(30)
