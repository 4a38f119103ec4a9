"""One contract for the built-in simulator, a user's, and a real drone through cflib."""

from contextlib import closing
from itertools import count, islice
from pathlib import Path

import numpy as np
import pytest

import safeflie
from safeflie.app.session.backends import open_backend
from safeflie.core.drone.backend import MOTORS_OFF, Command
from safeflie.core.geometry.rotations import yaw_of
from safeflie.flight.replay import replay

EXAMPLE = f"{Path(__file__).parents[2]}/examples/my_backend.py:PointMass"


@pytest.fixture(params=["sim", EXAMPLE, "cflib"], ids=["sim", "user's", "cflib"])
def drone(request, model, make_bench):
    """A backend, and a function that sends it one command for some seconds and returns the last pose."""
    bench = make_bench() if request.param == "cflib" else None
    config = bench.config if bench else safeflie.load_config(backend=request.param)
    with closing(open_backend(config, model)) as backend:
        if bench:
            backend.arm()
        times = iter(lambda: bench.wait(0.02) or bench.now, None) if bench else count(-0.1, 0.02)

        def hold(command, seconds):
            for now in islice(times, round(50 * seconds)):
                pose = backend.read(now).pose
                backend.send(command)
            assert 0 <= now - pose.time + 1e-9 < 0.03
            return pose

        yield backend, hold


def test_signs_and_the_stop(drone):
    backend, hold = drone
    start = hold(MOTORS_OFF, 0.12)
    hold(Command(0.0, 0.0, 0.0, 0.8), 0.5)
    forward, left, up = np.subtract(hold(Command(0.1, 0.1, 0.0, 0.8), 0.5).position, start.position)
    assert forward > 0.01 and left < -0.01 and up > 0.1
    backend.stop()
    assert hold(Command(0.0, 0.0, 0.0, 0.8), 3).position[2] < 0.1


@pytest.mark.parametrize("drone", ["sim", "cflib"], indirect=True)
def test_a_positive_yaw_rate_turns_the_nose_to_the_left(drone):
    backend, hold = drone
    hold(Command(0.0, 0.0, 0.0, 0.7), 0.5)
    assert yaw_of(*hold(Command(0.0, 0.0, 1.0, 0.7), 1).orientation) == pytest.approx(0.85, abs=0.15)
    backend.stop()


def test_a_user_s_simulator_flies_by_name_and_replays_without_its_file(tmp_path):
    (copy := tmp_path / "mine.py").write_text(Path(EXAMPLE.partition(":")[0]).read_text())
    (tmp_path / "lab.yaml").write_text("backend: mine.py:PointMass\ntask: {duration: 3}\n")
    result = safeflie.fly(safeflie.load_config(tmp_path / "lab.yaml"), tmp_path / "flight.mcap")
    assert (result["outcome"], result["violations"]) == ("completed", 0)
    assert "not calibrated" in result["notices"][-1]
    copy.unlink()
    assert replay(safeflie.read_log(tmp_path / "flight.mcap")).reproduced


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("class Mine: pass", "never drive a real drone"),
        ("class Mine:\n simulated = True\n read = send = print", "lacks stop, close"),
        ("class Mine:\n simulated = True\n read = send = stop = close = print", "could not be made"),
    ],
)
def test_what_is_no_simulator_is_refused(tmp_path, source, said):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(safeflie.InputError, match=said):
        safeflie.fly(safeflie.load_config(backend=f"{tmp_path}/mine.py:Mine"), tmp_path / "flight.mcap")
    assert not (tmp_path / "flight.mcap").exists()
