"""Flights on the drone's linear model in torch, so that a policy's tracking error has a gradient.

The filter is stood in for by its main condition: the hardest braking that a plan may use must stop the drone short of
each wall, by the tube. Obstacles are left to the real filter. Tensors begin with (drones, axes), after any steps.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from safeflie.controllers import features
from safeflie.controllers.general import ROOMS, disturbances, tube_widths
from safeflie.core.arrays import Array
from safeflie.core.drone.model import LAST_COMMAND, POSITION, VELOCITY, DroneModel
from safeflie.core.kernels import kernel
from safeflie.filters.tube.design import FEEDBACK_SHARE, predictions
from safeflie.training.networks import Tensor, torch

HORIZON = 1.28  # s that a gradient reaches back
SETTLED = 0.75  # of it. The commands after that cannot show their worth, so they are not charged for
BLOCKS, BLOCK_TIME = 16, 0.06  # the braking plan's commands, and the s that each lasts
# What a tube takes of the acceleration and of the slew, for each m/s² of disturbance. From the tubes of real models.
INPUT_TAKEN, SLEW_TAKEN = 2.0, 45.0
HELD_BACK = (
    0.35  # of the acceleration that the tube takes, by which a multi-step filter cuts a lasting command
)
FLOOR = 0.01  # m of RMSE below which smoothness matters more
# The prices, in m² of error: of a change of command and of a clipped one in (m/s²)², and of a wall overrun in m.
CHANGE, CLIPPED, OVERRUN = 6e-3, 4e-4, 0.04

Network = Callable[[Tensor], Tensor]  # from (drones, 3, features of an axis) to accelerations, (drones, 3)


class Axes(NamedTuple):
    """What the flights need of each drone's model and filter."""

    dynamics: Tensor  # [A | B]
    disturbance: Tensor  # the estimator's largest correction of the state
    limit: Tensor  # m/s²
    slew: Tensor  # m/s² a step
    coasting: Tensor  # from a state to the positions at the end of each block, with no command
    braking: Tensor  # from the blocks' commands to the same
    ramp: Tensor  # m/s² by which each block's command may differ from the last one flown
    hardest: Tensor  # m/s²
    tube: Tensor  # m that each block keeps from a wall

    def of(self, drones: Tensor) -> "Axes":
        return Axes(*(part[drones] for part in self))


def axes_of(models: Sequence[DroneModel], margins: Sequence[Array]) -> Axes:
    """States are padded to the longest."""
    size = LAST_COMMAND + max(1, *(model.delay for model in models))
    rows = [_axes_of(model, margin, size) for model, margin in zip(models, margins, strict=True)]
    return Axes(*(torch.tensor(np.array(part), dtype=torch.float32) for part in zip(*rows, strict=True)))


def _axes_of(model: DroneModel, margins: Array, size: int) -> tuple[Array, ...]:
    own, dynamics = model.dynamics(), np.zeros((3, size, size + 1))
    dynamics[:, : own.shape[1], : own.shape[1]], dynamics[:, : own.shape[1], -1] = own[..., :-1], own[..., -1]
    disturbance = np.zeros((3, size))
    disturbance[:, [POSITION, VELOCITY]] = [
        axis.observer.saturation * np.array([axis.observer.position_gain, axis.observer.velocity_gain])
        for axis in model.axes
    ]
    block = max(round(BLOCK_TIME * model.rate), 1)
    free, forced = (
        np.array(part)[:, block::block, POSITION]
        for part in zip(*(predictions(axis, BLOCKS * block) for axis in dynamics), strict=True)
    )
    ends = model.dt * block * np.arange(1, BLOCKS + 1)
    limits, slews = model.accelerations, np.array([axis.authority.slew for axis in model.axes])
    errors, widths = disturbances(model), tube_widths(model, margins)
    left = [
        whole - np.minimum(taken * errors, FEEDBACK_SHARE * whole)
        for whole, taken in ((limits, INPUT_TAKEN), (slews, SLEW_TAKEN))
    ]
    yet_to_grow = np.exp(-((ends / np.sqrt(widths / errors)[:, None]) ** 1.65))
    return (
        dynamics,
        disturbance,
        limits - HELD_BACK * (limits - left[0]),
        slews * model.dt,
        free,
        forced.reshape(3, BLOCKS, BLOCKS, block).sum(axis=-1),
        np.outer(left[1], ends - model.dt * (block - 1) / 2),
        left[0],
        margins[:, None] - widths[:, None] * yet_to_grow,
    )


