"""What a plan owes to solids that differ from step to step. docs/obstacles.md has the rule and its proof.

At each step the tube is out of each solid's reach, or else the drone is at rest and does not close in on it.
"""

from safeflie.core.arrays import Records
from safeflie.core.geometry.solids import Passing
from safeflie.core.kernels import subroutine
from safeflie.filters.tube.design import TOLERANCE
from safeflie.filters.tube.plans import intrusion
from safeflie.filters.tube.records import SPEED, Design, Limits, Plan


@subroutine
def keeps_clear(design: Design, limits: Limits, passing: Records, plan: Plan, backup: Plan | None) -> bool:
    """Where a solid has come into the `backup`'s tube, the plan may be as deep in it. False for NaN too."""
    for which in range(len(passing)):
        for j in range(design.steps):
            thing = passing[which, j]
            room = gap(limits, thing, plan, j)
            if room >= thing.reach + limits.hop - TOLERANCE:
                continue
            if not haste(limits, plan, j) <= TOLERANCE:
                return False
            if room >= -TOLERANCE:
                continue
            if backup is None or not room >= gap(limits, thing, backup, j) - TOLERANCE:
                return False
    return True


@subroutine
def gap(limits: Limits, thing: Passing, plan: Plan, step: int) -> float:
    """From the drone's rim, anywhere in one step's tube, to where the solid was last seen."""
    return -intrusion(limits, thing.solid, plan, step) - limits.berth


@subroutine
def haste(limits: Limits, plan: Plan, step: int) -> float:
    """By how much one step is too fast to count as rest, m/s."""
    speeds, resting = plan.signals[SPEED], limits.resting
    return max(
        abs(speeds[0, step]) - resting[0, step],
        abs(speeds[1, step]) - resting[1, step],
        abs(speeds[2, step]) - resting[2, step],
    )
