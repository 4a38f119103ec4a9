"""`safeflie calibrate`."""

import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from safeflie.app.cli.options import Arm, BackendName, ConfigFile, Json, Seed, Settings


def command(
    config_file: ConfigFile = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="MODEL.yaml", help="After landing, identify the drone into this file."),
    ] = None,
    backend: BackendName = None,
    log: Annotated[
        Path | None, typer.Option(metavar="OUT.mcap", help="By default a new file in your log folder.")
    ] = None,
    arm: Arm = False,
    headless: Annotated[
        bool, typer.Option("--headless", help="As for `fly`; this command opens no window.")
    ] = False,
    seed: Seed = None,
    settings: Settings = None,
    json: Json = False,
) -> None:
    """Fly a two-minute flight, gentle at first, from which `identify` can model this drone."""
    from safeflie.app.cli.headless import fly_headless
    from safeflie.app.cli.output import print_json, print_table, stdout_reserved
    from safeflie.app.session.summary_text import summary_rows
    from safeflie.core.config import load_config
    from safeflie.core.config.consent import Consent
    from safeflie.core.errors import InputError, RunError
    from safeflie.core.files.documents import refuse_existing
    from safeflie.identification.calibration.mission import Calibration, calibration_config
    from safeflie.identification.text import identify_rows
    from safeflie.logs.writer import new_log_path

    config = load_config(config_file, settings or (), backend=backend, seed=seed)
    log = log or new_log_path()
    for path in filter(None, (log, out)):
        refuse_existing(path)
    if out is not None and out.resolve() == log.resolve():
        raise InputError("--out and --log name the same file")
    with stdout_reserved():
        result = fly_headless(calibration_config(config), log, Calibration, Consent(arm))
    rows, good = summary_rows(result), result["outcome"] == "completed"

    if out is not None and good:
        from safeflie.identification.from_files import identify_files

        try:
            result["identified"] = identify_files(
                [log], out, settings=[f"filter.horizon={config.filter.horizon}"]
            )
        except InputError as error:
            raise RunError(f"the flight is in {log}, but no model came of it: {error}") from None
        rows, good = [*rows, ("", ""), *identify_rows(result["identified"])], result["identified"]["flyable"]
    else:
        rows.append(
            ("Next", shlex.join(["safeflie", "identify", str(log), "--out", str(out or "model.yaml")]))
        )
    with suppress(OSError):  # the terminal may have hung up
        if json:
            print_json(result)
        else:
            print_table(rows)
    raise typer.Exit(0 if good else 1)
