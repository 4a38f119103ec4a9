"""What commands print. Results go to stdout; progress and notices go to stderr."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from safeflie.core.files.documents import to_json

# Markup is off, so that a user's text in a message stays text.
notices = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(line: str) -> None:
    with suppress(OSError):  # the terminal may have hung up
        notices.print(line)


def progress_bar() -> Progress:
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    return Progress(
        *columns, console=notices, transient=True, disable=not notices.is_terminal, refresh_per_second=4
    )


@contextmanager
def stdout_reserved() -> Iterator[None]:
    """Send whatever users' code or a C library prints to stderr, so that stdout holds the result alone."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def print_json(result: Mapping[str, Any]) -> None:
    print(to_json(result))


def print_summary(result: Mapping[str, Any], rows: Sequence[tuple[str, ...]], as_json: bool) -> None:
    """After a flight, which may have ended because the terminal hung up."""
    with suppress(OSError):
        print_json(result) if as_json else print_table(rows)


def print_table(rows: Sequence[tuple[str, ...]], header: tuple[str, ...] = ()) -> None:
    """One with a header that is too wide for the terminal comes in parts, each of which repeats the first column."""
    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 200)
    widths = [
        2 + max(map(len, "\n".join(column).split("\n")))
        for column in zip(*rows, *[header] * bool(header), strict=True)
    ]
    parts = [[0]]
    for column in range(1, len(widths)):
        if (
            header
            and len(parts[-1]) > 1
            and sum(widths[each] for each in (*parts[-1], column)) > console.width + 2
        ):
            parts.append([0])
        parts[-1].append(column)
    for part in parts:
        table = Table(show_header=bool(header), box=None, pad_edge=False)
        for column in part:
            table.add_column(header[column] if header else "", overflow="fold")
        for row in rows:
            table.add_row(*(row[column] for column in part))
        console.print(table, *[""] * (part is not parts[-1]))
