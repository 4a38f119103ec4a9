import numpy as np
import pytest

from safeflie.core.config import load_config, override, to_plain
from safeflie.core.errors import InputError
from safeflie.core.geometry.solids import separation
from tests.fields import distance, least_distance, random_field

LOW, HIGH = (-2, -2, 0), (2, 2, 2)
FIELD = random_field(np.random.default_rng(3), LOW, HIGH, 31, (0, 0, 1))
FIELD.append({"type": "wall", "point": [1, 1, 0], "normal": [-1, -2, 0.5]})
POINTS = np.random.default_rng(0).uniform(LOW, HIGH, (300, 3))


def among(*field):
    return load_config(
        arena={"min": [-9] * 3, "max": [9] * 3}, obstacles=field, drone_radius=0.05
    ).free_space()


def test_clearances_agree_with_an_independent_computation():
    assert len({each["type"] for each in FIELD}) == 5
    for obstacle in FIELD:
        expected, found = distance(obstacle, POINTS), among(obstacle).clearance(POINTS) + 0.05
        np.testing.assert_allclose(np.maximum(found, 0), np.maximum(expected, 0), atol=1e-12)
    assert np.isnan(among(*FIELD).clearance([np.nan, 0, 0]))


def test_the_distance_of_a_box_is_convex_cautious_and_ordered_as_the_proof_needs():
    rng = np.random.default_rng(1)
    for solid in among(*FIELD).space.solids:
        for point in solid["centre"] + rng.normal(0, 0.3, (10, 3)):
            spread, other, shift = rng.uniform(0, 0.1, 3), rng.normal(point, 0.3), rng.uniform(-1, 1, 3)
            value, normal = separation(solid, tuple(point), tuple(spread))
            assert (
                separation(solid, tuple(other), tuple(spread))[0] >= value + (other - point) @ normal - 1e-9
            )
            for share in 0.3, 1.0:  # a smaller box inside it, and a point
                inner = point + share * shift * spread
                assert separation(solid, tuple(inner), tuple((1 - share) * spread))[0] >= value - 1e-9


def test_a_line_is_clear_if_its_points_are():
    region, answers = among(*FIELD[:12]), []
    for start, end in POINTS[:200].reshape(-1, 2, 3):
        least = least_distance(FIELD[:12], np.linspace(start, end, 2000)).min() - 0.05
        answers.append(region.is_clear(start, end))
        assert answers[-1] == (least > 0) or abs(least) < 2e-3
    assert 10 < sum(answers) < 90


def test_outlines_lie_on_their_obstacles():
    for obstacle in FIELD:
        for outline in among(obstacle).outlines():
            assert distance(obstacle, outline.edges.reshape(-1, 3)).max() < 1e-9
    (outline,) = among({"type": "box", "centre": [1, 0, 1], "size": [0.6, 0.4, 1], "yaw": 0.5}).outlines()
    x, y = outline.silhouette().T
    assert (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2 == pytest.approx(0.24)


def test_the_radius_counts_against_the_room_and_not_the_arena():
    config = load_config(arena={"min": [-1, -1, 0.5], "max": [2, 1, 1]}, room={"min": LOW, "max": HIGH})
    np.testing.assert_allclose(config.room_space().bounds, [[-1.93, 1.93], [-1.93, 1.93], [0, 1.93]])
    np.testing.assert_allclose(config.free_space().bounds, [[-1, 1.93], [-1, 1], [0.5, 1]])


def test_motion_capture_places_and_turns_a_body():
    config = load_config(
        settings=["obstacles=[{Type: Gate, centre: {body: 01}, size: [0.4, 0.4], yaw: 0.1}]"]
    )
    assert config.tracked_bodies == ("01",) and not config.free_space(placed_only=True).obstacles
    with pytest.raises(InputError, match="only motion capture can find"):
        config.free_space()
    with pytest.raises(InputError, match="does not see '01'"):
        config.with_obstacles_placed({})
    placed = override(config.with_obstacles_placed({"01": ((1, 2, 3), 0.5)}), {"seed": 1})
    assert (placed.obstacles[0].centre, placed.obstacles[0].yaw) == ((1, 2, 3), 0.6)
    assert load_config(obstacles=to_plain(placed)["obstacles"]).obstacles == placed.obstacles


@pytest.mark.parametrize(
    ("obstacles", "message"),
    [
        ([FIELD[0]] * 33, "there are 33, and the filter takes at most 32"),
        ({"type": "sphere"}, "needs a list"),
        ([{"type": "sphere", "centre": [0, 0, 1]}], "a sphere needs radius"),
        ([{"type": "sphere", "centre": [0, 0], "radius": 1}], "needs three numbers"),
        ([{"type": "sphere", "centre": [0, 0, 1], "radius": 1, "yaw": 1}], "a sphere has no yaw"),
        ([{"type": "sphere", "center": [0, 0, 1], "radius": 1}], "did you mean 'obstacles.centre'"),
        ([{"type": "cylinder", "centre": [0, 0], "radius": -1}], "greater than 0"),
        ([{"type": "cylinder", "centre": [0, 0], "radius": 1, "z": [1, 0]}], "low end first"),
        ([{"type": "gate", "centre": [0, 0, 1], "size": [1, 1, 1]}], "a width and a height"),
        ([{"type": "wall", "point": [0, 0, 1], "normal": [0, 0, 0]}], "cannot be zero"),
    ],
)
def test_bad_obstacles_are_refused(obstacles, message):
    with pytest.raises(InputError, match=message):
        load_config(obstacles=obstacles)
