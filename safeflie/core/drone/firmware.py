"""The bits of the firmware's supervisor.info."""

from enum import IntFlag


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
