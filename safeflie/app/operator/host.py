"""What the training and calibration panels may ask of the window."""

from pathlib import Path
from typing import Protocol

from safeflie.app.operator.session import Session
from safeflie.app.operator.setup_panel import SetupPanel
from safeflie.core.config import Config
from safeflie.flight.missions import MakeMission


class Host(Protocol):
    @property
    def setup(self) -> SetupPanel: ...

    @property
    def live(self) -> Session | None: ...

    @property
    def free(self) -> bool:
        """Whether a flight could begin."""

    @property
    def unclaimed(self) -> bool:
        """And no other panel is between two flights of its own."""

    def begin(
        self,
        config: Config,
        purpose: str,
        make_mission: MakeMission | None = None,
        *,
        log: Path | None = None,
    ) -> Session | None: ...

    def fly_task(self) -> None: ...
