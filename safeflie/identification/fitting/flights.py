"""A model from recorded flights, with the limits that they covered, or why there is none."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.drone.airframes import GRAVITY, THRUST_CAP
from safeflie.core.drone.envelope import NoClimbError
from safeflie.core.drone.model import Authority, AxisModel, Bound, Coverage, DroneModel, Response
from safeflie.core.errors import RunError
from safeflie.filters.tube.cost import Cost
from safeflie.filters.tube.design import NoTubeError
from safeflie.identification.fitting.axes import SIDEWAYS, VERTICAL, bound_axes, for_axis, within_tubes
from safeflie.identification.fitting.bound import Caution, make_observer, noise_of
from safeflie.identification.fitting.coverage import covered, split
from safeflie.identification.fitting.response import fit_responses
from safeflie.identification.fitting.validation import fit_quality
from safeflie.identification.limits import OVERSHOOT, Envelope, widest_envelope
from safeflie.identification.recordings.flight import Flight
from safeflie.identification.recordings.stretch import Stretch

LEAST_SECONDS = 6.0
LEAST_COMMAND = 0.5  # m/s² that the flights must reach along an axis
LEAST_EXPLAINED = 0.5  # share of the variance of the held-out acceleration
LEAST_SPEED = 0.1  # m/s left to fly with
NOISY = 0.002  # m
DERATING = 0.7  # a few minutes of flight show less of a drone's worst than hours of simulation
DRIFT = 0.0145  # s; motors wear, and a radio or a network gets busier
# Of hover thrust, for another battery and its sag. A drone that is short of climb keeps the lesser.
THRUST_RESERVE, GOOD_CLIMB = (0.05, 0.1), 1.3  # and m/s²
TRIM_RESERVE = 0.3  # m/s², for a draught or another trim
UNSHAPED_OVERSHOOT, UNKNOWN_OVERSHOOT = 1.1, 1.2
_FLY_MORE = "Fly `safeflie calibrate`, or add livelier flights"


@dataclass(frozen=True)
class Identified:
    model: DroneModel  # `grounded` says why it may not be flown
    costs: list[Cost]  # of each axis; NaN for one that has no bound
    residuals: Array  # (3,) m/s² RMS, on the held-out windows
    parts: list[Stretch]
    held_out: list[Stretch]
    accuracy: float  # m, of the positions

    @property
    def margins(self) -> Array:
        return np.array([cost.margin for cost in self.costs]) + self.accuracy

    def awaiting_proof(self) -> "Identified":
        return replace(self, model=self.model.model_copy(update={"awaits": "proof"}))


class TooShortError(RunError):
    """There is too little flight to fit anything."""


def stretches_of(flights: Sequence[Flight]) -> list[Stretch]:
    if sum(flight.seconds for flight in flights) < LEAST_SECONDS:
        raise TooShortError(f"too little data: a model needs {LEAST_SECONDS:g} s in the air. {_FLY_MORE}")
    return [stretch for flight in flights for stretch in flight.stretches]


def identify_flights(flights: Sequence[Flight], config: Config, borne: Envelope | None = None) -> Identified:
    """The flights share one shaping. `borne` is the most that a calibration found the drone to bear."""
    dt, parts = 1 / config.rate, stretches_of(flights)
    fitted, held_out = split(parts, dt)
    responses, delay = fit_responses(fitted, dt)
    model = _unbounded_model(flights, parts, responses, delay, borne, config)
    assert model.covered is not None

    reasons = {VERTICAL: model.grounded[0]} if model.grounded else {}
    for axis, name in (SIDEWAYS, "sideways"), (VERTICAL, "vertically"):
        _, explained = fit_quality(for_axis(held_out, axis), axis, responses[axis], delay, dt)
        if why := _unfit(
            model.covered.acceleration[axis], explained, noise_of(for_axis(parts, axis), axis, dt)
        ):
            reasons.setdefault(axis, f"{name}, {why}")
    sought = [axis for axis in (SIDEWAYS, VERTICAL) if axis not in reasons]
    model, costs, failures = bound_axes(model, parts, sought, Caution(DERATING, model.covered.seconds, DRIFT))
    grounded = [
        *reasons.values(),
        *(f"{why}. {_remedy(model.axes[axis].authority)}" for axis, why in failures.items()),
    ]
    if not grounded:
        try:
            model, costs = within_tubes(model, config.limits.tilt)
        except NoTubeError as error:
            grounded.append(f"{error}. {_remedy(model.z.authority)}")
    if any(cost.speed < LEAST_SPEED for cost in costs):
        grounded.append(
            f"the flights are too tame: the errors use up the speed that they reached. {_FLY_MORE}"
        )
    model = model.model_copy(update={"grounded": tuple(grounded)})
    return Identified(model, costs, residuals_of(model, held_out), parts, held_out, config.mocap.accuracy)


def residuals_of(model: DroneModel, stretches: Sequence[Stretch]) -> Array:
    fits = (
        fit_quality(stretches, axis, model.axes[axis].response, model.delay, model.dt) for axis in range(3)
    )
    return np.array([residual for residual, _ in fits])


def hover_and_biases(flights: Sequence[Flight]) -> tuple[float, Array, list[float]]:
    """The hover thrust, the steady errors that the flights had, and the limits to allow them."""
    hovers = [flight.hover for flight in flights]
    hover = (min(hovers) + max(hovers)) / 2
    trim, spread = np.abs([flight.trim for flight in flights]).max(), max(hovers) / hover - 1
    reserve = np.clip(THRUST_CAP / max(hovers) * GRAVITY / (GRAVITY + GOOD_CLIMB) - 1, *THRUST_RESERVE)
    biases = np.array([trim, trim, GRAVITY * spread])
    limits = np.minimum(biases + [TRIM_RESERVE, TRIM_RESERVE, GRAVITY * reserve], 5).round(3)  # noqa: RUF005
    return round(float(np.clip(hover, 0.11, 1.2)), 5), biases.round(3), limits.tolist()


def overshoot_of(flights: Sequence[Flight]) -> float:
    seen = np.nan_to_num([1.02 * flight.overshoot for flight in flights], nan=UNKNOWN_OVERSHOOT).max()
    return round(float(np.clip(seen, OVERSHOOT if flights[0].shaping else UNSHAPED_OVERSHOOT, 3)), 3)


def _unbounded_model(
    flights: Sequence[Flight],
    parts: list[Stretch],
    responses: list[Response],
    delay: int,
    borne: Envelope | None,
    config: Config,
) -> DroneModel:
    """The response and the limits, with the widest bound that a file can hold. Grounded if it cannot climb."""
    dt, (hover, biases, bias_limits) = 1 / config.rate, hover_and_biases(flights)
    accelerations, slews, speeds = (np.clip(values, 0.01, 1e4) for values in covered(parts, dt))
    grounded = []
    try:
        widest = widest_envelope(config.limits.tilt, hover, bias_limits)
    except NoClimbError as error:
        grounded.append(str(error))
        widest = widest_envelope(config.limits.tilt, 0.5, bias_limits)._replace(vertical=0.01)
    chosen = config.filter.slew or math.inf
    most = widest._replace(slew=chosen)
    if borne is not None:
        most = Envelope(*map(min, borne, most))
    sideways, vertical = min(accelerations[0], most.sideways), min(accelerations[2], most.vertical)
    level = Authority(acceleration=sideways, slew=min(slews[0], most.slew))
    upright = Authority(
        acceleration=vertical, slew=min(slews[2], chosen, borne.vertical_slew if borne else math.inf)
    )
    axes: dict[str, Any] = {
        name: AxisModel(
            response=response,
            observer=make_observer(5.0, 0.1, 25, bias_limit, dt),
            bound=Bound(innovation=0.5, noise=0.1, speed=5),
            authority=authority,
        )
        for name, response, bias_limit, authority in zip(
            "xyz", responses, bias_limits, (level, level, upright), strict=True
        )
    }
    return DroneModel(
        airframe=config.airframe,
        rate=config.rate,
        delay=delay,
        hover_thrust=hover,
        overshoot=overshoot_of(flights),
        speed=min(speeds[0], 20),
        vertical_speed=min(speeds[2], 20),
        sideways=sideways,
        yaw_rate=min(math.floor(100 * max(flight.yaw_rate for flight in flights) + 1e-6) / 100, 10),
        shaping=flights[0].shaping,
        horizon=config.filter.horizon,
        covered=Coverage(
            seconds=round(dt * sum(map(len, parts)), 1),
            acceleration=accelerations.tolist(),
            slew=slews.tolist(),
            speed=speeds.tolist(),
            bias=biases.tolist(),
        ),
        grounded=tuple(grounded),
        **axes,
    )


def _unfit(reached: float, explained: float, noise: float) -> str:
    """Why no bound is sought along an axis, or nothing."""
    if reached < LEAST_COMMAND:
        return f"the flights are too tame: commands reach {reached:.2f} m/s², of {LEAST_COMMAND} needed. {_FLY_MORE}"
    if explained >= LEAST_EXPLAINED:
        return ""
    poor = f"the commands explain only {max(explained, 0):.0%} of the measured acceleration"
    if noise > NOISY:
        return (
            f"the position is too noisy: it jitters by {1000 * noise:.0f} mm from pose to pose, and {poor}. "
            "Record motion capture itself, not an onboard estimate, and check its calibration"
        )
    return f"{poor}: they are too tame beside the disturbances, or not the ones that were flown. {_FLY_MORE}"


def _remedy(authority: Authority) -> str:
    if authority.acceleration < 1.2 or authority.slew < 5:
        return f"The flights are too tame, or the drone too heavy, to leave authority for that. {_FLY_MORE}"
    return "Check propellers, motors and markers, lighten the drone, and calibrate again"
