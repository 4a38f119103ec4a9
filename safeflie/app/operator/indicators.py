"""What the status tiles say. No Qt."""

import math
from typing import Literal, NamedTuple

import numpy as np

from safeflie.app.analysis.stage import POSE_LATE
from safeflie.app.operator.connection import Connection
from safeflie.app.operator.ground_link import GroundLink
from safeflie.app.operator.series import Series
from safeflie.app.operator.session import Session
from safeflie.core.arrays import Records
from safeflie.core.records.assumption import Assumption
from safeflie.core.records.fields import Phase
from safeflie.core.records.outcome import Outcome
from safeflie.core.records.status import Status
from safeflie.flight.health import BATTERY_WARNING, RADIO_SILENCE, landing_voltage
from safeflie.flight.supervisor import ON_GROUND, Fault

Level = Literal["off", "good", "caution", "bad", "stale"]
TITLES = ("Phase", "Filter", "Motion capture", "Link", "Battery")
LINGER = 1.0  # s for which a single bad tick stays on show
LINK_SLOW = 0.02  # s, round trip


class Indicator(NamedTuple):
    text: str
    level: Level = "off"


_WORK = {"calibration": "CALIBRATING", "training": "TRAINING"}
# In the order in which they are shown, if several are false at once.
_BROKEN = {
    Assumption.LIMITS: Indicator("PAST LIMIT", "caution"),
    Assumption.INNOVATION | Assumption.SPEED | Assumption.NOISE: Indicator("PAST BOUND", "caution"),
    Assumption.BIAS: Indicator("PAST TRIM", "caution"),
    Assumption.POSE | Assumption.TIMING: Indicator("UNCERTIFIED", "caution"),
    Assumption.START: Indicator("settling"),
}
_ENDINGS = {
    Outcome.COMPLETED: Indicator("LANDED", "good"),
    Outcome.DRY_RUN: Indicator("DRY RUN OVER", "good"),
    Outcome.NEVER_FLEW: Indicator("NEVER FLEW"),
    Outcome.CUT_SHORT: Indicator("CUT SHORT", "caution"),
    Outcome.ABORTED: Indicator("ABORTED", "caution"),
    Outcome.STOPPED: Indicator("STOPPED", "bad"),
}


def indicators(connection: Connection, work: str = "") -> tuple[Indicator, ...]:
    """One for each of TITLES. `work` names what the window is doing while no drone flies."""
    session, unknown = connection.session, (Indicator("–"),) * 4
    if connection.live is None:
        phase = Indicator("CONNECTED", "good") if connection.ground.telemetry else Indicator("OFFLINE")
        if work:
            phase = Indicator(work, "good")
        elif session and (connection.standing_by or ending(session).level == "bad"):
            phase = ending(session)
        return phase, unknown[0], *_on_the_ground(connection.ground)
    assert session is not None
    if not len(session.recent):
        return (Indicator("CONNECTING"), *unknown)
    last = session.recent[session.recent["t"] >= session.recent["t"][-1] - LINGER]
    config, volts = session.config, last["battery"][np.isfinite(last["battery"])]
    link = battery = Indicator("simulated")
    if config.on_hardware:
        link = _link(last["link_age"][-1], last["link_latency"][-1])
    if config.on_hardware or len(volts):
        low = landing_voltage(config)
        battery = _battery(float(volts.mean()) if len(volts) else math.nan, low + BATTERY_WARNING, low, link)
    shown = _phase(session, connection.series), _filter(last), _mocap(last), link, battery
    return tuple(Indicator(each.text, "stale") for each in shown) if session.silence else shown


def ending(session: Session) -> Indicator:
    """How a flight that is over ended."""
    if session.outcome is None:
        return Indicator("FAILED" if len(session.recent) else "REFUSED", "bad")
    if session.outcome == Outcome.ABORTED and _troubled(session):
        return Indicator("FAULT LANDING" if session.flown else "FAULT", "bad")
    return _ENDINGS[session.outcome]


def _troubled(session: Session) -> bool:
    """By a fault of the drone's or the controller's, rather than a call to end the flight."""
    return any(name != Fault.INTERRUPTED.name.lower() for name in session.faults)


