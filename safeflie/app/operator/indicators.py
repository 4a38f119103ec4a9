"""What the status tiles say. No Qt."""

import math
from typing import Literal, NamedTuple

import numpy as np

from safeflie.app.operator.session import Session
from safeflie.core.arrays import Records
from safeflie.core.config import Config
from safeflie.core.records.fields import Phase
from safeflie.core.records.status import Status
from safeflie.flight.health import BATTERY_WARNING, RADIO_SILENCE, landing_voltage
from safeflie.flight.supervisor import ON_GROUND

Level = Literal["off", "good", "caution", "bad", "stale"]
TITLES = ("Phase", "Filter", "Motion capture", "Link", "Battery")
LINGER = 1.0  # s for which a single bad tick stays on show
POSE_LATE = 0.1  # s
LINK_SLOW = 0.02  # s, round trip


class Indicator(NamedTuple):
    text: str
    level: Level = "off"


def indicators(session: Session | None) -> tuple[Indicator, ...]:
    """One for each of TITLES."""
    unknown = (Indicator("–"),) * 4
    if session is None:
        return (Indicator("OFFLINE"), *unknown)
    if session.error is not None:
        return (Indicator("FAILED" if len(session.recent) else "REFUSED", "bad"), *unknown)
    if not len(session.recent):
        return (Indicator("CONNECTING", "caution"), *unknown)
    if session.over:
        return (_phase(session), *unknown)
    last = session.recent[session.recent["t"] >= session.recent["t"][-1] - LINGER]
    config = session.config
    shown = _phase(session), _filter(last), _mocap(last), _link(last, config), _battery(last, config)
    return tuple(Indicator(each.text, "stale") for each in shown) if session.silence else shown


def _phase(session: Session) -> Indicator:
    phase = session.phase
    assert phase is not None
    if session.config.dry_run:
        return Indicator(f"DRY {phase.name}", "caution")
    if session.armed:
        return Indicator("ARMED", "caution")
    if phase == Phase.TASK:
        return Indicator(f"TASK {session.recent['task_t'][-1]:.0f} s", "good")
    if phase > Phase.LANDED:  # only a fault leads to these
        return Indicator(phase.name, "bad")
    return Indicator(phase.name, "off" if phase in ON_GROUND else "good")


def _filter(last: Records) -> Indicator:
    statuses = last["status"]
    if (last["violation"] == 1).any():
        return Indicator("VIOLATION", "bad")
    if (statuses == Status.RECOVERING).any():
        return Indicator("RECOVERING", "bad")
    if statuses[-1] == Status.UNFILTERED:
        return Indicator("OFF", "bad") if last["phase"][-1] == Phase.TASK else Indicator("standby")
    if (last["bound_use"][last["in_arena"] == 1] > 1).any():
        return Indicator("PAST BOUND", "caution")
    if (statuses == Status.BACKUP).any():
        return Indicator("BACKUP", "caution")
    return Indicator("correcting" if (statuses == Status.CORRECTED).any() else "passing", "good")


def _mocap(last: Records) -> Indicator:
    ages = last["clock"] - last["pose_time"]
    if not ages[-1] <= POSE_LATE:
        return Indicator("LOST", "bad")
    if not np.isfinite(last["bound_use"][-3:]).any() and last["in_arena"][-1] == 1:
        return Indicator("REJECTED", "caution")
    return Indicator("gaps", "caution") if np.nanmax(ages) > POSE_LATE / 2 else Indicator("tracking", "good")


def _link(last: Records, config: Config) -> Indicator:
    age, latency = last["link_age"][-1], last["link_latency"][-1]
    if not config.on_hardware:
        return Indicator("simulated")
    if age > RADIO_SILENCE:
        return Indicator("LOST", "bad")
    if math.isnan(latency):
        return Indicator("unknown", "caution") if math.isnan(age) else Indicator("up", "good")
    return Indicator(f"{1e3 * latency:.1f} ms", "caution" if latency > LINK_SLOW else "good")


def _battery(last: Records, config: Config) -> Indicator:
    volts = last["battery"][np.isfinite(last["battery"])]
    if not len(volts):
        return Indicator("unknown", "caution") if config.on_hardware else Indicator("simulated")
    mean = float(volts.mean())
    if _link(last, config).level == "bad":
        return Indicator(f"{mean:.2f} V", "stale")
    spare = mean - landing_voltage(config)
    return Indicator(
        f"{mean:.2f} V", "bad" if spare < 0 else "caution" if spare < BATTERY_WARNING else "good"
    )
