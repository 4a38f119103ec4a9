"""Whole flights in pybullet through random fields of obstacles, under controllers that ram them."""

import numpy as np
import pytest

from safeflie.core.drone.model import POSITION, VELOCITY
from safeflie.core.records.fields import Phase, columns
from tests.fields import least_distance, random_field
from tests.rough import Rough, flight

LOW, HIGH, START = (-2.0, -2.0, 0.3), (2.0, 2.0, 2.0), (0.0, 0.0, 0.8)
DRONES = {
    "default": {},
    "stock": {"limits__tilt": 0.7, "limits__speed": 3.4},
    "brushless": {"airframe": "cf21-brushless", "limits__tilt": 0.9, "limits__speed": 3.5},
}


class Rammer:
    """Full throttle at one obstacle after another."""

    def __init__(self, rng):
        self.rng, self.target = rng, None

    def reset(self):
        pass

    def propose(self, situation, count):
        if self.target is None or self.rng.random() < 0.015:
            solids = situation.region.space.solids
            self.target = np.clip(self.rng.normal(self.rng.choice(solids["centre"]), 0.1), LOW, HIGH)
        push = 50 * (self.target - situation.state[:, POSITION]) - 5 * situation.state[:, VELOCITY]
        return np.tile(push, (count, 1))


def fly_field(seed, drone):
    """The least true distance from the drone's centre to an obstacle, and the summary."""
    rng = np.random.default_rng(seed)
    field, way_up = [], np.linspace((0, 0, 0), START, 9)
    for _ in range(rng.integers(1, 21)):
        while least_distance(obstacle := random_field(rng, LOW, HIGH, 1, START), way_up).min() < 0.3:
            pass
        field += obstacle
    summary, records = flight(
        Rough("ram", seed) if seed % 4 == 3 else Rammer(rng),
        obstacles=field,
        arena={"min": LOW, "max": HIGH},
        task={"type": "hover", "centre": START, "duration": 8},
        filter__lookahead=int(rng.choice([1, 10])),
        drone_radius=0.07,
        seed=seed,
        **DRONES[drone],
    )
    assert records["phase"][-1] == Phase.LANDED
    return least_distance(field, columns(records, "true_")).min(), summary


@pytest.mark.parametrize(
    ("drone", "seeds"),
    [
        ("default", range(2)),
        pytest.param("default", range(100), marks=pytest.mark.acceptance),
        pytest.param("stock", range(100, 160), marks=pytest.mark.acceptance),
        pytest.param("brushless", range(160, 200), marks=pytest.mark.acceptance),
    ],
)
@pytest.mark.timeout(1800)
def test_ramming_touches_no_obstacle(drone, seeds):
    distances, summaries = zip(*(fly_field(seed, drone) for seed in seeds), strict=True)
    counts = {name: sum(each["statuses"][name] for each in summaries) for name in summaries[0]["statuses"]}
    troubled = {seed: each["faults"] for seed, each in zip(seeds, summaries, strict=True) if each["faults"]}
    print(
        f"\n{drone}, {len(seeds)} fields: {counts}; nearest obstacle {100 * (min(distances) - 0.07):.2f} cm; "
        f"bound used {max(each['bound_use'] for each in summaries):.0%}; faults {troubled}"
    )
    assert min(distances) > 0.07 and not any(each["violations"] for each in summaries)
    assert not troubled and counts["recovering"] == 0
    assert sum(each["causes"].get("obstacle", 0) for each in summaries) > 50 * len(seeds)