def _phase(session: Session, series: Series | None) -> Indicator:
    phase = session.phase
    assert phase is not None
    if phase in (Phase.BLIND, Phase.STOPPED, Phase.RELIEVED):
        return Indicator(phase.name, "bad")
    if _troubled(session):
        return Indicator("FAULT LANDING", "bad")
    if session.faults:
        return Indicator("ABORTING", "caution")
    if session.config.dry_run:
        return Indicator(f"DRY {phase.name}")
    if session.hot and not session.flying:
        return Indicator("ARMED", "caution")
    if session.purpose in _WORK and phase in (Phase.TRANSIT, Phase.HOLD, Phase.TASK):
        return Indicator(_WORK[session.purpose], "good")
    place = f" {series.place}" if series and series.count > 1 else ""
    if phase == Phase.TASK:
        return Indicator(f"TASK{place}{',' * bool(place)} {session.recent['task_t'][-1]:.0f} s", "good")
    return Indicator(phase.name + place, "off" if phase in ON_GROUND else "good")


def _on_the_ground(ground: GroundLink) -> tuple[Indicator, Indicator, Indicator]:
    """A battery at rest is judged as preflight would."""
    mocap = link = battery = Indicator("–")
    if ground.following:
        mocap = (
            Indicator("tracking", "good")
            if math.isfinite(ground.pose.time)
            else Indicator("not seen", "caution")
        )
    if (telemetry := ground.telemetry) and (target := ground.target):
        link = _link(telemetry.link_age, telemetry.link_latency)
        battery = _battery(telemetry.battery, target.battery_warning, target.battery_critical, link)
    return mocap, link, battery


def _filter(last: Records) -> Indicator:
    statuses = last["status"]
    if (last["violation"] == 1).any():
        return Indicator("VIOLATION", "bad")
    if (statuses == Status.RECOVERING).any():
        return Indicator("RECOVERING", "bad")
    if statuses[-1] == Status.UNFILTERED:
        return Indicator("OFF", "bad") if last["phase"][-1] == Phase.TASK else Indicator("standby")
    if last["caution"][-1] == 1:
        return Indicator("BACKING OFF", "caution")
    uncertified = last["broken"][statuses == Status.UNCERTIFIED]
    if len(uncertified):
        broken = int(np.bitwise_or.reduce(np.nan_to_num(uncertified).astype(int)))
        if broken & Assumption.START:  # nothing is promised yet, so nothing is broken
            broken = Assumption.START
        return next(
            (shown for bits, shown in _BROKEN.items() if bits & broken), Indicator("UNCERTIFIED", "bad")
        )
    if (statuses == Status.BACKUP).any():
        return Indicator("BACKUP", "caution")
    return Indicator("correcting" if (statuses == Status.CORRECTED).any() else "passing", "good")


def _mocap(last: Records) -> Indicator:
    ages = last["clock"] - last["pose_time"]
    if not ages[-1] <= POSE_LATE:
        return Indicator("LOST", "bad")
    if last["phase"][-1] == Phase.BLIND:
        return Indicator("NOT USED", "bad")
    if not np.isfinite(last["bound_use"][-3:]).any() and last["in_arena"][-1] == 1:
        return Indicator("REJECTED", "caution")
    return Indicator("gaps", "caution") if np.nanmax(ages) > POSE_LATE / 2 else Indicator("tracking", "good")


def _link(age: float, latency: float) -> Indicator:
    if age > RADIO_SILENCE:
        return Indicator("LOST", "bad")
    if math.isnan(latency):
        return Indicator("unknown", "caution") if math.isnan(age) else Indicator("up", "good")
    return Indicator(f"{1e3 * latency:.1f} ms", "caution" if latency > LINK_SLOW else "good")


def _battery(volts: float, weak: float, empty: float, link: Indicator) -> Indicator:
    if math.isnan(volts):
        return Indicator("unknown", "caution")
    if link.level == "bad":
        return Indicator(f"{volts:.2f} V", "stale")
    return Indicator(f"{volts:.2f} V", "bad" if volts < empty else "caution" if volts < weak else "good")
