"""The guarantee against a search for its weak spots, and against a drone that has changed since it was measured."""

import numpy as np
import pytest

from safeflie.app.session.calibrating import calibrate
from safeflie.core.config import Config
from tests.adversary import attempt, report, search
from tests.drones import check_drifts
from tests.rough import flight

# The search's worst finds, in thousandths.
WORST = [
    "-746 -48 -731 -862 -773 -241 22 979 129 -188 819 -935 -811 243 233 -101 840 -511 -991 144",
    "182 999 11 -984 -86 -648 -499 -285 458 -631 225 760 858 -110 50 60 989 729 -998 256",
    "723 -289 700 -24 -986 467 10 151 -879 -932 4 598 789 -605 -974 -596 864 -119 -707 103",
    "995 -128 633 898 999 746 126 -248 278 633 142 319 205 290 -943 -95 549 -69 -387 399",
]


def check(finds):
    print(report(finds))
    for find in finds:
        assert (find.summary["outcome"], find.summary["violations"]) == ("completed", 0), find
        assert find.recovering == 0 and find.bound_use < 1, find


@pytest.mark.acceptance
@pytest.mark.parametrize(("rate", "flights"), [(25, 500), (50, 1000), (100, 500)])
def test_no_search_passes_the_bound_or_a_limit(rate, flights):
    check(search(flights, seed=rate, rate=rate))


@pytest.mark.acceptance
@pytest.mark.parametrize(
    "settings",
    [
        {"limits__tilt": 0.72, "limits__speed": 3.4},
        {"limits__tilt": 0.92, "limits__speed": 3.5, "airframe": "cf21-brushless"},
    ],
    ids=["stock", "brushless"],
)
def test_nor_at_raised_limits(settings):
    check(search(250, arena__min=[-3, -2, 0.5], arena__max=[3, 2, 2.5], **settings))


def test_the_worst_finds_stay_harmless():
    check([attempt(np.array(genes.split(), float) / 1000) for genes in WORST] + search(10))


@pytest.mark.parametrize(("lab", "mass", "wind"), [("good", 0.05, 0), ("good", 0, 0.6), ("ideal", 0.08, 0.6)])
def test_a_heavy_drone_or_one_in_a_downdraught_can_be_shaken_against_a_corner(lab, mass, wind):
    class Shaking:
        def reset(self):
            pass

        def propose(self, situation, count):
            waves = np.sign(np.sin(2 * np.pi * (5.5 * situation.time + np.array([0, 0, 0.35])) + 0.1))
            return np.tile(np.array([4, 3, -0.5]) + 6 * waves, (count, 1))

    result, _ = flight(
        Shaking(), filter__lookahead=1, sim__lab=lab, sim__mass_error=mass, sim__wind=[0, 0, -wind]
    )
    assert (result["outcome"], result["violations"]) == ("completed", 0) and result["bound_use"] < 1


@pytest.mark.acceptance
def test_a_drone_that_drifts_after_its_calibration_breaks_no_limit(tmp_path):
    calibrate(Config(), tmp_path / "drone.yaml", tmp_path / "calibration.mcap")
    for seed in range(1, 10):
        check_drifts(tmp_path / "drone.yaml", seed)
