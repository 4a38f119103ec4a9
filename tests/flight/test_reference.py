"""Stored flights, whose readings must give their stored commands again.

A change that alters a command fails here. If it is meant to, write them anew: `python -m tests.flight.test_reference`.
"""

import os
from pathlib import Path

import pytest

from safeflie.flight.replay import replay
from safeflie.logs.reader import read_log
from tests.rough import flight

FOLDER = Path(__file__).parents[1] / "fixtures" / "reference"
PILLAR = {"type": "cylinder", "centre": [0.5, -0.45], "radius": 0.05}
FLIGHTS = {
    "policy": {"controller": "policy", "task.duration": 3},
    "rough": {
        "controller": "pid",
        "task.duration": 2,
        "obstacles": [PILLAR],
        "sim.lab": "rough",
        "sim.occlusions": 20,
    },
}


@pytest.mark.parametrize("name", FLIGHTS)
def test_a_stored_flight_gives_its_stored_commands(name):
    stored = read_log(FOLDER / f"{name}.mcap")
    again = replay(stored)
    assert again.differences.max() < 1e-4  # another processor rounds differently
    assert again.records["phase"].tolist() == stored.records["phase"].tolist()
    assert stored.summary["task_statuses"]["corrected"] > 10


if __name__ == "__main__":
    os.chdir(FOLDER)  # a log holds its own path
    for name, settings in FLIGHTS.items():
        (path := Path(f"{name}.mcap")).unlink(missing_ok=True)
        print(name, flight(None, path, **settings)[0]["outcome"])
