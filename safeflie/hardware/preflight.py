"""Checks of the drone and of motion capture, for preflight and for `safeflie doctor`."""

import math
import time
from typing import get_args

import numpy as np

from safeflie.core.config import Config
from safeflie.core.drone.airframes import AIRFRAMES
from safeflie.core.drone.backend import Pose, Triple
from safeflie.core.drone.checks import Check, advise, require
from safeflie.core.drone.firmware import FirmwareState, Onboard, firmware_state
from safeflie.core.drone.model import DroneModel
from safeflie.core.geometry.rotations import roll_pitch_of, rotate, tilt_of
from safeflie.hardware.mailbox import Frame, Report
from safeflie.hardware.radios import Target

LONGEST_GAP = 0.1  # s; a flight survives no longer one
STILL = 0.02  # m
LEVEL = 0.17  # rad
ASKEW, TOO_ASKEW = math.radians(2), math.radians(5)  # it flies tilted by as much, since it is sent poses
SLOW_LINK, UNUSABLE_LINK = 0.01, 0.1  # s, round trip
SILENT = 0.5  # s without a word from the drone

_AIDING = {
    "poses": "the onboard filter is sent full poses",
    "drag": "the onboard filter is sent positions, and knows the drag",
    "positions": "the onboard filter has positions alone",
}


def mocap_checks(frames: list[Frame], trouble: str, config: Config) -> list[Check]:
    if len(frames) < 3:
        return [Check("motion capture", "failed", trouble)]
    gaps = np.diff([frame.pose.time for frame in frames])
    rate, gap = 1 / max(float(np.median(gaps)), 1e-4), float(gaps.max())
    stream = f"{rate:.0f} Hz, longest gap {1e3 * gap:.0f} ms"
    positions = np.array([frame.pose.position for frame in frames])
    x, y, z = where = np.median(positions, axis=0)
    moved = float(np.percentile(np.linalg.norm(positions - where, axis=1), 95))
    tilt = tilt_of(*frames[-1].pose.orientation)
    checks = [
        advise("motion capture", gap <= LONGEST_GAP, stream, "in flight such a gap forces a blind landing")
        if rate >= 0.9 * config.rate
        else require("motion capture", False, stream, f"the loop needs {config.rate:g} Hz"),
        require(
            "standing still",
            moved < STILL,
            f"at ({x:.2f}, {y:.2f}, {z:.2f}) m, within {1e3 * moved:.1f} mm",
            "put the drone down, and check its markers and mocap.scale",
        ),
        require(
            "level",
            tilt < LEVEL,
            f"tilted by {math.degrees(tilt):.0f}°",
            "stand it on the floor; if it is level, set mocap.up or mocap.rotation",
        ),
    ]
    # A drone that faces +x looks level whichever axis is up. Then only its height gives the mistake away.
    if config.room and abs(y) < 0.05 and abs(z - config.room.min[2]) > 0.1:
        advice = f"if it is on the floor, mocap.up is not {config.mocap.up}; if not, move it 10 cm along y"
        checks.append(require("up", False, f"it stands at y = {y:.2f} m and z = {z:.2f} m", advice))
    if not frames[-1].oriented:
        checks.append(advise("heading", False, "the cameras see none", "switch the drone on facing +x"))
    return checks


