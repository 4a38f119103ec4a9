"""A connected drone inside the link process: preflight, arming, and handing over to the guardian."""

import gc
import math
import threading
import time
from collections.abc import Callable
from typing import Any, Protocol

from safeflie.core.config import Config
from safeflie.core.drone.backend import NOWHERE, Link, LinkState, Pose, Reading
from safeflie.core.drone.checks import Check, refuse_on_failure
from safeflie.core.drone.firmware import FirmwareState, firmware_state
from safeflie.core.drone.hand_over import HandOver
from safeflie.core.errors import RunError
from safeflie.core.geometry.rotations import yaw_of
from safeflie.hardware import preflight
from safeflie.hardware.mailbox import Mailbox
from safeflie.hardware.mocap import MocapProcess, pose_of
from safeflie.hardware.port import Port
from safeflie.hardware.radio import Radio, wait_until
from safeflie.hardware.rendezvous import Message
from safeflie.hardware.sender import Sender
from safeflie.hardware.settings import target_of

SILENCE = 0.08  # s past a missed deadline at which the guardian takes over
FAREWELL = 2.5  # s of zero thrust after a flight; the firmware locks if setpoints end sooner
GRACE = 1.0  # s for the last packets to leave, and for the guardian's report to be fetched
GONE = 1.5  # s without a word from the drone


class Guardian(Protocol):
    def land(self, link: Link, hand_over: HandOver, why: str) -> None: ...

    def report(self) -> dict[str, Any]: ...


class _GuardianPort(Port):
    """The guardian's Link. The drone is armed already, and the link process sees to what follows."""

    def __init__(self, mailbox: Mailbox, sender: Sender) -> None:
        super().__init__(mailbox, mailbox.guardian_command)
        self.stop = sender.stop

    def read(self, time: float) -> Reading:
        reading = super().read(time)
        if reading.telemetry.link_state == LinkState.STOPPED:
            return reading
        return reading._replace(telemetry=reading.telemetry._replace(link_state=LinkState.NORMAL))

    def brief(self, pose: Pose, hand_over: HandOver) -> None:
        self._position = pose.position


class Drone:
    """A connected drone, and the flight that is attached to it."""

    def __init__(self, config: Config, radio: Radio) -> None:
        self.config, self.radio = config, radio
        self.mailbox = Mailbox()
        self.sender = Sender(radio, self.mailbox)
        self.state = LinkState.NORMAL
        self.cause = ""  # of the guardian's taking over
        self.landing: Message = {}
        self._mocap: MocapProcess | None = None
        self._make_guardian: Callable[[], Guardian] | None = None
        self._guardian: Guardian | None = None  # while armed
        self._command = threading.Lock()  # held while the guardian flies
        self._publishing = threading.Lock()
        self.publish()

    def begin(self, config: Config, make_guardian: Callable[[], Guardian] | None) -> None:
        self.config, self._make_guardian = config, make_guardian
        self.state, self.cause, self.landing = LinkState.NORMAL, "", {}
        self.mailbox.command.put(())  # the last flight's may be one that its guardian cut short
        self._mocap = MocapProcess(config, target_of(config).body, self.mailbox)
        self.publish()

    def end(self, why: str) -> None:
        self.relieve(why)
        self.disarm()
        if self._mocap:
            self._mocap.close()
        self._mocap = None

    def publish(self) -> None:
        with self._publishing:
            report, state = self.radio.report, LinkState.STOPPED if self.sender.stopped else self.state
            self.mailbox.telemetry.put(
                (report.battery, report.state, report.latency, report.heard, state, report.lift)
            )
            self.mailbox.attitude.put(report.attitude)

    def checks(self) -> list[Check]:
        assert self._mocap
        poses = preflight.sample_poses(self.mailbox, self._mocap)
        flown = self.sender.powered_at > time.monotonic() - 2 * FAREWELL
        return [
            *self.radio.checks(),
            *preflight.drone_checks(self.radio.report, self.config, target_of(self.config), flown, poses),
            *preflight.mocap_checks(poses, self.mailbox, self.config),
        ]

    def arm(self) -> None:
        if self._make_guardian is None or self.config.dry_run or self.state != LinkState.NORMAL:
            raise RunError("not arming: no guardian stands by")
        refuse_on_failure(self.checks())
        guardian = self._make_guardian()
        gc.collect()
        sender, pose = self.sender, pose_of(self.mailbox.pose.get())
        sender.ground_position = pose.position
        sender.engaged = True
        self.radio.prepare(pose.position, yaw_of(*pose.orientation))
        sender.arming = True

        def ready() -> bool:
            return sender.stopped or FirmwareState.CAN_FLY in firmware_state(self.radio.report.state)

        try:
            wait_until(
                lambda: sender.arming is None and ready(),
                5,
                "the drone did not arm; do all motors turn freely?",
            )
            if sender.stopped:
                raise RunError("not arming: emergency stop")
            if math.dist(pose_of(self.mailbox.pose.get()).position, pose.position) > preflight.STILL:
                raise RunError("not arming: the drone was moved")
        except RunError:
            self._stand_down()
            raise
        gc.disable()
        self._guardian = guardian
        sender.source = self.mailbox.command.get

    def disarm(self) -> None:
        with self._command:
            if self._guardian:
                self._stand_down()

    def _stand_down(self) -> None:
        self._guardian = self.sender.source = None
        self.sender.ground_position = NOWHERE
        if FirmwareState.ARMS_ITSELF not in firmware_state(self.radio.report.state):
            self.sender.arming = False  # a brushless drone idles its propellers until then
        gc.enable()

    def watch(self) -> None:
        if self._guardian:
            patience = SILENCE + 1 / self.config.rate
            self.relieve(
                f"the control loop was silent for {1e3 * patience:.0f} ms, and the guardian took over",
                patience,
            )

    def relieve(self, why: str, silence: float = -math.inf) -> None:
        """Land, if the motors are running on a command older than `silence`. Returns on the ground."""
        with self._command:
            now, guardian, command = time.monotonic(), self._guardian, self.mailbox.command.get()
            if guardian is None or not command or self.sender.stopped:
                return
            if command[4] == 0 or now - command[0] <= silence:
                return
            self.state, self.cause = LinkState.GUARDIAN_FLYING, why
            self.sender.source = self.mailbox.guardian_command.get
            try:
                link: Any = _GuardianPort(self.mailbox, self.sender)
                guardian.land(link, HandOver.from_bytes(self.mailbox.briefing.get_bytes()), why)
            except BaseException:
                self.sender.stop()  # nobody is left to fly it
                raise
            finally:
                self._stand_down()
                self.landing = guardian.report()
                self.state = LinkState.GUARDIAN_DONE

    @property
    def silent(self) -> bool:
        return time.monotonic() - self.radio.report.heard > 0.5

    def worth_keeping(self, idle: float) -> bool:
        """Whether to stay connected, `idle` seconds after the last flight let go."""
        now, sender, report = time.monotonic(), self.sender, self.radio.report
        locked = FirmwareState.LOCKED in firmware_state(report.state)
        if locked or now - report.heard > GONE:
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
