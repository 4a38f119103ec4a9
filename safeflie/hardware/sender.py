"""The one thread that talks to the drone. It queues nothing: each turn it sends what matters most now."""

import math
import threading
import time
from collections.abc import Callable

from safeflie.core.drone.backend import MOTORS_OFF, NOWHERE, Command, Triple
from safeflie.hardware.mailbox import Mailbox
from safeflie.hardware.radio import Radio

KEEP_ALIVE = 0.1  # s between pings, watchdog feeds and zero setpoints
STOP_REPEAT = 0.01  # s
STOP_BURST = 1.0  # s; after that the stop is repeated with the keep-alives
POSITION_PERIOD = 0.02  # s, on the ground
STALE = 0.1  # s; an older command is dropped
UNATTENDED = 0.5  # s without a new command in flight, after which the watchdog is left to stop the motors
SLOW_PACKET = 0.04  # s; a packet that takes longer is a stall
BUSY_POLL = 0.0003  # s


class Sender:
    """Sends no setpoint until it is `engaged`, and no thrust but from the `source` that is then set.

    `source` returns the newest time, Command and gated position, as one row of numbers.
    """

    def __init__(self, radio: Radio, mailbox: Mailbox) -> None:
        self.source: Callable[[], tuple[float, ...]] | None = None
        self.ground_position: Triple = NOWHERE  # streamed while the motors are off
        self.arming: bool | None = None  # a request that is yet to be sent
        self.engaged = False  # zero thrust is streamed and the watchdog fed, from now on
        self.stopped_at = math.inf
        self.powered_at = -math.inf  # when thrust was last sent
        self._radio = radio
        self._mailbox = mailbox
        self._sent_time = -math.inf
        self._thrust = 0.0
        self._position, self._position_sent = NOWHERE, -math.inf
        self._due = dict.fromkeys(("stop", "zero", "position", "ping", "watchdog"), 0.0)
        self._closed = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def stopped(self) -> bool:
        return self.stopped_at < math.inf

    def stop(self) -> None:
        self.stopped_at = min(self.stopped_at, time.monotonic())
        self._mailbox.command_bell.ring()

    def close(self) -> None:
        self._closed = True
        self._thread.join(0.5)

    def _run(self) -> None:
        while not self._closed:
            if not self._send_one():
                self._mailbox.command_bell.wait(STOP_REPEAT if self._radio.free() else BUSY_POLL)

    def _send_one(self) -> bool:
        """One packet, chosen afresh, since the last may have blocked for any time. False if none is due."""
        radio, now = self._radio, time.monotonic()
        if self.stopped:
            self.source = None
            if self._is_due("stop", now, STOP_REPEAT if now - self.stopped_at < STOP_BURST else KEEP_ALIVE):
                radio.send_stop()
                return True
        if not radio.free():
            return False
        # On a slow link a new setpoint is always waiting, and the drone would lock for want of the watchdog.
        if self._send_watchdog(now, overdue=KEEP_ALIVE) or self._send_gated_position(now, overdue=KEEP_ALIVE):
            return True
        if (source := self.source) is None:
            if self._thrust > 0:
                self._thrust = self._due["zero"] = 0.0
        elif (row := source()) and row[0] > self._sent_time:
            self._sent_time = row[0]
            if now - row[0] < STALE and all(map(math.isfinite, row[1:5])):
                self._send_command(row, now)
                return True
        return self._send_housekeeping(now)

    def _send_command(self, row: tuple[float, ...], now: float) -> None:
        command = Command(*row[1:5])
        self._radio.send_setpoint(command)
        self._mailbox.handed.put((row[0], time.monotonic()))
        self._thrust, self._due["zero"] = command.thrust, now + KEEP_ALIVE
        if command.thrust > 0:
            self.powered_at, self.ground_position = now, NOWHERE
        self._position = row[5], row[6], row[7]

    def _send_watchdog(self, now: float, overdue: float = 0.0) -> bool:
        attended = self._thrust == 0 or now - self.powered_at < UNATTENDED
        if not (self.engaged and attended) or self.stopped or now < self._due["watchdog"] + overdue:
            return False
        self._due["watchdog"] = now + KEEP_ALIVE
        self._radio.feed_watchdog()
        return True

    def _send_gated_position(self, now: float, overdue: float = 0.0) -> bool:
        if not math.isfinite(sum(self._position)) or now < self._position_sent + overdue:
            return False
        if overdue and now - self._sent_time > POSITION_PERIOD + SLOW_PACKET:
            return False  # after a stall it is stale, and the newest setpoint brings a fresh one
        position, self._position, self._position_sent = self._position, NOWHERE, now
        self._radio.send_position(position)
        return True

    def _send_housekeeping(self, now: float) -> bool:
        radio = self._radio
        if self._send_watchdog(now) or self._send_gated_position(now):
            return True
        if (self.engaged or self.stopped) and self._thrust == 0 and self._is_due("zero", now, KEEP_ALIVE):
            # The first unlocks thrust. After a flight, silence would lock the drone.
            radio.send_setpoint(MOTORS_OFF)
        elif self.arming is not None:
            arm, self.arming = self.arming, None
            radio.request_arming(arm)
        elif math.isfinite(sum(position := self.ground_position)) and self._is_due(
            "position", now, POSITION_PERIOD
        ):
            radio.send_position(position)
        elif self._is_due("ping", now, KEEP_ALIVE):
            radio.ping()
        else:
            return False
        return True

    def _is_due(self, what: str, now: float, period: float) -> bool:
        if now < self._due[what]:
            return False
        self._due[what] = now + period
        return True
