"""Identify the simulator from flights that use all the authority the filter will have, as roughly as can be."""

from collections.abc import Sequence

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.drone.airframes import AIRFRAMES, GRAVITY
from safeflie.core.drone.command import to_commands
from safeflie.core.drone.model import Authority, DroneModel
from safeflie.filters.tube.authority import corner_demand, fit_accelerations
from safeflie.filters.tube.cost import cost_of
from safeflie.filters.tube.design import NoTubeError
from safeflie.identification.fitting.axes import identify
from safeflie.identification.recordings.stretch import Stretch
from safeflie.sim.batch import BatchSim
from safeflie.sim.drone import make_drones

FLIGHT_TIME = 30.0  # s
FITTED, HELD_OUT = 192, 384  # flights
MASS_RANGE = 0.08  # the unknown mass that the bias estimate is sized for, with a quarter to spare
OVERSHOOT_GUESS = 1.09
GOOD_MARGIN = 0.06  # m; gentler limits are tried until the margin is under this
# Share of the acceleration that the tilt limit allows, and the slew limit on each axis in m/s³.
# Past 30, a command at the attitude loop's resonance saturates the motors of a heavy drone.
LADDER = (
    (1.0, (30, 30, 25)),
    (1.0, (20, 20, 20)),
    (0.85, (12, 12, 14)),
    (0.85, (9, 9, 14)),
    (0.7, (7, 7, 10)),
    (0.45, (5, 5, 8)),
)
GENTLE_SLEW, GENTLE_HORIZON = 12, 1.5  # m/s³ and s; with so little slew, stopping takes this long


def identify_simulator(config: Config) -> DroneModel:
    """The most agile model with a good margin, or failing that, the one with the least margin."""
    found: list[tuple[float, DroneModel]] = []
    for share, slews in dict.fromkeys(
        (share, (config.filter.slew,) * 3 if config.filter.slew else slews) for share, slews in LADDER
    ):
        try:
            model = _identify_at(config, share, slews)
        except NoTubeError as error:
            failure = error
            continue
        margin = max(cost_of(model, axis, model.horizon).margin for axis in range(3))
        found.append((margin, model))
        if margin <= GOOD_MARGIN:
            break
    if not found:
        raise NoTubeError(f"this simulated drone cannot be certified: {failure}")
    return min(found, key=lambda pair: pair[0])[1]


def _identify_at(config: Config, share: float, slews: Sequence[float]) -> DroneModel:
    hover, tilt = AIRFRAMES[config.airframe].hover_thrust, min(config.limits.tilt, 0.6)
    biases = [round(0.6 * tilt, 3), round(0.6 * tilt, 3), round(1.25 * MASS_RANGE * GRAVITY, 3)]
    wanted = share * np.array([5.0, 5.0, 4.0]) * tilt
    limits = (
        np.floor(100 * fit_accelerations(wanted, biases, hover, config.limits.tilt / OVERSHOOT_GUESS)) / 100
    )
    authority = [
        Authority(acceleration=limit, slew=min(slew, 2 * limit * config.rate))
        for limit, slew in zip(limits, slews, strict=True)
    ]
    stretches, steepest = strain_flights(config, authority, biases, FITTED + HELD_OUT, seed=0)
    least_horizon = GENTLE_HORIZON if slews[0] <= GENTLE_SLEW else 0
    return identify(
        stretches[:FITTED],
        stretches[FITTED:],
        authority,
        biases,
        config.rate,
        max(config.filter.horizon, least_horizon),
        airframe=config.airframe,
        hover_thrust=round(hover, 5),
        overshoot=round(min(max(1.02 * steepest / corner_demand(limits, biases, hover)[0], 1), 3), 3),
        speed=config.limits.speed,
        sources=(f"{FITTED} simulated flights of {FLIGHT_TIME:g} s; the bound is from {HELD_OUT} others",),
    )


def strain_flights(
    config: Config, authority: Sequence[Authority], bias_limits: Sequence[float], count: int, seed: int
) -> tuple[list[Stretch], float]:
    """Flights in open space, and the steepest tilt in them. Each has its own mass, wind and heading."""
    rng, dt, airframe = np.random.default_rng(seed), 1 / config.rate, AIRFRAMES[config.airframe]
    drones = make_drones(airframe, config.sim, count)
    heavier = 1 + MASS_RANGE * _mostly_extreme(rng, (count,))
    biases = np.array(bias_limits) * _mostly_extreme(rng, (count, 3))
    biases[:, 2] = GRAVITY * (1 - heavier)
    drones["mass"] = airframe.mass * heavier
    drones["wind"] = biases * [1, 1, 0] * (drones["mass"] / airframe.drag[0])[:, None]
    heading = rng.uniform(-np.pi, np.pi, count)
    drones["orientation"][:, 2], drones["orientation"][:, 3] = np.sin(heading / 2), np.cos(heading / 2)
    sim = BatchSim(drones, rng)
    sim.place(np.arange(count), np.zeros((count, 3)), np.zeros((count, 3)))

    limits = np.array([axis.acceleration for axis in authority])
    slews = np.array([axis.slew for axis in authority]) * dt
    targets = limits * _bang_bang(rng, count, round(FLIGHT_TIME / dt), dt)
    positions, accelerations, ages = (
        np.empty_like(targets),
        np.empty_like(targets),
        np.empty(targets.shape[:2]),
    )
    command, steepest = np.zeros((count, 3)), 0.0
    for k, target in enumerate(targets):
        positions[k], yaws, ages[k] = sim.sense()
        room = 4 * (
            1.2 * config.limits.speed - np.sign(target) * drones["velocity"]
        )  # ease off past the speed limit
        target = np.sign(target) * np.clip(room, -limits, np.abs(target))
        accelerations[k] = command = np.clip(target, command - slews, command + slews)
        sim.step(to_commands(command, biases, yaws, airframe.hover_thrust), dt)
        steepest = max(steepest, np.hypot(*drones["orientation"][:, :2].T).max())
    stretches = [Stretch(positions[:, i], accelerations[:, i], ages[:, i].copy()) for i in range(count)]
    return stretches, 2 * float(np.arcsin(steepest))


def _mostly_extreme(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    return np.clip(rng.normal(0, 2, shape), -1, 1)


def _bang_bang(rng: np.random.Generator, count: int, steps: int, dt: float) -> Array:
    """(steps, count, 3) within ±1: square waves, to find resonances, and random switching, on and off in step."""
    hold = np.maximum(np.rint(np.exp(rng.uniform(np.log(0.02), np.log(2.0), (count, 3))) / dt), 1)
    in_step = rng.random(count) < 0.5
    hold[in_step] = hold[in_step, :1]
    phase = rng.random((count, 3)) * 2 * hold
    square = 1 - 2 * ((np.arange(steps)[:, None, None] + phase) // hold % 2)
    switches = np.cumsum(rng.random((steps, count, 3)) * hold < 1, axis=0) % steps
    random = np.take_along_axis(_mostly_extreme(rng, (steps, count, 3)), switches, axis=0)
    return np.where(rng.random((count, 1)) < 0.5, square, random)
