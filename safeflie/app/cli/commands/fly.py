"""`safeflie fly`."""

from pathlib import Path
from typing import Annotated

import typer

from safeflie.app.cli.options import (
    Arm,
    BackendName,
    ConfigFile,
    ConfirmUnfiltered,
    ControllerName,
    Json,
    Seed,
    Settings,
)


def command(
    config_file: ConfigFile = None,
    headless: Annotated[
        bool, typer.Option("--headless", help="No window. Simulation then runs at full speed.")
    ] = False,
    backend: BackendName = None,
    controller: ControllerName = None,
    log: Annotated[
        Path | None, typer.Option(metavar="OUT.mcap", help="By default a new file in your log folder.")
    ] = None,
    arm: Arm = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Compute and log every command with the motors off.")
    ] = False,
    unfiltered: ConfirmUnfiltered = False,
    seed: Seed = None,
    settings: Settings = None,
    json: Json = False,
) -> None:
    """Take off, fly the task behind the safety filter, and land."""
    from safeflie.app.cli.output import print_summary, stdout_reserved
    from safeflie.app.session.summary_text import summary_rows
    from safeflie.app.widgets.display import has_display
    from safeflie.core.config import load_config
    from safeflie.core.config.consent import Consent
    from safeflie.core.files.documents import refuse_existing
    from safeflie.core.records.outcome import exit_status

    config = load_config(
        config_file,
        settings or (),
        backend=backend,
        controller=controller,
        seed=seed,
        dry_run=dry_run or None,
    )
    consent = Consent(arm, unfiltered)
    if log is not None:
        refuse_existing(log)
    if has_display() and not headless and not json:
        from safeflie.app.operator.launch import open_operator_window

        raise typer.Exit(
            open_operator_window(
                config, log=log, autostart=not config.on_hardware, consent=consent, file=config_file
            )
        )

    from safeflie.app.cli.headless import fly_headless
    from safeflie.logs.writer import new_log_path

    with stdout_reserved():
        result = fly_headless(config, log or new_log_path(), consent=consent)
    print_summary(result, summary_rows(result), json)
    raise typer.Exit(exit_status(result["outcome"]))
