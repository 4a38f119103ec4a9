"""Controllers that try to break the filter, and arenas to try it in. The benchmarks use them too."""

import numpy as np

from safeflie.app.session.flying import fly
from safeflie.controllers.choice import Choice
from safeflie.core.config import load_config
from safeflie.core.records.fields import RECORD, Phase
from safeflie.flight.setup import set_up
from safeflie.identification.simulator.model import model_for

ARENAS = {
    "default": {},
    "tight": {"arena.min": [-0.1, -0.1, 0.9], "arena.max": [0.1, 0.1, 1.1]},
    "large": {"arena.min": [-3, -2, 0.3], "arena.max": [3, 2, 3.3]},
}
# That the simulated drone's model allows for. In a good lab, unequal motors and gusts take the rest of its reserve.
MASS_ERRORS = {"ideal": 0.08, "good": 0.05}


class Rough:
    """Full throttle at a corner that changes (ram), quick reversals (bang-bang), or white noise (random)."""

    def __init__(self, kind, seed=0):
        self.kind, self.rng = kind, np.random.default_rng(seed)
        self.push = np.full(3, 20.0)

    def reset(self):
        pass

    def propose(self, situation, count):
        if self.kind == "random":
            return self.rng.normal(0, 3, (count, 3))
        chance = {"wall": 0, "ram": 0.005, "bang-bang": 0.12}[self.kind]
        self.push = np.where(self.rng.random(3) < chance, -self.push, self.push)
        return np.tile(self.push, (count, 1))


def flight(pilot=None, log=None, **settings):
    """Fly in pybullet and return the summary and the records. Write the dots in keys as double underscores."""
    config = load_config(
        **{"controller": "lqr", **{key.replace("__", "."): value for key, value in settings.items()}}
    )
    rows = []
    setup = set_up(config, model_for(config), pilot and Choice(pilot))
    result = fly(setup, log, on_row=[rows.append])
    return result, np.array(rows).view(RECORD)[:, 0]


def task_of(records, after=0.0):
    return records[(records["phase"] == Phase.TASK) & (records["task_t"] >= after)]
