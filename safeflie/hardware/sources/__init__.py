"""Where poses come from. Each source is the module here that is named as its `mocap.type`, and meets `Source`.

To add one, write that module and add its name to `MocapType`. It runs in a process of its own, so it may block,
hold the GIL or crash.
"""

import threading
from collections.abc import Iterator
from importlib import import_module
from typing import NamedTuple, Protocol, cast

from safeflie.core.config.hardware import MocapConfig
from safeflie.core.drone.backend import Quaternion, Triple

CONNECT_TIMEOUT = 5  # s


class Sighting(NamedTuple):
    """In the stream's own axes and units."""

    position: Triple
    orientation: Quaternion  # NaN from a source that tracks a single marker


Bodies = dict[str, Sighting]


class Source(Protocol):
    def frames(self, settings: MocapConfig, closing: threading.Event) -> Iterator[Bodies]:
        """The bodies that are tracked, as each frame arrives. One that needs to tidy up returns on `closing`."""


def source_named(name: str) -> Source:
    return cast(Source, import_module(f"{__name__}.{name}"))
