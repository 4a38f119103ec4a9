"""Makes the shipped policy, by gradients through the models of many drones.

python -m safeflie.training.general_policy FILE
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np

from safeflie.controllers import features, general
from safeflie.controllers.lqr import lqr_law
from safeflie.controllers.policy import Policy, PolicyInfo
from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.drone.model import ACCELERATION, POSITION, VELOCITY, DroneModel
from safeflie.core.files.documents import create
from safeflie.identification.simulator.model import model_for
from safeflie.tasks.references import Piecewise, Sinusoid, Stops
from safeflie.training.episodes import Sum
from safeflie.training.gradients import HORIZON, axes_of, courses, fly_model, random_errors
from safeflie.training.networks import Adam, Perceptron, Tensor, descend, torch

HIDDEN, UPDATES, LEARNING_RATE = (40, 40), 4000, 8e-3
MODELS, COURSES, BATCH = 400, 3000, 96
LEGS = 4  # horizons that a drone flies of one course
UNIT = 2.0  # m/s² of correction for an output of one
# Twice this far from where it should be, m, the policy is to fly as the LQR does. A dash back to the reference
# strains the model's bound, and the caution that follows puts the drone behind again.
ASTRAY = 0.06
DASHING = 0.15  # m of error that 1 m/s² more or less than the LQR's costs there
MISMATCH = 0.06  # by which a drone's true gain may differ from its model's

# What the network learns on: mixtures of an axis's features that vary independently, each with its usual size.
_MIXTURES = (
    ({"position_error": 1}, 0.08),
    ({"velocity_error": 1}, 0.3),
    ({"acceleration": 1, "ref_acceleration": -1}, 1.2),
    ({"last_command": 1, "ref_acceleration_ahead": -1}, 1.5),
    ({"ref_velocity": 1}, 1.0),
    ({"ref_acceleration": 1}, 2.5),
    ({"ref_acceleration_ahead": 1, "ref_acceleration": -1}, 1.5),
    (
        {
            "ref_offset_near": 1,
            "ref_velocity": -0.3,
            "ref_acceleration": -0.0225,
            "ref_acceleration_ahead": -0.0225,
        },
        0.03,
    ),
    ({"ref_offset_far": 1, "ref_velocity": -0.6, "ref_acceleration_ahead": -0.18}, 0.1),
    ({"room_below": 1, "position_error": 1, "ref_offset_near": 1}, 0.2),
    ({"room_above": 1, "position_error": -1, "ref_offset_near": -1}, 0.2),
)
_MIXING = np.array([[shares.get(name, 0) / size for name in features.NAMES] for shares, size in _MIXTURES])


def random_drone(usual: DroneModel, rng: np.random.Generator) -> tuple[DroneModel, Array]:
    """A model and its filter's margins. Half are well calibrated, and the rest span all of the traits."""
    axes, margins, wide = {}, [], rng.uniform() < 0.5

    def draw(name: str, low: float, high: float) -> float:
        return float(np.exp(rng.uniform(*np.log(general.TRAITS[name] if wide else (low, high)))))

    for name, axis in zip("xyz", usual.axes, strict=True):
        limit = draw("acceleration", *((1.5, 2.6) if name == "z" else (2.5, 9)))
        disturbance = min(draw("disturbance", 0.22, 0.75), limit / 3.5)
        response = {"gain": draw("gain", 0.95, 1.05), "drag": draw("drag", 0.35, 0.6)}
        response |= {"lag": rng.uniform(0.04, 0.17), "frequency": 20 / rng.uniform(0.1, 1)}
        innovation = rng.uniform(0.003, 0.05 if wide else 0.015)
        changes = {
            "response": axis.response.model_copy(update=response),
            "observer": axis.observer.model_copy(
                update={"saturation": disturbance * usual.dt / axis.observer.velocity_gain}
            ),
            "bound": axis.bound.model_copy(update={"innovation": innovation}),
            "authority": axis.authority.model_copy(
                update={"acceleration": limit, "slew": draw("slew", 22, 40)}
            ),
        }
        axes[name] = axis.model_copy(update=changes)
        margins.append(innovation + axis.bound.noise + disturbance * rng.uniform(0.05, 0.2 if wide else 0.12))
    return usual.model_copy(update={**axes, "delay": int(rng.integers(0, 5 if wide else 3))}), np.array(
        margins
    )


