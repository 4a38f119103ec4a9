"""The guarantee in pybullet, judged on the true state."""

import itertools
from collections import Counter

import numpy as np
import pytest

from safeflie.core.config import Config
from safeflie.core.records.fields import columns
from tests.rough import ARENAS, MASS_ERRORS, Rough, flight, task_of

CASES = list(itertools.product(["ram", "bang-bang", "random"], [1, 2, 5, 10], ARENAS))


@pytest.mark.parametrize(
    ("cases", "seconds"),
    [
        pytest.param(CASES[::5], 20, id="sample"),
        pytest.param(CASES, 560, id="million", marks=pytest.mark.acceptance),
    ],
)
def test_no_controller_breaks_a_limit(cases, seconds):
    statuses, steps, use, clearance = Counter(), 0, 0.0, np.inf
    for seed, (kind, lookahead, arena) in enumerate(cases):
        settings = {"filter.lookahead": lookahead, "task.duration": seconds, "seed": seed, **ARENAS[arena]}
        result, records = flight(Rough(kind, seed), **settings)
        assert (result["outcome"], result["violations"]) == ("completed", 0), (kind, lookahead, arena)
        # The same verdict again, without the flight's own bookkeeping.
        task, box = (
            task_of(records),
            Config.model_validate({"arena": {k[6:]: v for k, v in ARENAS[arena].items()}}).arena,
        )
        assert ((columns(task, "true_") >= box.min) & (columns(task, "true_") <= box.max)).all()
        assert np.abs(columns(task, "true_v")).max() <= 2
        assert task["true_tilt"].max() <= 0.5
        statuses.update(result["statuses"])
        steps, use, clearance = (
            steps + len(task),
            max(use, result["bound_use"]),
            min(clearance, result["min_clearance"]),
        )
    print(f"{steps:,} steps: {dict(statuses)}, {use:.0%} of the bound, nearest wall {100 * clearance:.2f} cm")
    assert statuses["recovering"] == 0
    assert statuses["backup"] < 0.001 * steps


@pytest.mark.parametrize("lookahead", [1, 10])
def test_a_controller_pushing_at_the_walls_settles_near_them_without_chatter(lookahead):
    """In still air, where any motion is the filter's own."""
    _, records = flight(Rough("wall"), filter__lookahead=lookahead, task__duration=15, sim__lab="ideal")
    settled = columns(task_of(records, after=5), "true_")
    distance, chatter = (Config().arena.max - settled).max(), np.ptp(settled, axis=0).max()
    print(f"M = {lookahead}: within {100 * distance:.1f} cm, {100 * chatter:.2f} cm peak to peak")
    assert distance < 0.04
    assert chatter < 0.01


@pytest.mark.parametrize(("sign", "wind"), [(1, [0.6, -0.6, 0]), (-1, [-0.6, 0, 0])])
@pytest.mark.parametrize(("lab", "mass"), MASS_ERRORS.items())
def test_it_holds_with_a_mass_and_a_wind_that_it_was_not_told_of(lab, mass, sign, wind):
    result, _ = flight(
        Rough("ram"), sim__lab=lab, sim__mass_error=sign * mass, sim__wind=wind, sim__start_yaw=2.3
    )
    assert (result["outcome"], result["violations"], result["statuses"]["recovering"]) == ("completed", 0, 0)
    assert result["bound_use"] <= 1


def test_without_the_filter_the_same_controller_leaves_the_arena():
    result, _ = flight(Rough("wall"), filter__enabled=False, task__duration=0.8)
    assert result["violations"] > 0
