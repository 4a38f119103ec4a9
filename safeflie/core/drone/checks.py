"""The findings of preflight and of `safeflie doctor`."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from safeflie.core.errors import RunError


class Check(NamedTuple):
    name: str
    verdict: Literal["ok", "warning", "failed"]
    detail: str  # what was found and, unless it is ok, what to do


def require(name: str, holds: bool, found: str, advice: str) -> Check:
    return Check(name, "ok", found) if holds else Check(name, "failed", f"{found}; {advice}")


def advise(name: str, holds: bool, found: str, advice: str) -> Check:
    return Check(name, "ok", found) if holds else Check(name, "warning", f"{found}; {advice}")


def refuse_on_failure(checks: Iterable[Check]) -> None:
    if failed := [f"{check.name}: {check.detail}" for check in checks if check.verdict == "failed"]:
        raise RunError("not arming. " + ". ".join(failed))