def courses(references: Array, bounds: Array, steps: int, rate: float) -> Tensor:
    """(steps, drones, 3, features): what a drone at rest at the origin would see, with the room not yet capped.

    `references` is (drones, steps and the features' reach, 3, 3), and `bounds` (drones, 3, 2).
    """
    seen = _at_the_origin(references, steps, features.steps_ahead(rate))
    seen = seen.reshape(steps, len(references), -1, 3).swapaxes(2, 3).copy()
    seen[..., ROOMS] = bounds * [-1, 1]
    return torch.from_numpy(seen)


@kernel
def _at_the_origin(references: Array, steps: int, preview: int) -> Array:
    seen = np.empty((steps, len(references), features.SIZE), np.float32)
    state, bounds = np.zeros((3, LAST_COMMAND + 1)), np.zeros((3, 2))
    for step in range(steps):
        for i in range(len(references)):
            features.fill_features(state, references[i], step, preview, bounds, seen[step, i])
    return seen


@cache
def sensitivity(size: int) -> Tensor:
    """(size, features): how an axis's features change with its state."""
    rows = np.zeros((size, features.SIZE))
    for row, state in zip(rows, np.eye(size), strict=True):
        features.fill_features(np.tile(state, (3, 1)), np.zeros((1, 3, 3)), 0, 0, np.zeros((3, 2)), row)
    return torch.tensor(rows[:, ::3], dtype=torch.float32)


def random_errors(shape: Sequence[int], rng: np.random.Generator) -> Tensor:
    """(steps, drones, 3) shares of the largest correction: the cameras' noise, and a model error that drifts."""
    steps, *each = shape
    drift = np.sin(rng.uniform(0, 0.15, each) * np.arange(steps)[:, None, None] + rng.uniform(0, 7, each))
    errors = rng.uniform(0, 0.6, each) * drift + rng.uniform(0.1, 0.5, each) * rng.standard_normal(shape)
    return torch.tensor(errors.clip(-1, 1), dtype=torch.float32)


class Flown(NamedTuple):
    cost: Tensor  # (drones, 3), m: an RMSE, with the prices added under its root
    end: Tensor  # the states reached


def fly_model(
    network: Network, axes: Axes, state: Tensor, course: Tensor, errors: Tensor, delay: float
) -> Flown:
    """Along `course` from `state`, with the estimator's corrections at `errors` of their largest.

    `delay` is the cameras', s: the true position leads the estimate by that much.
    """
    slopes, pushes = sensitivity(state.shape[-1]), errors[..., None] * axes.disturbance
    caps = torch.full((len(features.NAMES),), torch.inf)
    caps[ROOMS] = features.WALL_RANGE
    transition, effect = axes.dynamics[..., :-1].contiguous(), axes.dynamics[..., -1].contiguous()
    last, lowest, states, proposals = state[..., LAST_COMMAND], -axes.limit, [], []
    for at_the_origin, push in zip(course, pushes, strict=True):
        proposals.append(network((state @ slopes + at_the_origin).clamp(max=caps)))
        last = last + (proposals[-1].clamp(lowest, axes.limit) - last).clamp(-axes.slew, axes.slew)
        state = torch.addcmul((transition * state[..., None, :]).sum(dim=-1) + push, effect, last[..., None])
        states.append(state)
    path, charged = torch.stack(states), round(SETTLED * len(course))
    commands, wanted = path[..., LAST_COMMAND], course[1:, ..., features.NAMES.index("position_error")]
    missed = wanted - path[:-1, ..., POSITION] - delay * path[:-1, ..., VELOCITY]
    cost = missed.square().mean(dim=0) + CHANGE * commands[:charged].diff(dim=0).square().mean(dim=0)
    cost = cost + CLIPPED * (torch.stack(proposals) - commands).square().add(1).log().mean(dim=0)
    cost = cost + OVERRUN * _overrun(axes, path[::3], course[0][..., ROOMS]).mean(dim=-1)
    return Flown((cost + FLOOR**2).sqrt(), state.detach())


def _overrun(axes: Axes, path: Tensor, walls: Tensor) -> Tensor:
    """(drones, 3, steps): how far past the filter's limit the hardest braking would stop, m."""
    states = path.permute(1, 2, 0, 3)
    states = torch.cat([-states, states], dim=2)  # the low wall is the high one, mirrored
    commands = (states[..., LAST_COMMAND, None] - axes.ramp[:, :, None]).clamp(
        min=-axes.hardest[..., None, None]
    )
    reached = states @ axes.coasting.mT + commands @ axes.braking.mT + axes.tube[:, :, None]
    past = reached.amax(dim=-1).unflatten(2, (2, -1)) - walls[..., None]
    return torch.nn.functional.softplus(past, beta=1e3).sum(dim=2)
