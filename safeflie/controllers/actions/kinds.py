"""Every kind of action: one from each module beside this."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from numba.extending import overload

from safeflie.controllers import actions
from safeflie.controllers.actions import ActionKind, Proposal
from safeflie.core.arrays import Array
from safeflie.core.drone.attitude import Motion, Posture

_MODULES = [
    each.name for each in iter_modules(actions.__path__, f"{actions.__name__}.") if each.name != __name__
]
KINDS: dict[str, ActionKind] = {module.KIND.name: module.KIND for module in map(import_module, _MODULES)}
BY_TYPE = {type(kind.hover): kind for kind in KINDS.values()}

NO_MOTORS = (
    "motor commands cannot be flown: the radio carries attitude and thrust at 100 Hz at most, the loop that "
    "steadies the drone must run on board, and the filter's model is of the drone with that loop closed. "
    "Train it to give body rates and thrust instead"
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
