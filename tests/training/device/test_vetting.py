"""New weights are judged for the drone as it really is, and the shipped policy does not feed its own caution."""

import numpy as np

from safeflie.controllers.lqr import lqr_law
from safeflie.controllers.policy import SHIPPED_POLICY, Policy, PolicyInfo, load_policy
from safeflie.core.config import load_config
from safeflie.core.records.fields import Phase, columns
from safeflie.core.records.metrics import tracking_metrics
from safeflie.tasks.task import task_for
from safeflie.training.device.vetting import Vetting
from tests.flight.wrong_lab import Wrongs, fly_wrong

CIRCLE = {"arena.min": [-2, -2, 0.3], "arena.max": [2, 2, 2], "task.type": "circle", "task.duration": 12}


def test_weights_pass_that_undo_the_real_drones_error_but_not_those_that_double_it(model):
    def pushing(by):  # the LQR settles 1 cm aside for each 0.1 m/s²
        return Policy([(lqr_law(model), np.array([by, 0, 0]))], PolicyInfo(rate=50, limits=(1, 1, 1)))

    config = load_config(settings=["task.type=hover", "task.duration=3"])
    vetting = Vetting(config, model, task_for(config))
    assert vetting.passes(pushing(0)) and not vetting.passes(pushing(-0.3))
    vetting.compare(pushing(0), np.tile([0.03, 0, 0], (75, 1)), best=True)
    assert not vetting.passes(pushing(0.3)) and vetting.passes(pushing(-0.3))


def test_after_caution_the_shipped_policy_gets_back_to_the_reference_and_stays(model):
    gust, policy = Wrongs(gust=(3, 0, 0), gust_time=0.3, strike=(Phase.TASK, 3)), load_policy(SHIPPED_POLICY)
    flown = fly_wrong(model, gust, policy.controller(model), **CIRCLE)
    task = flown.during(Phase.TASK)
    after = task[task["task_t"] > 8]
    assert task["caution"].any() and len(after) > 150 and not after["caution"].any()
    assert tracking_metrics(columns(after, "true_"), columns(after, "ref_"))["rmse"] < 0.015
