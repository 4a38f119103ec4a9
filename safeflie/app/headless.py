"""A flight with no window: progress and events on stderr, and Ctrl-C lands the drone."""

import signal
from pathlib import Path
from typing import Any

from safeflie.app.flying import fly, prepare
from safeflie.app.output import notices, progress_bar
from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.event import Event
from safeflie.core.record import Phase
from safeflie.flight.missions import FlyTask
from safeflie.flight.recording import AT
from safeflie.flight.supervisor import Fault
from safeflie.flight.tick import Tick


class _Interruptible(FlyTask):
    interrupted = False

    def step(self, tick: Tick, row: Array) -> bool:
        if self.interrupted:
            tick.fail(Fault.INTERRUPTED, "interrupted from the terminal")
        return not self.interrupted and super().step(tick, row)


def fly_headless(config: Config, log: Path) -> dict[str, Any]:
    with progress_bar() as progress:
        bar = progress.add_task("preparing (the first run compiles)", total=None)
        setup = prepare(config)
        mission = _Interruptible()
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, lambda *_: setattr(mission, "interrupted", True))

        def on_row(row: Array) -> None:
            if row[AT["phase"]] == Phase.TASK and row[AT["task_t"]] % 0.5 < setup.model.dt:
                progress.update(bar, completed=row[AT["task_t"]], total=setup.tick.task.duration)

        def on_event(event: Event) -> None:
            if event.kind == "phase":
                progress.update(bar, description=event.name)
            elif event.kind in ("fault", "notice"):
                notices.print(f"{event.kind}: {event.text}")

        return fly(setup, log, mission, on_row=[on_row], on_event=[on_event])
