"""Numeric columns from a CSV file as people save or type it.

Any of comma, semicolon, tab, bar or spaces may separate; names may be in any case; a title may stand above
the header and units below it; empty rows and rows that start with # are skipped.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.errors import InputError
from safeflie.core.files.documents import check_size, read_text

MAX_BYTES = 1 << 29
MAX_TITLE_LINES = 100
MAX_HEADER_BYTES = 1 << 18  # with the title
LENGTH_UNITS = {"": 1.0, "m": 1.0, "cm": 0.01, "mm": 0.001}
ANGLE_UNITS = {"": 1.0, "rad": 1.0, **dict.fromkeys(("deg", "degrees", "°"), np.pi / 180)}
TIME_UNITS = {"": 1.0, "s": 1.0, "sec": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
_SEPARATORS = ",;\t| "
_BLANKS = frozenset(["", "nan", "na", "n/a", "null", "none", "-"])
_SHEET_ERROR = re.compile(r"#(n/a|div/0!|value!|ref!|name\?|num!|null!|###+)", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # or a number with three decimals

Words = Mapping[str, Mapping[str, float]]
Aliases = Mapping[str, Sequence[str]]
Header = list[tuple[str, str]]  # each column's name and unit
_Read = tuple[dict[str, Array], Sequence[int]]  # the columns, and each row's line


class MissingColumnsError(InputError):
    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = names


@dataclass(frozen=True)
class Table:
    columns: dict[str, Array]  # by the names asked for; NaN for an empty cell
    units: dict[str, str]  # as in a header "x [mm]"; empty if none is given
    lines: Sequence[int]  # each row's line in the file


class _Shape(NamedTuple):
    separator: str
    width: int  # cells in a row
    places: dict[str, int]  # of the wanted columns
    words: Words


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    limit: int = MAX_BYTES,
    words: Words | None = None,
    aliases: Aliases | None = None,
    unnamed: Sequence[Sequence[str]] = (),
) -> Table:
    """`words` gives, for some columns, the number that each lower-case word stands for, and `aliases` other names.

    A file of numbers with no header takes its names from the entry of `unnamed` that has as many.
    """
    lines = read_text(path, limit).split("\n")
    try:
        found = _without_header(lines, unnamed) or _find_header(path, lines, required, aliases or {})
        start, separator, header = found
        places = {name: _place(path, header, name) for name in (*required, *optional)}
        wanted = {name: place for name, place in places.items() if place is not None}
        units = {name: header[place][1] for name, place in wanted.items()}
        shape = _Shape(separator, len(header), wanted, words or {})
        first = start + 1
        for number, row in islice(_cells(path, lines[: first + MAX_TITLE_LINES], first, shape), 1):
            worded = any(not known.keys().isdisjoint(row) for known in shape.words.values())
            if all(map(_is_unit, row)) and any(map(str.strip, row)) and not worded:
                first, below = number, (cell.strip(" ()[]").lower().strip("-") for cell in row)
                units = {name: units[name] or unit for name, unit in zip(wanted, below, strict=True)}
        columns, numbers = _read(path, lines, first, shape)
    except csv.Error as error:
        raise InputError(f"{path}: not a CSV file ({error})") from None
    return Table(columns, units, numbers)


def column_names(path: Path, required: Sequence[str], aliases: Aliases | None = None) -> list[str]:
    """The cells of the header that has the `required` names, from the head of the file alone."""
    check_size(path, MAX_BYTES)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = file.read(MAX_HEADER_BYTES + 1).split("\n")
    try:
        start, separator, _ = _find_header(path, lines, required, aliases or {})
    except csv.Error as error:
        raise InputError(f"{path}: not a CSV file ({error})") from None
    return [cell.strip() for _, row in _rows([lines[start].lstrip("# ")], separator, 0) for cell in row]


def _read(path: Path, lines: list[str], first: int, shape: _Shape) -> _Read:
    if not (rows := list(_cells(path, lines, first, shape))):
        raise InputError(f"{path}: no rows below the header")
    numbers, cells = zip(*rows, strict=True)
    decimal_commas = _has_decimal_commas(chain.from_iterable(cells))
    columns = {}
    for name, texts in zip(shape.places, zip(*cells, strict=True), strict=True):
        if known := shape.words.get(name):
            texts = tuple(
                str(float(known[word]) if (word := text.strip().lower()) in known else text) for text in texts
            )
        columns[name] = _numbers(path, name, texts, numbers, decimal_commas)
    return columns, numbers


def _cells(path: Path, lines: list[str], first: int, shape: _Shape) -> Iterator[tuple[int, list[str]]]:
    """Each row's line, and its wanted cells."""
    for number, row in _rows(lines[first:], shape.separator, first):
        if len(row) != shape.width:
            _check_fit(path, number, row, shape.width, max(shape.places.values()))
        yield number, [row[place] for place in shape.places.values()]


