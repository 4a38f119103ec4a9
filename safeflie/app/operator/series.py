"""The same flight, several times over. No Qt."""

import statistics
from typing import Any

from safeflie.app.analysis.outcomes import summary_fault_words, tally
from safeflie.app.operator.session import Session
from safeflie.core.config import Config, override
from safeflie.core.config.consent import Consent
from safeflie.core.records.outcome import Outcome

_WHOLE = Outcome.COMPLETED, Outcome.CAUTIOUS


class Series:
    """Each flight has its own log. It goes on only while every flight flies its task to the end."""

    def __init__(self, config: Config, count: int) -> None:
        self.count, self._config = count, config
        self.flights: list[Session] = []  # those that have ended
        self.consent = Consent()

    @property
    def next_config(self) -> Config:
        """With the next seed, since a simulator would otherwise fly the very same flight."""
        return override(self._config, {"seed": (self._config.seed + len(self.flights)) % 2**32})

    @property
    def goes_on(self) -> bool:
        whole = all(each.purpose == "task" and each.outcome in _WHOLE for each in self.flights)
        return whole and len(self.flights) < self.count

    @property
    def place(self) -> str:
        return f"{len(self.flights) + 1}/{self.count}"

    def rows(self) -> list[tuple[str, str]]:
        results = [each.result for each in self.flights if each.result and each.flown]
        rows = [(f"Flight {number}", _in_brief(result)) for number, result in enumerate(results, 1)]
        errors = [100 * result["rmse"] for result in results if result["outcome"] == Outcome.COMPLETED]
        if len(errors) > 1:
            spread = f"{statistics.mean(errors):.1f} cm, standard deviation {statistics.stdev(errors):.1f}"
            rows.append(("Mean RMSE", f"{spread}, of {len(errors)} completed flights"))
        if others := tally(each["outcome"] for each in results if each["outcome"] != Outcome.COMPLETED):
            rows.append(("Left out of the mean", others))
        return rows


def _in_brief(result: dict[str, Any]) -> str:
    error = f", RMSE {100 * result['rmse']:.1f} cm" if result["task_steps"] else ""
    fault = "".join(f" ({summary_fault_words(fault)})" for fault in result["faults"][:1])
    return f"{result['outcome']}{fault}{error}, {result['violations']} violations"
