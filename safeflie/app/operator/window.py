"""The operator window: lays out the panels, and carries news and clicks between them and the flight."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PyQt6.QtCore import Qt, QTimer
from PyQt6.QtGui import QCloseEvent
from PyQt6.QtWidgets import QDialog, QMessageBox, QTabWidget, QWidget

from safeflie.app.analysis.flights import seen_positions
from safeflie.app.analysis.stage import planned_stage
from safeflie.app.operator import keyboard, tiles
from safeflie.app.operator.action_bar import ActionBar
from safeflie.app.operator.calibration_panel import CalibrationPanel
from safeflie.app.operator.host import MakeMission
from safeflie.app.operator.indicators import TITLES, indicators
from safeflie.app.operator.live_plots import LivePlots
from safeflie.app.operator.preflight import config_checks, session_checks
from safeflie.app.operator.session import Session
from safeflie.app.operator.setup_panel import SetupPanel
from safeflie.app.operator.stop_guard import StopGuard
from safeflie.app.operator.training_panel import TrainingPanel
from safeflie.app.session.flight_process import FlightProcess
from safeflie.app.session.flying import check_consent
from safeflie.app.session.summary_text import summary_rows
from safeflie.app.viewer.viewer import Viewer
from safeflie.app.widgets import theme
from safeflie.app.widgets.notes import Notes
from safeflie.app.widgets.parts import button, column, holder, label, row
from safeflie.app.widgets.scene import Scenes
from safeflie.app.widgets.trail import trail_of
from safeflie.core.arrays import Array
from safeflie.core.config import Config, override
from safeflie.core.config.consent import Consent
from safeflie.core.errors import InputError
from safeflie.core.records.event import Event
from safeflie.core.records.fields import columns
from safeflie.flight.handover import FlyUntilHeld
from safeflie.flight.supervisor import Signal
from safeflie.logs.writer import new_log_path

SIDE_WIDTH = 300
PREPARING = "Preparing. The first flight after installing compiles, which takes some seconds."
WAITING = "Waiting for you: stand clear, hold A to arm, and press T to take off."
_WORST_FIRST = ("failed", "warning", "ok")


class OperatorWindow(QWidget):
    def __init__(self, config: Config, log: Path | None = None) -> None:
        super().__init__()
        self.session: Session | None = None
        self.viewers: list[Viewer] = []
        self._first_log, self._closing, self._refused = log, False, False
        self._drawn: object = None

        self.tiles = [tiles.Tile(title) for title in TITLES]
        self.stop = button("EMERGENCY STOP\nSpace", lambda: self.request(Signal.STOP))
        self.guard = StopGuard(self, self.stop)
        self.stop.setObjectName("stop")
        self.stop.setFixedSize(230, tiles.HEIGHT)
        self.scenes, self.plots = Scenes(), LivePlots()
        self.bar = ActionBar(self._toggle_connection, self._arm, self.request)
        self.hint = label(keyboard.HELP, "hint")
        self.hint.setMinimumWidth(1)
        self.hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.keyboard = keyboard.Keyboard(self, self.bar, self.stop.click, self._push)
        self.news = Notes("Faults and notices appear here.")
        self.news.setFixedHeight(92)
        self.tabs = QTabWidget()
        self.tabs.addTab(self._flight_tab(config), "Fly")
        self.training, self.calibration = TrainingPanel(self), CalibrationPanel(self)
        self.tabs.addTab(self.training, "Train")
        self.tabs.addTab(self.calibration, "Calibrate")

        side = holder(column((self.tabs, 1), holder(column(self.news, margin=4), panel=True)))
        side.setFixedWidth(SIDE_WIDTH)
        middle = column((self.scenes, 1), self.bar, self.hint)
        top = row(*((tile, 1) for tile in self.tiles), self.stop)
        self.setLayout(column(top, (row(side, (middle, 3), (self.plots, 2)), 1), margin=6))
        self.setWindowTitle("safeflie")
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        theme.fit_to_screen(self)
        self._preview()
        self.setFocus()

        self.timer = QTimer(self)
        self.timer.setTimerType(Qt.TimerType.PreciseTimer)
        self.timer.timeout.connect(self.refresh)
        self.timer.start(theme.FRAME_MS)

    def _flight_tab(self, config: Config) -> QWidget:
        self.setup = SetupPanel(config)
        self.setup.changed.connect(self._preview)
        self.setup.wanted_in_flight.connect(self._change_in_flight)
        self.fly = button(
            "Fly the task", self.fly_task, "Take off, fly the task and land, by itself", "primary"
        )
        self.heading, self.findings = label("PREFLIGHT", "heading"), Notes()
        self.view = button("Open in the viewer", self.open_viewer, "", "primary")
        self.view.hide()
        return holder(column(self.setup, self.fly, self.heading, (self.findings, 1), self.view, margin=8))

    @property
    def live(self) -> Session | None:
        return None if self.session is None or self.session.over else self.session

    @property
    def exit_status(self) -> int:
        return 2 if self._refused else 0 if self.session is None else self.session.exit_status

    # Clicks.

    def fly_task(self, consent: Consent | None = None) -> None:
        self.tabs.setCurrentIndex(0)
        self.begin(self.setup.config, "task", FlyUntilHeld, consent=consent)

    def begin(
        self,
        config: Config,
        purpose: str,
        make_mission: MakeMission | None = None,
        *,
        log: Path | None = None,
        consent: Consent | None = None,
    ) -> Session | None:
        """Connect. A real drone then waits to be armed, unless `consent` says that it is."""
        consent = consent or Consent()
        if self.live:
            return None
        try:
            check_consent(config, consent)
        except InputError:
            agreed = consent._replace(unfiltered=True)
            self._confirm_unfiltered(
                lambda: self.begin(config, purpose, make_mission, log=log, consent=agreed)
            )
            return None
        # A log that the user named is kept for a flight that gets as far as writing it.
        named = self._first_log if self._first_log and not self._first_log.exists() else None
        log = log or named or new_log_path("flight" if purpose in ("manual", "task") else purpose)
        try:
            self.watch(Session(FlightProcess(config, log, make_mission, consent), config, log, purpose))
        except InputError as error:
            self._refused = True
            self.news.add("", "failed", str(error))
            return None
        return self.session

    def watch(self, session: Session) -> None:
        self.session, self._refused = session, False
        self.scenes.set_stage(planned_stage(session.config))
        self.news.clear()
        self._set_connected(True)
        self.refresh()

    def request(self, signal: Signal) -> None:
        if self.live:
            self.live.request(signal)

    def open_viewer(self) -> None:
        if self.session is not None:
            self.viewers = [*(viewer for viewer in self.viewers if viewer.isVisible()), Viewer()]
            self.viewers[-1].show()
            self.viewers[-1].open_files([self.session.log])

    def closeEvent(self, event: QCloseEvent | None) -> None:
        """In flight this lands the drone, and the window stays, with its stop button, until it is down.

        A second try closes it at once, and the drone still lands.
        """
        if self.live:
            self.live.process.close()
            if self.live.flying and not self._closing and event:
                self._closing = True
                event.ignore()
                return
        self.timer.stop()
        self.training.end()
        self.calibration.end()
        self.keyboard.listen(False)
        self.guard.keep(False, False)
        for other in *self.viewers, *self.findChildren(QDialog):
            other.close()

    def _toggle_connection(self) -> None:
        if self.live:
            self.live.process.close()
        else:
            self.begin(self.setup.config, "manual")

    def _arm(self) -> None:
        if self.live:
            self.live.arm()

    def _push(self, direction: Array) -> None:
        if self.live and self.live.ready:
            self.live.process.push(direction * self.live.ready.model.accelerations)

    def _change_in_flight(self, changes: dict[str, Any]) -> None:
        if self.live:
            self.live.process.change(changes)
        self.setFocus()

    def _confirm_unfiltered(self, proceed: Callable[[], object]) -> None:
        text = "The filter is off, so nothing will keep this real drone inside the arena."
        box = QMessageBox(QMessageBox.Icon.Warning, "Fly without the filter?", text, parent=self)
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
        agree = box.addButton("Fly without the filter", QMessageBox.ButtonRole.DestructiveRole)
        box.finished.connect(lambda _: proceed() if box.clickedButton() is agree else None)
        box.open()

    # News.

    def refresh(self) -> None:
        """One frame."""
        if session := self.live:
            known = session.ready, session.checks
            for event in session.poll():
                self._tell(session, event)
            if session.ready and not known[0]:
                self.scenes.set_stage(planned_stage(session.config, None, session.ready.margins))
            if (session.ready, session.checks) != known:
                self._list_checks()
            self._draw(session)
            if session.over:
                self._finish(session)
        for tile, indicator in zip(self.tiles, indicators(self.session), strict=True):
            tile.indicate(indicator)
        self.bar.follow(self.session)
        self.guard.keep(bool(self.live and self.live.hot), bool(self.live and self.live.real))
        hovering = bool(self.live and self.live.hovering)
        self.setup.lock(bool(self.live), hovering)
        self.keyboard.pushing_allowed = hovering and not self.setup.config.on_hardware
        hint = keyboard.PUSH_HELP if self.keyboard.pushing_allowed else keyboard.HELP
        if self.live and self.live.phase is None:
            hint = PREPARING
        elif self.live and self.live.can_arm and not self.live.armed:
            hint = WAITING
        self.hint.setText(hint)

    def _draw(self, session: Session) -> None:
        recent = session.recent
        stale = f"NO DATA FOR {session.silence:.0f} s" if session.silence else ""
        if session.error is not None and len(recent):
            stale = "NO DATA"
        if self._drawn is recent and not stale:
            return
        self._drawn = recent
        self.plots.set_stale(bool(stale))
        self.plots.show_records(recent)
        points = seen_positions(recent)
        if len(points):
            self.scenes.keep_in_view(points[-1])
        trail = trail_of(recent, points)
        self.scenes.show_motion([trail], session.process.plan(), columns(recent[-1:], "ref_"), stale)

    def _tell(self, session: Session, event: Event) -> None:
        when = f"{event.t:.1f} s"
        if event.kind == "fault":
            self.news.add(when, "failed", event.text)
        elif event.kind == "notice":
            self.news.add(when, "" if event.name in ("episode", "calibration") else "warning", event.text)
        if event.name == "refused":
            self.setup.show_config(self.setup.config)
        elif event[1:3] == ("request", "use") and session.purpose == "manual":
            session.config = override(session.config, json.loads(event.text))
            self.setup.show_config(session.config)
            flown = f"{Path(session.config.controller).name}, M = {session.config.filter.lookahead}"
            self.news.add(when, "ok", f"now {flown}")

    def _finish(self, session: Session) -> None:
        self._set_connected(False)
        if session.error is not None:
            self.news.add("", "failed", session.error)
        if session.result is not None and session.flown:
            self.heading.setText("SUMMARY")
            self.findings.set_lines((name, "", text) for name, text in summary_rows(session.result))
        self.view.setVisible(session.flown and session.log.exists())
        if self._closing:
            self.close()

    def _set_connected(self, connected: bool) -> None:
        self.keyboard.listen(connected)
        self.fly.setEnabled(not connected)
        self._list_checks()
        self.setFocus()
        for viewer in self.viewers:  # loading a log would hold up the stop key, and Space plays there
            viewer.setEnabled(not connected)

    def _preview(self) -> None:
        """Show the config as it stands, in place of the last flight."""
        if not self.live:
            self.scenes.set_stage(planned_stage(self.setup.config))
            self.scenes.show_motion([])
            self._list_checks(of_session=False)

    def _list_checks(self, of_session: bool = True) -> None:
        checks = (
            session_checks(self.session) if of_session and self.session else config_checks(self.setup.config)
        )
        self.heading.setText("PREFLIGHT")
        self.findings.set_lines(sorted(checks, key=lambda check: _WORST_FIRST.index(check.verdict)))
        self.view.hide()
