"""The calibration flight: commands that grow, stage by stage, to all that the filter will allow.

Every command goes through the filter, on a model with a wide bound. A stage that uses too much of that bound,
or tilts too far, is broken off, and the rest of the flight is spent on the stage before it.
"""

import hashlib
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config import Config, override
from safeflie.core.config.flight import TaskConfig
from safeflie.core.drone.airframes import GRAVITY
from safeflie.core.drone.model import cache_model, configured_model
from safeflie.core.errors import InputError
from safeflie.core.files.places import cache_folder
from safeflie.core.geometry.rotations import tilt_of
from safeflie.core.records.event import Event
from safeflie.core.records.fields import Phase
from safeflie.flight.missions import LOOK_TIME
from safeflie.flight.recording import AT
from safeflie.flight.requests import Push
from safeflie.flight.setup import Setup
from safeflie.flight.supervisor import ON_GROUND, Signal
from safeflie.flight.tick import Tick
from safeflie.identification.calibration.excitation import Excitation, Stage
from safeflie.identification.uncalibrated import calibration_model

STAGES = (
    Stage(0.25, 3, 0.4, 6),
    Stage(0.7, 6, 0.8, 12),
    Stage(1, 9, 1, 18),
    Stage(1, 13, 1, 18),
    Stage(1, 19, 1, 18),
    Stage(1, 27, 1, 18),
    Stage(1, 38, 1, 22),
)
DURATION = sum(stage.seconds for stage in STAGES)
REST = 2.5  # s of hover at the start, at the end, and after a stage is broken off
REPEAT = 18.0, 36.0  # s, least and most, flown on the stage that is fallen back to
MOST_BOUND_USE, MOST_TILT = 0.7, 0.92  # shares of the bound and of limits.tilt that break off a stage
# In the sweep the vertical command is smooth, so a smaller error already shows that the motors saturate.
SINKING, SINKING_SIGMAS = (0.003, 0.015), 2.5  # m, least and most, and by the spread in the sweep before
HORIZON = 1.8  # s; the wide tube leaves little to brake with, so plans need longer to allow full speed
GOOD_HEIGHT = 0.8  # m
_PASSED = "stage_passed"


def passed_slews(events: Sequence[Event]) -> list[float]:
    """The slew limit of each stage that a logged flight flew to its end, m/s³."""
    found = (
        re.fullmatch(r"passed at ([1-9]\d?) m/s³", str(event.text))
        for event in events
        if event.name == _PASSED
    )
    return [float(match[1]) for match in found if match]


