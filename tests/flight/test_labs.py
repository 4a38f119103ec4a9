"""Sound drones in ordinary labs: they take off, fly through gaps in the poses, and find the floor again."""

import re
from collections import Counter

import numpy as np
import pytest

from safeflie.core.config import load_config
from safeflie.core.errors import InputError
from safeflie.core.records.cause import Cause
from safeflie.core.records.fields import Phase, columns
from safeflie.core.records.status import Status
from safeflie.flight.requests import GoTo
from safeflie.flight.supervisor import ON_GROUND, Signal
from safeflie.identification.simulator.model import model_for
from safeflie.identification.uncalibrated import uncalibrated_model
from tests.fields import least_distance, random_field
from tests.flight.truth import false_certificates, gaps
from tests.flight.wrong_lab import Wrongs, fly_wrong

WIDE = {"arena": {"min": [-1.5, -1.5, 0.3], "max": [1.5, 1.5, 1.7]}}
CIRCLE = WIDE | {
    "task": {"type": "circle", "size": 1.0, "period": 7, "yaw": "forward", "duration": 6},
    "obstacles": [{"type": "cylinder", "centre": [x, y], "radius": 0.1} for x, y in [(0, 1.15), (0, -0.8)]],
}


def counts(few, many):
    return pytest.mark.parametrize("count", [few, pytest.param(many, marks=pytest.mark.acceptance)])


def drift(flown):
    way = columns(flown.during(Phase.SPOOL, Phase.PROBE, Phase.CLIMB), "true_")[:, :2]
    return np.linalg.norm(way - way[0], axis=1).max()


