"""New weights are judged for the drone as it really is, and the shipped policy does not feed its own caution."""

import numpy as np

from safeflie.controllers.lqr import lqr_law
from safeflie.controllers.policy import SHIPPED_POLICY, Policy, PolicyInfo, load_policy
from safeflie.core.config import load_config
from safeflie.identification.simulator.model import model_for
from safeflie.tasks.task import task_for
from safeflie.training.device.vetting import Vetting
from safeflie.training.evaluation import evaluate

DRIFTED = ["sim.mass_error=0.05", "sim.motor_lag=0.13", "sim.latency=0.03", "mocap.latency=0.014"]
ROOMY = ["arena.min=[-1.6,-1.2,0.2]", "arena.max=[1.6,0.8,1.6]"]


def test_weights_pass_that_undo_the_real_drones_error_but_not_those_that_double_it(model):
    def pushing(by):  # the LQR settles 1 cm aside for each 0.1 m/s²
        return Policy([(lqr_law(model), np.array([by, 0, 0]))], PolicyInfo(rate=50, limits=(1, 1, 1)))

    config = load_config(settings=["task.type=hover", "task.duration=3"])
    vetting = Vetting(config, model, task_for(config))
    assert vetting.passes(pushing(0)) and not vetting.passes(pushing(-0.3))
    vetting.compare(pushing(0), np.tile([0.03, 0, 0], (75, 1)), best=True)
    assert not vetting.passes(pushing(0.3)) and vetting.passes(pushing(-0.3))


def test_after_caution_the_shipped_policy_gets_back_to_the_reference_and_stays():
    model = model_for(load_config(settings=["sim.lab=ideal"]))
    config = load_config(settings=["sim.lab=ideal", *ROOMY, *DRIFTED, "task.duration=12"], seed=2)
    flight = evaluate(config, model, load_policy(SHIPPED_POLICY))
    assert 0 < flight["steps_cautious"] < 75 and flight["rmse"] < 0.012