def calibration_config(config: Config) -> Config:
    """The config to fly `Calibration` with. A `model` in `config` is refined; otherwise the drone is unknown."""
    if config.dry_run:
        raise InputError("a dry run cannot calibrate: the drone has to fly")
    model = calibration_model(
        config, None if config.model is None else configured_model(config.model, config)
    )
    path = (
        cache_folder()
        / "models"
        / f"calibration-{hashlib.sha256(repr(model).encode()).hexdigest()[:16]}.yaml"
    )
    try:
        cache_model(model, path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; set SAFEFLIE_CACHE") from None
    changes: dict[str, Any] = {
        "enabled": True,
        "objective": "one-step",
        "lookahead": 1,
        "weights": None,
        "smoothing": None,
    }
    changes["horizon"] = max(HORIZON, config.filter.horizon)
    return override(
        config.model_copy(update={"task": TaskConfig(type="hover")}),
        {"model": path, "controller": "lqr", "filter": changes, "log.tag": config.log.tag or "calibration"},
    )


class Calibration:
    """The mission. It steers with `Tick.push`, so its log replays like any other."""

    def __init__(self, setup: Setup) -> None:
        self.progress = 0.0
        self._rng = np.random.default_rng(setup.tick.config.seed)
        self._waiting = list(STAGES)
        self._passed: list[Stage] = []
        self._running: Excitation | None = None
        self._rest, self._flown = REST, 0.0
        self._strained = 0  # steps in a row
        self._explained = False
        self._sinking = SINKING[1]
        self._sweep_errors: list[float] = []  # m, vertical, of the running stage
        if np.ptp(setup.tick.arena.bounds[2]) < GOOD_HEIGHT:
            _tell(
                setup.tick,
                f"an arena under {GOOD_HEIGHT:g} m high tests full thrust only briefly, and leaves a heavy drone "
                "little room to sink; a higher one calibrates better",
            )

    def step(self, tick: Tick, row: Array) -> bool:
        if tick.phase == Phase.IDLE and tick.t >= LOOK_TIME:
            tick.request(Signal.TAKE_OFF)
        elif tick.faults and not self._explained:
            self._explained = True
            _explain(tick, row)
        elif tick.phase != Phase.HOLD:
            self._pause(tick)
        elif self._rest > 0:
            self._rest -= tick.model.dt
        elif self._running is None and not self._waiting:
            self.progress = 1.0
            tick.request(Signal.LAND)
        else:
            self._excite(tick, row)
        return tick.phase == Phase.IDLE or tick.phase not in ON_GROUND

    def _excite(self, tick: Tick, row: Array) -> None:
        if self._running is None:
            self._running = Excitation(self._waiting.pop(0), tick, self._rng)
            self._sweep_errors.clear()
            _tell(tick, f"flying {_describe(self._running.stage)} for {self._running.stage.seconds:.0f} s")
        running = self._running
        if why := self._strain(tick, row, running.sweeping):
            self._fall_back(tick, running, why)
            return
        proposed, applied = (row[AT[name] : AT[name] + 3] for name in ("proposed_ax", "certified_ax"))
        command = running.next(tick.state, proposed, applied).round(4)
        tick.request(Push(np.where(command, command, 1e-4)))  # a zero would hand the axis to the baseline
        self._flown += tick.model.dt
        self.progress = min(self._flown / DURATION, 0.99)
        if running.time >= running.stage.seconds:
            self._passed.append(running.stage)
            usual = np.std(self._sweep_errors or [0]) / running.stage.share
            self._sinking = min(SINKING[0] + SINKING_SIGMAS * float(usual), SINKING[1])
            tick.notify(_PASSED, f"passed at {running.stage.slew:g} m/s³")
            if self._waiting:
                self._running = None
            else:
                self._pause(tick)

    def _strain(self, tick: Tick, row: Array, sweeping: bool) -> str:
        """Why the stage must end, or nothing. One sample alone may be a glitch of motion capture."""
        use, tilt = row[AT["bound_use"]], tilt_of(*row[AT["pose_qx"] : AT["pose_qw"] + 1])
        why = ""
        if use > MOST_BOUND_USE:
            why = f"the model error reached {use:.0%} of its bound"
        elif tilt > MOST_TILT * tick.config.limits.tilt:
            why = f"the drone tilted by {tilt:.2f} rad"
        elif sweeping and -row[AT["innovation_z"]] > self._sinking:
            why = "the drone lost lift"
        if use == use:
            if sweeping:
                self._sweep_errors.append(row[AT["innovation_z"]])
            self._strained = self._strained + 1 if why else 0
        return why if self._strained >= 2 else ""

    def _fall_back(self, tick: Tick, running: Excitation, why: str) -> None:
        left = running.stage.seconds - running.time + sum(stage.seconds for stage in self._waiting)
        # A stage that is being repeated has given its data once already.
        gentler = [] if any(stage.slew == running.stage.slew for stage in self._passed) else self._passed
        seconds = min(max(left, REPEAT[0]), REPEAT[1])
        self._waiting = [stage._replace(seconds=seconds) for stage in gentler[-1:]]
        _tell(
            tick, f"{why} at {_describe(running.stage)}, so {'going back a stage' if gentler else 'landing'}"
        )
        self._pause(tick)

    def _pause(self, tick: Tick) -> None:
        if self._running is not None:
            self._running, self._rest, self._strained = None, REST, 0
            tick.request(Push(np.zeros(3)))


def _explain(tick: Tick, row: Array) -> None:
    """After a fault, say so if the hover thrust is beyond what the flight could learn."""
    bias, limit = row[AT["bias_z"]], tick.model.z.observer.bias_limit
    if abs(bias) > 0.98 * limit:
        advice = "too heavy to calibrate. Lighten it" if bias < 0 else "lighter or stronger than that"
        _tell(
            tick,
            f"the drone's hover thrust is over {limit / GRAVITY:.0%} from a {tick.model.airframe}'s: "
            f"it is {advice}; is `airframe` right?",
        )


def _describe(stage: Stage) -> str:
    return f"{stage.share:.0%} of the acceleration limits and {stage.slew:g} m/s³"


def _tell(tick: Tick, text: str) -> None:
    tick.notify("calibration", text)
