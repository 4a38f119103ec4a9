"""What the nonlinear filter knows before it runs: the tube and the terminal set.

docs/nonlinear.md states the conditions that they meet. Units are scaled, so that every limit is ±1.
"""

from typing import NamedTuple

from safeflie.core.arrays import Array


class Design(NamedTuple):
    # The tube: under u = v + gain (x - z), a step multiplies |metric (x - z)| by at most `rate`.
    metric: Array
    gain: Array
    rate: float
    disturbance_size: float  # the largest disturbance, in that metric
    bounds: Array  # (N + 1, point) the tightened limits at each step
    # The terminal set: |terminal_metric (x - centre)| ≤ radius, round any point of rest.
    terminal_metric: Array
    terminal_gain: Array
    terminal_rate: float
    reach: Array  # (point,) how far a unit radius reaches along each state and input
    least_radius: float  # a smaller set could be left by a disturbance
    most_radius: float  # a larger one does not contract
    rest: Array  # (point,)
    movable: Array  # (point, k) directions in which the point of rest may move: nothing depends on them
    # A stiff feedback that holds the nonlinear model to a plan from the linearised one. No guarantee rests on it.
    tracking_gain: Array
