"""Lands the drone when the control loop falls silent. It runs in the link process, on a tick of its own."""

import time
from pathlib import Path
from typing import Any

from safeflie.core.arrays import Array
from safeflie.core.config import Config, override
from safeflie.core.drone.backend import Link
from safeflie.core.drone.hand_over import HandOver
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import InputError
from safeflie.core.files.documents import free_name
from safeflie.core.records.event import Event
from safeflie.core.records.fields import Phase
from safeflie.flight import clocks
from safeflie.flight.loop import run_loop
from safeflie.flight.setup import set_up
from safeflie.flight.supervisor import ON_GROUND
from safeflie.flight.tick import Tick
from safeflie.logs.writer import LogWriter


def baseline_only(config: Config) -> Config:
    """The same drone and walls, without any of the user's code or files."""
    hover = {"type": "hover", "duration": 0.2, "waypoints": None, "centre": None}
    tube = {"enabled": True, "type": "tube"}
    config = override(config, {"controller": "lqr", "task": hover, "filter": tube, "dry_run": False})
    real = tuple(each for each in config.obstacles if each.body or each.path is None)
    return config.model_copy(update={"obstacles": real})


class Guardian:
    """Good for one landing. Everything slow happens here, on the ground."""

    def __init__(self, config: Config, model: DroneModel, log: Path | None) -> None:
        self._setup = set_up(baseline_only(config), model)
        self._log = log and free_name(lambda number: log.with_suffix(f".guardian{number - 1 or ''}.mcap"))
        self._rows: list[tuple[Array, Array]] = []
        self._events: list[Event] = []

    def land(self, link: Link, hand_over: HandOver, why: str) -> None:
        tick, start = self._setup.tick, hand_over.time
        dt = tick.model.dt
        tick.resume(hand_over, start + (time.monotonic() - start) // dt * dt, why)
        clock = clocks.real_time(dt, link.await_pose, start=start)
        run_loop(tick, link, self, clock, [self._keep], [self._events.append], link)

    def _keep(self, row: Array) -> None:
        self._rows.append((row, self._setup.tick.flight.lookout.row))

    def step(self, tick: Tick, row: Array) -> bool:
        return tick.phase not in ON_GROUND

    def report(self) -> dict[str, Any]:
        """After landing. The log is written only now, so that no disk could hold up the landing."""
        tick = self._setup.tick
        faults = [f"{event.name}: {event.text}" for event in self._events if event.kind == "fault"]
        report: dict[str, Any] = {
            "outcome": "stopped" if tick.phase == Phase.STOPPED else "aborted",
            "faults": faults,
            "guardian_log": None,
        }
        if self._log:
            try:
                writer = LogWriter(self._log, tick.config, self._setup.model, {})
                for row in self._rows:
                    writer.write_row(*row)
                for event in self._events:
                    writer.write_event(event)
                writer.close()
                report["guardian_log"] = str(self._log)
            except InputError as error:
                faults.append(f"log: {error}")
        return report
