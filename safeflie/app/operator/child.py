"""A `safeflie ... --json` command in a process of its own, so that long work never holds up the window."""

import json
import os
import signal
import sys
from contextlib import suppress

from PyQt6.QtCore import QObject, QProcess, pyqtSignal

NICENESS = 10  # a flight comes first
PATIENCE_MS = 20_000  # for a checkpoint, when the window closes


class Child(QObject):
    succeeded = pyqtSignal(dict)  # its JSON, which it may also give for a run that went badly
    failed = pyqtSignal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._process = QProcess(self)
        self._process.setStandardInputFile(QProcess.nullDevice())
        self._process.started.connect(self._lower_priority)
        self._process.finished.connect(self._finished)

    @property
    def running(self) -> bool:
        return self._process.state() != QProcess.ProcessState.NotRunning

    def run(self, *arguments: object) -> None:
        self._process.start(sys.executable, ["-m", "safeflie", *map(str, arguments), "--json"])

    def interrupt(self) -> None:
        if pid := self._process.processId():
            os.kill(pid, signal.SIGINT)

    def end(self) -> None:
        self.blockSignals(True)
        self.interrupt()
        if self.running and not self._process.waitForFinished(PATIENCE_MS):
            self._process.kill()

    def _lower_priority(self) -> None:
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, self._process.processId(), NICENESS)

    def _finished(self, status: int) -> None:
        try:
            result = json.loads(self._process.readAllStandardOutput().data())
        except ValueError:
            said = self._process.readAllStandardError().data().decode(errors="replace").strip()
            error = said.rpartition("error: ")[2] if "error: " in said else said.rpartition("\n")[2]
            self.failed.emit(error or f"it ended with status {status}")
        else:
            self.succeeded.emit(result)
