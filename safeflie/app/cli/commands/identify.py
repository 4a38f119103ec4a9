"""`safeflie identify`."""

from pathlib import Path
from typing import Annotated

import typer

from safeflie.app.cli.options import Json, Settings


def command(
    flights: Annotated[list[Path], typer.Argument(metavar="LOG|CSV...", help="Flights of one drone.")],
    out: Annotated[Path, typer.Option(metavar="MODEL.yaml", help="A picture of the fit goes beside it.")],
    columns: Annotated[
        str | None,
        typer.Option(
            metavar="nanobench|phoenix|MAP.yaml", help="How to read a CSV. By default, by its header."
        ),
    ] = None,
    test: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="LOG|CSV", help="Hold the model against a flight that had no part in it. Repeatable."
        ),
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(
            metavar="CONFIG.yaml", help="For its airframe, rate, limits and filter. By default the log's."
        ),
    ] = None,
    settings: Settings = None,
    json: Json = False,
) -> None:
    """Fit a model and its error bound to flights. Exit status 1 means that it cannot be flown."""
    from safeflie.app.cli.output import notices, print_json, print_table
    from safeflie.identification.from_files import identify_files
    from safeflie.identification.text import identify_rows

    result = identify_files(flights, out, columns, test or (), config, settings or ())
    if json:
        print_json(result)
        for why in result["skipped"]:
            notices.print(f"skipped: {why}")
        for reason in result["reasons"]:
            notices.print(f"cannot be flown: {reason}")
    else:
        print_table(identify_rows(result))
    raise typer.Exit(0 if result["flyable"] or result["next"] else 1)