def random_course(
    model: DroneModel, margins: Array, times: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """A reference that needs up to all of the drone's acceleration, and walls that it may cross."""
    effort = model.accelerations * rng.uniform(0, 1, 3) ** 0.5
    if rng.uniform() < 0.75:
        frequencies, share = 0.6 * 7 ** rng.uniform(size=(2, 3)), rng.uniform(size=3) ** 3
        slews = np.array([axis.authority.slew for axis in model.axes])
        sizes = np.minimum(
            np.minimum(effort, slews / frequencies), frequencies * np.minimum(0.6 * effort, 2.5)
        )
        sizes *= [share, 1 - share] / frequencies**2
        phases = rng.uniform(0, 2 * np.pi, (2, 3))
        samples = Sum(
            *(Sinusoid(0.0, *wave) for wave in zip(sizes, frequencies, phases, strict=True))
        ).sample(times)
    else:
        knots = np.append(0, np.cumsum(rng.uniform(0.8, 2.2, 8)))
        points = rng.uniform(-0.15, 0.15, (9, 3)) * effort
        samples = (Stops(knots, points) if rng.uniform() < 0.5 else Piecewise.through(knots, points)).sample(
            times
        )
    low, high = samples[:, 0].min(axis=0), samples[:, 0].max(axis=0)
    crossed = np.minimum(rng.uniform(-0.06, 0.09, (2, 3)), (high - low) / 2 - margins - 0.02)
    crossed = np.where(rng.uniform(size=(2, 3)) < 0.6, crossed, -rng.uniform(0, 1.5, (2, 3)))
    return samples, np.column_stack([low + crossed[0], high - crossed[1]])


def make_general_policy(updates: int = UPDATES, seed: int = 0, pool: float = 1.0) -> Policy:
    """`pool` scales the number of drones and courses."""
    torch.set_num_threads(1)
    config = Config()
    rng, usual = np.random.default_rng(seed), model_for(config)
    drones = [random_drone(usual, rng) for _ in range(round(pool * MODELS))]
    axes = axes_of(*zip(*drones, strict=True))
    tensor = partial(torch.tensor, dtype=torch.float32)
    traits = tensor(np.array([general.traits_of(*drone) for drone in drones]))
    laws = tensor(np.array([lqr_law(model).reshape(3, -1, 3).diagonal(0, 0, 2).T for model, _ in drones]))
    margins = tensor(np.array([margin for _, margin in drones]))

    steps, owners = round(HORIZON * usual.rate), rng.integers(len(drones), size=round(pool * COURSES))
    times = np.arange(LEGS * steps + features.steps_ahead(usual.rate)) * usual.dt
    references, bounds = map(
        np.array, zip(*(random_course(drones[i][0], drones[i][1], times, rng) for i in owners), strict=True)
    )
    seen = courses(references, bounds, LEGS * steps, usual.rate)

    network, mixing = Perceptron([general.INPUTS, *HIDDEN, 1], 0.01, rng), tensor(_MIXING.T)
    network.weights[0].data[::2, general.ROOMS] = 0  # half of it begins blind to the walls
    network.weights[0].data[:, len(features.NAMES) :] *= 0.3
    optimiser, rooms = Adam(network.parameters(), fused=True), mixing[general.ROOMS].sum(dim=0)
    asked: list[tuple[Tensor, Tensor]] = []  # each step's features, and the correction to the LQR
    for update in range(updates):
        if (leg := update % LEGS) == 0:
            chosen = rng.integers(len(owners), size=BATCH)
            flying = torch.from_numpy(owners[chosen])
            batch, law, own = axes.of(flying), laws[flying], traits[flying]
            batch.dynamics[..., : VELOCITY + 1, ACCELERATION:] *= 1 + MISMATCH * tensor(
                rng.uniform(-1, 1, (BATCH, 3, 1, 1))
            )
            state = torch.zeros_like(batch.disturbance)
            state[..., : VELOCITY + 1] = tensor(
                _starts(references[chosen, 0], bounds[chosen], margins[flying].numpy(), rng)
            )
            shift = margins[flying, :, None] * rooms
        asked.clear()

        def policy(given: Tensor) -> Tensor:
            inputs = torch.cat([given @ mixing - shift, own], dim=-1)  # noqa: B023 (called within this pass)
            correction = UNIT * network(inputs)[..., 0]
            asked.append((given.detach(), correction))
            return (given * law).sum(dim=-1) + correction  # noqa: B023

        course = seen[leg * steps : (leg + 1) * steps, chosen]
        cost, state = fly_model(
            policy, batch, state, course, random_errors(course.shape[:-1], rng), config.mocap.latency
        )
        given, corrections = map(torch.stack, zip(*asked, strict=True))
        cost = cost + DASHING * (_astray(given, margins[flying]) * corrections.square()).mean(dim=0)
        rate = LEARNING_RATE * min(update / 50 + 0.02, 1.02 - update / updates)
        descend(optimiser, 100 * cost.mean(), rate, 1.0)

    layers = network.own_layers()
    weights, biases = layers[0]
    on_features, on_traits = np.split(weights, [len(features.NAMES)], axis=1)
    layers[0] = np.hstack([on_features @ _MIXING, on_traits]), biases
    layers[-1] = UNIT * layers[-1][0], UNIT * layers[-1][1]
    return Policy(
        layers,
        PolicyInfo(observation=general.LAYOUT, rate=usual.rate, limits=tuple(usual.accelerations)),
    )


def _astray(given: Tensor, margins: Tensor) -> Tensor:
    """From 0 to 1, by the distance from the nearest point to the reference that the walls allow."""
    below, above = (given[..., room] - margins for room in general.ROOMS)
    distance = given[..., features.NAMES.index("position_error")].clamp(-below, above).abs()
    return (distance / ASTRAY - 1).clamp(0, 1)


def _starts(references: Array, bounds: Array, margins: Array, rng: np.random.Generator) -> Array:
    """(drones, 3, 2), position and velocity: mostly near the reference, and now and then far from it."""
    far = rng.uniform(size=margins.shape) < 0.25
    positions = references[:, POSITION] + rng.normal(0, np.where(far, 0.4, 0.02))
    positions = positions.clip(bounds[..., 0] + margins, bounds[..., 1] - margins)
    room = np.minimum(positions - bounds[..., 0], bounds[..., 1] - positions) - margins
    velocities = references[:, VELOCITY] * np.where(far, rng.uniform(-0.5, 1, far.shape), 1)
    return np.stack([positions, velocities.clip(-2 * room, 2 * room)], axis=-1)


if __name__ == "__main__":
    with create(Path(sys.argv[1])) as file:
        file.write(make_general_policy().to_bytes())
