"""The checklist: what is known to stand between this config and a take-off. No Qt."""

from collections.abc import Callable

from safeflie.app.operator.session import Session
from safeflie.core.config import Config
from safeflie.core.drone.checks import Check
from safeflie.core.errors import InputError
from safeflie.hardware.radios import target_of
from safeflie.tasks.task import make_task


def config_checks(config: Config) -> list[Check]:
    """Those that need neither the drone nor the model, and so can follow every edit."""

    def room() -> str:
        box = config.resolved_room()
        return " × ".join(f"{high - low:.3g}" for low, high in zip(box.min, box.max, strict=True)) + " m"

    checks = [
        _attempt("room", room),
        _attempt("task", lambda: f"{config.task.type}, {make_task(config.task, config.arena).duration:g} s"),
    ]
    if config.on_hardware:
        checks.append(_attempt("address", lambda: target_of(config).address))
    if not config.filter.enabled:
        checks.append(Check("filter", "warning", "off: nothing keeps the drone in the arena"))
    return checks


def session_checks(session: Session) -> list[Check]:
    checks = config_checks(session.config)
    if session.ready is not None:
        margins = ", ".join(f"{100 * margin:.1f}" for margin in session.ready.margins)
        checks += [Check("controller", "ok", "loaded"), Check("margins", "ok", f"{margins} cm")]
    checks += session.checks
    if session.error is not None and not len(session.recent) and all(c.verdict != "failed" for c in checks):
        checks.append(Check("set-up", "failed", session.error))
    return checks


def _attempt(name: str, describe: Callable[[], str]) -> Check:
    try:
        return Check(name, "ok", describe())
    except InputError as error:
        return Check(name, "failed", str(error))
