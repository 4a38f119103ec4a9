"""Find where a recording stops being a flight: after a crash, a controller winds up or an estimate flies off."""

import numpy as np
from scipy.ndimage import binary_opening, label

from safeflie.core.arrays import Array

MOST_TILT = 1.3  # rad, commanded
MOST_SPEED = 15.0  # m/s
LASTING = 0.2  # s past one of these; anything shorter is a glitch
LEAST_FLIGHT = 3.0  # s
LEAD_IN = 0.4  # s before the runaway shows, which go with it
MOTORS_ON = 0.1  # of full thrust


def find_runaway(values: dict[str, Array], positions: Array, step: float) -> tuple[int, str] | None:
    """The first row of the tail, and what ran away. A wrong unit is none: it is wrong from the take-off on."""
    if "thrust" not in values:
        return None
    flying, span = values["thrust"] > MOTORS_ON, max(round(LASTING / step), 2)
    speeds = np.append(
        np.zeros(span), np.abs(positions[span:] - positions[:-span]).max(axis=1) / (span * step)
    )
    signals = [
        (f"the {role} command", np.abs(values[role]), MOST_TILT)
        for role in ("roll", "pitch")
        if role in values
    ]
    found = []
    for name, sizes, most in [*signals, ("the position", speeds[: len(flying)], MOST_SPEED)]:
        beyond = binary_opening(sizes > most, np.ones(2 * span if most == MOST_SPEED else span))
        first = int(beyond.argmax())
        before = sizes[:first][flying[:first] & np.isfinite(sizes[:first])]
        if len(before) * step >= LEAST_FLIGHT and (2 * len(before) >= flying.sum() or label(beyond)[1] == 1):
            usual = np.flatnonzero(sizes[:first] <= np.median(before))[-1]
            found.append((int(usual) - round(LEAD_IN / step), name))
    return min(found, default=None)
