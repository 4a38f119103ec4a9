"""From a study's results to its tables: medians, with the spread over seeds or starts."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.errors import InputError, nearest
from safeflie.core.files.documents import replace_atomically
from safeflie.core.files.tables import spreadsheet_text
from safeflie.core.paper.latex import Cell, tabular
from safeflie.core.paper.layout import Layout
from safeflie.core.records.outcome import Outcome
from safeflie.studies.study import Groups, Metrics, Result, behind

_VIOLATIONS = ("violations", "wall_violations")
_WHERE_MEASURED = ("wall_chatter", "wall_input_rate", "steps_per_second")
_OF_TRAINING = ("steps_to_converge", "converged", "training_violations", "training_seconds")
TITLES = {
    "input_rate_norm": "rate of change",
    "correction_norm": "magnitude of corrections",
    "correction_max": "maximum correction",
    "rmse": "RMSE [m]",
    "wall_chatter": "peak to peak [m]",
    "wall_input_rate": "rate at the wall",
    "steps_per_second": "steps a second",
    "steps_to_converge": "steps to converge",
    "training_violations": "violations in training",
}


def shown_metrics(name: str, rows: Sequence[dict[str, Any]], chosen: Sequence[str] = ()) -> list[str]:
    """What the tables and the chart of a study show."""
    measured = list(dict.fromkeys(metric for row in rows for metric in row["counts"]))
    for metric in chosen if rows else ():
        if metric not in measured:
            raise InputError(
                f"--metrics: no run has '{metric}' (did you mean '{nearest(metric, measured)}'?); "
                f"there are {', '.join(measured)}"
            )
    if chosen:
        return list(dict.fromkeys(chosen))
    if "training_violations" in measured:
        usual = ["return", "rmse", "steps_to_converge", "training_violations", "input_rate_norm"]
    elif name.startswith(("cartpole", "chatter")):
        usual = ["input_rate_norm", "correction_norm", "correction_max", "violations", "rmse"]
    else:
        usual = ["return", "rmse", "input_rate_norm", "correction_norm", "violations"]
    return usual + [metric for metric in _WHERE_MEASURED if metric in measured]


def group(results: Iterable[Result]) -> Groups:
    groups: Groups = {}
    for result in results:
        groups.setdefault(result.run.variant, []).extend([result] if result.error is None else [])
    return {name: members for name, members in groups.items() if members}


def values_of(results: Iterable[Result], metric: str) -> Array:
    """Those that count: a cautious flight says nothing of its variant."""
    counted = [
        one for one in results if one.metrics.get("outcome") != Outcome.CAUTIOUS or metric in _OF_TRAINING
    ]
    values = np.array([result.metrics.get(metric) for result in counted], float)
    return values[np.isfinite(values)]


def summarise(groups: Groups, cut_short: Mapping[str, Sequence[Metrics]]) -> list[dict[str, Any]]:
    """Each variant's medians, with their ranges under `spread`, and under `counts` how many runs have each.

    Flights that were `cut_short` or cautious are in no median, but they are the likeliest to have crossed a limit.
    """
    rows = []
    for name, results in groups.items():
        found = {metric: values_of(results, metric) for metric in _numeric(results)}
        ended = [str(result.metrics.get("outcome")) for result in results]
        outcomes = sorted(set(ended) - {Outcome.CAUTIOUS})
        if cautious := ended.count(Outcome.CAUTIOUS):
            outcomes.append(f"{cautious} cautious and left out")
        # A training is cut short by whichever of its flights.
        trained = name.removesuffix(behind("", results[0].run.swept.get("behind", "")))
        lost = cut_short.get(name) or cut_short.get(trained, ())
        lost_violations = sum(metrics["violations"] for metrics in lost)
        if lost:
            outcomes.append(f"{len(lost)} cut short with {lost_violations} violations")
        rows.append(
            {
                "name": name,
                **results[0].run.swept,
                "runs": len({result.run.repeat for result in results}),
                **{
                    metric: float(np.median(values)) if len(values) else None
                    for metric, values in found.items()
                },
                "violations_total": lost_violations  # a median could hide one
                + sum(result.metrics.get(key) or 0 for result in results for key in _VIOLATIONS),
                "cut_short": len(lost),
                "cautious": cautious,
                "outcome": ", ".join(outcomes),
                "counts": {metric: len(values) for metric, values in found.items()},
                "spread": {
                    metric: [float(values.min()), float(values.max())]
                    for metric, values in found.items()
                    if len(values)
                },
            }
        )
    return rows


def _figure(row: dict[str, Any], metric: str) -> list[str]:
    """The median, then its range, then how many runs have it if not all do."""
    if row.get(metric) is None:
        return ["–"]
    middle, low, high = (_rounded(value) for value in (row[metric], *row["spread"][metric]))
    spread = [f"({low}{' to ' if low[0] == '-' else '–'}{high})"] * (low != high)
    count = row["counts"][metric]
    return [middle, *spread] + [f"in {count}"] * (count < row["runs"])


def readable(rows: Sequence[dict[str, Any]], shown: Sequence[str]) -> list[tuple[str, ...]]:
    """A header, then each variant's medians with their ranges."""
    header = ("variant", "runs", *(TITLES.get(metric, metric) for metric in shown), "outcome")
    body = [
        (
            row["name"],
            str(row["runs"]),
            *(" ".join(_figure(row, key)) for key in shown),
            row["outcome"],
        )
        for row in rows
    ]
    return [header, *body]