@counts(3, 1000)
@pytest.mark.parametrize(("lab", "share"), [("good", 0.995), ("rough", 0.98)])
def test_sound_flights_complete(lab, share, count):
    """Half are calibrated, and fly the shipped policy. The rest hover, as a real drone would have to."""
    tally, drifts, errors = Counter(), [], []
    for seed in range(count):
        airframe, calibrated = ("cf21-plus", "cf21-brushless")[seed // 2 % 2], seed % 2
        settings = {"airframe": airframe, "seed": seed, "sim": {"lab": lab, "start_yaw": seed % 7 - 3}}
        model = (model_for if calibrated else uncalibrated_model)(
            load_config(airframe=airframe, sim={"lab": lab})
        )
        task = {"controller": "policy", "task.duration": 10} if calibrated else {"task.type": "hover"}
        flown = fly_wrong(model, **settings, **task)
        records, task = flown.records, flown.during(Phase.TASK)
        assert flown.is_down and not len(false_certificates(flown.config, records)), seed
        tally.update([*flown.faults] or ["completed"])
        tally.update(
            ticks=len(task), cautious=int(task["caution"].sum()), violations=int(records["violation"].sum())
        )
        drifts.append(drift(flown))
        if flown.faults:
            print(seed, flown.faults)
        if calibrated and not flown.faults and not (task["cause"].astype(int) & Cause.CAUTION).any():
            errors.append(np.sqrt(3 * np.mean((columns(task, "true_") - columns(task, "ref_")) ** 2)))
    far = int(np.sum(np.array(drifts) > 0.25))
    print(f"\n{lab}: {dict(tally)}; drift {np.median(drifts):.3f} m, {far} over 0.25, most {max(drifts):.2f}")
    print(f"RMSE {np.median(errors):.4f} m")
    assert tally["completed"] >= share * count and not tally["violations"]


@counts(2, 50)
def test_the_task_goes_on_through_a_gap_among_obstacles_with_the_nose_turning(model, count):
    for seed, moment in enumerate(np.linspace(1.5, 5, count)):
        gap = Wrongs(blind=0.5 - 0.1 * (seed % 4), strike=(Phase.TASK, moment))
        flown = fly_wrong(model, gap, seed=seed, **CIRCLE)
        task = flown.during(Phase.TASK)
        assert flown.faults == {} and gaps(flown.config, flown.positions).min() > 0, (seed, flown.faults)
        unseen = task[(task["t"] > gap.struck + 0.03) & (task["t"] < gap.struck + gap.blind - 0.01)]
        assert len(unseen) and (unseen["status"] > Status.BACKUP).all()


@counts(3, 100)
def test_a_long_gap_in_a_draught_ends_on_the_floor_inside_the_room(model, count):
    rng = np.random.default_rng(0)
    for seed, seconds in enumerate(np.linspace(0.7, 3, count)):
        wind = 0.6 * np.exp(2j * np.pi * rng.random())
        gap = Wrongs(blind=seconds, gust=(wind.real, wind.imag, 0), strike=(Phase.TASK, rng.uniform(2, 5)))
        flown = fly_wrong(model, gap, seed=seed, controller="policy", task__duration=6)
        assert "pose_lost" in flown.faults and flown.is_down and flown.cut_height < 0.12, seed
        assert gaps(flown.config, flown.positions).min() > 0, seed
        assert seconds > 1.5 or flown.records["phase"][-2] == Phase.TOUCHDOWN  # the poses were taken back


class LandAt:
    def __init__(self, point):
        self._requests = [GoTo(point), Signal.LAND]

    def step(self, tick, row):
        if tick.phase == Phase.IDLE and tick.t > 0.3:
            tick.request(Signal.TAKE_OFF)
        elif tick.phase == Phase.HOLD:
            tick.request(self._requests.pop(0))
        return tick.phase == Phase.IDLE or tick.phase not in ON_GROUND


@counts(3, 1000)
def test_it_finds_the_floor_from_anywhere_in_a_field(model, count):
    low, high, start = *WIDE["arena"].values(), (0.0, 0.0, 0.8)
    way_up, tally, failures = np.linspace((0, 0, 0), start, 9), Counter(), []
    for seed in range(count):
        rng = np.random.default_rng(seed)
        field = random_field(rng, low, high, rng.integers(3, 20), start)
        field = [each for each in field if least_distance([each], way_up).min() > 0.35]
        task = {"type": "hover", "centre": start}
        try:
            mission = LandAt(rng.uniform(low, high).tolist())
            flown = fly_wrong(model, mission=mission, seed=seed, obstacles=field, task=task, **WIDE)
        except InputError:
            tally["refused"] += 1
            continue
        tally.update(["flights", *flown.faults])
        if not flown.is_down or gaps(flown.config, flown.positions).min() < 0:
            failures.append((seed, flown.faults))
    print(dict(tally), *failures, sep="\n")
    assert not failures and tally["refused"] <= 0.02 * count


def test_it_takes_off_from_a_listed_table_and_lands_on_the_floor(model):
    table = {"type": "box", "centre": [1, 0, 0.35], "size": [0.8, 0.8, 0.7]}
    flown = fly_wrong(model, obstacles=[table], sim__start=[1, 0, 0.7], task__type="hover", **WIDE)
    assert flown.faults == {} and flown.positions[0, 2] > 0.7 and flown.positions[-1, 2] < 0.06


def test_it_leaves_a_shelf_by_the_way_that_it_came(model):
    slabs = [
        {"type": "box", "centre": [1, 0, z], "size": [1.5, 1.5, h]} for z, h in [(0.375, 0.75), (1.11, 0.04)]
    ]
    task = {"waypoints": [[-0.5, 0, 0.92], [1, 0, 0.92]]}
    arena = {"min": [-3, -3, 0.3], "max": [3, 3, 2]}
    flown = fly_wrong(model, obstacles=slabs, arena=arena, task=task, task__duration=8)
    assert flown.during(Phase.TASK)["true_x"][-1] > 0.9
    assert flown.faults == {} and flown.is_down


def test_a_contact_in_the_touchdown_is_counted_and_is_a_fault(model):
    box = {"type": "box", "centre": [0.45, 0, 0.1], "size": [0.2, 1, 0.2], "name": "the box"}
    gust = Wrongs(gust=(6, 0, 0), gust_time=1, strike=(Phase.TOUCHDOWN, 0))
    flown = fly_wrong(model, gust, obstacles=[box], task__type="hover", **WIDE)
    assert "touched the box" in flown.faults["contact"] and not flown.records["violation"].any()


@pytest.mark.parametrize("degrees", [15, -18])
def test_a_heading_that_is_a_little_off_is_put_right_and_named(model, degrees):
    flown = fly_wrong(model, Wrongs(heading=np.radians(degrees)), controller="policy", task__duration=6)
    assert flown.faults == {} and not flown.records["caution"][flown.records["phase"] == Phase.TASK].any()
    assert int(re.search(r"off by (.\d+)°", flown.notices["heading"])[1]) == pytest.approx(degrees, abs=3)
