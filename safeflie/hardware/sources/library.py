"""Frames from the `motioncapture` package, for the systems whose own SDK it wraps."""

import signal
from collections.abc import Iterator

import motioncapture

from safeflie.hardware.sources import CONNECT_TIMEOUT, Bodies, Sighting


def library_frames(system_type: str, options: dict[str, str]) -> Iterator[Bodies]:
    signal.alarm(CONNECT_TIMEOUT)  # `connect` holds the GIL while its server is absent; this ends the process
    system = motioncapture.connect(system_type, options)
    signal.alarm(0)
    while True:
        system.waitForNextFrame()
        # Positions are views of memory that the next frame reuses.
        yield {
            name: Sighting(tuple(body.position.tolist()), ((turn := body.rotation).x, turn.y, turn.z, turn.w))
            for name, body in system.rigidBodies.items()
        }
