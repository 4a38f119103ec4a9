"""The battery's voltage. What it costs in thrust is the simulator's `sim.fade`."""

HOVER_SAG = 0.5  # V
FULL, EMPTY = 4.2, 3.6  # V at rest


class Battery:
    def __init__(self, resting: float, endurance: float, low: float) -> None:
        self.resting = self.voltage = resting
        self._drain = (FULL - EMPTY) / endurance
        self._low = low
        self._low_for = 0.0

    def draw(self, load: float, dt: float) -> None:
        """`load` is thrust over weight."""
        self.resting -= self._drain * load * dt
        self.voltage = self.resting - HOVER_SAG * load
        self._low_for = self._low_for + dt if self.voltage < self._low else 0.0

    @property
    def state(self) -> int:
        """The log variable pm.state."""
        return 3 if self._low_for > 5 else 0
