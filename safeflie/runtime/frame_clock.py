"""From the times at which frames arrive to the cameras' own grid."""

import math
from collections import deque

import numpy as np

from safeflie.core.arrays import Array

WINDOW, REVIEW = 256, 32  # frames that the grid is fitted to, and between two fits
EARLY = 0.15  # of a period, by which a frame may precede its place on the grid
SURE = 14.0  # Rayleigh's statistic; times that keep to no grid pass it once in a million
BREAK = 1.0  # s without a frame, after which the cameras may have been restarted


class FrameClock:
    """Takes the network's and this computer's delays out of the frames' times of arrival.

    Not every source has timestamps, and at 1 m/s a millisecond's error reads as a millimetre's. Cameras
    are regular and delays only add, so the earliest arrivals mark the true grid. A stream that keeps to
    no grid keeps its times of arrival.
    """

    def __init__(self) -> None:
        self._arrivals: deque[float] = deque(maxlen=WINDOW)
        self._origin = self._period = math.nan
        self._last, self._count = -math.inf, 0

    def stamp(self, arrival: float) -> float:
        if arrival - self._last > BREAK:
            self._arrivals.clear()
            self._period, self._count = math.nan, 0
        stamp = arrival
        if self._period > 0:
            place = self._origin + math.floor((arrival - self._origin) / self._period + EARLY) * self._period
            if self._last + EARLY * self._period < place < arrival - 1e-9:
                stamp = place
        self._arrivals.append(arrival)
        self._last, self._count = stamp, self._count + 1
        if self._count % REVIEW == 0:
            origin, self._period = _grid_of(np.array(self._arrivals) - arrival, self._period)
            self._origin = arrival + origin
        return stamp


def _grid_of(times: Array, period: float) -> tuple[float, float]:
    """A place on the grid and its period, or NaN. `period` is tried first."""
    if not abs(phasor := _phasors(times, np.array([1 / period]))[0]) ** 2 > SURE * len(times):
        gaps = np.diff(times)
        usual = gaps[gaps <= 3 * np.median(gaps)].mean()  # lost frames make it a little long
        if not usual > 0:
            return math.nan, math.nan
        rates = np.linspace(0.96, 1.2, len(times)) / usual
        phasors = _phasors(times, rates)
        best = np.abs(phasors).argmax()
        phasor, period = phasors[best], 1 / rates[best]
        if not abs(phasor) ** 2 > SURE * len(times):
            return math.nan, math.nan
    places = np.rint(times / period - np.angle(phasor) / (2 * np.pi))
    for _ in range(4):  # a line through them all, and then again through the half whose delays are most alike
        centred = places - places.mean()
        period = float(centred @ times / (centred @ centred))
        delays = times - period * places
        origin, order, half = float(delays.mean()), np.argsort(delays), len(times) // 2
        first = int((delays[order[half:]][:half] - delays[order[:half]]).argmin())
        alike = order[first : first + half + 1]
        times, places = times[alike], places[alike]
    return origin, period


def _phasors(times: Array, rates: Array) -> Array:
    total: Array = np.exp(2j * np.pi * np.outer(rates, times)).sum(axis=1)
    return total
