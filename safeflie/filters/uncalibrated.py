"""The model of a drone that nobody has measured yet.

Its response is the middle, and its bound the worst, of simulated drones of all four airframes with 50 to 130 ms
motors, 10 to 60 ms of latency and up to 1 mm of noise. A real drone may be outside that range, which the live
check of the bound then shows.
"""

import numpy as np

from safeflie.core.airframes import AIRFRAMES, GRAVITY, THRUST_CAP
from safeflie.core.config import Config
from safeflie.core.model import Authority, AxisModel, Bound, DroneModel, Response
from safeflie.filters.authority import corner_demand, fit_accelerations
from safeflie.filters.bound_fit import make_observer

SOURCE = "uncalibrated: conservative defaults for the airframe"
ACCELERATIONS = (1.8, 1.8, 1.5)  # m/s²
SLEW = 20.0  # m/s³; with less, the tube cannot cancel errors of this size in time
SPEED = 1.5  # m/s
OVERSHOOT = 1.1
DELAY = 0.04  # s
TRIM = 0.8  # m/s² of sideways bias allowed for, for each radian of the tilt limit
MOST_THRUST_ERROR = 0.3  # of hover thrust; less where the airframe has less thrust to spare

_SIDEWAYS = Response(gain=1.06, lag=0.15, frequency=60, damping=0.4, drag=0.46)
_VERTICAL = Response(gain=0.98, lag=0.075, frequency=2000, damping=1, drag=0.47)


def uncalibrated_model(config: Config) -> DroneModel:
    hover, dt = AIRFRAMES[config.airframe].hover_thrust, 1 / config.rate
    biases = [TRIM * min(config.limits.tilt, 0.5)] * 2 + [0.0]
    limits = fit_accelerations(np.array(ACCELERATIONS), biases, hover, config.limits.tilt / OVERSHOOT)
    limits = np.floor(100 * limits) / 100
    spare = THRUST_CAP / corner_demand(limits, biases, hover)[1] - 1
    delay = int(DELAY / dt + 1e-9)
    short = DELAY - delay * dt  # what whole steps leave of the delay goes into the lag

    sideways = AxisModel(
        response=_SIDEWAYS.model_copy(update={"lag": round(_SIDEWAYS.lag + short, 4)}),
        observer=make_observer(0.26 * limits[0], 0.1, 20, biases[0], dt),
        bound=Bound(innovation=0.04, noise=0.0055, speed=0.22),
        authority=Authority(acceleration=limits[0], slew=SLEW),
    )
    vertical = AxisModel(
        response=_VERTICAL.model_copy(update={"lag": round(_VERTICAL.lag + short, 4)}),
        observer=make_observer(
            0.4, 0.25, 20, np.floor(100 * GRAVITY * min(spare, MOST_THRUST_ERROR)) / 100, dt
        ),
        bound=Bound(innovation=0.05, noise=0.0055, speed=0.25),
        authority=Authority(acceleration=limits[2], slew=SLEW),
    )
    return DroneModel(
        airframe=config.airframe,
        rate=config.rate,
        delay=delay,
        hover_thrust=round(hover, 5),
        overshoot=OVERSHOOT,
        speed=SPEED,
        x=sideways,
        y=sideways,
        z=vertical,
        sources=(SOURCE,),
    )
