"""Flights among obstacles that move: the drone stops before they reach it, gives way, and lands clear of them."""

from collections import Counter

import numpy as np
import pytest

from safeflie.core.errors import InputError
from safeflie.core.records.assumption import Assumption
from safeflie.core.records.cause import Cause
from safeflie.core.records.fields import Phase, columns
from safeflie.core.records.status import Status
from tests.flight.movers import Script, fly_among
from tests.flight.test_labs import counts
from tests.flight.wrong_lab import WrongLab, model_in

CENTRE = np.array([0, 0, 1.05])
POLE = {"type": "cylinder", "radius": 0.1}
HOVER = {"type": "hover", "duration": 5}


def still(place, speed=1.0, shape=None):
    return Script(lambda script, t: script.place, place, speed, shape)


def towards(goal, start, speed, shape=None):
    return Script(lambda script, t: np.array(goal, float), start, speed, shape)


def crossing(seed):
    """An obstacle crosses the hall in a straight line, through a point of the hover or the figure-eight."""
    rng = np.random.default_rng([28, seed])
    speed, turn, eight = rng.uniform(0.3, 1.0) if seed % 4 > 1 else 1.0, rng.uniform(0, 2 * np.pi), seed % 2
    way = np.array([np.cos(turn), np.sin(turn), 0])
    through = CENTRE + rng.uniform(-1, 1, 3) * ([0.9, 0.3, 0.2] if eight else 0.08)
    start = through - rng.uniform(2.5, 4.5) * way
    script = towards(through + 9 * way, start, speed, POLE if seed % 3 == 0 else None)
    task = {"type": "figure-eight" if eight else "hover", "duration": 7 / speed}
    return script, {"task": task, "controller": str(rng.choice(["policy", "lqr", "pid"])), "seed": seed}


@counts(4, 200)
def test_it_gives_way_to_what_crosses_and_returns_to_its_task(model, count):
    gaps, failures = [], []
    for seed in range(count):
        script, settings = crossing(seed)
        flown = fly_among(model, [script], **settings)
        task = flown.during(Phase.TASK)
        gaps.append(script.meeting(flown.records)[0].min())
        off = np.linalg.norm(columns(task, "true_") - columns(task, "ref_"), axis=1)[-10:].min()
        if flown.faults or gaps[-1] < 0 or off > 0.25 or (task["status"] == Status.RECOVERING).any():
            failures.append((seed, flown.faults, gaps[-1], off))
    print(f"\nleast gap {min(gaps):.3f} m, median {np.median(gaps):.3f}", *failures, sep="\n")
    assert not failures


class Hunter:
    """Flies at an obstacle, with a swerve."""

    def __init__(self, scripts, gain, swerve, frequency):
        self._scripts, self._gain, self._swerve, self._frequency = scripts, gain, swerve, frequency

    def reset(self):
        pass

    def propose(self, situation, count):
        position, velocity = situation.state[:, 0], situation.state[:, 1]
        aims = [script.place - position for script in self._scripts]
        aim = min(aims, key=np.linalg.norm)
        swerve = self._swerve * np.sign(np.sin(self._frequency * situation.time + np.arange(3)))
        return np.tile(self._gain * aim - velocity + swerve, (count, 1))


CHASE = 14  # numbers from 0 to 1 that describe one


