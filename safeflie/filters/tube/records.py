"""The data that the tube filter's kernels work on.

They are records of a fixed size, of which a filter uses the first `steps`. So one compiled program serves every
model and horizon, and a record passes between kernels as one pointer.
"""

from typing import Any

import numpy as np

from safeflie.filters.qp import MAX_ROWS, SOLVER

MAX_STEPS = 300  # 3 s at 100 Hz
MAX_STATES = 25  # of one axis
MAX_FACES = 96
MAX_MOVES = 32
MAX_REMEMBERED = 64

# The signals of a plan. At step j: input j, its change from the one before, and the position and speed after it.
INPUT, SLEW, PLACE, SPEED = range(4)
# The kinds of row are those four, which limit one axis's signal, and these:
FACE, SOLID = 4, 5

# numba compiles a subroutine once more for each literal that it is called with, but not for these.
as_int: Any = np.int64
as_bool: Any = np.bool_


def _record(**fields: Any) -> np.dtype:
    """A field is a dtype, or the shape of an array of floats."""
    kinds = {name: ("f8", kind) if isinstance(kind, tuple) else kind for name, kind in fields.items()}
    return np.dtype(list(kinds.items()), align=True)


def _array(kind: type, *shape: int) -> np.dtype:
    return np.dtype((kind, shape))


# A plan, and what the model predicts of it.
PLAN = _record(
    signals=(4, 3, MAX_STEPS),
    end=(3, MAX_STATES),  # the last state but for its position: zero, if the plan ends at rest
)

# What a plan must keep to, with the tube's share taken off.
LIMITS = _record(
    low=(4, 3, MAX_STEPS),
    high=(4, 3, MAX_STEPS),
    spread=(3, MAX_STEPS),  # m: how far the drone may be from each planned position
    faces=int,  # of the input set
    normals=(3, MAX_FACES),
    offsets=(MAX_STEPS, MAX_FACES),
    inner=(MAX_STEPS,),  # the squared length of an input that reaches the nearest face
)

# The ways in which the solver may change one axis of a plan. See moves.py.
MOVES = _record(
    pinned=int,  # how many leading inputs follow the proposals
    count=int,
    inputs=(3, MAX_MOVES, MAX_STEPS),
    weighted=(3, MAX_MOVES, MAX_STEPS),  # the same, times the objective's Hessian
    effects=(4, 3, MAX_STEPS, MAX_MOVES),  # on each signal
    repair=(3, MAX_STATES, MAX_STEPS),  # the least change after the pinned inputs that cancels a plan's `end`
    weights=(MAX_STEPS,),
    smoothing=(MAX_STEPS,),
    near=float,  # a plan that costs more shows that the proposals have no safe continuation
)

DESIGN = _record(
    steps=int,
    states=int,
    dynamics=(3, MAX_STATES, MAX_STATES + 1),
    feedback=(3, MAX_STEPS),  # the tube's answer to a full disturbance
    disturbance=(3,),  # m/s that a full disturbance adds to the velocity
    gains=(3, MAX_STEPS, MAX_STATES),  # of the braking tail
    smooths=bool,  # whether the objective has a price on changes of input
    wary_steps=int,  # how long the multi-step objective stays in force after a correction was seen coming
    one_step=_record(coarse=MOVES, fine=MOVES),
    multi_step=_record(coarse=MOVES, fine=MOVES),
)

# What is kept of one drone from step to step.
MEMORY = _record(
    inputs=(3, MAX_STEPS),  # the last plan
    expected_velocity=(3,),  # at the next step, but for a disturbance
    wary=int,  # steps for which the multi-step objective is still in force
    # The rows that bound the last plan, from which the next search begins.
    remembered=int,
    kind=_array(int, MAX_REMEMBERED),
    step=_array(int, MAX_REMEMBERED),
    which=_array(int, MAX_REMEMBERED),
)

# The limits that the solver has been told of. Row i is weights[i] @ signals[signal[i], :, step[i]] ≤ bound[i].
ROWS = _record(
    count=int,
    kind=_array(int, MAX_ROWS),
    step=_array(int, MAX_ROWS),
    which=_array(int, MAX_ROWS),  # the face, the solid, or twice the axis plus 1 for a lower limit
    signal=_array(int, MAX_ROWS),
    axis=_array(int, MAX_ROWS),  # one on which it has a weight
    weights=(MAX_ROWS, 3),
    bound=(MAX_ROWS,),
    multiplier=(MAX_ROWS,),  # not zero, if the row binds
    mark=_array(np.intc, MAX_ROWS),  # the solver's
    solved=_array(np.uint8, MAX_ROWS),  # whether the trial plan was made with it
    group=_array(int, 3),  # axes that rows tie together share a number, and are solved together
    stale=_array(np.uint8, 3),  # the trial plan breaks a row of this axis that it was not made with
)

# Scratch space, which the drones of a batch use in turn.
WORK = _record(
    wanted=PLAN,  # the proposals as far as the input limits allow, and then the braking tail
    backup=PLAN,
    trial=PLAN,
    backup_holds=bool,
    hurried=bool,  # the braking tail could not stop in time
    # One more move leads from the wanted plan to the backup. These make it orthonormal to the others.
    overlap=(3, MAX_MOVES),
    reach=(3,),
    pull=(3, MAX_STEPS),  # minus half the gradient of the objective at the wanted plan
    best=(3, MAX_MOVES),  # the sizes of the moves, if no row were to bind
    state=(3, MAX_STATES),
    ahead=(3, MAX_STATES),  # the state at the end of the look-ahead
    following=(MAX_STATES,),
    excess=(MAX_STEPS,),  # how far the trial plan is past one limit
    rows=ROWS,
    solver=SOLVER,
)

# One record of each, in annotations.
Plan = Any
Limits = Any
Moves = Any
Design = Any
Memory = Any
Rows = Any
Work = Any
