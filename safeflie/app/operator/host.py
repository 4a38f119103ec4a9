"""What the training and calibration panels may ask of the window."""

from collections.abc import Callable
from typing import NamedTuple

from safeflie.app.operator.connection import Connection
from safeflie.app.operator.session import Session
from safeflie.app.operator.setup_panel import SetupPanel


class Host(NamedTuple):
    setup: SetupPanel
    connection: Connection
    begin: Callable[..., Session | None]
    fly_task: Callable[[], None]
