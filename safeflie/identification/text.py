"""What `identify` found, in words, for the terminal and the window."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from safeflie.identification.calibration.plan import NAMES

MOST_BREAKS = 5


def identify_rows(result: Mapping[str, Any]) -> list[tuple[str, str]]:
    rows = [("Verdict", _verdict(result))]
    rows += [("Because", reason) for reason in result["reasons"]]
    if "response" in result:
        responses = result["response"]
        lags = [each["lag"] + 2 * each["damping"] / each["frequency"] for each in responses]
        rows += [
            ("Margin at each wall", _axes(result["margin"], "cm", 100, 1)),
            ("Acceleration limit", _axes(result["acceleration"], "m/s²")),
            ("Left beside the tube", _axes(result["acceleration_left"], "m/s²")),
            ("Slew limit", _axes(result["slew"], "m/s³", 1, 0)),
            ("Yaw rate limit", f"{result['yaw_rate']:.2f} rad/s"),
            ("Usable speed", f"{_axes(result['speed'], 'm/s')}, on a horizon of {result['horizon']:g} s"),
            ("Error bound", _axes(result["bound"], "mm", 1000, 1)),
            (
                "Held-out residual",
                f"{_axes(result['residual'], 'm/s² RMS')}, from {result['seconds']:.0f} s of flight",
            ),
            ("Gain", _axes((each["gain"] for each in responses), "")),
            ("Lag", f"{_axes(lags, 'ms', 1000, 0)}, after a delay of {1000 * result['delay']:.0f} ms"),
            ("Drag", _axes((each["drag"] for each in responses), "1/s")),
            ("Bias", _axes(result["bias"], "m/s²")),
            ("Hover thrust", f"{result['hover_thrust']:.1%} of full scale"),
        ]
        if (rotation := result["markers"]["rotation"]) is not None:
            angles = "roll {:.1f}°, pitch {:.1f}°, yaw {:.1f}°".format(*np.degrees(rotation))
            rows.append(("Rigid body", f"{_axes(result['markers']['offset'], 'mm', 1000, 0)}; {angles}"))
        if shaping := result["shaping"]:
            rows.append(("Resonance", f"{shaping['frequency']:.1f} rad/s, damping {shaping['damping']:.2f}"))
        if proof := result["proof"]:
            used = f"an attack of {proof['seconds']:.0f} s used {proof['bound_use']:.0%} of this bound"
            rows.append(("Validation", used))
        for test in result["tests"]:
            rows += [
                ("Tested on", test["name"]),
                ("  residual", _axes(test["residual"], "m/s² RMS")),
                (
                    "  bound",
                    f"{'held' if test['held'] else 'DID NOT HOLD'}: used {_axes(test['bound_use'], '%', 100, 0)}",
                ),
            ]
            rows += [("  broken", _break(each)) for each in test["breaks"][:MOST_BREAKS]]
            if (more := len(test["breaks"]) - MOST_BREAKS) > 0:
                rows.append(("  broken", f"{more} more times; --json lists them"))
    rows += [("Skipped", why) for why in result["skipped"]]
    rows += [("Notice", notice) for notice in result["notices"]]
    rows.append(("Model", result["model"] or "not written"))
    if result["picture"]:
        rows.append(("Picture", result["picture"]))
    return rows


def _verdict(result: Mapping[str, Any]) -> str:
    if result["proved"]:
        return "validated: can be flown"
    if result["next"]:
        return f"not finished: `safeflie calibrate` with this model goes on to the {NAMES[result['next']]} flight"
    if result["flyable"]:
        return "can be flown in simulation; a real drone only hovers on it, until `safeflie calibrate` validates one"
    return "CANNOT BE FLOWN"


def _break(found: Mapping[str, Any]) -> str:
    cause = (
        f"after {found['after']}, which the filter would not have allowed"
        if found["after"]
        else "within the limits"
    )
    return f"at {found['t']:.1f} s, {found['bound_use']:.0%} of the bound, {cause}"


def _axes(values: Iterable[float | None], unit: str, scale: float = 1, digits: int = 2) -> str:
    texts = ["none" if value is None or value != value else f"{scale * value:.{digits}f}" for value in values]
    return ", ".join(f"{name} {text}" for name, text in zip("xyz", texts, strict=True)) + f" {unit}".rstrip()
