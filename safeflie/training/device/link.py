"""The learner's process, as the flight sees it.

The learner saves and ends when its standard input closes, so it does so however the flight's process ends.
"""

import json
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from safeflie.core.config import Config, to_plain
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import InputError, RunError
from safeflie.core.files import objects
from safeflie.runtime.channel import Channel
from safeflie.runtime.child import start_child
from safeflie.training.device.exchange import Exchange

PATIENCE = 120.0  # s that a simulation in lockstep, or the end of a flight, waits for the learner


class LearnerLink:
    """Waits until the learner is ready, so make it on the ground."""

    def __init__(self, config: Config, model: DroneModel, out: Path, resume: bool) -> None:
        code = objects.pack(
            [config.task.type, config.filter.type, config.train.reward, config.train.reference, *config.paths]
        )
        with closing(Channel()) as shared:
            self.exchange = Exchange(shared, model.dynamics().shape[1])
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            self.process = start_child("safeflie.training.device.learner", shared.descriptor, **pipes)
            order = {"config": to_plain(config), "model": to_plain(model), "out": str(out), "resume": resume}
            assert self.process.stdin is not None
            with suppress(BrokenPipeError):
                print(json.dumps(order | {"objects": code}), file=self.process.stdin, flush=True)
        self.ready = self._hear()
        if "error" in self.ready:
            self.close()
            raise (InputError if self.ready.get("bad_input") else RunError)(self.ready["error"])

    def death(self) -> str | None:
        """Why the learner has ended, if it has."""
        return None if self.process.poll() is None else str(self._hear()["error"])

    def await_updates(self) -> None:
        deadline = time.monotonic() + PATIENCE
        while not self.exchange.digested and self.process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.001)

    def dismiss(self) -> None:
        """Tell it to save and end, without waiting."""
        with suppress(OSError):
            assert self.process.stdin is not None
            self.process.stdin.close()

    def close(self) -> None:
        self.dismiss()
        try:
            self.process.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        assert self.process.stdout is not None
        self.process.stdout.close()

    def _hear(self) -> dict[str, Any]:
        assert self.process.stdout is not None
        if line := self.process.stdout.readline():
            return dict(json.loads(line))
        return {"error": f"the learner ended with status {self.process.wait()}"}
