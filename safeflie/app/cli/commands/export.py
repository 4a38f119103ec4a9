"""`safeflie export`."""

from pathlib import Path
from typing import Annotated

import typer

from safeflie.app.cli.options import Json


def command(
    log: Annotated[Path, typer.Argument(metavar="LOG")],
    out: Annotated[Path, typer.Argument(metavar="OUT.csv")],
    json: Json = False,
) -> None:
    """Write a log's ticks as CSV, one row each."""
    from safeflie.app.cli.output import notices, print_json
    from safeflie.logs.export import export_csv
    from safeflie.logs.reader import read_log

    flight = read_log(log)
    export_csv(flight.records, out)
    if flight.damage:
        notices.print(f"notice: {flight.damage}")
    if json:
        print_json({"rows": len(flight.records), "out": out, "damage": flight.damage})
    else:
        print(f"wrote {len(flight.records):,} rows to {out}")
