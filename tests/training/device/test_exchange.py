"""What passes between the flight and the learner, and what the flight refuses to fly."""

import numpy as np
import pytest

from safeflie.runtime.channel import Channel
from safeflie.training.device.exchange import RING_ROWS, Exchange, Weights


@pytest.fixture
def ends():
    channel = Channel()
    yield Exchange(channel, 6), Exchange(Channel(channel.descriptor), 6)
    channel.close()


def test_steps_arrive_once_and_in_order_round_the_ring(ends):
    flight, learner = ends
    received = []
    for number in range(RING_ROWS + 1000):
        flight.steps.blank()["version"] = number
        if number % 700 == 0:
            flight.steps.send()
            assert not flight.digested
            received += learner.steps.receive()["version"].tolist()
            learner.mark_digested()
            assert flight.digested
    assert received == list(range(9101))


def test_each_set_of_weights_is_taken_once(ends):
    flight, learner = ends
    version = learner.publish([], np.arange(3.0))
    assert flight.newer_weights(0).noise.tolist() == [0, 1, 2]
    assert flight.newer_weights(version) is None
    assert learner.publish([], np.arange(3.0)) == flight.newer_weights(version).version == version + 1


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30])
def test_unfit_weights_are_known(bad):
    layers = [(np.ones((5, 33)), np.ones(5)), (np.ones((3, 5)), np.ones(3))]
    assert Weights(1, layers, np.ones(3)).fit_to_fly
    assert not Weights(1, layers[1:], np.ones(3)).fit_to_fly
    assert not Weights(1, layers[:1], np.ones(3)).fit_to_fly
    layers[0][0][2, 7] = bad
    assert not Weights(1, layers, np.ones(3)).fit_to_fly
