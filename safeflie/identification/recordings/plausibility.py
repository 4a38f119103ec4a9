"""Name a wrong sign, unit or column, by setting a flight's motion against its commands."""

import numpy as np
from scipy.signal import lfilter

from safeflie.core.errors import InputError
from safeflie.identification.fitting.response import AxisTrace
from safeflie.identification.recordings.recording import TYPICAL_DRAG, Recording

LAG = 0.13  # s, of any Crazyflie, roughly
SMOOTHING_TIME = 0.2  # s; coarse, so that neither noise nor the lag's error counts
CLEAR = 0.6  # a correlation this strong is no accident
LEAST_GAIN, MOST_GAIN = 0.35, 1.9  # of acceleration reached over commanded


def check_plausible(flight: Recording, dt: float) -> None:
    """Raises an InputError. A flight too tame to tell passes, and is refused later for that."""
    motions = [AxisTrace(flight.stretches, axis, dt, SMOOTHING_TIME) for axis in range(3)]
    pole = np.exp(-dt / LAG)
    asked = np.array([m.smoothed([0, 1], [1], lfilter([1 - pole], [1, -pole], m.commands)) for m in motions])
    moved = np.array([m.acceleration + TYPICAL_DRAG / 2 * m.velocity for m in motions])
    # Sideways vectors as complex numbers, in the drone's own frame: forward + i left.
    heading = np.exp(1j * np.concatenate(flight.headings)[motions[0].settled])
    command, motion = (asked[0] + 1j * asked[1]) / heading, (moved[0] + 1j * moved[1]) / heading

    if why := _wrong_direction(command, motion, heading) or _wrong_size(command, motion):
        raise InputError(f"{flight.name}: {why}")
    if _correlation(asked[2], moved[2]) < -CLEAR:
        raise InputError(
            f"{flight.name}: more thrust moves the drone down; the sign of z, or of thrust, is wrong"
        )


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    first, second = first - first.mean(), second - second.mean()
    return float(np.vdot(first, second).real / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-300))


def _wrong_direction(command: np.ndarray, motion: np.ndarray, heading: np.ndarray) -> str:
    """The mistake that, once undone, explains the motion clearly better."""
    swapped = 1j * command.conj()
    mistakes = {
        "the drone moves against its roll command; the sign of roll, or of y, is wrong": command.conj(),
        "the drone moves against its pitch command; the sign of pitch, or of x, is wrong": -command.conj(),
        "the drone moves against its commands; the signs of both roll and pitch are wrong": -command,
        "the drone moves as if roll and pitch, or x and y, were swapped": (
            swapped * np.sign(_correlation(swapped, motion))
        ),
        "the drone moves as if the sign of its heading were wrong": command / heading**2,
        "the drone moves at a right angle to its commands; check its heading, and which column is which": (
            1j * command * np.sign(_correlation(1j * command, motion))
        ),
    }
    scores = {why: _correlation(undone, motion) for why, undone in mistakes.items()}
    why, as_given = max(scores, key=lambda text: scores[text]), _correlation(command, motion)
    return why if scores[why] > CLEAR and 1 - scores[why] < (1 - as_given) / 2 else ""


def _wrong_size(command: np.ndarray, motion: np.ndarray) -> str:
    for name, part in ("pitch", np.real), ("roll", np.imag):
        asked, moved = part(command), part(motion)
        if (correlation := _correlation(asked, moved)) < CLEAR:
            continue
        gain = correlation * moved.std() / asked.std()
        if not LEAST_GAIN <= gain <= MOST_GAIN:
            hint = f"the unit or scale of {name}, or of the position, is wrong"
            if 25 < gain < 90:
                hint = f"{name} looks like rad read as deg, unless the position is in cm"
            elif 1 / 90 < gain < 1 / 40:
                hint = f"{name} looks like deg read as rad"
            return f"the drone accelerates {gain:.3g} times as much as its {name} command asks; {hint}"
    return ""
