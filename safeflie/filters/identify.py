"""From flights to a model: fit on some stretches, and bound the error on the others."""

from collections.abc import Sequence
from typing import Any

from safeflie.core.model import Authority, AxisModel, DroneModel, discretise
from safeflie.filters.bound_fit import choose_observer, measure_bound
from safeflie.filters.response_fit import fit_responses
from safeflie.filters.stretch import Stretch
from safeflie.filters.tube import NoTubeError

MAX_FIT_STEPS = 20_000  # five numbers an axis need no more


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
    dt = 1 / rate
    enough = max(1, len(fitted) * MAX_FIT_STEPS // sum(len(stretch.ages) for stretch in fitted))
    responses, delay = fit_responses(fitted[:enough], dt)
    axes: dict[str, Any] = {}
    for axis, (name, response) in enumerate(zip("xyz", responses, strict=True)):
        dynamics = discretise(response, dt, delay)
        try:
            observer = choose_observer(
                fitted, axis, dynamics, authority[axis], bias_limits[axis], dt, round(horizon * rate)
            )
            bound = measure_bound(held_out, axis, dynamics, observer, dt)
        except NoTubeError as error:
            raise NoTubeError(f"along {name}, {error}") from None
        axes[name] = AxisModel(response=response, observer=observer, bound=bound, authority=authority[axis])
    return DroneModel(rate=rate, delay=delay, **axes, **facts)
