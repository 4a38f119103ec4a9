"""The fan of rays, against the tangents of a post."""

import numpy as np
import pytest

from safeflie.controllers.openings import BERTH, RAYS, fill_opening
from safeflie.core.config import load_config


def openings(posts, target=(1.8, 0.0, 1.2), side=2):
    config = load_config(
        arena={"min": (-2, -2, 0.5), "max": (2, side, 1.5)},
        obstacles=[{"type": "cylinder", "centre": centre, "radius": 0.2} for centre in posts],
    )
    space, seen = config.free_space().space, np.empty((2, 4))
    for rank in 0, 1:
        fill_opening(space, (0.0, 0.0, 1.0), target, rank, seen[rank])
    return seen, space.drone_radius


def test_with_nothing_in_the_way_both_lead_to_the_reference():
    assert openings([(1, 0)], (0.3, -0.4, 1.2))[0] == pytest.approx(np.tile([0.3, -0.4, 0.2, 0], (2, 1)))


@pytest.mark.parametrize("aside", [-0.15, 0.15])
def test_they_are_the_first_rays_past_the_tangents_of_a_post_with_the_lesser_turn_first(aside):
    seen, radius = openings([(0.8, aside)])
    half, off = np.arcsin((0.2 + radius + BERTH) / np.hypot(0.8, aside)), np.arctan(abs(aside) / 0.8)
    turns = np.ceil(np.array([half - off, half + off]) * RAYS / np.pi) * np.pi / RAYS
    assert seen[:, 3] == pytest.approx(turns)
    assert seen[:, 1] == pytest.approx(1.5 * np.sin(turns) * np.sign(aside) * [-1, 1])


def test_a_side_that_a_wall_closes_is_not_the_first():
    assert openings([(0.8, -0.05)])[0][0, 1] > 0 > openings([(0.8, -0.05)], side=0.15)[0][0, 1]
