"""Checks of the drone and of motion capture, for preflight and for `safeflie doctor`."""

import math
import time

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.drone.airframes import AIRFRAMES
from safeflie.core.drone.checks import Check, advise, require
from safeflie.core.drone.firmware import FirmwareState, firmware_state
from safeflie.core.geometry.rotations import roll_pitch_of, tilt_of
from safeflie.hardware.mailbox import Mailbox
from safeflie.hardware.mocap import CONNECT_TIMEOUT, MocapProcess
from safeflie.hardware.radio import Report, wait_until
from safeflie.hardware.settings import Target

SAMPLE = 0.5  # s of poses that are judged
LONGEST_GAP = 0.1  # s; a flight survives no longer one
STILL = 0.02  # m
LEVEL = 0.17  # rad
SLOW_LINK, UNUSABLE_LINK = 0.01, 0.1  # s, round trip


def sample_poses(mailbox: Mailbox, mocap: MocapProcess, seconds: float = SAMPLE) -> Array:
    """Rows of the mailbox's pose slot, from the first new one on. Empty if none comes."""
    rows: list[tuple[float, ...]] = []
    last = mailbox.pose.get()
    wait_until(
        lambda: mailbox.mocap_news.get_bytes() or not mocap.alive, 60, "the mocap process does not start"
    )
    until = time.monotonic() + CONNECT_TIMEOUT
    while time.monotonic() < until and mocap.alive:
        mailbox.pose_bell.wait(0.002)
        if (row := mailbox.pose.get()) != last:
            if not rows:
                until = time.monotonic() + seconds
            rows.append(last := row)
    return np.array(rows)


def mocap_checks(poses: Array, mailbox: Mailbox, config: Config) -> list[Check]:
    if len(poses) < 3:
        news = mailbox.mocap_news.get_bytes().decode(errors="replace") or "its process ended"
        return [Check("motion capture", "failed", news)]
    gaps = np.diff(poses[:, 0])
    rate, gap = 1 / max(float(np.median(gaps)), 1e-4), float(gaps.max())
    stream = f"{rate:.0f} Hz, longest gap {1e3 * gap:.0f} ms"
    positions = poses[:, 1:4]
    where = np.median(positions, axis=0)
    moved = float(np.percentile(np.linalg.norm(positions - where, axis=1), 95))
    tilt = tilt_of(*poses[-1, 4:8])
    return [
        advise("motion capture", gap <= LONGEST_GAP, stream, "in flight such a gap forces a blind landing")
        if rate >= 0.9 * config.rate
        else require("motion capture", False, stream, f"the loop needs {config.rate:g} Hz"),
        require(
            "standing still",
            moved < STILL,
            f"at ({where[0]:.2f}, {where[1]:.2f}, {where[2]:.2f}) m, within {1e3 * moved:.1f} mm",
            "put the drone down, and check its markers and mocap.scale",
        ),
        require(
            "level",
            tilt < LEVEL,
            f"tilted by {math.degrees(tilt):.0f}°",
            "stand it on the floor; if it is level, set mocap.up or mocap.rotation",
        ),
    ]


def drone_checks(report: Report, config: Config, target: Target, ours: bool, poses: Array) -> list[Check]:
    """`ours` says that this link flew the drone last; the firmware calls it flying for 2 s after landing."""
    state = firmware_state(report.state)
    silence = time.monotonic() - report.heard
    if silence > 0.5:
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
    problems = {
        FirmwareState.LOCKED: "locked by an emergency stop or the watchdog; switch it off and on",
        FirmwareState.TUMBLED: "not upright",
        FirmwareState.DECK_FAULT: "a deck reports a fault",
    }
    if not ours:
        problems[FirmwareState.FLYING] = "already flying, under another program"
    if config.backend == "crazyswarm2":
        problems[FirmwareState.CRASHED] = "crashed, and Crazyswarm2 cannot recover it; switch it off and on"
    found = [text for flag, text in problems.items() if flag in state]
    checks.append(Check("drone", "failed", "; ".join(found)) if found else Check("drone", "ok", "ready"))

    # The airframes differ by a fifth in hover thrust, and only brushed ones arm themselves.
    brushless = FirmwareState.ARMS_ITSELF not in state
    kind = f"the drone is {'brushless' if brushless else 'brushed'}, and airframe is {config.airframe}"
    checks.append(
        require("airframe", brushless == AIRFRAMES[config.airframe].brushless, kind, "correct airframe")
    )
    if len(poses) and math.isfinite(sum(report.attitude)):
        apart = math.dist(roll_pitch_of(*poses[-1, 4:8]), report.attitude[1:])
        found_apart = f"the drone's own and motion capture's are {math.degrees(apart):.1f}° apart"
        checks.append(
            advise("attitude", apart < LEVEL / 2, found_apart, "define the rigid body with the drone level")
        )
    return checks
