"""One training run, in simulation or on the drone, as something to start, pause and resume."""

import queue
import threading
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from PyQt6.QtCore import QObject, pyqtSignal

from safeflie.app.operator.child import Child
from safeflie.app.operator.host import Host
from safeflie.app.operator.session import Session
from safeflie.core.config import Config, save_config
from safeflie.core.errors import InputError, RunError
from safeflie.flight.missions import MakeMission
from safeflie.training.device.flights import train_on_device


class TrainingRun(QObject):
    """`outcome` is `safeflie train`'s, "failed" with an `error`, or empty while the run goes on."""

    _flight_wanted = pyqtSignal(object, object, object)
    _ended = pyqtSignal(dict)

    def __init__(self, host: Host, folder: Path, config: Config, on_device: bool) -> None:
        super().__init__()
        self.folder, self.config, self.on_device = folder, config, on_device
        self.outcome, self.error, self.pausing = "interrupted", "", False
        self.shortcomings: list[str] = []  # why the finished policy is no better than hovering
        self._host = host
        self._session: Session | None = None
        self._landed: queue.SimpleQueue[Session | None] = queue.SimpleQueue()
        self._child = Child(self)
        self._child.succeeded.connect(self._conclude)
        self._child.failed.connect(lambda error: self._conclude({"error": error}))
        self._flight_wanted.connect(self._begin_flight)
        self._ended.connect(self._conclude)

    @property
    def running(self) -> bool:
        return not self.outcome

    def start(self) -> None:
        """From the checkpoint, if there is one."""
        self.outcome, self.error, self.pausing, self.shortcomings = "", "", False, []
        if self.on_device:
            threading.Thread(target=self._train_on_device, daemon=True).start()
            return
        self._scratch = TemporaryDirectory()
        save_config(self.config, file := Path(self._scratch.name) / "config.yaml")
        self._child.run("train", file, "--out", self.folder, "--resume")

    def pause(self) -> None:
        """Save and stop. A drone lands first."""
        self.pausing = True
        if self._session is None:
            self._child.interrupt()
        else:
            self._session.end()

    def poll(self) -> None:
        if self._session is not None and self._session.over:
            self._landed.put(self._session)
            self._session = None

    def end(self) -> None:
        self._child.end()

    def _train_on_device(self) -> None:
        """In a thread, since it waits for the flight, and then for the learner to save."""
        try:
            self._ended.emit(train_on_device(self.config, self.folder, True, self._fly))
        except (InputError, RunError) as error:
            self._ended.emit({"error": str(error)})

    def _fly(self, config: Config, log: Path, make_mission: MakeMission) -> dict[str, Any]:
        self._flight_wanted.emit(config, log, make_mission)
        session = self._landed.get()
        if session is None or session.result is None:
            raise RunError(session.error if session else "the flight could not begin")
        return session.result

    def _begin_flight(self, config: Config, log: Path, make_mission: MakeMission) -> None:
        self._session = None if self.pausing else self._host.begin(config, "training", make_mission, log=log)
        if self._session is None:
            self._landed.put(None)

    def _conclude(self, result: dict[str, Any]) -> None:
        self.shortcomings = result.get("no_better_than_hovering") or []
        if "error" not in result:
            self.outcome, self.error = result["outcome"], "; ".join(result.get("faults", ()))
        elif self.pausing:  # before it had begun, so there was nothing to save
            self.outcome = "interrupted"
        else:
            self.outcome, self.error = "failed", result["error"]
        if not self.on_device:
            self._scratch.cleanup()
