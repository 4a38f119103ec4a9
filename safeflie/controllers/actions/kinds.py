# ruff: noqa: F401
"""Every kind of action. A new one is a file beside this, and its import here."""

from typing import Any

from numba.extending import overload

from safeflie.controllers.actions.acceleration import ACCELERATION
from safeflie.controllers.actions.attitude import ATTITUDE
from safeflie.controllers.actions.body_rates import BODY_RATES
from safeflie.controllers.actions.kind import ActionKind, Proposal
from safeflie.core.arrays import Array
from safeflie.core.drone.attitude import Motion, Posture

KINDS = {kind.name: kind for kind in list(globals().values()) if isinstance(kind, ActionKind)}
BY_TYPE = {type(kind.hover): kind for kind in KINDS.values()}

NO_MOTORS = (
    "motor commands cannot be flown: the radio carries attitude and thrust at 100 Hz at most, the loop that "
    "steadies the drone must run on board, and the filter's model is of the drone with that loop closed"
)


def proposal_of(like: Any, values: Array, posture: Posture, motion: Motion) -> Proposal:
    """Of the action that has the type of `like`, and these four values. Kernels may call it too."""
    return BY_TYPE[type(like)].propose(type(like)(*values), posture, motion)


@overload(proposal_of)
def _compiled(like: Any, values: Any, posture: Any, motion: Any) -> Any:
    action, propose = like.instance_class, BY_TYPE[like.instance_class].propose

    def convert(like: Any, values: Any, posture: Any, motion: Any) -> Any:
        return propose(action(values[0], values[1], values[2], values[3]), posture, motion)

    return convert
