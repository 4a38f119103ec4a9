"""What passes between the flight and the learner, and what the flight refuses to fly."""

import tempfile

import numpy as np
import pytest

from safeflie.training.device.exchange import RING_ROWS, Exchange
from safeflie.training.device.explorer import Explorer


@pytest.fixture
def ends():
    with tempfile.TemporaryFile() as file:
        return Exchange(file.fileno(), 6), Exchange(file.fileno(), 6)


def test_steps_arrive_once_and_in_order_round_the_ring(ends):
    flight, learner = ends
    received = []
    for number in range(RING_ROWS + 1000):
        flight.next_step()["version"] = number
        if number % 700 == 0:
            flight.send()
            assert not flight.digested
            received += learner.receive()["version"].tolist()
            learner.mark_digested()
            assert flight.digested
    assert received == list(range(9101))


def test_weights_that_are_being_written_are_not_taken(ends):
    flight, learner = ends
    version = learner.publish(np.arange(5.0))
    assert flight.newer_weights(0)[1].tolist() == [0, 1, 2, 3, 4]
    assert flight.newer_weights(version) is None
    learner._weights[0] = 9  # the next set has begun
    assert flight.newer_weights(0) is None


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30])
def test_unfit_weights_are_not_adopted(model, bad):
    explorer = Explorer([33, 3], model, 0.8, np.random.default_rng(0))
    values = np.ones(34 * 3 + 3, np.float32)
    assert explorer.adopt(values)
    assert not explorer.adopt(values[1:])
    values[7] = bad
    assert not explorer.adopt(values)
    assert (explorer._network.weights == 1).all()
