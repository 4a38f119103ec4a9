"""From stretches of flight to a model: fit on some, and bound the error on the others."""

from collections.abc import Sequence
from typing import Any

from safeflie.core.drone.model import Authority, AxisModel, DroneModel, Response, discretise
from safeflie.filters.tube.design import NoTubeError
from safeflie.identification.fitting.bound import choose_observer, measure_bound
from safeflie.identification.fitting.response import fit_responses
from safeflie.identification.recordings.stretch import Stretch


def identify(
    fitted: Sequence[Stretch],
    held_out: Sequence[Stretch],
    authority: Sequence[Authority],
    bias_limits: Sequence[float],
    rate: float,
    horizon: float,
    **facts: Any,
) -> DroneModel:
    """`authority` is what the flights covered on each axis. `facts` are the model's other fields."""
    responses, delay = fit_responses(fitted, 1 / rate)
    axes: dict[str, Any] = {
        name: bound_axis(
            fitted, held_out, axis, responses[axis], delay, authority[axis], bias_limits[axis], rate, horizon
        )
        for axis, name in enumerate("xyz")
    }
    return DroneModel(rate=rate, delay=delay, horizon=horizon, **axes, **facts)


def bound_axis(
    tuning: Sequence[Stretch],
    bounding: Sequence[Stretch],
    axis: int,
    response: Response,
    delay: int,
    authority: Authority,
    bias_limit: float,
    rate: float,
    horizon: float,
) -> AxisModel:
    """Choose the observer on `tuning`, and measure the bound on `bounding`. Raises NoTubeError."""
    dt, steps = 1 / rate, round(horizon * rate)
    dynamics = discretise(response, dt, delay)
    try:
        observer = choose_observer(tuning, axis, dynamics, authority, bias_limit, dt, steps)
        bound = measure_bound(bounding, axis, dynamics, observer, dt)
    except NoTubeError as error:
        raise NoTubeError(f"along {'xyz'[axis]}, {error}") from None
    return AxisModel(response=response, observer=observer, bound=bound, authority=authority)
