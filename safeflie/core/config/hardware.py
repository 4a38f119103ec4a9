"""Settings of the real drone's link and of motion capture."""

from safeflie.core.schema import Section


class RadioConfig(Section):
    uri: str | None = None
    """The drone's address, such as radio://0/80/2M/E7E7E7E7E7."""


class MocapConfig(Section):
    type: str | None = None
    """vicon, optitrack, qualisys or vrpn."""
    host: str | None = None
    """The motion capture server."""
    body: str | None = None
    """The drone's rigid body."""
