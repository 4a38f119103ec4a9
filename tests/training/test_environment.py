"""The modifications, on a plant simple enough to follow by hand."""

import numpy as np
import pytest

from safeflie.core.errors import InputError
from safeflie.training.environment import Modifications, SafeEnvironment, certified_start
from tests.training.toy import Line


def make(count=4, **chosen):
    return SafeEnvironment(Line(count), Modifications(**chosen), np.random.default_rng(0))


def ram(environment, steps=200):
    for _ in range(steps):
        environment.step(np.ones((environment.plants.count, 1)))
    return environment.take_tally()


def test_filtered_actions_and_safe_resets_together_leave_no_violation():
    tally = ram(make())
    assert (tally.steps, tally.violations) == (800, 0)
    assert tally.rejected_starts > 0
    assert len(tally.returns) == tally.resets - 4 == 4 * 200 // Line.LENGTH


@pytest.mark.parametrize("without", ["filter_actions", "safe_reset"])
def test_without_either_there_are_violations(without):
    assert ram(make(**{without: False})).violations > 0


@pytest.mark.parametrize("filtered", [True, False])
def test_the_penalties_are_those_of_the_paper(filtered):
    environment = make(1, filter_actions=filtered, correction_penalty=3.0, violation_penalty=0.7)
    environment.plants.start(0, 0.95)
    step = environment.step(np.ones((1, 1)))
    reached = 1.0 if filtered else 1.15
    correction = (1 - 0.25) / 2  # a quarter of the action reaches the wall, and the range is 2
    assert step.observations[0, 0] == pytest.approx(reached)
    assert step.rewards[0] == pytest.approx(
        1 - (reached - Line.GOAL) ** 2 - 3 * correction**2 - 0.7 * (not filtered)
    )


def test_a_step_that_ends_an_episode_reports_where_it_led_and_not_the_new_start():
    environment = make(1)
    for _ in range(Line.LENGTH):
        step = environment.step(np.ones((1, 1)))
    assert step.truncated[0]
    assert step.observations[0, 0] == pytest.approx(1.0)
    assert environment.observations[0, 0] < 1


def test_a_hopeless_start_set_is_refused():
    with pytest.raises(InputError, match="certify none"):
        certified_start(lambda: 0, lambda _: False)
