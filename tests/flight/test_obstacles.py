"""Every part of a flight goes round the obstacles, and none comes down on one."""

import numpy as np
import pytest

from safeflie.core.config import load_config
from safeflie.core.errors import InputError
from safeflie.core.records.fields import Phase
from safeflie.filters.choice import make_filter
from safeflie.flight.guardian import baseline_only
from safeflie.flight.missions import FlyTask
from safeflie.flight.route import Roadmap
from safeflie.flight.setup import set_up
from safeflie.flight.supervisor import ON_GROUND
from safeflie.sim.backend import SimBackend
from tests.flight.truth import heights
from tests.flight.wrong_lab import Wrongs, fly_wrong

ARENA = {"arena.min": [-1.5, -1, 0.5], "arena.max": [1.5, 1, 1.5]}
PILLAR = {"type": "cylinder", "centre": [0, 0], "radius": 0.2, "name": "the pillar"}
TABLE = {"type": "box", "centre": [1, 0, 0.25], "size": [0.8, 0.8, 0.5], "name": "the table"}
OVER_THE_TABLE = {
    **ARENA,
    "obstacles": [PILLAR, TABLE],
    "sim.start": [-1, 0, 0],
    "task.type": "hover",
    "task.centre": [1, 0, 1],
}


def assert_clear_and_down(flown):
    assert flown.config.room_space().with_floor(-1).clearance(flown.positions).min() > 0
    assert flown.is_down and flown.cut_height < 0.01


def test_it_flies_round_a_pillar_to_the_start_and_lands_beside_the_table(model):
    flown = fly_wrong(model, **OVER_THE_TABLE)
    assert flown.faults == {} and np.abs(flown.during(Phase.TRANSIT)["true_y"]).max() > 0.27
    assert flown.during(Phase.TASK)["true_x"].mean() == pytest.approx(1, abs=0.03)
    assert_clear_and_down(flown)
    assert np.nanmin((transit := flown.during(Phase.TRANSIT))["clearance"]) == pytest.approx(
        np.hypot(transit["true_x"], transit["true_y"]).min() - 0.2 - 0.07
    )


def test_it_climbs_out_from_under_a_roof_and_leaves_the_arena_to_land_if_it_must(model):
    platform = {"type": "box", "centre": [0, 0, 0.45], "size": [3.4, 2.4, 0.05]}
    flown = fly_wrong(model, **ARENA, obstacles=[platform], task__type="hover")
    assert flown.faults == {} and len(flown.during(Phase.TASK))
    assert_clear_and_down(flown)


def test_a_simulated_drone_does_not_start_inside_a_pillar(model):
    flown = fly_wrong(model, **ARENA, obstacles=[PILLAR], task__type="hover")
    assert flown.faults == {}
    assert_clear_and_down(flown)


def test_a_blind_descent_moves_off_the_table_first(model):
    flown = fly_wrong(model, Wrongs(blind=np.inf, strike=(Phase.TASK, 0.5)), **OVER_THE_TABLE)
    assert list(flown.faults) == ["pose_lost"]
    assert_clear_and_down(flown)


def test_the_guardian_moves_off_the_table_first(model):
    config = load_config(controller="lqr", **OVER_THE_TABLE)
    tick, guardian, positions = set_up(config, model).tick, set_up(baseline_only(config), model).tick, []
    lab, mission, time = SimBackend(config), FlyTask(), 0.0
    while tick.phase != Phase.TASK:
        command, row = tick.step(time := time + model.dt, lab.read(time))
        lab.send(command)
        mission.step(tick, row)
    guardian.resume(tick.flight.hand_over(time), time := time + 0.1, "silent")
    while guardian.phase not in ON_GROUND:
        positions.append((reading := lab.read(time := time + model.dt)).truth.position)
        lab.send(guardian.step(time, reading)[0])
    lab.close()
    assert (
        config.room_space().with_floor(-1).clearance(positions).min() > 0
        and heights(config, positions[-1]) < 0.01
    )


def test_a_touch_of_an_obstacle_is_a_violation_that_names_it(model):
    gust = Wrongs(gust=(6, 0, 0), gust_time=0.6, strike=(Phase.TASK, 0))
    flown = fly_wrong(model, gust, **OVER_THE_TABLE | {"task.centre": [-0.35, 0, 1]})
    assert "into the pillar" in flown.faults["violation"]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (
            {"sim.start": [-0.28, 0, 0]},
            r"cannot take off from where it stands: it is 0\.01 m from the pillar, and needs 0\.25 m",
        ),
        (
            {"task.centre": [0.25, 0, 1]},
            r"no room at the task's start: \(0\.25, 0\.00, 1\.00\) is 0\.050 m from",
        ),
        ({"obstacles": [{"type": "box", "centre": [0, 0, 1], "size": [4, 3, 1.2]}]}, "no room"),
        (
            {"obstacles": [{"type": "box", "centre": [0, 0, 1], "size": [0.1, 9, 9]}]},
            r"no way from \(-1\.00.*m wide",
        ),
    ],
)
def test_what_has_no_room_is_refused_on_the_ground_with_the_numbers(model, settings, said):
    with pytest.raises(InputError, match=said):
        fly_wrong(model, **OVER_THE_TABLE | settings)


def test_a_goal_inside_an_obstacle_is_refused(model, tmp_path):
    (path := tmp_path / "way.csv").write_text("x,y,z\n-1,0,1\n0,0,1\n")
    with pytest.raises(InputError, match=r"task's goal.*the pillar"):
        set_up(load_config(**ARENA, obstacles=[PILLAR], controller="lqr", task={"waypoints": path}), model)


def test_routes_and_drops_keep_the_filters_margins_in_random_fields(model):
    rng, found = np.random.default_rng(0), 0
    for _ in range(3):
        spheres = [
            {"type": "sphere", "centre": centre.tolist(), "radius": rng.uniform(0.05, 0.25)}
            for centre in rng.uniform([-1.5, -1, 0.3], [1.5, 1, 1.5], (20, 3))
        ]
        safety = make_filter(load_config(**ARENA, obstacles=spheres), model)
        roadmap = Roadmap(safety.region, safety)
        centres, radii = (np.array([each[key] for each in spheres]) for key in ("centre", "radius"))
        for ends in rng.uniform([-1.5, -1, 0.5], [1.5, 1, 1.5], (10, 2, 3)):
            start, end = map(roadmap.resting_point, ends)
            way, down = roadmap.route(start, end), roadmap.landing_route(end, 0.0, 0.05, 0.1)
            assert (way[0] == start).all() and (way[-1] == end).all()
            corners = np.vstack([way, down, [*down[-1, :2], 0]])
            points = np.linspace(corners[:-1], corners[1:], 200).reshape(-1, 1, 3)
            gaps = np.linalg.norm(points - centres, axis=2) - radii - safety.region.drone_radius
            assert gaps.min() > safety.obstacle_margins.min() / 2
            found += len(way) > 2
    assert found > 10
