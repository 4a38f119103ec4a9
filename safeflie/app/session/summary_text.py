"""A flight's summary in words, for the terminal and the window."""

import math
from collections.abc import Mapping
from typing import Any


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
    if math.isfinite(use := result["bound_use"]):
        verdict = "held" if use <= 1 else f"BROKEN at {result['steps_beyond_bound']} steps"
        rows += [
            ("Nearest wall", f"{100 * result['min_clearance']:.1f} cm"),
            ("Error bound", f"{verdict}: the largest error in the arena was {use:.0%} of it"),
        ]
    rows.append(("Filter", ", ".join(f"{count} {name}" for name, count in result["statuses"].items())))
    if result["log"]:
        rows.append(("Log", result["log"]))
    if result.get("guardian_log"):
        rows.append(("Guardian's log", str(result["guardian_log"])))
    return rows
