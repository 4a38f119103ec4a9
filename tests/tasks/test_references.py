import numpy as np
import pytest

from safeflie.core.config import load_config
from safeflie.tasks.references import Line, Ramped, Stops
from safeflie.tasks.task import make_task


def task(*settings):
    config = load_config(settings=settings)
    return make_task(config.task, config.arena)


REFERENCES = {
    "eight": task().reference,
    "ramped": Ramped(task("task.type=circle").reference, (0.1, 0.2, 0.3), 2.0),
    "stops": Stops.through([[0, 0, 1], [1, 2, 1], [1, 2, 1], [0, 0, 2]], 1.0, 1.0),
    "line": Line((0, 0, 1), (0, 0, -0.2)),
}


@pytest.mark.parametrize("name", REFERENCES)
def test_velocity_and_acceleration_are_the_derivatives(name):
    times = np.linspace(0.013, 12, 400)
    before, now, after = (REFERENCES[name].sample(times + shift) for shift in (-1e-6, 0, 1e-6))
    np.testing.assert_allclose((after - before)[:, :2] / 2e-6, now[:, 1:], atol=1e-5)


def test_the_default_task_is_the_papers_figure_eight():
    t = np.linspace(0, 5, 50)
    w = 2 * np.pi / 5
    expected = np.stack(
        [np.sin(w * t), -0.25 - 0.25 * np.sin(2 * w * t), 0.75 + 0.25 * np.sin(2 * w * t)], axis=1
    )
    np.testing.assert_allclose(task().reference.sample(t)[:, 0], expected, atol=1e-12)


def test_a_circle_takes_a_centre_a_size_and_a_period():
    circle = task("task.type=Circle", "task.centre=[1, 2, 3]", "task.size=0.5", "task.period=4").reference
    np.testing.assert_allclose(
        circle.sample(np.array([0, 1.0]))[:, 0], [[1.5, 2, 3], [1, 2.5, 3]], atol=1e-12
    )


def test_moves_keep_to_their_speed_and_acceleration():
    samples = Stops.through([[0, 0, 0], [3, 4, 0], [3, 4, 0.1]], 0.6, 0.5).sample(np.linspace(0, 20, 4000))
    _, speed, acceleration = np.linalg.norm(samples, axis=2).max(axis=0)
    assert speed == pytest.approx(0.6, rel=0.01)
    assert acceleration == pytest.approx(0.5, rel=0.01)
    np.testing.assert_allclose(samples[-1, 0], [3, 4, 0.1])
