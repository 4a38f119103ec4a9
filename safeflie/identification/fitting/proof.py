"""What an attack on the filter proves of its model: the bound is widened, or the limits lowered, by what it saw."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from safeflie.core.config import Config
from safeflie.core.drone.model import DroneModel, Proof
from safeflie.filters.tube.design import NoTubeError
from safeflie.identification.fitting.axes import (
    SIDEWAYS,
    VERTICAL,
    for_axis,
    lowered,
    with_axis,
    within_tubes,
)
from safeflie.identification.fitting.bound import Caution, widen
from safeflie.identification.fitting.flights import DERATING, Identified, overshoot_of, residuals_of
from safeflie.identification.fitting.validation import bound_use
from safeflie.identification.limits import Envelope, widest_envelope
from safeflie.identification.recordings.flight import Flight

_ADVICE = "Check propellers, motors and markers, lighten the drone or lower limits.tilt, and calibrate again"


def as_attacked(model: DroneModel, config: Config) -> DroneModel:
    """Cut to the limits of the flight that attacked it, since nothing beyond them was put to the test."""
    tilt, speed, slew = config.limits.tilt, config.limits.speed, config.filter.slew or math.inf
    widest = widest_envelope(
        tilt, model.hover_thrust, [axis.observer.bias_limit for axis in model.axes], slew
    )
    own = Envelope.of(model)
    if (flown := Envelope(*map(min, own, widest))) != own:
        model = lowered(model, flown)
    upright = model.z.authority.model_copy(update={"slew": min(model.z.authority.slew, slew)})
    return with_axis(model, VERTICAL, authority=upright).model_copy(update={"speed": min(model.speed, speed)})


def prove(attacked: DroneModel, flights: Sequence[Flight], withstood: bool, config: Config) -> Identified:
    """`withstood` says that the attack ran to its end, inside every limit and inside the bound."""
    parts, model = [stretch for flight in flights for stretch in flight.stretches], attacked
    seconds, tilt = sum(flight.seconds for flight in flights), config.limits.tilt
    caution = Caution(DERATING, seconds + (attacked.covered.seconds if attacked.covered else 0))
    try:
        for axis in SIDEWAYS, VERTICAL:
            model = with_axis(model, axis, **dict(widen(for_axis(parts, axis), model, axis, caution)))
        model = model.model_copy(update={"overshoot": max(model.overshoot, overshoot_of(flights))})
        within_tubes(model, tilt)
    except NoTubeError:
        model, withstood = attacked, False

    facts: dict[str, Any] = {
        "awaits": None,
        "grounded": (f"the filter did not withstand the attack. {_ADVICE}",),
    }
    if withstood:
        proof = Proof(seconds=round(flights[0].seconds, 1), bound_use=round(bound_use(model, parts).max(), 3))
        facts = {"awaits": None, "proof": proof}
    elif attacked.awaits == "proof":
        with suppress(NoTubeError):
            model, facts = within_tubes(model, tilt, skip=1)[0], {"awaits": "last-proof"}
    model, costs = within_tubes(model, tilt)
    return Identified(
        model.model_copy(update=facts), costs, residuals_of(model, parts), parts, parts, config.mocap.accuracy
    )
