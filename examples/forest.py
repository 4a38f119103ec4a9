"""The goal task, made quicker to learn among many obstacles. forest.yaml names it."""

import math

from safeflie.tasks.goal import Goal


class Forest(Goal):
    observation = (  # the openings stand for the goal, whose own offset would draw the drone into dead ends
        {"name": "opening", "axes": "xyz", "scale": 0.15, "clip": (-2, 2)},
        {"name": "opening", "nearest": (1, 2), "scale": (0.7, 0.7, 0.5, 1)},
        *(term for term in Goal.observation if term.get("name") != "position_error"),
    )

    def reward(self, obs):
        """Each step costs 0.5, and less over the last 25 cm: or exploration's noise would do the arriving."""
        return super().reward(obs) - 2 * min(math.dist(obs.position, self.goal), 0.25)
