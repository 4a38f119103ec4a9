"""What an attack on the filter proves of its model: the bound is widened, or the limits lowered, by what it saw."""

from collections.abc import Sequence

from safeflie.core.drone.model import Authority, DroneModel, Proof
from safeflie.filters.tube.cost import cost_of
from safeflie.filters.tube.design import NoTubeError
from safeflie.identification.fitting.axes import SIDEWAYS, VERTICAL, for_axis, with_axis
from safeflie.identification.fitting.bound import Caution, widen
from safeflie.identification.fitting.flights import (
    DERATING,
    Identified,
    overshoot_of,
    residuals_of,
    stretches_of,
)
from safeflie.identification.fitting.validation import bound_use
from safeflie.identification.limits import Envelope, gentler
from safeflie.identification.recordings.flight import Flight

_ADVICE = "Check propellers, motors and markers, lighten the drone or lower limits.tilt, and calibrate again"


def prove(attacked: DroneModel, flights: Sequence[Flight], withstood: bool) -> Identified:
    """`withstood` says that the attack ran to its end, inside every limit and inside the bound."""
    parts, model = stretches_of(flights), attacked
    seconds = sum(flight.seconds for flight in flights)
    caution = Caution(DERATING, seconds + (attacked.covered.seconds if attacked.covered else 0))
    try:
        for axis in SIDEWAYS, VERTICAL:
            model = with_axis(model, axis, widen(for_axis(parts, axis), model, axis, caution))
    except NoTubeError:
        withstood = False
    model = model.model_copy(
        update={"overshoot": max(model.overshoot, overshoot_of(flights)), "awaits": None}
    )

    if withstood:
        use = round(float(bound_use(model, parts).max()), 3)
        model = model.model_copy(update={"proof": Proof(seconds=round(flights[0].seconds, 1), bound_use=use)})
    elif attacked.awaits == "proof" and (lower := _lowered(model)):
        model = lower.model_copy(update={"awaits": "last-proof"})
    else:
        model = model.model_copy(
            update={"grounded": (f"the filter did not withstand the attack. {_ADVICE}",)}
        )
    costs = [cost_of(model, axis, model.horizon) for axis in range(3)]
    return Identified(model, costs, residuals_of(model, parts), parts, parts)


def _lowered(model: DroneModel) -> DroneModel | None:
    """The next gentler limits that its tube still fits in."""
    now = Envelope(model.x.authority.acceleration, model.z.authority.acceleration, model.x.authority.slew)
    for envelope in gentler(now)[1:]:
        lower = model.model_copy(update={"sideways": envelope.sideways})
        for axis in SIDEWAYS, VERTICAL:
            given, wanted = model.axes[axis], envelope.authorities[axis]
            authority = Authority(
                acceleration=wanted.acceleration, slew=min(wanted.slew, given.authority.slew)
            )
            lower = with_axis(lower, axis, given.model_copy(update={"authority": authority}))
        try:
            if all(cost_of(lower, axis, lower.horizon).speed > 0 for axis in (SIDEWAYS, VERTICAL)):
                return lower
        except NoTubeError:
            continue
    return None
