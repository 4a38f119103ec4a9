"""A calibration flight: manoeuvres that grow, stage by stage, to all that the filter will allow.

Every command goes through the filter. A stage that uses too much of a wide bound, or tilts too far, is broken off, and
the stage before it is flown again. The validation is never broken off: only the flight's own monitor ends it early.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.drone.airframes import GRAVITY
from safeflie.core.drone.model import POSITION, VELOCITY
from safeflie.core.geometry.rotations import tilt_of
from safeflie.core.records.fields import RECORD, Phase
from safeflie.flight.missions import LOOK_TIME
from safeflie.flight.requests import Push
from safeflie.flight.setup import Setup
from safeflie.flight.supervisor import ON_GROUND, Fault, Signal
from safeflie.flight.tick import Tick
from safeflie.identification.calibration import excitation
from safeflie.identification.calibration.excitation import Dashes, Manoeuvre, Moment, Switching
from safeflie.identification.calibration.plan import NAMES, REPORT_FILE, Kind, Report, kind_for
from safeflie.identification.limits import Envelope


class Stage(NamedTuple):
    acceleration: float  # shares of the model's limits
    slew: float
    reach: float  # share of the arena
    seconds: float
    turning: bool = True


STAGES: dict[Kind, tuple[Stage, ...]] = {
    "survey": (Stage(0.3, 0.3, 0.3, 6, False), Stage(0.6, 0.6, 0.4, 20, False)),
    "range": (
        Stage(0.5, 0.35, 0.6, 8, False),
        Stage(0.7, 0.5, 0.9, 12),
        Stage(1, 0.7, 1, 18),
        Stage(1, 1, 1, 32),
    ),
    "proof": (Stage(1, 1, 1, 56),),
}
GIVING_WAY = {Fault.MODEL_ERROR, Fault.NO_PLAN, Fault.VIOLATION}
REST, MOST_REST = (
    2.0,
    8.0,
)  # s of calm hover at the start and after a stage is broken off, and of waiting for it
CALM_USE = 0.3  # of the bound
REPEAT = 24.0  # s flown on the stage that is fallen back to
TURN_TIME = 2.3  # s for which the nose turns one way
LEAST_VERTICAL = 1.0  # m/s², to stand out from the wander of the thrust
MOST_BOUND_USE, MOST_TILT = 0.6, 0.97  # shares of the bound and of limits.tilt that break off a stage
TILT_SMOOTHING = 0.05  # s, against the cameras' noise
SINKING = 0.014  # m under its prediction by which a drone shows, as it is shaken, that its motors saturate
_SHAKING = excitation.level_sweep, excitation.sweep, excitation.shake


def _manoeuvres(kind: Kind, rng: np.random.Generator) -> list[tuple[Manoeuvre, float]]:
    """Of each stage, with the share of its time that each takes."""
    if kind == "survey":
        return [(Switching(rng), 0.4), (excitation.level_sweep, 0.6)]
    if kind == "proof":
        return [(excitation.ram, 0.46), (excitation.shake, 0.34), (Switching(rng), 0.2)]
    along = [
        (Dashes(axes), share) for axes, share in (((1, 0, 0), 0.18), ((0, 1, 1), 0.18), ((1, 1, 1), 0.13))
    ]
    return [*along, (excitation.sweep, 0.17), (Switching(rng), 0.14), (excitation.shake, 0.2)]


class Calibration:
    """The mission, for a `calibration_config`. It steers by `Push` requests, so its log replays like any other."""

    def __init__(self, setup: Setup) -> None:
        self.kind = kind_for(setup.model)
        self._tick, self._files = setup.tick, setup.later_files
        self._rng = np.random.default_rng(setup.tick.config.seed)
        self._record = np.zeros((), RECORD)
        self._report = Report(kind=self.kind, finished=False)
        self._script: Iterator[None] | None = self._fly()
        self._flown = self._tilt = 0.0
        self._began: float | None = None  # the last stage

    def step(self, tick: Tick, row: Array) -> bool:
        self._record = row.view(RECORD)[0]
        if tick.phase == Phase.IDLE and tick.t >= LOOK_TIME:
            tick.request(Signal.TAKE_OFF)
        elif self._script is not None and (tick.faults or tick.phase == Phase.DESCENT):
            self._explain()
            gave_way = self._began is not None and bool(tick.faults) and set(tick.faults) <= GIVING_WAY
            self._note(gave_way=gave_way)
            if gave_way and self.kind != "proof":
                self._note_broken_off()
            self._end()
        elif self._script is not None and tick.phase == Phase.HOLD and next(self._script, True):
            self._note(finished=True)
            self._end()
            tick.request(Signal.LAND)
        return tick.phase == Phase.IDLE or tick.phase not in ON_GROUND

    def _end(self) -> None:
        self._script = None
        self._tick.request(Push(np.zeros(3)))
        self._files.append((REPORT_FILE, self._report.model_dump_json().encode()))

    def _fly(self) -> Iterator[None]:
        """Yields once a tick."""
        yield from self._rest()
        waiting, passed = list(STAGES[self.kind]), list[Stage]()
        while waiting:
            stage, self._began = waiting.pop(0), self._tick.t
            envelope = self._envelope(stage)
            limits = f"{envelope.sideways:.1f} m/s² and {envelope.slew:.0f} m/s³"
            self._tell(f"{NAMES[self.kind]}: {limits} for {stage.seconds:.0f} s")
            for why in self._excite(stage):
                if why:
                    break
                yield
            else:
                passed.append(stage)
                self._note(borne=tuple(envelope))
                continue
            again = any(stage.slew == earlier.slew for earlier in passed)  # so it was not borne after all
            passed = [earlier for earlier in passed if earlier.slew < stage.slew]
            waiting = [] if again else [earlier._replace(seconds=REPEAT) for earlier in passed[-1:]]
            self._tell(f"{why}, so {'going back a stage' if waiting else 'landing'}")
            yield from self._rest()
            self._note_broken_off()
            self._note(borne=tuple(self._envelope(passed[-1])) if passed else None)
        yield from self._rest()

    def _note(self, **facts: object) -> None:
        self._report = self._report.model_copy(update=facts)

    def _note_broken_off(self) -> None:
        self._note(broken_off=(*self._report.broken_off, (self._began, self._tick.t)))

    def _rest(self) -> Iterator[None]:
        self._tick.request(Push(np.zeros(3)))
        began = calm = self._tick.t
        while self._tick.t < min(calm + REST, began + MOST_REST):
            if self._record["bound_use"] > CALM_USE:
                calm = self._tick.t
            yield

    def _envelope(self, stage: Stage) -> Envelope:
        model, share = self._tick.model, stage.acceleration
        sideways, vertical = model.sideways or model.x.authority.acceleration, model.z.authority.acceleration
        vertical = max(share * vertical, min(LEAST_VERTICAL, vertical))
        return Envelope(share * sideways, vertical, stage.slew * model.x.authority.slew)

    def _excite(self, stage: Stage) -> Iterator[str]:
        """Pushes once a tick, and yields why the stage must end, or nothing."""
        tick, envelope, dt = self._tick, self._envelope(stage), self._tick.model.dt
        limits, slews = np.transpose([(each.acceleration, each.slew) for each in envelope.authorities])
        slews = np.minimum(slews, [axis.authority.slew for axis in tick.model.axes])
        low, high = np.array([tick.config.arena.min, tick.config.arena.max])
        reach = stage.reach * ((high - low) / 2 - tick.filter.margins)
        in_a_row = 0
        for manoeuvre, share in _manoeuvres(self.kind, self._rng):
            steps = round(share * stage.seconds / dt)
            for step in range(steps):
                state, last = tick.state, self._applied()
                offset = state[:, POSITION] - (low + high) / 2
                wanted = manoeuvre(
                    Moment(step * dt, step / steps, offset, state[:, VELOCITY], limits, slews, reach)
                )
                wanted = np.clip(wanted, -limits, limits)
                wanted[:2] *= min(envelope.sideways / max(np.hypot(*wanted[:2]), 1e-9), 1)
                command = np.clip(wanted, last - slews * dt, last + slews * dt).round(4)
                turn = stage.turning * tick.model.yaw_rate * (1 if self._flown // TURN_TIME % 2 else -1)
                # A zero would hand the axis to the baseline.
                tick.request(Push(np.where(command, command, 1e-4), turn))
                self._flown += dt
                why = self._reason_to_break_off(manoeuvre in _SHAKING and step * dt > excitation.CALM_TIME)
                in_a_row = in_a_row + 1 if why else 0  # one sample alone may be a glitch of motion capture
                yield why if in_a_row >= 2 else ""

    def _applied(self) -> Array:
        return np.array([self._record[f"certified_a{axis}"] for axis in "xyz"])

    def _reason_to_break_off(self, shaken: bool) -> str:
        record, tick = self._record, self._tick
        if self.kind == "proof":
            return ""
        if record["bound_use"] > MOST_BOUND_USE:
            return f"the model error reached {record['bound_use']:.0%} of its bound"
        # The drone's own tilt: the record's is the rigid body's, which may be askew or have lost a marker.
        if math.isfinite(tilt := tilt_of(*tick.flight.senses.pose.orientation)):
            self._tilt += min(tick.model.dt / TILT_SMOOTHING, 1) * (tilt - self._tilt)
        if self._tilt > MOST_TILT * tick.config.limits.tilt:
            return f"the drone tilted by {self._tilt:.2f} rad"
        return "the drone lost lift" if shaken and -record["innovation_z"] > SINKING else ""

    def _explain(self) -> None:
        """After a fault, say so if the hover thrust is beyond what the flight could learn."""
        model = self._tick.model
        bias, limit = self._record["bias_z"], model.z.observer.bias_limit
        if self.kind == "survey" and abs(bias) > 0.95 * limit:
            advice = "too heavy to calibrate. Lighten it" if bias < 0 else "lighter or stronger than that"
            self._tell(
                f"the drone's hover thrust is over {limit / GRAVITY:.0%} from a {model.airframe}'s: "
                f"it is {advice}; is `airframe` right?"
            )

    def _tell(self, text: str) -> None:
        self._tick.notify("calibration", text)
