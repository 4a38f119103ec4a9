"""Fly the calibration, identify the drone from it, and take the model into use."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PyQt6.QtCore import Qt, QTimer
from PyQt6.QtGui import QPixmap
from PyQt6.QtWidgets import QDialog, QFileDialog, QLabel, QProgressBar, QWidget

from safeflie.app.operator.child import Child
from safeflie.app.operator.host import Host
from safeflie.app.operator.session import Session
from safeflie.app.widgets.notes import Notes
from safeflie.app.widgets.parts import button, column, label, row
from safeflie.core.errors import InputError
from safeflie.core.records.fields import Phase
from safeflie.identification.calibration.mission import DURATION, Calibration
from safeflie.identification.calibration.plan import calibration_config
from safeflie.identification.text import identify_rows
from safeflie.logs.writer import new_log_path

POLL_MS = 400
_INTRODUCTION = (
    "The filter's promise rests on a model of your drone. This flight of about two minutes measures it: "
    "gently at first, then with all that the filter will allow."
)


class CalibrationPanel(QWidget):
    def __init__(self, host: Host) -> None:
        super().__init__()
        self.result: dict[str, Any] = {}
        self._host = host
        self._session: Session | None = None
        self._hovering_since: float | None = None
        self._child = Child(self)
        self._child.succeeded.connect(self._identified)
        self._child.failed.connect(self._failed)
        self.start = button("Fly the calibration", self._start, "", "primary")
        self.load = button("From logs…", self._ask_for_logs, "Identify the drone from flights already flown")
        self.picture = button("Show the fit", self._show_picture)
        self.use = button("Use this model", self._use, "", "primary")
        self.progress, self.status, self.findings = QProgressBar(), label("", "hint", wrap=True), Notes()
        self.progress.setFixedHeight(14)
        self.progress.setValue(0)
        top = label(_INTRODUCTION, "hint", wrap=True), row((self.start, 1), self.load), self.progress
        self.setLayout(column(*top, self.status, (self.findings, 1), row(self.picture, self.use), margin=8))
        self._timer = QTimer(self)
        self._timer.timeout.connect(self.refresh)
        self._timer.start(POLL_MS)
        self.refresh()

    def identify(self, logs: Sequence[Path]) -> None:
        self._reset("Identifying…")
        self.progress.setMaximum(0)
        horizon = f"filter.horizon={self._host.setup.config.filter.horizon}"  # the calibration flies on a longer one
        self._child.run(
            "identify", *logs, "--out", new_log_path("model").with_suffix(".yaml"), "--set", horizon
        )
        self.refresh()

    def end(self) -> None:
        self._timer.stop()
        self._child.end()

    def refresh(self) -> None:
        if self._session is not None:
            self._follow(self._session)
        free = self._host.live is None and self._session is None and not self._child.running
        for each in self.start, self.load:
            each.setEnabled(free)
        self.picture.setEnabled(bool(self.result.get("picture")))
        model = self.result.get("model") if self.result.get("flyable") else None
        self.use.setEnabled(bool(free and model and Path(model) != self._host.setup.config.model))

    def _follow(self, session: Session) -> None:
        if session.over:
            self._session = None
            faults = session.result["faults"] if session.result else [str(session.error)]
            if self._hovering_since is None:
                self._failed("; ".join(faults) or "the flight ended before the calibration began")
            else:  # `identify` judges whether a flight that was cut short is enough
                self.identify([session.log])
        elif session.phase == Phase.HOLD:
            now = float(session.recent["t"][-1])
            self._hovering_since = self._hovering_since or now
            self.progress.setValue(min(round(100 * (now - self._hovering_since) / DURATION), 99))
            self.status.setText("Flying the calibration.")
        elif session.can_arm:
            self.status.setText("Arm and take off to begin.")

    def _start(self) -> None:
        self._reset("Preparing…")
        try:
            config = calibration_config(self._host.setup.config)
        except InputError as error:
            self._failed(str(error))
            return
        self._hovering_since = None
        self._session = self._host.begin(config, "calibration", Calibration)
        if self._session is None:
            self._failed("the flight could not begin")
        self.refresh()

    def _reset(self, status: str) -> None:
        self.result = {}
        self.status.setText(status)
        self.findings.set_lines([])
        self.progress.setMaximum(100)
        self.progress.setValue(0)

    def _identified(self, result: dict[str, Any]) -> None:
        self._reset("The model is ready." if result["flyable"] else "This drone cannot be certified.")
        self.result = result
        self.progress.setValue(100)
        self.findings.set_lines((name, "", text) for name, text in identify_rows(result))
        self.refresh()

    def _failed(self, error: str) -> None:
        self._reset("No model was made.")
        self.findings.set_lines([("", "failed", error)])

    def _use(self) -> None:
        self._host.setup.set({"model": self.result["model"]})
        self.status.setText("Flights now use this model. Save the config to keep it.")
        self.refresh()

    def _ask_for_logs(self) -> None:
        folder, kinds = str(new_log_path().parent), "Flights (*.mcap *.csv)"
        if names := QFileDialog.getOpenFileNames(self, "Identify from flights", folder, kinds)[0]:
            self.identify([Path(name) for name in names])

    def _show_picture(self) -> None:
        picture, shown, dialog = QPixmap(self.result["picture"]), QLabel(), QDialog(self)
        room = (self.window() or self).size() * 0.9
        picture.setDevicePixelRatio(max(picture.width() / room.width(), picture.height() / room.height(), 1))
        shown.setPixmap(picture)
        dialog.setLayout(column(shown))
        dialog.setWindowTitle("The model against the flight")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.show()