def drone_checks(report: Report, config: Config, target: Target, ours: bool) -> list[Check]:
    """`ours` says that this link flew the drone last; the firmware calls it flying for 2 s after landing."""
    state = firmware_state(report.state)
    if (silence := time.monotonic() - report.heard) > SILENT:
        return [Check("radio", "failed", f"nothing heard for {silence:.1f} s; is the drone still on?")]
    latency = f"round trip {1e3 * report.latency:.1f} ms"
    judge = require if report.latency > UNUSABLE_LINK else advise
    volts = f"{report.battery:.2f} V"
    checks = [
        judge(
            "radio", not report.latency > SLOW_LINK, latency, "try another channel, away from Wi-Fi and USB 3"
        ),
        advise("battery", report.battery >= target.battery_warning, volts, "the flight may be cut short")
        if report.battery >= target.battery_critical
        else require("battery", False, volts, f"charge it above {target.battery_critical:.2f} V"),
    ]
    if not state:
        return [*checks, Check("drone", "failed", "its gyro has not calibrated; leave it still on the floor")]
    problems = {
        FirmwareState.LOCKED: "locked by an emergency stop or the watchdog; switch it off and on",
        FirmwareState.TUMBLED: "not upright",
        FirmwareState.DECK_FAULT: "a deck reports a fault",
    }
    if not ours and FirmwareState.CAN_FLY in state:
        problems[FirmwareState.FLYING] = "already flying, under another program"
    found = [text for flag, text in problems.items() if flag in state]
    checks.append(Check("drone", "failed", "; ".join(found)) if found else Check("drone", "ok", "ready"))

    # The airframes differ by a fifth in hover thrust, and only brushed ones arm themselves.
    brushless = FirmwareState.ARMS_ITSELF not in state
    kind = f"the drone is {'brushless' if brushless else 'brushed'}, and airframe is {config.airframe}"
    return [
        *checks,
        require("airframe", brushless == AIRFRAMES[config.airframe].brushless, kind, "correct airframe"),
    ]


def attitude_check(pose: Pose, felt: Triple, config: Config) -> Check:
    """Which way is up, by the cameras and by the drone itself."""
    x, y, z, w = pose.orientation
    seen = rotate(x, y, z, -w, 0, 0, 1)
    apart = math.atan2(math.hypot(*np.cross(seen, felt)), np.dot(seen, felt))
    roll, pitch = roll_pitch_of(x, y, z, w)
    advice = (
        f"define the rigid body with the drone level, or add [{roll:.3f}, {pitch:.3f}, 0] to mocap.rotation"
    )
    if apart > LEVEL and math.hypot(x, z) < 0.05:  # a heading, taken for a turn about y
        advice = f"mocap.up is not {config.mocap.up}, by the look of it. If it is, {advice}"
    found = f"the drone's own and motion capture's are {math.degrees(apart):.1f}° apart"
    return (advise if apart < TOO_ASKEW else require)("attitude", apart < ASKEW, found, advice)


def aiding_check(onboard: Onboard, model: DroneModel | None) -> Check:
    """The drone's own attitude errs by less with better aiding, and the model's bound is as much tighter."""
    best_first, measured = get_args(Onboard), model and model.onboard
    holds = not measured or best_first.index(onboard) <= best_first.index(measured)
    advice = f"the model was measured with {measured}, so its bound would not hold. Restore that, or calibrate again"
    return require("onboard", holds, _AIDING[onboard], advice)


def identity_checks(chip: str | None, model: DroneModel | None, config: Config) -> list[Check]:
    """Drones leave the factory with one address. At another than the model's, the drone may only hover anyway."""
    if not (model and model.proof and model.proof.chip and config.drone in model.drones):
        return []
    advice = f"the model was proved on another drone, with {model.proof.chip}. Fly that, or run `safeflie calibrate`"
    return [require("identity", chip == model.proof.chip, f"its processor is {chip or 'unknown'}", advice)]


def reaction_check(delay: float, config: Config, model: DroneModel | None) -> Check:
    """`delay` passes before a failsafe can brake, and the drone may be at the arena's edge at its full speed."""
    speeds = np.minimum(model.speeds if model else np.full(3, np.inf), config.limits.speed)
    arena, room = config.arena, config.resolved_room()
    beside = np.minimum(np.subtract(room.max, arena.max), [*np.subtract(arena.min, room.min)[:2], np.inf])
    axis = int(np.argmin(beside - speeds * delay))
    found = (
        f"at {speeds[axis]:.1f} m/s along {'xyz'[axis]}, {speeds[axis] * delay:.2f} m pass before a failsafe acts, "
        f"and the room leaves {beside[axis]:.2f} m"
    )
    return require(
        "speed", speeds[axis] * delay <= beside[axis], found, "lower limits.speed, or shrink the arena"
    )