def write_tables(rows: Sequence[dict[str, Any]], results: Sequence[Result], out: Path) -> None:
    """table.csv has a row for each variant, and runs.csv one for each run."""
    flat = []
    for row in rows:
        ends = {
            f"{metric}_{end}": value
            for metric, pair in row["spread"].items()
            for end, value in zip(("least", "greatest"), pair, strict=True)
        }
        flat.append({**{key: value for key, value in row.items() if not isinstance(value, dict)}, **ends})
    _write_csv(out / "table.csv", flat)
    _write_csv(
        out / "runs.csv",
        [
            {"name": one.run.variant, "repeat": one.run.key[1], **one.run.swept, "error": one.error}
            | {key: value for key, value in one.metrics.items() if not isinstance(value, list | dict)}
            for one in results
        ],
    )


def write_latex(rows: Sequence[dict[str, Any]], shown: Sequence[str], layout: Layout, out: Path) -> None:
    """table.tex has the printed table, with each range below its median so that it fits a page."""
    counts = {
        "runs": "runs",
        "cut_short": "cut short",
        "cautious": "cautious",
        "violations_total": "violations in all",
    }
    counts = {key: title for key, title in counts.items() if any(row[key] for row in rows)}
    table: list[list[Cell]] = [["variant", *counts.values(), *(TITLES.get(key, key) for key in shown)]]
    for row in rows:
        figures = [_figure(row, key) for key in shown]
        table.append([layout.label(row["name"]), *(str(row[key]) for key in counts), *figures])
    note = (
        'Medians over the runs, with the least and the greatest; "in N" if only N runs have the figure. '
        "Flights that were cut short or cautious are in no median."
    )
    with replace_atomically(out / "table.tex") as file:
        file.write(tabular(table, layout.columns, [note]).encode(errors="replace"))


def _numeric(results: Sequence[Result]) -> list[str]:
    pairs = [pair for result in results for pair in result.metrics.items()]
    return list(dict.fromkeys(key for key, value in pairs if isinstance(value, int | float)))


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}" if abs(value) >= 10 else f"{value:.3g}"


def _write_csv(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows(
        {key: spreadsheet_text(value) if isinstance(value, str) else value for key, value in row.items()}
        for row in rows
    )
    with replace_atomically(path) as file:
        file.write(text.getvalue().encode())
