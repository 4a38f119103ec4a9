import multiprocessing

import numpy as np
import pytest

from safeflie.core.drone.backend import MOTORS_OFF, Command
from safeflie.runtime.channel import Bell, Channel

STEP = np.dtype([("number", "i8")])


@pytest.fixture
def ends():
    channel = Channel()
    yield channel, Channel(channel.descriptor)
    channel.close()


def test_only_the_newest_value_is_kept_and_a_torn_one_is_never_read(ends):
    writer, reader = (end.latest(MOTORS_OFF) for end in ends)
    assert reader.get() is MOTORS_OFF
    for thrust in 0.1, 0.2:
        writer.put(Command(0, 0, 0, thrust))
    assert reader.get().thrust == 0.2
    writer.put(Command(0, 0, 0, 0.3))
    writer._memory[20] ^= 0xFF
    assert reader.get().thrust == 0.2


def test_a_reader_that_falls_behind_gets_the_newest_records_in_order(ends):
    writer, reader = (end.ring(STEP, 128) for end in ends)
    writer.send(*np.arange(1000).view(STEP))
    assert reader.receive()["number"].tolist() == list(range(874, 1000))
    assert (len(reader.receive()), reader.newest["number"]) == (0, 999)


def test_ringing_never_blocks():
    bell = Bell()
    for _ in range(70_000):  # more than a pipe holds
        bell.ring()
    bell.wait(1e6)


def test_a_child_process_writes_to_the_same_memory(ends):
    child = multiprocessing.get_context("spawn").Process(
        target=exec, args=("channel.latest('').put('hello')", {"channel": ends[0]})
    )
    greeting = ends[0].latest("")
    child.start()
    child.join()
    assert greeting.get() == "hello"
