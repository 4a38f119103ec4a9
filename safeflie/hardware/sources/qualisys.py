"""Qualisys Track Manager."""

import threading
from collections.abc import Iterator

from safeflie.core.config.hardware import MocapConfig
from safeflie.hardware.sources import Bodies
from safeflie.hardware.sources.library import library_frames


def frames(settings: MocapConfig, closing: threading.Event) -> Iterator[Bodies]:
    return library_frames("qualisys", {"hostname": str(settings.host), "port": str(settings.port or 22222)})
