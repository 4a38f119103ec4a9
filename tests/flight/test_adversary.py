"""The promise against a search for its weak spots, and against a drone that has changed since it was measured."""

import numpy as np
import pytest

from safeflie.app.session.calibrating import calibrate
from safeflie.core.config import Config, override
from tests.adversary import attempt, report, search
from tests.drones import ram
from tests.rough import flight

# The search's worst finds, in thousandths.
WORST = [
    "-746 -48 -731 -862 -773 -241 22 979 129 -188 819 -935 -811 243 233 -101 840 -511 -991 144",
    "182 999 11 -984 -86 -648 -499 -285 458 -631 225 760 858 -110 50 60 989 729 -998 256",
    "723 -289 700 -24 -986 467 10 151 -879 -932 4 598 789 -605 -974 -596 864 -119 -707 103",
    "995 -128 633 898 999 746 126 -248 278 633 142 319 205 290 -943 -95 549 -69 -387 399",
]
DRIFTS = [{"sim.motor_lag": 1.25 * 0.107}, {"sim.latency": 0.04}, {"sim.fade": 0.08}]


def check(finds, within_bound=True):
    print(report(finds))
    for find in finds:
        assert (find.summary["outcome"], find.summary["violations"]) == ("completed", 0), find
        assert not within_bound or (find.recovering == 0 and find.summary["bound_use"] < 1), find


@pytest.mark.acceptance
@pytest.mark.parametrize(("rate", "flights"), [(25, 500), (50, 1000), (100, 500)])
def test_no_search_finds_a_violation(rate, flights):
    """So long a search does pass the bound for a moment; docs/performance.md says by how much."""
    check(search(flights, seed=rate, rate=rate), within_bound=False)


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


def test_a_heavy_drone_in_a_downdraught_can_be_shaken_against_a_corner():
    class Shaking:
        def reset(self):
            pass

        def propose(self, situation, count):
            waves = np.sign(np.sin(2 * np.pi * (5.5 * situation.time + np.array([0, 0, 0.35])) + 0.1))
            return np.tile(np.array([4, 3, -0.5]) + 6 * waves, (count, 1))

    result, _ = flight(Shaking(), filter__lookahead=1, sim__mass_error=0.08, sim__wind=[0, 0, -0.6])
    assert (result["outcome"], result["violations"]) == ("completed", 0) and result["bound_use"] < 1


@pytest.mark.parametrize("drift", DRIFTS, ids=str)
@pytest.mark.parametrize(
    "seeds", [[0], pytest.param(range(1, 10), marks=pytest.mark.acceptance)], ids=["one", "nine"]
)
def test_a_drone_that_drifts_after_its_calibration_breaks_no_limit(calibrated, drift, seeds):
    """It may break its bound, and then lands."""
    for seed in seeds:
        summary, _ = ram(
            override(Config(), {"model": calibrated, "controller": "lqr", "seed": seed, **drift})
        )
        print(
            drift,
            summary["outcome"],
            summary["faults"],
            f"{summary['bound_use']:.0%}",
            summary["min_clearance"],
        )
        assert summary["violations"] == 0 and summary["task_steps"] > 0


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drift")
    calibrate(Config(), folder / "drone.yaml", folder / "calibration.mcap")
    return folder / "drone.yaml"
