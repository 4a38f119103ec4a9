"""One flight of an on-device run, from config to summary."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from safeflie.core.config import Config, override
from safeflie.core.files.documents import free_name
from safeflie.flight.missions import MakeMission, Mission
from safeflie.flight.permission import require_validated
from safeflie.flight.setup import Setup
from safeflie.flight.supervisor import Fault, fault_named
from safeflie.identification.simulator.model import model_for
from safeflie.training.checkpoint import ON_DEVICE, Checkpoint, load_checkpoint
from safeflie.training.device.link import PATIENCE
from safeflie.training.device.mission import DeviceMission, check_on_device, device_mission
from safeflie.training.run_folder import CHECKPOINT, CURVES, POLICY, check_folder, locked

Fly = Callable[[Config, Path, MakeMission], dict[str, Any]]


def train_on_device(config: Config, out: Path, resume: bool, fly: Fly) -> dict[str, Any]:
    """`fly(config, log, make_mission)` flies a mission on the config's backend, and returns its summary."""
    check_on_device(config)
    require_validated(config, model_for(config))
    check_folder(out, resume)
    faults: list[str] = []
    checkpoint = _saved(out)
    if not _finished(checkpoint, config):
        log = free_name(lambda number: out / f"flight-{number:03}.mcap")
        flown = override(config, {"controller": "lqr", "log.tag": config.log.tag or "on-device training"})
        missions = _Missions(out.resolve(), resume)
        try:
            faults = fly(flown, log, missions)["faults"]
        finally:
            missions.close()
        with locked(out, PATIENCE):  # the learner holds it until it has saved
            checkpoint = _saved(out)
    drained = [fault for fault in faults if fault_named(fault) is Fault.LOW_BATTERY]
    unfinished = "low battery" if faults and drained == faults else "aborted" if faults else "interrupted"
    return {
        "outcome": "completed" if _finished(checkpoint, config) and drained == faults else unfinished,
        "steps": int(checkpoint.last.steps),
        "seconds": checkpoint.last.seconds,
        "violations": int(checkpoint.last.violations),
        "episodes": int(checkpoint.last.resets),
        "updates": checkpoint.facts.get("updates", 0),
        "rollbacks": checkpoint.facts.get("rollbacks", 0),
        "held_back": checkpoint.facts.get("held_back", 0),
        "rmse": checkpoint.facts.get("rmse", math.nan),
        "trials": (trials := [row.rmse for row in checkpoint.rows if not math.isnan(row.rmse)]),
        # With a policy to start from, the first trial is flown before any learning.
        "kept_initial": bool(
            config.train.initial_policy and trials and checkpoint.facts.get("rmse") == trials[0]
        ),
        "faults": faults,
        "policy": str(out / POLICY) if (out / POLICY).exists() else None,
        "curves": str(out / CURVES) if (out / CURVES).exists() else None,
        "logs": sorted(map(str, out.glob("flight-*.mcap"))),
    }


def _saved(out: Path) -> Checkpoint:
    return load_checkpoint(out / CHECKPOINT) if (out / CHECKPOINT).exists() else Checkpoint(ON_DEVICE)


def _finished(checkpoint: Checkpoint, config: Config) -> bool:
    return bool(checkpoint.facts.get("finished", 0) >= config.train.device.minutes)


class _Missions:
    """A picklable make_mission that can end the learner of a flight in this process."""

    def __init__(self, out: Path, resume: bool) -> None:
        self._out, self._resume = out, resume
        self._made: list[DeviceMission] = []

    def __call__(self, setup: Setup) -> Mission:
        self._made.append(device_mission(setup, self._out, self._resume))
        return self._made[-1]

    def close(self) -> None:
        for mission in self._made:
            mission.link.close()
