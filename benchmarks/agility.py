"""How little the tube filter gets in the way, at M = 1 and M = 10: whole flights in pybullet, on the true state."""

import _tools
import numpy as np

from safeflie.core.records.fields import columns
from safeflie.core.records.status import Status
from tests.rough import flight, task_of

ROOMY = {"arena": {"min": [-2.5, -2.5, 0.3], "max": [2.5, 2.5, 1.7]}}
RAISED = {"limits": {"tilt": 0.7, "speed": 3.4}}
STIFF = {"controller": "pid", "pid": {"kp": 16, "kd": 5}}
PILLAR = {"type": "cylinder", "centre": [0.6, 0], "radius": 0.15}


class Pd:
    """Aimed at a fixed point."""

    def __init__(self, *goal):
        self.goal = np.array(goal)

    def reset(self):
        pass

    def propose(self, situation, count):
        position, velocity = situation.state[:, :2].T
        return np.tile(6 * (self.goal - position) - 4 * velocity, (count, 1))


def circle(radius, acceleration):
    period = 2 * np.pi * np.sqrt(radius / acceleration)
    return {"task": {"type": "circle", "size": radius, "period": period, "ramp": 6, "duration": 20}}


def compare(name, measure, pilot=None, after=0.0, **settings):
    flights = [flight(pilot, filter__lookahead=lookahead, **settings) for lookahead in (1, 10)]
    assert all((summary["outcome"], summary["violations"]) == ("completed", 0) for summary, _ in flights)
    _tools.row(name, *(float(measure(task_of(records, after))) for _, records in flights))


def rmse(task):
    return 100 * np.sqrt(np.mean(np.sum((columns(task, "true_") - columns(task, "ref_")) ** 2, axis=1)))


def passed(task):
    return 100 * np.mean(task["status"] == Status.PASSED)


def through_gate(task):
    return np.linalg.norm(columns(task, "true_v")[np.argmin(np.abs(task["true_x"] - 0.6))])


if __name__ == "__main__":
    _tools.header("", "M = 1", "M = 10")
    compare(
        "LQR on a circle of 4.2 m/s² at 2.3 m/s: RMSE, cm",
        rmse,
        after=8,
        **ROOMY,
        **RAISED,
        **circle(1.26, 4.2),
    )
    compare(
        "Stiff PID on a circle at the input limit: RMSE, cm",
        rmse,
        after=8,
        **ROOMY,
        **STIFF,
        **circle(0.8, 3.075),
    )
    for size in 0.72, 0.75:
        compare(f"LQR on a figure-eight of {size} m: ticks passed, %", passed, task={"size": size, "ramp": 5})
    compare("LQR on a circle far from walls: ticks passed, %", passed, **ROOMY, **circle(0.8, 2.5))

    hover = {"task": {"type": "hover", "centre": [-1, 0.05, 1], "duration": 8}}
    for obstacle in (
        PILLAR | {"centre": [0.6, 0.05]},
        {"type": "sphere", "centre": [0.6, 0.05, 1], "radius": 0.2},
        {"type": "box", "centre": [0.8, 0, 1], "size": [0.4, 2, 2], "yaw": 0.6},
        {"type": "wall", "point": [0.6, 0, 0], "normal": [-1, -1, 0]},
    ):
        name = f"A PD aimed into a {obstacle['type']} settles from it, cm"
        settled = lambda task: 100 * task["clearance"].mean()  # noqa: E731
        compare(name, settled, Pd(0.7, 0.05, 1), 6, obstacles=[obstacle], **ROOMY, **hover)
    arrival = lambda task: task["task_t"][np.flatnonzero(np.abs(task["true_x"] - 1.8) > 0.05)[-1]]  # noqa: E731
    name = "A PD aimed past a pillar, 5 cm off its centre, arrives after, s"
    compare(name, arrival, Pd(1.8, 0.05, 1), obstacles=[PILLAR], **ROOMY, **hover)
    gate = {"type": "gate", "centre": [0.6, 0.05, 1], "size": [0.4, 0.4]}
    compare(
        "Speed through a 40 cm gate, m/s", through_gate, Pd(2.3, 0.05, 1), obstacles=[gate], **ROOMY, **hover
    )
