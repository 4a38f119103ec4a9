"""Identify the simulated drone: fit on some rough flights, and bound the error on many more."""

import numpy as np

from safeflie.core.config import Config
from safeflie.core.drone.airframes import AIRFRAMES, GRAVITY
from safeflie.core.drone.model import DroneModel, Markers
from safeflie.filters.tube.design import NoTubeError
from safeflie.identification.fitting.axes import bound_axes, flown_costs
from safeflie.identification.fitting.bound import Allowance
from safeflie.identification.fitting.response import with_fitted_response
from safeflie.identification.fitting.shaping import with_fitted_shaping
from safeflie.identification.limits import Envelope, gentler, thrust_reserve, widest_envelope
from safeflie.identification.recordings.stretch import COLUMNS
from safeflie.identification.simulator.excitation import FLIGHT_TIME, excite
from safeflie.identification.uncalibrated import loose_model
from safeflie.sim.draws import draw

SURVEYED, FITTED, HELD_OUT = 16, 96, 288  # flights
DERATING = 0.9
CLEARLY = 0.85  # of the margin; gentler limits that do not cut it to this are not worth their cost
TRIM = 0.8  # m/s² of sideways bias, for each radian of the tilt limit up to 0.5
SURVEY = Envelope(1.0, 1.0, 8.0)
# m/s², where thrust allows: 8 % of mass, a vertical wind of 0.6 m/s and a battery's fading at once, and some to spare
VERTICAL_BIAS = 1.6
LEAST_RESERVE = 0.05  # of the thrust, beyond the lab's markers, where the drone is too heavy for that


def identify_simulator(config: Config) -> DroneModel:
    """The most agile model with a good margin, or failing that, with a margin that gentleness does not mend."""
    airframe, tilt, slew = AIRFRAMES[config.airframe], config.limits.tilt, config.filter.slew
    drawn = draw(config.sim, HELD_OUT)
    weights = 1 + drawn["markers_mass"] / airframe.mass
    hover, spread = (
        round(airframe.hover_thrust * float(weights.mean()), 5),
        float(weights.max() / weights.mean() - 1),
    )
    reserve = thrust_reserve(hover, spread + LEAST_RESERVE, VERTICAL_BIAS / GRAVITY)
    biases = [round(TRIM * min(tilt, 0.5), 3)] * 2 + [round(GRAVITY * reserve, 3)]
    widest = widest_envelope(tilt, hover, biases, slew)
    known = {
        "hover_thrust": hover,
        "markers": Markers(offset=np.round(drawn["markers_offset"].mean(0), 4).tolist()),
    }
    unshaped = loose_model(config, SURVEY, [0.0, 0.0, 0.0]).model_copy(
        update=known | {"shaping": None, "yaw_rate": 0.0}
    )
    shaping = with_fitted_shaping(unshaped, excite(config, unshaped, SURVEYED, seed=0)[0]).shaping

    best: tuple[float, DroneModel] | None = None
    for envelope in dict.fromkeys(each._replace(slew=slew or each.slew) for each in gentler(widest)):
        draft = loose_model(config, envelope, biases).model_copy(update=known | {"shaping": shaping})
        try:
            margin, model = _identify_at(config, draft)
        except NoTubeError as error:
            failure = error
            continue
        if best is not None and margin > CLEARLY * best[0]:
            break
        best = margin, model
        if margin <= envelope.good_margin:
            break
    if best is None:
        raise NoTubeError(f"this simulated drone cannot be certified: {failure}")
    return best[1]


def _identify_at(config: Config, draft: DroneModel) -> tuple[float, DroneModel]:
    stretches, overshoot = excite(config, draft, FITTED + HELD_OUT, seed=0)
    facts = {
        "overshoot": round(min(max(1.02 * overshoot, draft.overshoot), 3), 3),
        "horizon": config.filter.horizon,
        "onboard": config.sim.setting("onboard"),
        "sources": (
            f"{len(stretches)} simulated flights of {FLIGHT_TIME:g} s, of which {FITTED} were fitted on",
        ),
    }
    model = with_fitted_response(draft, stretches[:FITTED]).model_copy(update=facts)
    allowances = dict.fromkeys(COLUMNS, Allowance(DERATING))
    model, _, failures = bound_axes(model, stretches, (), allowances, config.mocap.accuracy)
    if failures:
        raise NoTubeError("; ".join(failures.values()))
    return max(cost.margin for cost in flown_costs(model, config.limits.tilt)), model