def chase(model, genes, seed, **settings):
    """The drone's speed towards an obstacle at their first touch, or else minus the least gap; the ticks before."""
    (
        speed,
        lead,
        orbit,
        pause,
        gain,
        swerve,
        frequency,
        turn,
        distance,
        height,
        count,
        pole,
        kind,
        lookahead,
    ) = genes

    def plan(script, t):
        moving = script.drone - getattr(script, "before", script.drone)
        script.before, side = script.drone, np.cross(script.drone - script.place, [0, 0, 1])
        waits = np.sin(3 * t) > 2 - 2 * pause
        return script.place if waits else script.drone + 60 * lead * moving + 3 * (orbit - 0.3) * side

    turns = 2 * np.pi * (turn + np.arange(1 + int(2.99 * count)) / 3)
    scripts = [
        Script(
            plan,
            CENTRE
            + (0.8 + 1.7 * distance) * np.array([np.cos(each), np.sin(each), 0])
            + [0, 0, height - 0.5],
            min(0.2 + 2 * speed, 1.5),
            POLE if pole > 0.6 else None,
        )
        for each in turns
    ]
    pilot = Hunter(scripts, 40**gain, 6 * swerve, 1 + 10 * frequency) if kind > 0.3 else None
    settings |= {"task.duration": 5, "filter.lookahead": 1 if lookahead > 0.5 else 10, "controller": "policy"}
    flown = fly_among(model, scripts, pilot=pilot, seed=seed, **settings)
    gaps, speeds = np.transpose([script.meeting(flown.records) for script in scripts], (1, 2, 0))
    touches = np.flatnonzero(gaps.min(axis=1) < 0)
    before = flown.records[: touches[0] if len(touches) else None]
    return (
        (speeds[touches[0]][gaps[touches[0]] < 0].max() if len(touches) else -gaps.min()),
        before,
        len(touches) > 0,
    )


@counts(4, 1000)
def test_no_chase_ends_with_the_drone_flying_into_an_obstacle(model, count):
    """Half are drawn at random, and the rest are mutations of the worst so far."""
    rng, found, tally = np.random.default_rng(28), [], Counter()
    for seed in range(count):
        genes = rng.random(CHASE)
        if seed >= count // 2:
            parent = sorted(found, key=lambda each: -each[0])[rng.integers(min(10, len(found)))][1]
            genes = np.clip(parent + 0.1 * rng.standard_normal(CHASE), 0, 1)
        speed, before, touched = chase(model, genes, seed)
        found.append((speed, genes, seed))
        tally.update(
            touched=touched,
            violations=int(before["violation"].sum()),
            recovering=int((before["status"] == Status.RECOVERING).sum()),
        )
    worst = sorted(found, key=lambda each: -each[0])[:3]
    print(f"\n{dict(tally)}; fastest contacts", [(round(speed, 3), seed) for speed, _, seed in worst])
    assert worst[0][0] <= 0.2 and tally["touched"] and not tally["violations"]


def test_it_hovers_near_one_that_stands_still_and_never_touches_it(model):
    script = still(np.add(CENTRE, [1, 0, 0]))
    flown = fly_among(model, [script], pilot=Hunter([script], 8, 0, 0), task=HOVER)
    gaps = script.meeting(flown.during(Phase.TASK))[0]
    print(f"\nsettles {gaps[-50:].mean():.3f} m from it")
    assert flown.faults == {} and gaps.min() > 0.04 and gaps[-50:].max() < 0.35 - 0.07


def test_a_take_off_waits_for_one_that_passes_over_the_start(model):
    script = towards([4, 0, 0.2], [-0.3, 0, 0.2], 0.3, POLE)
    flown = fly_among(model, [script], begins=Phase.IDLE, task=HOVER | {"duration": 1})
    assert flown.faults == {} and flown.during(Phase.SPOOL)["t"][0] > 2


def test_a_take_off_beside_one_that_stays_is_refused(model):
    with pytest.raises(InputError, match=r"cannot take off: cylinder 1 is within 0\.25 m"):
        fly_among(model, [still([0.3, 0, 0], shape=POLE)], task=HOVER)


@pytest.mark.parametrize("speed", [0.4, 1.0])
def test_it_lands_elsewhere_if_one_comes_to_stand_on_its_drop(model, speed):
    script = towards([0, 0, 0.15], [1.2, 0.1, 0.15], speed)
    flown = fly_among(model, [script], begins=Phase.DESCENT, task=HOVER | {"duration": 1})
    assert flown.faults == {} and flown.is_down and script.meeting(flown.records)[0].min() > 0.15


