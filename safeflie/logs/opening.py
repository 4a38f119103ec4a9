"""From paths to flights, whatever wrote them. `view`, `report` and `identify` all open theirs here."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from safeflie.core.errors import InputError
from safeflie.core.files.tables import MissingColumnsError
from safeflie.logs.column_map import ColumnMap, load_column_map
from safeflie.logs.export import read_export
from safeflie.logs.format import SD_MAGIC
from safeflie.logs.reader import FlightLog, is_log, read_log

MAX_FILES = 1000


@dataclass(frozen=True)
class Opened:
    logs: list[FlightLog] = field(default_factory=list)  # in the order of their paths; each has its `notes`
    failures: dict[Path, str] = field(default_factory=dict)  # why a file did not open, with its name


def open_logs(paths: Iterable[Path], columns: str | Path | None = None, most: int = MAX_FILES) -> Opened:
    """Our logs and exports, CSV flights, cfclient's blocks and micro-SD logs, and folders of them.

    `columns` is a preset or a column map's file. A file that does not open stops no other.
    """
    column_map = load_column_map(columns) if columns else None
    files = flight_files(paths, most)
    opened, others = Opened(), []
    for path in files:
        with _noting_failure(opened, path):
            if is_log(path):
                opened.logs.append(read_log(path))
            else:
                others.append(path)
    if others:
        _open_others(opened, others, column_map)
    opened.logs.sort(key=lambda log: min(map(files.index, log.files_read)))
    return opened


def flight_files(paths: Iterable[Path], most: int = MAX_FILES) -> list[Path]:
    """Each file once. A folder stands for the flights in it."""
    files: dict[Path, Path] = {}
    for path in paths:
        if not (found := flights_in(path) if path.is_dir() else [path]):
            raise InputError(f"{path}: a folder with no logs or CSV flights in it")
        for file in found:
            files.setdefault(file.resolve(), file)
    if len(files) > most:
        raise InputError(f"{len(files):,} flights is over the limit of {most:,}")
    return list(files.values())


def flights_in(folder: Path) -> list[Path]:
    """A guardian's log is only the end of a flight, and a CSV beside our own logs is most likely an export."""
    if logs := {*folder.glob("*.mcap")} - {*folder.glob("*.guardian*.mcap")}:
        return sorted(logs)
    return sorted(
        path
        for path in folder.glob("[!.]*")
        if path.is_file() and (path.suffix.lower() == ".csv" or _is_sd_log(path))
    )


def _open_others(opened: Opened, paths: list[Path], columns: ColumnMap | None) -> None:
    from safeflie.logs import cfclient, csv_import, firmware_logs, sd_deck  # scipy takes a while to load

    blocks = []
    for path in paths:
        with _noting_failure(opened, path):
            if _is_sd_log(path):
                events, damage = sd_deck.read_sd_log(path)
                log = firmware_logs.firmware_log(events, "micro-SD deck", columns)
                opened.logs.append(replace(log, damage=damage))
            elif cfclient.variables_of(path):
                blocks.append(cfclient.read_block(path))
            else:
                try:
                    opened.logs.append(read_export(path))
                except MissingColumnsError:
                    opened.logs.append(csv_import.import_csv(path, columns))
    flights, doubtful = cfclient.group_blocks(blocks)
    opened.failures.update(doubtful)
    for flight in flights:
        with _noting_failure(opened, flight[0].path):
            opened.logs.append(firmware_logs.firmware_log(flight, "cfclient", columns))


def _is_sd_log(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(3)[::2] == SD_MAGIC + b"\0"  # then the high byte of a small version number
    return False


@contextmanager
def _noting_failure(opened: Opened, path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        opened.failures[path] = str(error)
    except OSError as error:
        opened.failures[path] = f"{path}: {error.strerror}"
