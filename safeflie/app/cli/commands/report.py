"""`safeflie report`."""

from contextlib import redirect_stdout
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated

import typer

from safeflie.app.cli.commands.view import Columns, GroupBy
from safeflie.app.cli.options import Json


def command(
    logs: Annotated[
        list[Path], typer.Argument(metavar="LOG...", help="Logs, CSV flights, or folders of logs.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="An .html page, or the table as .json or .csv. Without this or --json, a new report.html.",
        ),
    ] = None,
    group_by: GroupBy = None,
    columns: Columns = None,
    json: Json = False,
) -> None:
    """Compare flights without a display: the viewer's table and figures."""
    from safeflie.app.analysis.comparison import HEADINGS, Comparison, group_key
    from safeflie.app.analysis.flights import open_flights
    from safeflie.app.analysis.report import write_html, write_table_csv
    from safeflie.app.cli.output import notices, print_json, print_table
    from safeflie.core.errors import InputError
    from safeflie.core.files.documents import create, free_name, refuse_existing

    def write_json(comparison: Comparison, path: Path) -> None:
        with create(path) as raw, TextIOWrapper(raw) as file, redirect_stdout(file):
            print_json(comparison.as_data())

    writers = {".html": write_html, ".htm": write_html, ".json": write_json, ".csv": write_table_csv}
    key = None if group_by is None else group_key(group_by)
    if out is None and not json:
        out = free_name(lambda number: Path(f"report_{number}.html" if number > 1 else "report.html"))
    if out is not None:
        refuse_existing(out)
        if out.suffix.lower() not in writers:
            raise InputError(f"{out}: a report is written as .html, .json or .csv")

    comparison = Comparison(open_flights(logs, columns), key)
    for notice in comparison.notices:
        notices.print(f"notice: {notice}")
    if out is not None:
        writers[out.suffix.lower()](comparison, out)
    if json:
        print_json(comparison.as_data() | {"out": out})
    else:
        stacked = tuple(heading.replace(" ", "\n") for heading in HEADINGS)
        print_table([row.cells for row in comparison.rows()], stacked)
        print(f"wrote {out}")