def spreadsheet_text(text: str) -> str:
    """Text for a CSV cell, which a spreadsheet will not run as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def _rows(lines: list[str], separator: str, skipped: int) -> Iterator[tuple[int, list[str]]]:
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    reader, taken = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    for row in reader:
        if reader.line_num > taken + 1:  # a cell of several lines, unless a stray quote has swallowed rows
            try:
                next(csv.reader(lines[taken : reader.line_num], reader.dialect, strict=True))
            except csv.Error:
                raise csv.Error(f"the quote that opens on line {skipped + taken + 1} is not closed") from None
        taken = reader.line_num
        if _is_data(row):
            yield skipped + reader.line_num, row


def _is_data(row: list[str]) -> bool:
    """Neither empty nor a remark."""
    if row and row[0].startswith(("#", "```")):
        return len(row) > 1 and _SHEET_ERROR.fullmatch(row[0].strip()) is not None
    return any(map(str.strip, row))


def _is_unit(cell: str) -> bool:
    text = cell.strip(" ()[]").lower()
    return text in ("", "-") or (
        text not in (*_BLANKS, "inf", "-inf") and re.fullmatch(r"[^\d#]+[23]?", text) is not None
    )


def _name_and_unit(cell: str) -> tuple[str, str]:
    name, unit = cell.strip().lower(), ""
    if name.endswith((")", "]")) and len(parts := re.split(r"[(\[]", name[:-1], maxsplit=1)) == 2:
        name, unit = parts
    return re.sub(r"[\s_]+", "_", name.strip()), unit.strip()


def _without_header(lines: list[str], layouts: Sequence[Sequence[str]]) -> tuple[int, str, Header] | None:
    """As `_find_header`, if the file begins with a row of numbers that one of the layouts fits."""
    for separator in ";\t|, " if layouts else "":  # a comma may be a decimal mark, so it is tried late
        for number, row in islice(_rows(lines[:MAX_TITLE_LINES], separator, 0), 1):
            with suppress(ValueError, StopIteration):
                width = len([float(cell.replace(",", ".").replace("−", "-")) for cell in row if cell.strip()])
                names = next(layout for layout in layouts if len(layout) == width)
                return number - 2, separator, [_name_and_unit(name) for name in names]
    return None


def _find_header(
    path: Path, lines: list[str], required: Sequence[str], aliases: Aliases
) -> tuple[int, str, Header]:
    """The header's index among the lines, the separator, and the header with each alias replaced."""
    proper = {
        _name_and_unit(alias)[0]: _name_and_unit(name)[0] for name in aliases for alias in aliases[name]
    }
    fewest = list(required)
    size = 0
    for index, line in enumerate(lines[:MAX_TITLE_LINES]):
        if (size := size + len(line)) > MAX_HEADER_BYTES:
            raise InputError(f"{path}: no header within the first {MAX_HEADER_BYTES:,} bytes")
        for separator in _SEPARATORS:
            for _, row in _rows([line.lstrip("# ")], separator, 0):
                cells = [_name_and_unit(cell) for cell in row]
                given = {name for name, _ in cells}  # a column of the proper name comes before any alias
                header = [
                    (name if proper.get(name) in given else proper.get(name, name), unit)
                    for name, unit in cells
                ]
                missing = [name for name in required if not _places(header, name)]
                if not missing:
                    return index, separator, header
                fewest = min(fewest, missing, key=len)
    raise MissingColumnsError(
        f"{path}: needs a header row that names the columns; not found: {', '.join(fewest)}", fewest
    )


def _places(header: Header, column: str) -> list[int]:
    name, unit = _name_and_unit(column)
    return [place for place, cell in enumerate(header) if cell[0] == name and unit in ("", cell[1])]


def _place(path: Path, header: Header, name: str) -> int | None:
    places = _places(header, name)
    if len(places) > 1:
        raise InputError(f"{path}: {len(places)} columns are named '{name}'")
    return places[0] if places else None


def _check_fit(path: Path, number: int, row: list[str], width: int, last_needed: int) -> None:
    """Forgive trailing separators and missing unused cells, but nothing that could shift a column."""
    if len(row) <= last_needed or any(cell.strip() for cell in row[width:]):
        raise InputError(f"{path}, line {number}: {len(row)} values, but the header names {width}")


def _has_decimal_commas(cells: Iterable[str]) -> bool:
    """1,250 alone could be a thousand and more, but beside 0,5 it is a decimal."""
    numbers = (cell.strip().replace("−", "-") for cell in cells if "," in cell)
    return not all(map(_THOUSANDS.fullmatch, numbers))


def _numbers(
    path: Path, name: str, texts: Sequence[str], lines: Sequence[int], decimal_commas: bool
) -> Array:
    with suppress(ValueError):
        return np.array(texts, float)
    cells = [text.strip().lower().replace("−", "-") for text in texts]
    commas, doubtful = any("," in cell for cell in cells), "." if decimal_commas else ","
    values = np.empty(len(cells))
    for row, cell in enumerate(cells):
        problem = "is not a number"
        if commas and doubtful in cell and _THOUSANDS.fullmatch(cell):
            problem = f"has a '{doubtful}' that could mark decimals or thousands"
        else:
            with suppress(ValueError):
                values[row] = np.nan if _is_blank(cell) else float(cell.replace(",", "."))
                continue
        raise InputError(
            f"{path}, line {lines[row]}: {name} = '{texts[row][:40]}' {problem}; write numbers as in -1234.5"
        )
    return values


def _is_blank(cell: str) -> bool:
    return cell in _BLANKS or _SHEET_ERROR.fullmatch(cell) is not None
