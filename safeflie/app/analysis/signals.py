"""Signals that follow from the logged ones, and the logged ones without their placeholders."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from safeflie.core.arrays import Array, Records
from safeflie.core.records.fields import FIELDS, Phase, columns
from safeflie.core.records.status import Status
from safeflie.core.records.summary import positions_of

SPEED_SPAN = 0.1  # s over which positions are differenced, where no velocity was logged
# Before the first pose, the estimator holds zeros.
_ESTIMATED = {"bound_use", *(prefix + axis for prefix in ("", "v", "innovation_", "bias_") for axis in "xyz")}


class Derived(NamedTuple):
    unit: str
    meaning: str
    compute: Callable[[Records], Array]


def signal_of(records: Records, name: str) -> Array:
    """NaN where a tick does not have it, and throughout for a name that is no signal of ours."""
    if name in DERIVED:
        return DERIVED[name].compute(records)
    if name in _ESTIMATED:
        return np.where(
            (records["x"] == 0) & (records["y"] == 0) & (records["z"] == 0), np.nan, records[name]
        )
    return records[name] if name in FIELDS else np.full(len(records), np.nan)


def _vector(records: Records, prefix: str) -> Array:
    return np.stack([signal_of(records, prefix + axis) for axis in "xyz"], axis=1)


def _tracking_error(records: Records) -> Array:
    distances = np.linalg.norm(positions_of(records) - columns(records, "ref_"), axis=1)
    return np.where(records["phase"] == Phase.TASK, distances, np.nan)


def _speed(records: Records) -> Array:
    velocities, times = _vector(records, "v"), records["t"]
    if np.isnan(velocities).all():
        before, after = (np.searchsorted(times, times + side * SPEED_SPAN / 2) for side in (-1, 1))
        after, positions = np.minimum(after, len(times) - 1), _vector(records, "")
        spans = times[after] - times[before]
        velocities = (positions[after] - positions[before]) / np.where(spans > 0, spans, np.nan)[:, None]
    return np.linalg.norm(velocities, axis=1)


def _angle(part: int) -> Callable[[Records], Array]:
    """Roll, pitch or yaw, in the order and signs of the commands."""

    def compute(records: Records) -> Array:
        x, y, z, w = (records[f"pose_q{name}"] for name in "xyzw")
        roll = np.arctan2(2 * (w * x + y * z), w * w - x * x - y * y + z * z)
        yaw = np.arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
        return (roll, np.arcsin(np.clip(2 * (w * y - x * z), -1, 1)), yaw)[part]

    return compute


def _input_change(records: Records) -> Array:
    x, y, z = (records[f"proposed_a{axis}"] - records[f"certified_a{axis}"] for axis in "xyz")
    change: Array = np.hypot(np.hypot(x, y), z)  # a proposal may be too large to square
    return change


def _backstop_correction(records: Records) -> Array:
    """With the backstop off, the answer is only clipped, and the status is unfiltered."""
    distances = np.linalg.norm(columns(records, "user_a") - columns(records, "certified_a"), axis=1)
    return np.where(records["status"] == Status.UNFILTERED, np.nan, distances)


DERIVED = {
    "tracking_error": Derived("m", "distance from the reference, during the task", _tracking_error),
    "speed": Derived("m/s", "of the estimate, or from the positions where there is none", _speed),
    **{
        f"measured_{name}": Derived("rad", "from the measured orientation", _angle(part))
        for part, name in enumerate(("roll", "pitch", "yaw"))
    },
    "input_change": Derived(
        "m/s²", "from the proposal to the certified input, clipping included", _input_change
    ),
    "backstop_correction": Derived(
        "m/s²", "from your filter's answer to the certified input", _backstop_correction
    ),
}
