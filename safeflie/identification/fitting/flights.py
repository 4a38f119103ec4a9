"""A model from recorded flights, with the most agile limits that leave a good margin, or why there is none."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.drone.airframes import GRAVITY
from safeflie.core.drone.model import Authority, AxisModel, Bound, Coverage, DroneModel, Response
from safeflie.core.errors import RunError
from safeflie.filters.tube.authority import NoClimbError, fit_accelerations
from safeflie.filters.tube.cost import Cost, cost_of
from safeflie.filters.tube.design import NoTubeError
from safeflie.identification.fitting.axes import bound_axis
from safeflie.identification.fitting.bound import make_observer, noise_of
from safeflie.identification.fitting.coverage import covered, gentler_parts, split
from safeflie.identification.fitting.response import fit_responses
from safeflie.identification.fitting.validation import fit_quality
from safeflie.identification.recordings.flight import Flight
from safeflie.identification.recordings.stretch import Stretch

LEAST_SECONDS = 6.0
LEAST_GENTLER_SECONDS = 30.0  # leaving out the rough parts of less would only pick the luckiest
LEAST_COMMAND = 0.5  # m/s² that the flights must reach along an axis
LEAST_EXPLAINED = 0.5  # share of the variance of the held-out acceleration
LEAST_SPEED = 0.1  # m/s left to fly with
GOOD_MARGIN, GOOD_SPEED = 0.08, 1.2  # m and m/s; a drone rests at about 0.6 of its margin from a wall
LONGER_HORIZONS = 1.5, 1.8  # s, tried when there is no tube or the drone cannot stop from a good speed
# Motors saturate abruptly, and a controller may dwell on a resonance that the flights only passed through.
SLEW_SHARE = 0.8  # of a sideways slew limit that was borne
NOISY = 0.002  # m
THRUST_RESERVE = 0.05  # of hover thrust, for another battery and its sag
TRIM_RESERVE = 0.25  # m/s², for a draught or another trim
LEAST_OVERSHOOT, UNKNOWN_OVERSHOOT = 1.1, 1.2
_FLY_MORE = "Fly `safeflie calibrate`, or add livelier flights"


@dataclass(frozen=True)
class Identified:
    model: DroneModel  # `grounded` says why it may not be flown
    costs: list[Cost]  # of each axis; NaN for one that has no bound
    residuals: Array  # (3,) m/s² RMS, on the held-out windows
    parts: list[Stretch]  # of the flights, within the model's limits
    held_out: list[Stretch]

    @property
    def margins(self) -> Array:
        return np.array([cost.margin for cost in self.costs])


class TooShortError(RunError):
    """There is too little flight to fit anything."""


def identify_flights(flights: Sequence[Flight], config: Config, proven_slew: float = np.inf) -> Identified:
    """`proven_slew` is the most that a calibration found the drone to bear sideways, m/s³."""
    dt, most = 1 / config.rate, min(proven_slew, (config.filter.slew or np.inf) / SLEW_SHARE)
    stretches = [stretch for flight in flights for stretch in flight.stretches]
    best: Identified | None = None
    for slew, parts in gentler_parts(stretches, dt, most):
        if dt * sum(map(len, parts)) < (LEAST_GENTLER_SECONDS if best else LEAST_SECONDS):
            break
        latest = _identify_at(flights, parts, slew, config)
        # Gentler limits must win clearly, since they cost agility and rest on less data.
        if best is None or _shortfall(latest, 1.1) < _shortfall(best):
            best = latest
        if _shortfall(best) <= (False, 0, GOOD_MARGIN):
            break
    if best is None:
        under = f" with commands under {most:g} m/s³" if np.isfinite(most) else ""
        raise TooShortError(
            f"too little data: a model needs {LEAST_SECONDS:g} s in the air{under}. {_FLY_MORE}"
        )
    return best


def _shortfall(identified: Identified, handicap: float = 1.0) -> tuple[bool, int, float]:
    margins = identified.margins
    return bool(identified.model.grounded), np.isnan(margins).sum(), handicap * np.nan_to_num(margins).max()


def _identify_at(flights: Sequence[Flight], parts: list[Stretch], slew: float, config: Config) -> Identified:
    dt = 1 / config.rate
    fitted, held_out = split(parts, dt)
    responses, delay = fit_responses(fitted, dt)
    model = _unbounded_model(flights, parts, responses, delay, slew, config)
    assert model.covered is not None

    quality = [fit_quality(held_out, axis, responses[axis], delay, dt) for axis in range(3)]
    reasons = dict.fromkeys([2], model.grounded[0]) if model.grounded else {}
    for axis, (_, explained) in enumerate(quality):
        if why := _unfit(model.covered.acceleration[axis], explained, noise_of(parts, axis, dt)):
            reasons.setdefault(axis, f"along {'xyz'[axis]}, {why}")
    model, costs, failures = _bound(model, parts, [axis for axis in range(3) if axis not in reasons], config)
    grounded = [*reasons.values(), *failures]
    if any(cost.speed < LEAST_SPEED for cost in costs):
        grounded.append(
            f"the flights are too tame: the errors use up their {model.speed:.2f} m/s. {_FLY_MORE}"
        )
    residuals = np.array([residual for residual, _ in quality])
    return Identified(
        model.model_copy(update={"grounded": tuple(grounded)}), costs, residuals, parts, held_out
    )


def _unbounded_model(
    flights: Sequence[Flight],
    parts: list[Stretch],
    responses: list[Response],
    delay: int,
    slew: float,
    config: Config,
) -> DroneModel:
    """The response and the limits, with the widest bound that a file can hold. Grounded if it cannot climb."""
    dt, hovers = 1 / config.rate, np.array([flight.hover for flight in flights])
    hover = (hovers.min() + hovers.max()) / 2
    trims = np.abs([flight.trim for flight in flights]).max(axis=0)
    biases = np.append(trims, GRAVITY * (hovers.max() / hover - 1))
    bias_limits = np.minimum(
        biases + np.array([TRIM_RESERVE, TRIM_RESERVE, GRAVITY * THRUST_RESERVE]), 5
    ).round(3)
    overshoot = np.nan_to_num([1.03 * flight.overshoot for flight in flights], nan=UNKNOWN_OVERSHOOT).max()
    overshoot = np.clip(overshoot, LEAST_OVERSHOOT, 3).round(3)

    accelerations, slews, speeds = (np.clip(values, 0.01, 1e4) for values in covered(parts, dt))
    wanted, tilt, grounded = np.minimum(accelerations, GRAVITY / 2), config.limits.tilt / overshoot, []
    try:
        limits = fit_accelerations(wanted, bias_limits, hover, tilt)
    except NoClimbError as error:
        grounded.append(str(error))
        limits = fit_accelerations(np.append(wanted[:2], 0.01), bias_limits, 0, tilt)
    slew_limits = np.minimum(
        slews, np.minimum([SLEW_SHARE * slew, SLEW_SHARE * slew, np.inf], config.filter.slew or np.inf)
    ).round(2)
    axes: dict[str, Any] = {
        name: AxisModel(
            response=responses[axis],
            observer=make_observer(5.0, 0.1, 25, bias_limits[axis], dt),
            bound=Bound(innovation=0.5, noise=0.1, speed=5),
            authority=Authority(
                acceleration=max(np.floor(100 * limits[axis] + 1e-6) / 100, 0.01), slew=slew_limits[axis]
            ),
        )
        for axis, name in enumerate("xyz")
    }
    return DroneModel(
        airframe=config.airframe,
        rate=config.rate,
        delay=delay,
        hover_thrust=round(np.clip(hover, 0.11, 1.2), 5),
        overshoot=overshoot,
        speed=min(speeds[:2].max(), 20),
        covered=Coverage(
            seconds=round(dt * sum(map(len, parts)), 1),
            acceleration=accelerations.tolist(),
            slew=slews.tolist(),
            speed=speeds.tolist(),
            bias=biases.round(3).tolist(),
        ),
        grounded=tuple(grounded),
        **axes,
    )


def _bound(
    model: DroneModel, parts: list[Stretch], axes: list[int], config: Config
) -> tuple[DroneModel, list[Cost], list[str]]:
    """The model with a bound on each of `axes` that has one, what the bounds cost, and why the others have none."""
    failures = dict.fromkeys(axes, "")
    for horizon in (
        config.filter.horizon,
        *(longer for longer in LONGER_HORIZONS if longer > config.filter.horizon),
    ):
        for axis in list(failures):
            given = model.axes[axis]
            known = given.response, model.delay, given.authority, given.observer.bias_limit
            try:
                found = bound_axis(parts, parts, axis, *known, model.rate, horizon)
            except NoTubeError as error:
                failures[axis] = f"{error}. {_remedy(given.authority)}"
                continue
            model = model.model_copy(update={"xyz"[axis]: found})
            del failures[axis]
        costs = [
            cost_of(model, axis, horizon) if axis in axes and axis not in failures else Cost()
            for axis in range(3)
        ]
        if not failures and not any(
            cost.stopping_speed < min(cost.covered_speed, GOOD_SPEED) for cost in costs[:2]
        ):
            break
    return model.model_copy(update={"horizon": horizon}), costs, list(failures.values())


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
