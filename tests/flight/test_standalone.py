import numpy as np
import pytest

import safeflie
from safeflie.core.drone.airframes import AIRFRAMES
from safeflie.core.records.status import Status
from safeflie.sim.batch import BatchSim
from safeflie.sim.drone import make_drones

CONFIG = safeflie.Config()


def test_it_keeps_a_simulated_drone_inside_from_a_loop_of_ones_own(model):
    sim = BatchSim(make_drones(AIRFRAMES[CONFIG.airframe], CONFIG.sim), np.random.default_rng(0))
    sim.place([0], np.array([CONFIG.arena.centre]), np.zeros((1, 3)))
    safety, certified, seen = safeflie.SafetyFilter(model, CONFIG.arena.region), 0, 0
    for _ in range(300):
        positions, yaws, ages = sim.sense()
        safety.observe(positions[0], ages[0])
        certified += safety.certify([20, -20, 20]).certified
        seen += safety.bound_use <= 1
        assert not safety.bound_use > 1
        sim.step(np.array([safety.command(yaws[0])]), model.dt)
        assert CONFIG.arena.region.clearance(sim.drones["position"][0]) > 0
    assert certified == seen > 270  # this lab has an occlusion
    assert sim.drones["position"][0, 0] > CONFIG.arena.max[0] - safety.filter.margins[0] - 0.005


def test_misuse_is_named(model):
    safety = safeflie.SafetyFilter(model, CONFIG.arena.region)
    with pytest.raises(safeflie.InputError, match="start cannot be certified"):
        safety.observe([5, 0, 0])
    with pytest.raises(safeflie.InputError, match="call observe"):
        safety.certify([0, 0, 0])
    safety.observe(CONFIG.arena.centre)
    with pytest.raises(safeflie.InputError, match="shape"):
        safety.certify([0, 0])


def flying(model, safety):
    """A function that flies one step towards +x, and the simulated drone."""
    sim = BatchSim(make_drones(AIRFRAMES[CONFIG.airframe], CONFIG.sim), np.random.default_rng(0))
    sim.place([0], np.array([[0.0, 0.0, 1.0]]), np.zeros((1, 3)))

    def step():
        positions, yaws, ages = sim.sense()
        position, velocity = safety.observe(positions[0], ages[0])
        status = safety.certify(4 * ([2, 0, 1] - position) - 3 * velocity).status
        sim.step(np.array([safety.command(yaws[0])]), model.dt)
        return status, np.linalg.norm(position - sim.drones["position"][0])

    return step, sim.drones


def up_to(x):
    return safeflie.Region.box((-1, -1, 0.3), (x, 1, 1.7))


def test_an_assigned_region_is_kept_to(model):
    safety = safeflie.SafetyFilter(model, up_to(0.5))
    step, drones = flying(model, safety)
    for wall in 0.5, 1.0, 0.3:
        safety.region = region = up_to(wall)
        statuses = [step()[0] for _ in range(200)]
        assert safety.region is region and wall - 0.15 < drones["position"][0, 0] < wall
        assert (statuses[0] == safeflie.Status.RECOVERING) == (wall == 0.3)
        assert min(statuses[-20:]) <= safeflie.Status.CORRECTED
    for wrong, said in (up_to(-0.99), "too small"), ([[0, 1]] * 3, "must be a Region"):
        with pytest.raises(safeflie.InputError, match=said):
            safety.region = wrong
    assert safety.region is region


@pytest.mark.parametrize(("moved", "pushed"), [(0.2, 0.0), (0.0, 1.5), (0.05, -1.0), (-0.5, 0.5)])
def test_it_finds_the_drone_again_after_a_knock(model, moved, pushed):
    step, drones = flying(model, safeflie.SafetyFilter(model, up_to(0.5)))
    for _ in range(100):
        step()
    drones["position"][0, 1] += moved
    drones["velocity"][0, 1] += pushed
    statuses, errors = zip(*(step() for _ in range(200)), strict=True)
    assert max(statuses[:5]) > safeflie.Status.BACKUP
    assert max(errors[25:]) < 0.08 and max(errors[-20:]) < 0.03
    assert min(statuses[-20:]) <= safeflie.Status.CORRECTED


def among_obstacles(model, obstacle_at, seconds, own_estimate=False, target=(0, 0, 1)):
    """A PD holds the drone at `target`. Returns each step's true position, Status and obstacle's centre."""
    config = safeflie.load_config()
    safety = safeflie.SafetyFilter(model, safeflie.Region.box([-2, -2, 0.3], [2, 2, 1.8]))
    sim = BatchSim(make_drones(AIRFRAMES[config.airframe], config.sim), np.random.default_rng(0))
    sim.place([0], np.array([[0.0, 0, 1]]), np.zeros((1, 3)))
    steps = []
    for time in np.arange(0, seconds, model.dt):
        positions, yaws, ages = sim.sense()
        own = sim.drones["velocity"][0] if own_estimate else None
        position, velocity = safety.observe(positions[0], ages[0], own)
        assert own is None or np.isnan(positions[0, 0]) or (velocity == own).all()
        obstacle = obstacle_at(time)
        status = safety.certify(8 * (target - position) - 5 * velocity, [obstacle]).status
        sim.step(np.array([safety.command(yaws[0])]), model.dt)
        steps.append((sim.drones["position"][0].copy(), status, obstacle.centre))
    return map(np.array, zip(*steps, strict=True))


@pytest.mark.parametrize("own_estimate", [False, True])
@pytest.mark.parametrize("velocity", [None, (1, 0, 0)])
def test_it_gives_way_to_an_obstacle_given_at_each_call(model, velocity, own_estimate):
    def ball(time):
        return safeflie.Obstacle.sphere([time - 3, 0, 1], 0.15).moving(1.0, velocity)

    positions, statuses, centres = among_obstacles(model, ball, 6, own_estimate)
    assert np.linalg.norm(positions - centres, axis=1).min() > 0.15 + 0.07 + 0.1
    assert np.abs(positions[-1] - (0, 0, 1)).max() < 0.1 and Status.RECOVERING not in statuses


def test_an_obstacle_that_moves_with_no_speed_is_uncertified(model):
    _, statuses, _ = among_obstacles(
        model, lambda time: safeflie.Obstacle.sphere([1 + 0.1 * (time > 1), 0, 1], 0.1), 2
    )
    assert statuses[48] <= Status.BACKUP and statuses[51] == Status.UNCERTIFIED


def test_an_estimate_of_ones_own_is_kept_off_the_walls_too(model):
    far = safeflie.Obstacle.sphere([-9, 0, 1], 0.1)
    positions, statuses, _ = among_obstacles(model, lambda time: far, 8, True, (3, 3, 3))
    assert (positions.max(axis=0) < (2, 2, 1.8)).all() and (statuses <= Status.BACKUP).mean() > 0.95
