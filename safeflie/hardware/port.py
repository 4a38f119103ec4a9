"""A tick's side of the mailbox. The control loop and the guardian each fly through one."""

import math
import time

from safeflie.core.drone.backend import NOWHERE, Command, Pose, Reading, Telemetry
from safeflie.core.drone.hand_over import HandOver
from safeflie.hardware.mailbox import Mailbox, Slot
from safeflie.hardware.mocap import pose_of

SPIN = 0.001  # s; sleeping would hand the core, and its caches, to another process
NAP = 0.002  # s; the other tick may have taken the bell's ring


class Port:
    def __init__(self, mailbox: Mailbox, commands: Slot) -> None:
        self.mailbox, self.commands = mailbox, commands
        self._time = self._arrival = math.nan
        self._position = NOWHERE

    def read(self, time: float) -> Reading:
        numbers = self.mailbox.pose.get()
        battery, state, latency, heard, link_state, lift = self.mailbox.telemetry.get()
        handed = self.mailbox.handed.get()
        handover = handed[1] - self._arrival if handed and handed[0] == self._time else math.nan
        self._time, self._arrival = time, numbers[-1] if numbers else math.nan
        telemetry = Telemetry(battery, state, latency, max(time - heard, 0), link_state, handover, lift)
        return Reading(pose_of(numbers), telemetry)

    def await_pose(self, after: float, until: float) -> float:
        spin_until = time.monotonic() + SPIN
        while True:
            newest = (self.mailbox.pose.get() or (math.nan,))[0]
            if newest > after or (left := until - time.monotonic()) <= 0:
                return newest
            if time.monotonic() > spin_until:
                self.mailbox.pose_bell.wait(min(left, NAP))

    def brief(self, pose: Pose, hand_over: HandOver) -> None:
        self._position = pose.position
        self.mailbox.briefing.put_bytes(hand_over.to_bytes())

    def send(self, command: Command) -> None:
        self.commands.put((self._time, *command, *self._position))
        self.mailbox.command_bell.ring()
