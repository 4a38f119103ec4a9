"""A connected drone inside the link process: preflight, arming, and handing over to the guardian."""

import gc
import math
import threading
import time
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from safeflie.core.config import Config
from safeflie.core.drone.backend import Link, LinkState, Reading
from safeflie.core.drone.checks import refuse_on_failure
from safeflie.core.drone.firmware import FirmwareState, firmware_state
from safeflie.core.drone.hand_over import HandOver
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import RunError
from safeflie.hardware import preflight
from safeflie.hardware.mailbox import Mailbox, Setpoint
from safeflie.hardware.mocap import Cameras
from safeflie.hardware.port import Port
from safeflie.hardware.radios import Findings, Radio, target_of, wait_until
from safeflie.hardware.sender import Sender

FAREWELL = 2.5  # s of zero thrust after a flight; the firmware locks if setpoints end sooner
GRACE = 1.0  # s for the last packets to leave, and for the guardian's report to be fetched
GONE = 1.5  # s without a word from the drone
CALIBRATING = 4.0  # s that a drone which has just been switched on takes to report a state
ARMING, ASK_AGAIN, REARMING = 5.0, 0.2, 0.3  # s


class Guardian(Protocol):
    def land(self, link: Link, hand_over: HandOver, why: str) -> None: ...

    def report(self) -> dict[str, Any]: ...


class _GuardianPort(Port):
    """The guardian's Link. The drone is armed already, and the link process sees to what follows."""

    def __init__(self, mailbox: Mailbox, sender: Sender) -> None:
        super().__init__(mailbox, mailbox.guardian_setpoint)
        self.stop = sender.stop

    def read(self, time: float) -> Reading:
        reading = super().read(time)
        if reading.telemetry.link_state == LinkState.STOPPED:
            return reading
        return reading._replace(telemetry=reading.telemetry._replace(link_state=LinkState.NORMAL))

    def brief(self, hand_over: HandOver) -> None:
        """Nobody takes over from the guardian."""


