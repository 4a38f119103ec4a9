"""Give a model whose response is fitted its observers, its bounds and a horizon."""

from collections.abc import Sequence
from dataclasses import replace

from safeflie.core.drone.model import AxisModel, DroneModel
from safeflie.filters.tube.cost import Cost, cost_of
from safeflie.filters.tube.design import NoTubeError
from safeflie.identification.fitting.bound import Caution, choose_observer, measure_bound
from safeflie.identification.recordings.stretch import Stretch

HORIZONS = 1.4, 1.6, 1.8, 2.1, 2.4  # s, tried until a plan can stop from the speed that was covered
STOPPING_SHARE = 0.9  # of that speed is enough
SIDEWAYS, VERTICAL = 0, 2  # x stands for y too: they are the same drone at another heading


def for_axis(stretches: Sequence[Stretch], axis: int) -> list[Stretch]:
    """Sideways, each stretch a second time with y in the place of x."""
    turned = (
        replace(each, positions=each.positions[:, [1, 0, 2]], accelerations=each.accelerations[:, [1, 0, 2]])
        for each in stretches
    )
    return [*stretches, *turned] if axis == SIDEWAYS else list(stretches)


def with_axis(model: DroneModel, axis: int, found: AxisModel) -> DroneModel:
    return model.model_copy(update=dict.fromkeys("xy" if axis == SIDEWAYS else "z", found))


def bound_axes(
    model: DroneModel, stretches: Sequence[Stretch], axes: Sequence[int], caution: Caution
) -> tuple[DroneModel, list[Cost], dict[int, str]]:
    """Choose the observers and measure the bounds, from the model's horizon up.

    Returns the model, what each axis's bound costs, and why any of `axes` has none.
    """
    failures = dict.fromkeys(axes, "")
    for horizon in model.horizon, *(longer for longer in HORIZONS if longer > model.horizon):
        model = model.model_copy(update={"horizon": horizon})
        for axis in list(failures):
            try:
                flown = for_axis(stretches, axis)
                observer = choose_observer(flown, model, axis, caution)
                bound = measure_bound(flown, model, axis, observer, caution)
            except NoTubeError as error:
                failures[axis] = f"{'vertically' if axis == VERTICAL else 'sideways'}, {error}"
                continue
            model = with_axis(
                model, axis, model.axes[axis].model_copy(update={"observer": observer, "bound": bound})
            )
            del failures[axis]
        level, upright = (
            cost_of(model, axis, horizon) if axis in axes and axis not in failures else Cost()
            for axis in (SIDEWAYS, VERTICAL)
        )
        too_short = level.stopping_speed < STOPPING_SHARE * level.covered_speed
        if not too_short and (not failures or horizon >= HORIZONS[2]):
            break
    return model, [level, level, upright], failures
