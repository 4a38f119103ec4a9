"""The papers' metrics of one episode. Arrays have one row a step."""

from typing import Any

import numpy as np

from safeflie.core.arrays import Array


def input_rate_norm(inputs: Array, dt: float) -> float:
    """The Frobenius norm of the rate of change of the applied inputs."""
    return float(np.linalg.norm(np.diff(inputs, axis=0)) / dt)


def correction_metrics(corrections: Array) -> dict[str, float]:
    """`corrections` is |certified - proposed| at each step, the proposal first clipped to the input limits."""
    return {
        "correction_norm": float(np.sqrt(np.nansum(corrections**2))),
        "correction_max": float(np.nanmax(corrections, initial=0.0)),
    }


def paper_reward(squared_error: Any) -> Any:
    return np.exp(-2 * squared_error)


def tracking_reward(positions: Array, references: Array) -> Array:
    rewards: Array = paper_reward(np.sum((positions - references) ** 2, axis=-1))
    return rewards


def tracking_metrics(positions: Array, references: Array) -> dict[str, float]:
    distances = np.linalg.norm(positions - references, axis=-1) if len(positions) else np.full(1, np.nan)
    return {
        "rmse": float(np.sqrt(np.mean(distances**2))),
        "mean_error": float(np.mean(distances)),
        "return": float(np.sum(tracking_reward(positions, references))),
    }
