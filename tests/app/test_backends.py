"""One contract for the built-in simulator and a user's. tests/hardware holds the real drone's backend to it."""

from contextlib import closing
from pathlib import Path

import pytest

import safeflie
from safeflie.app.session.backends import open_backend
from safeflie.core.drone.backend import Command
from safeflie.flight.replay import replay

EXAMPLE = f"{Path(__file__).parents[2]}/examples/my_backend.py:PointMass"


@pytest.mark.parametrize("name", ["sim", EXAMPLE])
def test_signs_and_the_stop(name, model):
    with closing(open_backend(safeflie.load_config(backend=name), model)) as backend:
        backend.read(-0.1)
        start = backend.read(0.0).pose.position
        for step in range(1, 50):
            backend.send(Command(0.1 * (step > 25), 0.1 * (step > 25), 0.0, 0.8))
            pose = backend.read(0.02 * step).pose
        moved = [now - then for now, then in zip(pose.position, start, strict=True)]
        assert moved[0] > 0.01 and moved[1] < -0.01 and moved[2] > 0.1 and 0.9 < pose.time < 0.99
        backend.stop()
        for step in range(50, 200):
            backend.send(Command(0.0, 0.0, 0.0, 0.8))
            pose = backend.read(0.02 * step).pose
        assert pose.position[2] < 0.05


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
