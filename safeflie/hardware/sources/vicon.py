"""Vicon's DataStream."""

import threading
from collections.abc import Iterator

from safeflie.core.config.hardware import MocapConfig
from safeflie.hardware.sources import Bodies
from safeflie.hardware.sources.library import library_frames


def frames(settings: MocapConfig, closing: threading.Event) -> Iterator[Bodies]:
    return library_frames("vicon", {"hostname": f"{settings.host}:{settings.port or 801}"})