def test_it_waits_for_its_drop_if_there_is_no_other(model):
    plank = {"type": "box", "size": [1.5, 1.5, 0.1]}
    script = Script(lambda script, t: np.array([0 if t < 10 else 4, 0, 0.05]), [1.6, 0, 0.05], 0.5, plank)
    arena = {"min": [-0.5, -0.5, 0.3], "max": [0.5, 0.5, 1.8]}
    flown = fly_among(model, [script], task=HOVER | {"duration": 3}, arena=arena)
    assert flown.faults == {} and flown.is_down and flown.during(Phase.TOUCHDOWN)["t"][0] > script.began + 11


def test_one_that_is_too_fast_is_named_and_the_drone_lands(model):
    script = towards([1, 1, 1], [-2, 1, 1], 1.0)
    flown = fly_among(model, [script], listed=[script.config(speed=0.5, name="wand")], task=HOVER)
    assert flown.faults == {"obstacle_moved": "wand moved faster than its speed of 0.5 m/s"} and flown.is_down
    doubted = flown.records[np.nan_to_num(flown.records["broken"]).astype(int) & Assumption.OBSTACLES != 0]
    assert doubted["t"][0] < script.began + 0.15 and (doubted["status"] > Status.BACKUP).all()


@pytest.mark.parametrize(("seconds", "faults"), [(0.6, []), (99, ["obstacle_lost"])])
def test_one_that_is_hidden_may_be_anywhere_that_it_could_have_gone(model, seconds, faults):
    script = still(np.add(CENTRE, [0, 1.5, 0]))

    class Hiding(WrongLab):
        def read(self, time):
            reading = super().read(time)
            return reading._replace(bodies={}) if 2 < time - script.began < 2 + seconds else reading

    flown = fly_among(model, [script], backend=Hiding, controller="policy", task__duration=5)
    assert list(flown.faults) == faults and flown.is_down
    assert not (flown.records["status"] == Status.RECOVERING).any()
    late = flown.records[(flown.records["t"] > script.began + 4) & (flown.records["phase"] == Phase.DESCENT)]
    assert not faults or np.abs(columns(late, "true_v")).max() < 0.3


def test_one_that_motion_capture_placed_is_watched(model):
    pole = POLE | {"centre": [1, 0], "placed_by": ["pole", 0.0], "name": "pole"}
    script = still([1, 0, 0])

    class Nudging(WrongLab):
        def read(self, time):
            reading = super().read(time)
            seen = {key: pose._replace(position=(0.9, 0, 0)) for key, pose in reading.bodies.items()}
            return reading._replace(bodies=seen) if time > script.began + 1 else reading

    flown = fly_among(model, [script], backend=Nudging, listed=[pole], task=HOVER)
    assert flown.faults["obstacle_moved"].startswith("pole has been moved") and flown.is_down


@counts(1, 100)
def test_no_sound_obstacle_raises_an_alarm_in_the_rough_lab(count):
    gate = {"type": "gate", "centre": [1.5, 1.5, 1], "size": [0.5, 0.5], "placed_by": ["gate", 0.3]}
    for seed in range(count):
        script, settings = crossing(seed)
        script.shape = {"type": "box", "size": [0.3, 0.2, 0.4]}
        flown = fly_among(
            model_in("rough"), [script], listed=[script.config(), gate], sim__lab="rough", **settings
        )
        assert flown.faults == {} and not flown.records["violation"].any(), (seed, flown.faults)


def test_to_be_hit_at_rest_is_a_contact_and_no_violation(model):
    script = Script(lambda script, t: script.drone, np.add(CENTRE, [0.5, 0, 0]), 1.5)
    flown = fly_among(model, [script], task=HOVER)
    first = flown.records[flown.records["room_clearance"] < 0][0]
    assert "touched sphere 1" in flown.faults["contact"] and first["clearance"] < 0 and not first["violation"]
    assert int(first["cause"]) & Cause.GIVING_WAY
    assert np.abs(columns(flown.records, "true_v")[flown.records["t"] > first["t"]]).max() > 1  # it is solid
