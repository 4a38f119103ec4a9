"""The rate of change of inputs of an aggressive tracker on the figure-eight, over laps 2 to 6, for 3 seeds."""

import numpy as np

from safeflie.app.session.flying import fly
from safeflie.core.config import load_config
from safeflie.core.records.fields import RECORD
from safeflie.core.records.summary import summarise

TRACKER = ["controller=pid", "pid.kp=16", "pid.kd=5"]
VARIANTS = {
    "one-step, no slew limit (the papers')": ["filter.objective=one-step", "filter.slew=.inf"],
    "M = 1": ["filter.lookahead=1"],
    "M = 2": ["filter.lookahead=2"],
    "M = 5": ["filter.lookahead=5"],
    "M = 10": [],
    "M = 10, the papers' cost": ["filter.decay=0.85", "filter.smoothing=0"],
    "M = 10, looking along the plan": ["filter.predict=plan"],
    "M = 10, smoothing 1": ["filter.smoothing=1"],
    "regularised, M = 10": ["filter.objective=regularised"],
}


def laps(settings, seed):
    config, rows = load_config(settings=settings, seed=seed), []
    fly(config, on_row=[rows.append])
    records = np.array(rows).view(RECORD)[:, 0]
    result = summarise(records[records["task_t"] >= 5], 1 / config.rate)
    return result["input_rate_norm"], 100 * result["rmse"], result["violations"]


if __name__ == "__main__":
    print(f"{'':<40}{'rate of change':>15}{'RMSE, cm':>10}{'violations':>12}")
    for name, settings in VARIANTS.items():
        rate, rmse, violations = np.mean([laps(TRACKER + settings, seed) for seed in range(3)], axis=0)
        print(f"{name:<40}{rate:>15.0f}{rmse:>10.2f}{violations:>12.0f}")
