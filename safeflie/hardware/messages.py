"""What a link process is asked, and what it answers. It answers a refusal with the error itself."""

from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

from safeflie.core.config import Config
from safeflie.core.drone.model import DroneModel


class Briefing(NamedTuple):
    """What the guardian needs."""

    model: DroneModel
    log: Path | None


class Attach(NamedTuple):
    """Answered with the mailbox's descriptors. Without a flight, the link never arms, and `model` is only checked."""

    config: Config
    flight: Briefing | None
    model: DroneModel | None = None


class Ask(Enum):
    # Once attached.
    EXAMINE = auto()  # answered with Findings
    ARM = auto()
    DISARM = auto()
    DETACH = auto()  # answered with the Status, once the drone is down
    # On a line of their own.
    STOP = auto()  # not answered
    STATUS = auto()


class Status(NamedTuple):
    pid: int
    flying: bool  # the guardian is
    cause: str  # of its taking over
    landing: dict[str, Any]  # its report
