"""What an attack on the filter says of its model. One that withstood it flies as it is; any other is attacked again."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from safeflie.core.config import Config
from safeflie.core.drone.model import DroneModel, Proof
from safeflie.filters.tube.design import NoTubeError
from safeflie.identification.fitting.axes import bound_axes, lowered, with_axis, within_tubes
from safeflie.identification.fitting.bound import Allowance, followed_error
from safeflie.identification.fitting.checks import residuals_of
from safeflie.identification.fitting.flights import DERATING, Identified, overshoot_of
from safeflie.identification.fitting.hardships import with_hardships
from safeflie.identification.limits import Envelope, widest_envelope
from safeflie.identification.recordings.recording import Recording
from safeflie.identification.recordings.stretch import COLUMNS, VERTICAL, Stretch

MOST_BOUND_USE = 0.9  # past which a flight turns cautious
_ADVICE = "Check propellers, motors and markers, lighten the drone or lower limits.tilt, and calibrate again"


class Attack(NamedTuple):
    borne: bool  # it ran to its end inside every limit
    bound_use: float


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


def validate(model: DroneModel, flights: Sequence[Recording], attack: Attack, config: Config) -> Identified:
    """`model` was flown with `config` in the first of the flights."""
    parts = [stretch for flight in flights for stretch in flight.stretches]
    facts: dict[str, Any] = {
        "awaits": None,
        "grounded": (f"the filter did not withstand the attack. {_ADVICE}",),
    }
    if attack.borne and attack.bound_use <= MOST_BOUND_USE:
        proof = Proof(seconds=round(flights[0].seconds, 1), bound_use=round(attack.bound_use, 3))
        facts = {"awaits": None, "proof": proof}
    elif model.awaits == "proof":
        with suppress(NoTubeError):
            wider = model.model_copy(update={"overshoot": max(model.overshoot, overshoot_of(flights))})
            wider = _widened(wider, parts, config.mocap.accuracy)
            model = within_tubes(wider, config.limits.tilt, skip=not attack.borne)[0]
            facts = {"awaits": "last-proof"}
    model, costs = within_tubes(model, config.limits.tilt)
    return Identified(
        model.model_copy(update=facts), costs, residuals_of(model, parts), parts, parts, config.mocap.accuracy
    )


def _widened(model: DroneModel, stretches: Sequence[Stretch], accuracy: float) -> DroneModel:
    """With observers and bounds for these flights, and no less than before. Where no tube exists, as before."""
    allowances = {
        axis: Allowance(DERATING, 0, followed_error(given.observer, model.dt), given.bound.innovation)
        for axis, given in enumerate(model.axes)
        if axis in COLUMNS
    }
    return bound_axes(model, stretches, with_hardships(stretches, model), allowances, accuracy)[0]
