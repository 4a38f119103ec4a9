"""`safeflie view`."""

from pathlib import Path
from typing import Annotated

import typer

GroupBy = Annotated[
    str | None,
    typer.Option("--group-by", metavar="KEY", help="tag, or a config key such as filter.lookahead."),
]
Columns = Annotated[
    str | None,
    typer.Option(
        "--columns",
        metavar="nanobench|MAP.yaml",
        help="How to read another program's CSV flights. For poses alone: body=NAME, up=y, or both.",
    ),
]


def command(
    logs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[LOG...]", help="Logs, other programs' flights, or folders."),
    ] = None,
    group_by: GroupBy = None,
    columns: Columns = None,
) -> None:
    """Open flights in the viewer, or with none, the list of past flights."""
    from safeflie.app.analysis.comparison import group_key
    from safeflie.app.analysis.flights import open_flights
    from safeflie.app.widgets.display import require_qt

    key = None if group_by is None else group_key(group_by)
    flights = open_flights(logs or [], columns)
    require_qt()
    from PyQt6.QtCore import QTimer

    from safeflie.app.viewer.viewer import Viewer
    from safeflie.app.widgets import theme

    app = theme.application()
    viewer = Viewer(flights, key, columns)
    if not flights:
        QTimer.singleShot(0, viewer.list_past_flights)
    theme.run(app, viewer)
