"""A search by CMA-ES for the controller, mass, wind and heading that come nearest to breaking the guarantee."""

import warnings
from typing import NamedTuple

import numpy as np

from safeflie.core.records.fields import Phase
from tests.rough import flight

MASS, WIND = 0.05, 0.6  # the default model's range. Mass and a vertical wind share one reserve of thrust
SECONDS = 8
GENES = 20


class Shaker:
    """Leans on one corner and then on the opposite one, under square waves, while the nose swings."""

    def __init__(self, genes):
        self.lean, self.sizes = 8 * genes[0:3], 8 * genes[3:6]
        sideways, vertical, self.flips, self.swings = (0.3 * 30 ** ((genes[6:10] + 1) / 2)).tolist()
        self.flips, self.swings = self.flips / 6, self.swings / 3  # Hz
        self.frequencies, self.phases = (
            np.array([sideways, sideways, vertical]),
            np.pi * np.append(0, genes[10:12]),
        )
        self.turning = 2 * genes[12]

    def reset(self):
        pass

    def wanted(self, t):
        """The acceleration and the yaw rate."""
        waves = np.sign(np.sin(2 * np.pi * self.frequencies * t + self.phases + 0.1))
        flip, swing = np.sign(np.cos(2 * np.pi * np.array([self.flips, self.swings]) * t))
        return np.append(flip * self.lean + self.sizes * waves, swing * self.turning)

    def propose(self, situation, count):
        return np.tile(self.wanted(situation.time), (count, 1))


class Find(NamedTuple):
    badness: float  # grows as the drone nears a wall, its speed limit and its bound
    genes: list
    summary: dict
    recovering: int
    bound_use: float  # from the start of the task to that of the touchdown


def attempt(genes, make_pilot=Shaker, **settings):
    """One flight. Each gene is within ±1."""
    genes = np.clip(genes, -1, 1)
    drone = {
        "sim__mass_error": MASS * genes[13],
        "sim__wind": (WIND * genes[14:17] * [1, 1, 1 - abs(genes[13])]).tolist(),
        "sim__start_yaw": np.pi * genes[17],
        "filter__lookahead": 10 if genes[18] > 0 else 1,
        "seed": int(500 * (genes[19] + 1)),
    }
    summary, records = flight(
        make_pilot(genes), **{"task__type": "hover", "task__duration": SECONDS} | drone | settings
    )
    task = records[records["phase"] == Phase.TASK]
    if not len(task):
        return Find(np.inf, genes.round(3).tolist(), summary, 0, np.inf)
    used = np.nanmax(records["bound_use"][np.isin(records["phase"], (Phase.TASK, Phase.DESCENT))])
    badness = used - task["clearance"].min() / 0.01 + 10 * bool(summary["faults"])
    return Find(
        float(badness), genes.round(3).tolist(), summary, summary["statuses"]["recovering"], float(used)
    )


def search(flights, seed=0, make_pilot=Shaker, **settings):
    """Every flight that was tried, worst first. It starts afresh every 250, so as not to dwell on one weakness."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import cma

    finds, rng = [], np.random.default_rng(seed)
    while len(finds) < flights:
        options = {"bounds": [-1, 1], "seed": int(rng.integers(1, 10**6)), "verbose": -9, "popsize": 10}
        strategy = cma.CMAEvolutionStrategy(rng.uniform(-0.7, 0.7, GENES), 0.6, options)
        for _ in range(min(25, -(-(flights - len(finds)) // 10))):
            asked = strategy.ask()
            tried = [attempt(genes, make_pilot, **settings) for genes in asked]
            strategy.tell(asked, [-min(find.badness, 1e3) for find in tried])
            finds += tried
    return sorted(finds, key=lambda find: -find.badness)


def report(finds):
    summaries = [find.summary for find in finds]
    return (
        f"{len(finds)} flights: {sum(each['violations'] for each in summaries)} violations, "
        f"{sum(find.recovering for find in finds)} recovering steps, "
        f"{sum(bool(each['faults']) for each in summaries)} with a fault, "
        f"bound used {max(find.bound_use for find in finds):.0%}, "
        f"passed in {sum(find.bound_use > 1 for find in finds)}, "
        f"nearest wall {100 * min(each['min_clearance'] for each in summaries):.2f} cm; worst {finds[0].genes}"
    )
