"""Random drones, rates, arenas, filters, controllers and faults. Few are refused, and the rest must end well."""

import re
from collections import Counter

import numpy as np
import pytest

from safeflie.core.config import load_config
from safeflie.core.drone.airframes import AIRFRAMES
from safeflie.core.errors import InputError
from safeflie.core.records.fields import Phase, columns
from safeflie.core.records.status import Status
from tests.flight.faulty import fly_into
from tests.flight.truth import heights, is_down
from tests.rough import MASS_ERRORS, Rough, flight

BRIEF = ["mocap-gap", "mocap-outlier+0.02", "mocap-repeat", "mocap-nan", "radio-stall"]
LASTING = ["mocap-silence", "mocap-jump", "mocap-flip", "battery-low"]
# The only grounds for refusing one of these flights, and how many refusals there may be for each one flown.
REFUSALS, MOST_REFUSED = (
    ("too small for the tube", "drone cannot", "no tube exists", "start cannot be certified"),
    0.2,
)


def random_drone(rng):
    return {
        "airframe": str(rng.choice(list(AIRFRAMES))),
        "rate": int(rng.choice([25, 40, 50, 60, 100])),
        "sim.motor_lag": round(rng.uniform(0.05, 0.13), 3),
        "sim.latency": round(rng.uniform(0.01, 0.06), 3),
        "sim.mocap_rate": int(rng.choice([100, 120, 200])),
        "sim.mocap_noise": round(rng.uniform(0.0001, 0.001), 4),
    }


def random_flight(rng):
    low = rng.uniform([-3, -3, 0.1], [1, 1, 1.5])
    return {
        "seed": int(rng.integers(1 << 30)),
        "arena.min": low.round(2).tolist(),
        "arena.max": (low + np.exp(rng.uniform(np.log(0.25), np.log(6), 3))).round(2).tolist(),
        "task.type": str(rng.choice(["circle", "hover", "figure-eight"])),
        "filter.lookahead": int(rng.choice([1, 2, 5, 10])),
        "filter.objective": str(rng.choice(["multi-step", "multi-step", "one-step", "regularised"])),
        "filter.predict": str(rng.choice(["rollout", "plan"])),
        "sim.mass_error": round(MASS_ERRORS["good"] * rng.uniform(-1, 1), 3),
        "sim.wind": [*rng.uniform(-0.5, 0.5, 2).round(2).tolist(), 0],
        "sim.start_yaw": round(rng.uniform(-3.1, 3.1), 2),
    }


def complaints_without_fault(rng, settings, seconds):
    kind = str(rng.choice(["ram", "ram", "bang-bang", "random", "pid", "lqr"]))
    pilot = None if kind in ("pid", "lqr") else Rough(kind, settings["seed"])
    config = load_config(**settings)
    result, records = flight(pilot, controller="lqr" if pilot else kind, task__duration=seconds, **settings)
    checks = {
        f"{kind}: {result['faults']}": result["outcome"] == "completed",
        f"{kind}: violation": result["violations"] == 0,
        f"{kind}: recovering": not (records["status"] == Status.RECOVERING).any(),
        f"{kind}: not landed": is_down(config, records),
    }
    return len(records), [text for text, holds in checks.items() if not holds]


def complaints_with_fault(rng, settings):
    fault = str(rng.choice(BRIEF + LASTING))
    flown = fly_into(
        fault, round(rng.uniform(2, 7), 2), *(f"{key}={value}" for key, value in settings.items())
    )
    records = flown.records
    low = heights(flown.config, columns(records, "true_")) < 0.035
    near_ground = records[low & (records["t"] > flown.struck)]
    checks = {
        f"{fault}: not landed": records["phase"][-1] == Phase.LANDED and is_down(flown.config, records),
        f"{fault}: hard landing": near_ground["true_vz"].min(initial=0) > -1,
        f"{fault}: {flown.faults}": fault in LASTING or not flown.faults,
        f"{fault}: violation": fault in LASTING or flown.violations == 0,
    }
    return len(records), [text for text, holds in checks.items() if not holds]


@pytest.mark.parametrize(
    ("seed", "steps", "seconds"),
    [
        (0, 5_000, 8),
        *(pytest.param(seed, 500_000, 400, marks=pytest.mark.acceptance) for seed in range(1, 21)),
    ],
)
def test_random_flights_end_well(seed, steps, seconds):
    rng, tally, failures = np.random.default_rng(seed), Counter(), []
    drone = random_drone(rng) if seed else {}
    while tally["steps"] < steps:
        settings = drone | random_flight(rng)
        try:
            if rng.random() < 0.5:
                flown, complaints = complaints_with_fault(rng, settings)
            else:
                flown, complaints = complaints_without_fault(rng, settings, seconds)
        except InputError as error:
            assert re.search("|".join(REFUSALS), str(error)), f"{error} with {settings}"
            tally["refused"] += 1
            if "drone cannot" in str(error):
                drone = random_drone(rng)
            assert tally["refused"] <= 3 + MOST_REFUSED * tally["flights"], f"{dict(tally)}: {error}"
            continue
        tally.update(steps=flown, flights=1)
        failures += [f"{complaint} with {settings}" for complaint in complaints]
    print(drone, dict(tally), *failures, sep="\n", flush=True)
    assert not failures, "\n".join(failures)
