"""One flight from config to summary: set up, connect, run the loop, and log. The CLI and the window share it."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from time import perf_counter
from typing import Any

from safeflie.app.backends import open_backend
from safeflie.core.arrays import Array
from safeflie.core.config import Config, override
from safeflie.core.event import Event
from safeflie.core.record import Phase
from safeflie.core.summary import Summary
from safeflie.flight import clocks
from safeflie.flight.loop import run_loop
from safeflie.flight.missions import FlyTask, Mission
from safeflie.flight.setup import Setup, set_up
from safeflie.flight.tick import Tick
from safeflie.logs.writer import LogWriter
from safeflie.sim.backend import SimBackend
from safeflie.training.simulated_model import model_for


def prepare(config: Config) -> Setup:
    """Everything that can be checked without the drone."""
    return set_up(config, model_for(config))


def warm_up(setup: Setup) -> None:
    """Fly a short flight in simulation, so that no kernel is compiled or loaded while the real one is in the air."""
    config = setup.tick.config
    room = config.resolved_room().model_dump()
    short = override(config, {"backend": "sim", "controller": "pid", "task.duration": 0.2, "room": room})
    with closing(SimBackend(short)) as backend:
        run_loop(set_up(short, setup.model).tick, backend, FlyTask(), clocks.lockstep(setup.model.dt))


def fly(
    config: Config | Setup,
    log: Path | str | None = None,
    mission: Mission | None = None,
    real_time: bool = False,
    on_row: Sequence[Callable[[Array], None]] = (),
    on_event: Sequence[Callable[[Event], None]] = (),
) -> dict[str, Any]:
    """Fly `mission`, by default the config's task once, and return the summary. Hardware is always in real time."""
    setup = prepare(config) if isinstance(config, Config) else config
    tick = setup.tick
    config, dt = tick.config, tick.model.dt
    real_time = real_time or config.backend != "sim"
    if real_time:
        warm_up(setup)
    summary = Summary(dt)
    faults: list[Event] = []
    on_row = [summary.add_row, *on_row]
    on_event = [lambda event: faults.append(event) if event.kind == "fault" else None, *on_event]
    tick.events += [Event(0.0, "notice", "setup", text) for text in setup.notices]

    with closing(open_backend(config)) as backend:
        writer = None
        if log is not None:
            resolved = config.model_copy(update={"room": config.resolved_room()})
            writer = LogWriter(Path(log), resolved, setup.model, setup.files, real_time)
            on_row, on_event = (
                [writer.write_row, _TroubleWatch(writer, tick), *on_row],
                [writer.write_event, *on_event],
            )
        result = None
        try:
            began = perf_counter()
            run_loop(
                tick,
                backend,
                mission or FlyTask(),
                (clocks.real_time if real_time else clocks.lockstep)(dt),
                on_row,
                on_event,
            )
            result = {
                "outcome": "stopped" if tick.phase == Phase.STOPPED else "aborted" if faults else "completed",
                **summary.result(),
                "faults": [f"{fault.name}: {fault.text}" for fault in faults],
                "notices": setup.notices,
                "flight_seconds": tick.t,
                "loop_seconds": perf_counter() - began,
                "log": None if log is None else str(log),
            }
        finally:
            if writer is not None:
                writer.close(result)
    if writer is not None and writer.trouble:
        result["notices"] = [*setup.notices, writer.trouble]
    return result


class _TroubleWatch:
    """Tells the operator, once, of each trouble with the log."""

    def __init__(self, writer: LogWriter, tick: Tick) -> None:
        self._writer, self._tick = writer, tick
        self._told: str | None = None

    def __call__(self, row: Array) -> None:
        if (trouble := self._writer.trouble) is not None and trouble != self._told:
            self._told = trouble
            self._tick.events.append(Event(self._tick.t, "notice", "log", trouble))
