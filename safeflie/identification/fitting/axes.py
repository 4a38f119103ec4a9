"""Give a model whose response is fitted its observers, its bounds and a horizon."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from safeflie.core.drone.envelope import input_set, restrict
from safeflie.core.drone.model import Authority, DroneModel
from safeflie.filters.tube.cost import Cost, cost_of, cost_with
from safeflie.filters.tube.design import NoTubeError
from safeflie.filters.tube.limits import design_tubes
from safeflie.identification.fitting.bound import (
    NOISE_SIGMAS,
    Allowance,
    Replays,
    choose_observer,
    measure_bound,
    noise_of,
)
from safeflie.identification.limits import Envelope, gentler
from safeflie.identification.recordings.stretch import COLUMNS, SIDEWAYS, VERTICAL, Stretch

HORIZONS = 1.4, 1.6, 1.8, 2.1, 2.4  # s, tried until a plan can stop from the speed that was covered
STOPPING_SHARE = 0.9  # of that speed is enough
TURNING = 1.2  # times the horizon that stops along one axis: in a turn, two axes share the authority


def with_axis(model: DroneModel, axis: int, **parts: Any) -> DroneModel:
    """With these parts of one axis replaced. Sideways, y becomes the same as x."""
    changed = model.axes[axis].model_copy(update=parts)
    return model.model_copy(update=dict.fromkeys("xy" if axis == SIDEWAYS else "z", changed))


def with_each(model: DroneModel, part: str, values: Iterable[Any]) -> DroneModel:
    """With one part, such as the response, replaced along x, y and z."""
    each = zip("xyz", model.axes, values, strict=True)
    return model.model_copy(
        update={name: axis.model_copy(update={part: value}) for name, axis, value in each}
    )


def bound_axes(
    model: DroneModel,
    flown: Sequence[Stretch],
    hard: Sequence[Stretch],
    allowances: Mapping[int, Allowance],
    accuracy: float,
) -> tuple[DroneModel, list[Cost], dict[int, str]]:
    """Choose the observers and measure the bounds, from the model's horizon up. See `Replays` for the stretches.

    Returns the model, what each axis's bound costs, and why any of the axes in `allowances` has none.
    """
    for axis in COLUMNS:
        noise = round(min(NOISE_SIGMAS * noise_of(hard or flown, axis, model.dt), 0.1), 5)
        model = with_axis(model, axis, bound=model.axes[axis].bound.model_copy(update={"noise": noise}))
    failures = dict.fromkeys(allowances, "")
    for horizon in model.horizon, *(longer for longer in HORIZONS if longer > model.horizon):
        model = model.model_copy(update={"horizon": horizon})
        for axis in list(failures):
            try:
                replays = Replays(flown, hard, model, axis, accuracy, allowances[axis])
                observer = choose_observer(replays)
            except NoTubeError as error:
                failures[axis] = str(error)
                continue
            model = with_axis(model, axis, observer=observer, bound=measure_bound(replays, observer))
            del failures[axis]
        level, upright = (
            cost_of(model, axis, horizon) if axis in allowances and axis not in failures else Cost()
            for axis in (SIDEWAYS, VERTICAL)
        )
        too_short = level.stopping_speed < STOPPING_SHARE * level.covered_speed
        if not too_short and (not failures or horizon >= HORIZONS[2]):
            break
    model = model.model_copy(update={"horizon": min(round(TURNING * model.horizon, 1), 3.0)})
    return model, [level, level, upright], failures


def flown_costs(model: DroneModel, tilt: float) -> list[Cost]:
    """As the filter will have them, within the tilt cone and the thrust ball. Raises NoTubeError."""
    flown, steps = restrict(model, tilt, None), round(model.horizon * model.rate)
    tubes = design_tubes(flown, input_set(model, tilt), steps)
    return [cost_with(flown, axis, tube) for axis, tube in enumerate(tubes)]


def within_tubes(model: DroneModel, tilt: float, skip: int = 0) -> tuple[DroneModel, list[Cost]]:
    """The model at the widest of its own and gentler limits, less the first `skip`, where all three tubes fit.

    A longer horizon is tried first, since a slower feedback takes less authority.
    """
    failures = []
    now = Envelope.of(model)
    for envelope in gentler(now)[skip:]:
        lower = model if envelope == now else lowered(model, envelope)
        for horizon in sorted({model.horizon, max(model.horizon, HORIZONS[3])}):
            longer = lower.model_copy(update={"horizon": horizon})
            try:
                return longer, flown_costs(longer, tilt)
            except NoTubeError as error:
                failures.append(error)
    raise failures[0] if failures else NoTubeError("no gentler limits are left")


def lowered(model: DroneModel, envelope: Envelope) -> DroneModel:
    for axis in SIDEWAYS, VERTICAL:
        given, wanted = model.axes[axis], envelope.authorities[axis]
        authority = Authority(acceleration=wanted.acceleration, slew=min(wanted.slew, given.authority.slew))
        model = with_axis(model, axis, authority=authority)
    return model.model_copy(update={"sideways": envelope.sideways})
