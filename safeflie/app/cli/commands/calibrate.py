"""`safeflie calibrate`."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from safeflie.app.cli.options import Arm, BackendName, ConfigFile, Json, Seed, Settings


def command(
    config_file: ConfigFile = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="MODEL.yaml", help="Write the validated model to this file."),
    ] = None,
    backend: BackendName = None,
    log: Annotated[
        Path | None,
        typer.Option(
            metavar="OUT.mcap",
            help="The last flight's; the others go beside it. By default in your log folder.",
        ),
    ] = None,
    arm: Arm = False,
    headless: Annotated[
        bool, typer.Option("--headless", help="As for `fly`; this command opens no window.")
    ] = False,
    seed: Seed = None,
    settings: Settings = None,
    json: Json = False,
) -> None:
    """Measure this drone in three short flights on one battery, the last of which attacks the filter."""
    from safeflie.app.cli.headless import fly_headless
    from safeflie.app.cli.output import print_summary, stdout_reserved
    from safeflie.app.session.calibrating import calibrate
    from safeflie.app.session.summary_text import summary_rows
    from safeflie.core.config import load_config
    from safeflie.core.config.consent import Consent
    from safeflie.identification.text import identify_rows

    config = load_config(config_file, settings or (), backend=backend, seed=seed)
    with stdout_reserved():
        result = calibrate(config, out, log, partial(fly_headless, consent=Consent(arm)))
    rows, identified = summary_rows(result), result["identified"]
    if identified is None:
        rows.append(("Model", "none: the flight, or its log, ended before the calibration did"))
    else:
        rows += [("", ""), *identify_rows(identified)]
        if out is None and identified["proved"]:
            rows.append(("Next", shlex.join(["safeflie", "identify", result["log"], "--out", "model.yaml"])))
    print_summary(result, rows, json)
    raise typer.Exit(0 if identified and identified["proved"] else 1)
