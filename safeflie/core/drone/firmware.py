"""The firmware's releases, and the bits of its supervisor.info."""

from enum import IntFlag
from typing import Literal, get_args

Release = Literal["2025.09", "2025.09.1", "2025.12", "2025.12.1", "2026.04", "2026.08"]
RELEASES: tuple[str, ...] = get_args(Release)  # those whose thrust map we know, the oldest first

WATCHDOG = 1.0  # s without a keep-alive, after which the firmware stops the motors for good
IMU = tuple(
    f"{sensor}.{axis}" for sensor in ("acc", "gyro") for axis in "xyz"
)  # log variables, in g and deg/s
VIRTUAL_CHIP = "0xFA4E0002FA4E0001FA4E0000"  # the number that the virtual drone gives for its processor

# What keeps the drone's own attitude true, the best first.
Onboard = Literal["drag", "poses", "positions"]
# The locSrv.extQuatStdDev at which forwarded orientations level the drone, and at which they keep only its heading.
STRONG_TRUST, WEAK_TRUST = 0.0045, 0.05


class FirmwareState(IntFlag):
    CAN_ARM = 1 << 0
    ARMED = 1 << 1
    ARMS_ITSELF = 1 << 2
    CAN_FLY = 1 << 3
    FLYING = 1 << 4
    TUMBLED = 1 << 5
    LOCKED = 1 << 6
    CRASHED = 1 << 7
    DECK_FAULT = 1 << 11


def firmware_state(reported: float) -> FirmwareState:
    """From `Telemetry.firmware_state`; no bit is set while it is unknown."""
    return FirmwareState(int(reported) if reported >= 0 else 0)
