"""The operator window: lays out the panels, and carries news and clicks between them and the flight."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PyQt6.QtCore import Qt, QTimer
from PyQt6.QtGui import QCloseEvent, QKeyEvent
from PyQt6.QtWidgets import QDialog, QMessageBox, QTabWidget, QWidget

from safeflie.app.operator import keyboard, tiles
from safeflie.app.operator.action_bar import ActionBar
from safeflie.app.operator.areas import Areas
from safeflie.app.operator.calibration_panel import CalibrationPanel
from safeflie.app.operator.connection import Connection
from safeflie.app.operator.file_bar import FileBar
from safeflie.app.operator.flight_tab import FlightTab
from safeflie.app.operator.indicators import TITLES, indicators
from safeflie.app.operator.lab_panel import LabPanel
from safeflie.app.operator.live_view import LiveView
from safeflie.app.operator.preflight import config_checks, session_checks
from safeflie.app.operator.series import Series
from safeflie.app.operator.session import Session
from safeflie.app.operator.setup_panel import SetupPanel
from safeflie.app.operator.stop_guard import StopGuard
from safeflie.app.operator.summary_panel import SummaryPanel
from safeflie.app.operator.training_panel import TrainingPanel
from safeflie.app.viewer.viewer import Viewer
from safeflie.app.widgets import theme
from safeflie.app.widgets.notes import Notes
from safeflie.app.widgets.parts import button, column, holder, label, row
from safeflie.core.arrays import Array
from safeflie.core.config import Config, override
from safeflie.core.config.consent import Consent
from safeflie.core.errors import InputError
from safeflie.core.records.event import Event
from safeflie.flight.missions import FlyUntilHeld, MakeMission
from safeflie.flight.permission import check_consent
from safeflie.flight.supervisor import Signal

SMALLEST = 1100, 640
SIDE_WIDTH = 340


class OperatorWindow(QWidget):
    """`log` is for the first flight, and `file` is where the config came from."""

    def __init__(self, config: Config, log: Path | None = None, file: Path | None = None) -> None:
        super().__init__()
        self.connection = Connection(log)
        self.viewers: list[Viewer] = []
        self._closing = self._agreed_to_close = self._refused = False

        self.tiles = [tiles.Tile(title) for title in TITLES]
        self.stop = button("EMERGENCY STOP\nSpace", lambda: self.request(Signal.STOP))
        self.stop.setObjectName("stop")
        self.stop.setFixedSize(230, tiles.HEIGHT)
        self.guard = StopGuard(self, self.stop)
        self.bar = ActionBar(self._toggle_connection, self._arm, self.request)
        self.keyboard = keyboard.Keyboard(self, self.bar, self.stop.click, self._push)
        self.hint, self.banner = label("", "hint"), label("", "banner", wrap=True)
        self.news = Notes("Faults and notices appear here.")
        self.news.setFixedHeight(84)
        self.setup, self.view, self.summary = SetupPanel(config), LiveView(), SummaryPanel(self.open_viewer)
        self.flight = FlightTab(self.setup, self.fly_task)
        self.lab = LabPanel(self.setup, self.connection.ground)
        self.training, self.calibration = TrainingPanel(self), CalibrationPanel(self)
        self.files = FileBar(self.setup, file)
        self._lay_out()

        for edited in self.setup.changed, self.lab.space.edited:
            edited.connect(self._preview)
        self.tabs.currentChanged.connect(lambda _: self._preview())
        self.setup.wanted_in_flight.connect(self._change_in_flight)
        self.files.told.connect(partial(self.news.add, ""))
        for show_again in self.lab.show_config, self.lab.space.show_config, self._preview:
            self.files.opened.connect(show_again)
        self.files.told.connect(lambda *_: self.setWindowTitle(self.files.title))
        self.calibration.made.connect(self.files.offer_model)
        self._preview()
        self.refresh()
        self.setFocus()
        self.timer = QTimer(self)
        self.timer.setTimerType(Qt.TimerType.PreciseTimer)
        self.timer.timeout.connect(self.refresh)
        self.timer.start(theme.FRAME_MS)

    def _lay_out(self) -> None:
        self.tabs = QTabWidget()
        pages = {"Fly": self.flight, "Lab": self.lab, "Calibrate": self.calibration, "Train": self.training}
        for name, page in pages.items():
            self.tabs.addTab(page, name)
        side = holder(column(self.files, (self.tabs, 1), holder(column(self.news, margin=4), panel=True)))
        side.setFixedWidth(SIDE_WIDTH)
        panels = self.view.scenes, self.view.plots, self.summary, self.lab.space
        self._areas = Areas(*panels, self.training.plots, self.calibration.picture)
        self.hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.banner.setAlignment(Qt.AlignmentFlag.AlignCenter)
        middle = column(self.banner, (self._areas, 1), self.bar, self.hint)
        top = row(*((tile, 1) for tile in self.tiles), self.stop)
        self.setLayout(column(top, (row(side, (middle, 1)), 1), margin=6))
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setMinimumSize(*SMALLEST)
        theme.fit_to_screen(self)

    @property
    def session(self) -> Session | None:
        return self.connection.session

    @property
    def live(self) -> Session | None:
        return self.connection.live

    @property
    def free(self) -> bool:
        return self.connection.free

    @property
    def exit_status(self) -> int:
        return 2 if self._refused else 0 if self.session is None else self.session.exit_status

    # Clicks.

    def fly_task(self, consent: Consent | None = None) -> None:
        self.tabs.setCurrentWidget(self.flight)
        series = Series(self.setup.config, self.flight.times.value())
        self.begin(series.next_config, "task", FlyUntilHeld, consent=consent, series=series)

    def begin(
        self,
        config: Config,
        purpose: str,
        make_mission: MakeMission | None = None,
        *,
        log: Path | None = None,
        consent: Consent | None = None,
        series: Series | None = None,
    ) -> Session | None:
        """Connect. A real drone then waits to be armed, unless `consent` says that it is."""
        consent = consent or Consent()
        if not self.free:
            return None
        if mistyped := self.setup.problems + self.lab.problems:
            self.news.add("", "failed", f"not flying: {mistyped[0].name} {mistyped[0].detail}")
            return None
        try:
            check_consent(config, consent)
        except InputError:
            agreed = consent._replace(unfiltered=True)
            self._confirm_unfiltered(
                lambda: self.begin(config, purpose, make_mission, log=log, consent=agreed, series=series)
            )
            return None
        try:
            session = self.connection.launch(config, purpose, make_mission, log, consent)
        except InputError as error:
            self._refused = True
            self.news.add("", "failed", str(error))
            return None
        if series:
            series.consent = consent._replace(armed=False)  # someone may have walked up to the landed drone
        self.watch(session, series)
        return session

    def watch(self, session: Session, series: Series | None = None) -> None:
        self.connection.session, self.connection.series, self._refused = session, series, False
        if self.tabs.currentWidget() is self.lab:
            self.tabs.setCurrentWidget(self.flight)
        self.view.set_stage(session.config)
        self.news.clear()
        self._set_connected(True)
        self._show_state()

    def request(self, signal: Signal) -> None:
        if self.live:
            self.live.request(signal)

    def open_viewer(self) -> None:
        self.viewers = [*(viewer for viewer in self.viewers if viewer.isVisible()), Viewer()]
        self.viewers[-1].show()
        self.viewers[-1].open_files([log for log in self.summary.logs if log.exists()])

    def leave(self) -> None:
        """Close without asking about unsaved settings."""
        self._agreed_to_close = True
        self.close()

    def closeEvent(self, event: QCloseEvent | None) -> None:
        """In flight this lands the drone, and the window stays, with its stop button, until it is down.

        A second try closes it at once, and the drone still lands.
        """
        assert event is not None
        insisting, self._closing = self._closing and self.live is not None, False
        if self.live:
            self.live.process.close()
            if self.live.hot and not insisting:
                self._closing = True
                event.ignore()
                return
        if self.files.unsaved and self.isVisible() and not (self._agreed_to_close or insisting):
            event.ignore()
            self.files.before_losing(lambda: QTimer.singleShot(0, self.leave))
            return
        self.timer.stop()
        self.training.end()
        self.calibration.end()
        self.connection.let_go()
        self.keyboard.listen(False)
        self.guard.keep(False, False)
        for other in *self.viewers, *self.findChildren(QDialog):
            other.close()

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        """Between flights, keys are for the fields. The A that none of them takes arms the drone."""
        if event and event.key() == Qt.Key.Key_A and not (event.isAutoRepeat() or event.modifiers()):
            self.bar.arm.press(True)

    def keyReleaseEvent(self, event: QKeyEvent | None) -> None:
        if event and event.key() == Qt.Key.Key_A and not event.isAutoRepeat():
            self.bar.arm.press(False)

    def _toggle_connection(self) -> None:
        if self.live:
            self.live.process.close()
        elif self.connection.held:
            self.connection.let_go()
        else:
            self.begin(self.setup.config, "manual")

    def _arm(self) -> None:
        if self.live:
            self.live.arm()
        elif session := self.begin(self.setup.config, "manual"):
            session.arm_when_ready = True

    def _push(self, direction: Array) -> None:
        if self.live and self.live.ready:
            self.live.process.push(direction * self.live.ready.model.accelerations)

    def _change_in_flight(self, changes: dict[str, Any]) -> None:
        if self.live:
            self.live.process.change(changes)
        self.setFocus()

    def _confirm_unfiltered(self, proceed: Callable[[], object]) -> None:
        text = "The tube filter is off, so nothing certified will keep this real drone inside the arena."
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
            if self.guard.reachable:
                session.process.beat()
            self._follow(session)
        else:
            if self.connection.switched_off:
                self.connection.let_go()
                self.news.add("", "", "The drone has gone silent, and is disconnected.")
            if self.tabs.currentWidget() is self.lab and self.view.marks_moved(self.lab.marks):
                self._preview()
            self.view.show_pose(self.connection.ground.pose)
        self._show_state()

    def _follow(self, session: Session) -> None:
        ready, checks = session.ready, session.checks
        for event in session.poll():
            self._tell(session, event)
        if session.ready is not ready and session.ready:
            self.view.set_stage(session.config, session.ready.margins)
        if session.ready is not ready or session.checks is not checks:
            self.flight.list_checks(session_checks(session))
        self.view.show_flight(session)
        if session.over:
            self._finish(session)

    def _show_state(self) -> None:
        live, page = self.live, self.tabs.currentWidget()
        self.guard.keep(bool(live and live.hot), bool(live and live.real))
        work = "TRAINING" if self.training.running else "CALIBRATING" if self.calibration.running else ""
        for tile, indicator in zip(self.tiles, indicators(self.connection, work), strict=True):
            tile.indicate(indicator)
        self.bar.follow(self.connection)
        self.flight.lock(self.connection)
        self.files.setEnabled(live is None)
        self.lab.refresh(live is None)
        self.banner.setText(self.lab.instruction)
        self.banner.setVisible(bool(self.banner.text()))
        self.keyboard.pushing_allowed = bool(live and live.hovering and not live.config.on_hardware)
        self.hint.setText(keyboard.hint(self.connection, self.keyboard.pushing_allowed))
        self._areas.show_panels(*self._panels_for(page))

    def _panels_for(self, page: QWidget | None) -> tuple[QWidget, ...]:
        flying = bool(self.live and self.live.flown)
        if page is self.training:
            return self.training.plots, self.view.scenes
        if page is self.lab and not self.live:
            return self.view.scenes, self.lab.space
        if page is self.calibration and self.calibration.picture.filled and not self.live:
            return (self.calibration.picture,)
        return self.view.scenes, self.summary if self.summary.logs and not flying else self.view.plots

    def _tell(self, session: Session, event: Event) -> None:
        when = f"{event.t:.1f} s"
        if event.kind == "fault":
            self.news.add(when, "failed", event.text)
        elif event.kind == "notice":
            self.news.add(when, "warning" if event.warns else "", event.text)
        if event.name == "refused":
            self.setup.show_config(self.setup.config)
        elif event[1:3] == ("request", "use") and session.purpose == "manual":
            changes = json.loads(event.text)
            session.config = override(session.config, changes)
            self.setup.show_config(override(self.setup.config, changes))
            flown = f"{Path(session.config.controller).name}, M = {session.config.filter.lookahead}"
            self.news.add(when, "ok", f"now {flown}")

    def _finish(self, session: Session) -> None:
        self._set_connected(False)
        if session.error is not None:
            self.news.add("", "failed", session.error)
        if series := self.connection.series:
            series.flights.append(session)
        if session.flown:
            self.summary.show_flight(session, series)
        if self._closing:
            self.close()
        elif series and series.goes_on:
            self.begin(series.next_config, "task", FlyUntilHeld, consent=series.consent, series=series)
        else:
            self.connection.stand_by()

    def _set_connected(self, connected: bool) -> None:
        self.keyboard.listen(connected)
        if self.session:
            self.flight.list_checks(session_checks(self.session))
        self.setFocus()
        for viewer in self.viewers:  # loading a log would hold up the stop key, and Space plays there
            viewer.setEnabled(not connected)

    def _preview(self) -> None:
        """Show the config as it stands, in place of the last flight's path."""
        config = self.setup.config
        self.setWindowTitle(self.files.title)
        if not self.live:
            self.connection.follow(config)
            if self.tabs.currentWidget() is self.lab:
                self.view.show_lab(self.lab.with_bodies_placed(config), self.lab.marks)
            else:
                self.view.set_stage(self.lab.with_bodies_placed(config))
            self.flight.list_checks([*self.setup.problems, *self.lab.problems, *config_checks(config)])
