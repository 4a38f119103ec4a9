"""The model of a drone that nobody has measured yet, and the one that a calibration flight plans with.

The response is the middle, and the bound the worst, of simulated drones of all four airframes with 50 to 130 ms
motors, 10 to 60 ms of latency and up to 1 mm of noise. A real drone may be outside that range, and a heavy one
with slow motors loses lift if it is shaken at its resonance; the live check of the bound shows both.
"""

from typing import Any

import numpy as np

from safeflie.core.config import Config
from safeflie.core.drone.airframes import AIRFRAMES, GRAVITY, THRUST_CAP
from safeflie.core.drone.model import Authority, AxisModel, Bound, DroneModel, Response
from safeflie.filters.tube.authority import corner_demand, fit_accelerations, refuse_grounded
from safeflie.identification.fitting.bound import make_observer

SOURCE = "uncalibrated: conservative defaults for the airframe"
OVERSHOOT = 1.1
DELAY = 0.04  # s
TRIM = 0.8  # m/s² of sideways bias allowed for, for each radian of the tilt limit
MOST_THRUST_ERROR = 0.3  # of hover thrust; less where the airframe has less thrust to spare
FULL_ACCELERATIONS, FULL_SLEW = (2.4, 2.4, 2.0), 38.0  # m/s² and m/s³ that a calibration grows to
LEAST_CLIMB = 1.5  # m/s²; an unknown drone's vertical errors need this much

_SIDEWAYS = Response(gain=1.06, lag=0.15, frequency=60, damping=0.4, drag=0.46)
_VERTICAL = Response(gain=0.98, lag=0.075, frequency=2000, damping=1, drag=0.47)


def uncalibrated_model(config: Config) -> DroneModel:
    return _loose_model(config, (1.8, 1.8, LEAST_CLIMB), slew=20.0, speed=1.5, sinking=0.05)


def calibration_model(config: Config, known: DroneModel | None = None) -> DroneModel:
    """A wide bound and all the authority there is. The flight grows into it only while the bound holds with room.

    `known`, an earlier model of this drone, gives its response and hover thrust.
    """
    wanted = FULL_ACCELERATIONS
    if known is not None:
        refuse_grounded(known)
    elif AIRFRAMES[config.airframe].hover_thrust > 0.6:  # the thrust is needed for the unknown mass
        wanted = (*wanted[:2], LEAST_CLIMB)
    # The flight seeks out where the motors saturate, and the drone sinks a little before it is found.
    height = config.arena.max[2] - config.arena.min[2]
    sinking = round(float(np.clip(height / 2 - 0.125, 0.05, 0.15)), 3)
    return _loose_model(config, wanted, FULL_SLEW, config.limits.speed, sinking, known)


def _loose_model(
    config: Config,
    wanted: tuple[float, ...],
    slew: float,
    speed: float,
    sinking: float,
    known: DroneModel | None = None,
) -> DroneModel:
    """`sinking` is the vertical bound, m."""
    dt, tilt = 1 / config.rate, config.limits.tilt
    biases = [TRIM * min(tilt, 0.5)] * 2 + [0.0]
    if known is None:
        hover, delay = AIRFRAMES[config.airframe].hover_thrust, int(DELAY / dt + 1e-9)
        short = DELAY - delay * dt  # what whole steps leave of the delay goes into the lag
        responses = [
            response.model_copy(update={"lag": round(response.lag + short, 4)})
            for response in (_SIDEWAYS, _SIDEWAYS, _VERTICAL)
        ]
    else:
        hover, delay, responses = known.hover_thrust, known.delay, [axis.response for axis in known.axes]
        biases = [axis.observer.bias_limit for axis in known.axes]
    limits = np.floor(100 * fit_accelerations(np.array(wanted), biases, hover, tilt / OVERSHOOT)) / 100
    spare = THRUST_CAP / corner_demand(limits, [*biases[:2], 0], hover)[1] - 1
    biases[2] = np.floor(100 * GRAVITY * min(spare, MOST_THRUST_ERROR)) / 100

    axes: dict[str, Any] = {}
    for name, response, limit, bias in zip("xyz", responses, limits, biases, strict=True):
        # The errors that the observer follows, as a share of the limit, and its ratio of gains.
        size, ratio, innovation, speed_error = (
            (0.26, 0.1, 0.04, 0.22) if name != "z" else (0.266, 0.25, sinking, 0.3)
        )
        axes[name] = AxisModel(
            response=response,
            observer=make_observer(size * limit * min(response.gain, 1) ** 0.5, ratio, 20, bias, dt),
            bound=Bound(innovation=innovation, noise=0.0055, speed=speed_error),
            authority=Authority(acceleration=limit, slew=slew),
        )
    return DroneModel(
        airframe=config.airframe,
        rate=config.rate,
        delay=delay,
        hover_thrust=round(hover, 5),
        overshoot=OVERSHOOT,
        speed=speed,
        sources=(SOURCE,) if known is None else known.sources,
        **axes,
    )
