"""Find the lags and the resonance that the shaper takes out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.signal import lfilter

from safeflie.core.drone.model import DroneModel, Shaping
from safeflie.core.drone.shaper import ANGLE_KI, ANGLE_KP, CALM_DAMPING
from safeflie.identification.fitting.axes import with_each
from safeflie.identification.fitting.response import with_fitted_response
from safeflie.identification.recordings.stretch import Stretch


def with_fitted_shaping(model: DroneModel, stretches: Sequence[Stretch]) -> DroneModel:
    """And the response to expect through it. The flights' accelerations are those of the commands as sent."""
    zero, pole = np.exp(-model.dt * ANGLE_KI / ANGLE_KP * np.array([1, 1 + ANGLE_KI / ANGLE_KP**2]))
    integrated = []
    for stretch in stretches:  # the attitude loop's integrator is known, and would pass for less lag
        commands = stretch.accelerations.copy()
        commands[:, :2] = (1 - pole) / (1 - zero) * lfilter([1, -zero], [1, -pole], commands[:, :2], axis=0)
        integrated.append(replace(stretch, accelerations=commands))
    fitted = with_fitted_response(model, integrated, resonant=True)
    level, upright = fitted.x.response, fitted.z.response
    shaping = Shaping(
        attitude_lag=level.lag,
        thrust_lag=max(upright.lag, round(1 / upright.frequency, 4)),
        frequency=level.frequency,
        damping=level.damping,
    )
    calm = {"frequency": level.frequency, "damping": CALM_DAMPING}
    sideways = level.model_copy(update=calm)
    vertical = upright.model_copy(update=calm | {"lag": shaping.thrust_lag})
    return with_each(fitted, "response", (sideways, sideways, vertical)).model_copy(
        update={"shaping": shaping}
    )
