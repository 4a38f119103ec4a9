"""A control barrier function (CBF) as a safety filter of your own, and a controller that rams the walls.

    safeflie fly --set filter.type=examples/cbf.py:barrier
    safeflie study examples/cbf_grid.yaml --out runs/cbf

It takes the drone for a double integrator, as most CBFs for quadrotors do. So it knows nothing of the drone's lags,
and promises nothing.
"""

import daqp
import numpy as np

GAINS = 3.0, 6.0  # 1/s
MARGIN = 0.03  # m


def barrier(obs, proposal):
    """The nearest acceleration under which every distance h keeps h'' + (k1 + k2) h' + k1 k2 h ≥ 0."""
    low, high = obs.walls.T
    distances = np.array(
        [*(obs.position - low), *(high - obs.position), *(each.distance for each in obs.obstacles)]
    )
    normals = np.vstack([np.eye(3), -np.eye(3), *(each.normal for each in obs.obstacles)])
    least = -sum(GAINS) * normals @ obs.velocity - np.prod(GAINS) * (distances - MARGIN)
    if (normals @ proposal >= least).all():
        return proposal
    answer, _, flag, _ = daqp.solve(np.eye(3), -proposal, normals, np.full(len(least), 1e30), least)
    return answer if flag > 0 else None


def ram(obs):
    """Full throttle at one corner of the arena, and at another every two seconds."""
    corner = int(obs.t / 2) * 3 + 1
    return [20 if corner >> axis & 1 else -20 for axis in range(3)]
