"""Draws the picture in guarantee.md from a plan of the real filter: `python docs/tube_picture.py`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import safeflie
from safeflie.filters.tube.records import PLACE

WALL = 0.3  # m

if __name__ == "__main__":
    region = safeflie.Region.box([-1, -1, 0], [WALL, 1, 2])
    safety = safeflie.SafetyFilter(
        safeflie.model_for(safeflie.Config()), region, safeflie.FilterConfig(lookahead=1)
    )
    flown, cause = [], 0
    safety.start([-0.1, 0, 1])
    while not cause & safeflie.Cause.WALL:
        flown.append(safety.observe(safety.estimator.states[0, :, 0])[0][0])
        states = safety.estimator.states.copy()
        safety.certify([1, 0, 0])
        cause = safety.filter.causes[0]
    plan, dt = safety.filter.planned_path(states)[0, :, 0], safety.filter.model.dt
    half = np.append(0, WALL - safety.filter.core.limits["high"][0, PLACE, 0, : len(plan) - 1])
    ahead, past = np.arange(len(plan)) * dt, np.arange(1 - len(flown), 1) * dt

    figure = Figure((7, 2.8), dpi=130, layout="constrained")
    axes = figure.subplots()
    axes.axhspan(WALL, 1, color="0.85")
    axes.fill_between(ahead, plan - half, plan + half, color="#0072b2", alpha=0.25, linewidth=0)
    axes.plot(past, flown, "k", ahead, plan, "#0072b2", 0, plan[0], "ko")
    labels = {
        "wall": (past[0], WALL + 0.015),
        "flown so far": (past[len(past) // 3], flown[len(past) // 3] + 0.06),
        "now: only the plan's first input is flown": (0.04, plan[0] - 0.025),
        "the tube touches the wall, and no more": (ahead[plan.argmax()] - 0.35, WALL + 0.015),
        "the plan ends at rest": (ahead[-1] - 0.42, plan[-1] - half[-1] - 0.04),
    }
    for text, place in labels.items():
        axes.annotate(text, place)
    axes.set(xlabel="seconds from now", ylabel="position, m", ylim=(-0.12, WALL + 0.06))
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(Path(__file__).parent / "images" / "tube.png")
