"""One flight from config to summary: set up, connect, run the loop, and log. The CLI and the window share it."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from time import monotonic, perf_counter
from typing import Any

import numpy as np

from safeflie.app.session import desk
from safeflie.app.session.backends import located, open_backend
from safeflie.app.session.warm_up import warm_up
from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.config.consent import Consent
from safeflie.core.drone.backend import Link
from safeflie.core.drone.checks import Check, refuse_on_failure
from safeflie.core.errors import InputError
from safeflie.core.files.documents import refuse_existing
from safeflie.core.records.event import Event
from safeflie.core.records.fields import Phase
from safeflie.core.records.outcome import Outcome
from safeflie.core.records.summary import BLOCK, LOCKSTEP_BLOCK
from safeflie.flight import clocks
from safeflie.flight.hang import hang_guard
from safeflie.flight.loop import run_loop
from safeflie.flight.missions import FlyTask, MakeMission, Mission
from safeflie.flight.permission import check_validated
from safeflie.flight.replay import objects_kept
from safeflie.flight.setup import Setup, set_up
from safeflie.flight.tick import Tick
from safeflie.hardware.client import HardwareBackend
from safeflie.identification.simulator.model import model_for
from safeflie.logs.writer import LogWriter
from safeflie.runtime.scheduling import Urgency, urgently
from safeflie.tasks.obstacle_paths import ways_of
from safeflie.tasks.results import summary_for


def prepare(config: Config) -> Setup:
    """Everything that can be checked without the drone."""
    config = located(config)
    ways_of(config, config.on_hardware)
    setup = set_up(config, model_for(config))
    check_validated(config, setup.model)
    return setup


def fly(
    config: Config | Setup,
    log: Path | str | None = None,
    mission: Mission | None = None,
    real_time: bool = False,
    on_row: Sequence[Callable[[Array], None]] = (),
    on_event: Sequence[Callable[[Event], None]] = (),
    consent: Consent | None = None,
    on_checks: Callable[[list[Check]], None] = lambda checks: None,
) -> dict[str, Any]:
    """Fly `mission`, by default the config's task once, and return the summary.

    Hardware flies in real time, after preflight and the operator's go. Unless the mission comes `Attended`, the
    operator is at this process's terminal.
    """
    setup = prepare(config) if isinstance(config, Config) else config
    config, consent, mission = setup.tick.config, consent or Consent(), mission or FlyTask()
    hardware, real_time = config.on_hardware, real_time or config.on_hardware
    setup.tick.permit(consent)
    path = None if log is None else Path(log)
    if path:
        refuse_existing(path)

    with ExitStack() as stack:
        if hardware and not isinstance(mission, desk.Attended):
            mission = desk.Attended(mission, config, consent.armed)
            gamepad = stack.enter_context(desk.attend(config, mission, consent.armed))
            on_checks = partial(desk.greet, config, go=consent.armed, gamepad=gamepad)
            on_event = [*on_event, partial(desk.alarm, config)]
        if real_time:
            warm_up(config, setup.model)
            stack.enter_context(hang_guard(setup.tick))
        backend = stack.enter_context(closing(open_backend(config, setup.model, path)))
        link = backend if isinstance(backend, HardwareBackend) else None
        checks, dt = _preflight(link, setup.tick) if link else [], setup.model.dt
        if link:
            on_checks(checks)
            if not config.dry_run:
                refuse_on_failure(checks)
            clock = clocks.real_time(dt, link.await_pose)
        else:
            clock = clocks.real_time(dt) if real_time else clocks.lockstep(dt)
        record = _Record(setup, path, real_time, checks)
        stack.callback(record.close)
        if link:
            record.event(Event(0.0, "notice", "onboard", link.identity.onboard))
            assert isinstance(mission, desk.Attended)
            tell, land = partial(setup.tick.notify, "mocap"), mission.interrupt
            on_row = [*on_row, lambda row: link.tell_troubles(tell, land)]
        stack.callback(clock.close)
        if real_time:
            stack.enter_context(urgently(Urgency.LOOP))
        began = perf_counter()
        run_loop(setup.tick, backend, mission, clock, [record.row, *on_row], [record.event, *on_event], link)
        result = record.conclude(perf_counter() - began)
        if link:
            result |= link.identity._asdict()
    if link and link.landing:
        result["guardian_log"] = link.landing["guardian_log"]
        later = link.landing["faults"][1:]  # the first is the loop's
        result["faults"] += [f"guardian: {fault}" for fault in later]
    return result


def fly_mission(
    config: Config, log: Path, make_mission: MakeMission, consent: Consent | None = None
) -> dict[str, Any]:
    """In this process."""
    setup = prepare(config)
    return fly(setup, log, make_mission(setup), consent=consent)


def _preflight(link: Link, tick: Tick) -> list[Check]:
    checks = link.checks()
    try:
        position = np.array(link.read(monotonic()).pose.position)
        tick.flight.airspace.check_start(position)
    except InputError as error:
        checks.append(Check("start", "failed", str(error)))
    return checks


class _Record:
    """The log and the summary of one flight."""

    def __init__(self, setup: Setup, log: Path | None, real_time: bool, checks: list[Check]) -> None:
        self._setup, self._log, self._checks = setup, log, checks
        self._tick: Tick = setup.tick
        config = self._tick.config
        self._summary = summary_for(config, setup.model.dt, BLOCK if real_time else LOCKSTEP_BLOCK)
        self._faults: list[str] = []
        self._result: dict[str, Any] | None = None
        self._told: str | None = None
        self._writer = None
        self._begun = False
        setup.notices.extend(objects_kept(config, setup.files) if log else ())
        for text in setup.notices:
            self._tick.notify("setup", text)
        if log is not None:
            resolved = config.model_copy(update={"room": config.resolved_room()})
            self._writer = LogWriter(log, resolved, setup.model, setup.files, real_time)
            for check in checks:
                self._writer.write_event(Event(0.0, "notice", "preflight", "{}, {}: {}".format(*check)))

    def row(self, row: Array) -> None:
        self._summary.add_row(row)
        if (writer := self._writer) is None:
            return
        writer.write_row(row, self._tick.flight.lookout.row)
        while self._setup.later_files:
            writer.attach(*self._setup.later_files.pop(0))
        if writer.trouble != self._told and writer.trouble:
            self._told = writer.trouble
            self._tick.notify("log", writer.trouble)

    def event(self, event: Event) -> None:
        self._begun |= event.kind == "phase"
        if event.kind == "fault":
            self._faults.append(f"{event.name}: {event.text}")
        if self._writer is not None:
            self._writer.write_event(event)

    def _outcome(self, causes: dict[str, int]) -> Outcome:
        flight = self._tick.flight
        if flight.phase == Phase.STOPPED:
            return Outcome.STOPPED
        if self._faults:
            return Outcome.ABORTED
        if not flight.flown:
            return Outcome.NEVER_FLEW
        if flight.config.dry_run:
            return Outcome.DRY_RUN
        if flight.task_cut_short:
            return Outcome.CUT_SHORT
        return Outcome.CAUTIOUS if "caution" in causes else Outcome.COMPLETED

    def conclude(self, seconds: float) -> dict[str, Any]:
        figures = self._summary.result()
        self._result = {
            "outcome": self._outcome(figures["causes"]).value,
            **figures,
            "faults": self._faults,
            "notices": list(self._setup.notices),
            "loop_seconds": seconds,
            "log": None if self._log is None else str(self._log),
        }
        if self._checks:
            self._result["preflight"] = [check._asdict() for check in self._checks]
        return self._result

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close(self._result)
            if self._result is not None and self._writer.trouble:
                self._result["notices"].append(self._writer.trouble)
            if self._result is None and not self._begun and self._log:
                self._log.unlink(missing_ok=True)  # refused on the ground: the same name serves the next try