class Drone:
    """A connected drone, and the flight that is attached to it. Its owner runs `sender`, `publish` and `watch`."""

    def __init__(self, config: Config, radio: Radio) -> None:
        self.config, self.radio = config, radio
        self.mailbox = Mailbox()
        self.sender = Sender(radio, self.mailbox)
        self.state = LinkState.NORMAL
        self.cause = ""  # of the guardian's taking over
        self.landing: dict[str, Any] = {}  # the guardian's report
        self._cameras: Cameras | None = None
        self._model: DroneModel | None = None
        self._make_guardian: Callable[[], Guardian] | None = None
        self._guardian: Guardian | None = None  # while armed
        self._command = threading.Lock()  # held while the guardian flies
        self._publishing = threading.Lock()

    def begin(
        self, config: Config, model: DroneModel | None, make_guardian: Callable[[], Guardian] | None
    ) -> None:
        self.config, self._model, self._make_guardian = config, model, make_guardian
        self.state, self.cause, self.landing = LinkState.NORMAL, "", {}
        self.mailbox.setpoint.put(Setpoint())  # the last flight's may be one that its guardian cut short
        self._cameras = Cameras(config, target_of(config).body, self.mailbox)
        self.publish()

    def end(self, why: str) -> None:
        self.relieve(why)
        self.disarm()
        if cameras := self._cameras:
            self._cameras = None
            cameras.close()

    def publish(self) -> None:
        with self._publishing:
            self.mailbox.mocap_crash.put(cameras.crash() if (cameras := self._cameras) else "")
            self.mailbox.report.put(self.radio.report)
            self.mailbox.link_state.put(LinkState.STOPPED if self.sender.stopped else self.state)

    def examine(self) -> Findings:
        assert self._cameras
        config, report, frames = self.config, self.radio.report, self._cameras.sample()
        wait_until(lambda: self._firmware or self.silent, CALIBRATING)
        flown = self.sender.powered_at > time.monotonic() - 2 * FAREWELL
        checks, onboard, chip = self.radio.examine(config, self.mailbox.frame.get().oriented)
        checks += preflight.drone_checks(report, config, target_of(config), flown)
        checks += preflight.mocap_checks(frames, self._cameras.trouble(), config)
        checks.append(preflight.aiding_check(onboard, self._model))
        checks += preflight.identity_checks(chip, self._model, config)
        if len(frames) > 2 and self._firmware and not self.silent:
            checks.append(preflight.attitude_check(frames[-1].pose, report.up, config))
            if config.room:
                period = float(np.median(np.diff([frame.pose.time for frame in frames])))
                radio = float(np.nan_to_num(report.latency)) / 2
                delay = config.guardian_delay + period + config.mocap.latency + radio
                checks.append(preflight.reaction_check(delay, config, self._model))
        return Findings(checks, onboard, chip)

    def arm(self) -> None:
        if self._make_guardian is None or self.config.dry_run or self.state != LinkState.NORMAL:
            raise RunError("not arming: no guardian stands by")
        checks, onboard, _ = self.examine()
        refuse_on_failure(checks)
        guardian = self._make_guardian()
        gc.collect()
        sender, pose = self.sender, self.mailbox.frame.get().pose
        sender.ground_pose, sender.engaged = pose, True
        try:
            self.radio.prepare(self.config, pose, onboard)
            self._arm_motors()
            if math.dist(self.mailbox.frame.get().pose.position, pose.position) > preflight.STILL:
                raise RunError("not arming: the drone was moved")
        except RunError:
            self._stand_down()
            raise
        gc.disable()
        self._guardian = guardian
        sender.source = self.mailbox.setpoint.get

    def _arm_motors(self) -> None:
        """After a crash the firmware must first recover, and then takes a moment before it accepts a request."""
        sender, deadline = self.sender, time.monotonic() + ARMING
        if FirmwareState.ARMS_ITSELF in self._firmware:
            # It disarms for a moment every 30 s, and 3 s after landing. Doing so now keeps that out of the take-off.
            sender.arming = False
            time.sleep(REARMING)
        accepted = False  # and then it is not asked again: a motor that fails its check must not be restarted
        while not sender.stopped:
            sender.arming = None if accepted else True
            wait_until(lambda: sender.arming is None, ASK_AGAIN)
            wait_until(lambda: FirmwareState.CAN_FLY in self._firmware, ASK_AGAIN)
            if FirmwareState.CAN_FLY in self._firmware:
                return
            if time.monotonic() > deadline:
                raise RunError("the drone did not arm; do all motors turn freely?")
            accepted |= FirmwareState.ARMED in self._firmware
        raise RunError("not arming: emergency stop")

    def disarm(self) -> None:
        with self._command:
            if self._guardian:
                self._stand_down()

    def _stand_down(self) -> None:
        self._guardian = self.sender.source = self.sender.ground_pose = None
        # A brushless drone idles its propellers until it is told.
        self.sender.arming = None if FirmwareState.ARMS_ITSELF in self._firmware else False
        gc.enable()

    def watch(self) -> None:
        if self._guardian:
            delay = self.config.guardian_delay
            self.relieve(
                f"the control loop was silent for {1e3 * delay:.0f} ms, and the guardian took over", delay
            )

    def relieve(self, why: str, silence: float = -math.inf) -> None:
        """Land, if the motors are running on a command older than `silence`. Returns on the ground."""
        with self._command:
            now, guardian, last = time.monotonic(), self._guardian, self.mailbox.setpoint.get()
            if (
                guardian is None
                or self.sender.stopped
                or last.command.thrust == 0
                or now - last.time <= silence
            ):
                return
            self.state, self.cause = LinkState.GUARDIAN_FLYING, why
            self.sender.source = self.mailbox.guardian_setpoint.get
            try:
                link: Any = _GuardianPort(self.mailbox, self.sender)
                hand_over = self.mailbox.hand_over.get()
                assert hand_over, "each setpoint follows one"
                guardian.land(link, hand_over, why)
            except BaseException:
                self.sender.stop()  # nobody is left to fly it
                raise
            finally:
                self._stand_down()
                self.landing = guardian.report()
                self.state = LinkState.GUARDIAN_DONE

    @property
    def _firmware(self) -> FirmwareState:
        return firmware_state(self.radio.report.state)

    @property
    def silent(self) -> bool:
        return time.monotonic() - self.radio.report.heard > preflight.SILENT

    def worth_keeping(self, idle: float) -> bool:
        """Whether to stay connected, `idle` seconds after the last flight let go."""
        now, sender = time.monotonic(), self.sender
        if FirmwareState.LOCKED in self._firmware or now - self.radio.report.heard > GONE:
            return idle < GRACE and bool(self.landing)
        if (
            min(now - sender.powered_at, abs(now - sender.stopped_at)) < FAREWELL
            or idle < GRACE * sender.engaged
        ):
            return True
        return (
            sender.engaged
            and self.radio.has_watchdog
            and not sender.stopped
            and idle < self.config.radio.linger
        )
