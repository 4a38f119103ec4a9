"""Open the operator window."""

from pathlib import Path

from safeflie.app.display import require_qt
from safeflie.core.config import Config
from safeflie.core.consent import Consent


def open_operator_window(
    config: Config, log: Path | None = None, autostart: bool = False, consent: Consent | None = None
) -> int:
    """Returns the exit status, which is that of the last flight. `log` and `consent` are for the first flight.

    With `autostart`, or the consent to arm, the task is flown at once.
    """
    require_qt()
    from safeflie.app.widgets import theme
    from safeflie.app.window.operator import OperatorWindow

    app = theme.application()
    window = OperatorWindow(config, log)
    consent = consent or Consent()
    if autostart or consent.armed:
        window.fly_task(consent)
    theme.run(app, window)
    return window.exit_status
