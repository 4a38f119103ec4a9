"""Open the operator window."""

from contextlib import suppress
from pathlib import Path

from safeflie.app.cli.output import notices, print_table
from safeflie.app.session.summary_text import summary_rows
from safeflie.app.widgets.display import require_qt
from safeflie.core.config import Config
from safeflie.core.config.consent import Consent


def open_operator_window(
    config: Config,
    log: Path | None = None,
    autostart: bool = False,
    consent: Consent | None = None,
    file: Path | None = None,
) -> int:
    """Returns the exit status, which is that of the last flight. `log` and `consent` are for the first flight.

    `file` is where the config came from. With `autostart`, or the consent to arm, the task is flown at once.
    """
    require_qt()
    from safeflie.app.operator.window import OperatorWindow
    from safeflie.app.widgets import theme

    app = theme.application()
    window = OperatorWindow(config, log, file)
    consent = consent or Consent()
    if autostart or consent.armed:
        window.fly_task(consent)
    theme.run(app, window, window.leave)
    with suppress(OSError):  # the terminal may have hung up
        if (last := window.session) and last.result and last.flown:
            print_table(summary_rows(last.result))
        elif last and last.error:
            notices.print(f"error: {last.error}")
    return window.exit_status
