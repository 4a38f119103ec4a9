"""A flight's summary in words, for the terminal and the window."""

import math
from collections.abc import Mapping
from typing import Any

_CAUSES = {
    "acceleration": "the acceleration limit, which limits.tilt sets",
    "slew": "the slew limit",
    "speed": "limits.speed",
    "wall": "walls",
    "obstacle": "obstacles",
    "horizon": "filter.horizon",
    "smoothing": "filter.smoothing",
    "user_filter": "your filter",
    "caution": "caution",
    "braking": "gaps in the poses",
}
_BROKEN = {
    "pose": "missing poses",
    "timing": "late ticks or radio",
    "innovation": "the position error",
    "speed": "the velocity error",
    "noise": "noisy poses",
    "bias": "the steady error",
    "limits": "being at a limit",
}


def summary_rows(result: Mapping[str, Any]) -> list[tuple[str, str]]:
    rows = [("Outcome", result["outcome"]), *(("Fault", fault) for fault in result["faults"])]
    rows.append(("Violations", f"{result['violations']} in {result['steps']:,} steps"))
    if result["task_steps"]:
        rows += [
            ("RMSE", f"{100 * result['rmse']:.1f} cm"),
            ("Return", f"{result['return']:.1f} of {result['task_steps']}"),
            ("Rate of change of inputs", f"{result['input_rate_norm']:.1f} m/s³"),
            (
                "Corrections",
                f"norm {result['correction_norm']:.2f}, largest {result['correction_max']:.2f} m/s²",
            ),
        ]
    if "gates" in result:
        lap = f", in {result['lap_time']:.2f} s" if math.isfinite(result["lap_time"]) else ""
        rows.append(("Gates passed", f"{result['gates_passed']} of {result['gates']}{lap}"))
    if "arrived" in result:
        rows.append(
            ("Goal", f"reached in {result['arrival_time']:.2f} s" if result["arrived"] else "not reached")
        )
    if "task_return" in result:
        rows.append(("Task's own return", f"{result['task_return']:.4g}"))
    if causes := result.get("causes"):
        ranked = sorted(causes, key=causes.get, reverse=True)
        rows.append(("Caused by", ", ".join(f"{_CAUSES[name]} ({causes[name]:,})" for name in ranked)))
    if math.isfinite(result["min_clearance"]):
        rows.append(("Least clearance", f"{100 * result['min_clearance']:.1f} cm"))
    if math.isfinite(use := result["bound_use"]):
        verdict = f"BROKEN at {beyond} steps" if (beyond := result["steps_beyond_bound"]) else "held"
        rows.append(("Error bound", f"{verdict}: the largest error in flight was {use:.0%} of it"))
    if broken := result.get("broken"):
        rows.append(
            ("Not certified for", ", ".join(f"{_BROKEN[name]} ({count:,})" for name, count in broken.items()))
        )
    if result.get("steps_cautious"):
        rows.append(("Caution", f"{result['steps_cautious']:,} steps on half the authority"))
    task = result.get("task_statuses", {})
    rest = {name: count - task.get(name, 0) for name, count in result["statuses"].items()}
    for title, statuses in (
        ("Filter in the task", task),
        ("Take-off and landing" if any(task.values()) else "Filter", rest),
    ):
        if any(statuses.values()):
            rows.append((title, ", ".join(f"{count:,} {name}" for name, count in statuses.items() if count)))
    if result["log"]:
        rows.append(("Log", result["log"]))
    if result.get("guardian_log"):
        rows.append(("Guardian's log", str(result["guardian_log"])))
    return rows
