"""From the times at which frames arrive to the cameras' own grid."""

import math
import statistics
from collections import deque
from itertools import pairwise


class FrameClock:
    """Takes this computer's scheduling delays out of the frames' times of arrival.

    Not every source has timestamps, and at 1 m/s a millisecond's error reads as a millimetre's. Cameras
    are regular and delays only add, so the earliest arrivals mark the true grid. A stream that keeps to
    no grid keeps its times of arrival.
    """

    WINDOW = 50  # frames
    CREEP = 0.005  # of a period a frame: how fast the grid may drift later
    EARLY = 0.15  # of a period, by which a frame may precede its place on the grid

    def __init__(self) -> None:
        self._period = math.nan
        self._arrivals: deque[float] = deque(maxlen=self.WINDOW)
        self._grid = 0.0
        self._on_grid = 0

    def stamp(self, arrival: float) -> float:
        self._arrivals.append(arrival)
        if self._period > 0:
            steps = math.floor((arrival - self._grid) / self._period + self.EARLY)
            expected = self._grid + steps * self._period
            self._on_grid += steps > 0 and arrival - expected < self.EARLY * self._period
            self._grid = min(arrival, expected + self.CREEP * self._period) if 0 < steps < 20 else arrival
        else:
            self._grid = arrival
        if len(self._arrivals) == self.WINDOW:
            self._review()
        return self._grid

    def _review(self) -> None:
        if self._on_grid < self.WINDOW / 2:
            gaps = [later - earlier for earlier, later in pairwise(self._arrivals)]
            typical = statistics.median(gaps)
            regular = [gap for gap in gaps if abs(gap - typical) < 0.05 * typical]
            self._period = statistics.fmean(regular) if len(regular) > self.WINDOW / 2 else math.nan
        self._arrivals.clear()
        self._on_grid = 0
