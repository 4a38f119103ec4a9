"""Numeric columns from a CSV file as people save or type it.

Any of comma, semicolon, tab, bar or spaces may separate; names may be in any case; a title may stand above
the header and units below it; empty rows and rows that start with # are skipped.
"""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.errors import InputError
from safeflie.core.files.documents import check_size, read_text

MAX_BYTES = 1 << 29
MAX_TITLE_LINES = 100
MAX_HEADER_BYTES = 1 << 18  # with the title
LENGTH_UNITS = {"": 1.0, "m": 1.0, "cm": 0.01, "mm": 0.001}
TIME_UNITS = {"": 1.0, "s": 1.0, "sec": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
_SEPARATORS = ",;\t| "
_BLANKS = frozenset(["", "nan", "na", "n/a", "null", "none", "-"])
_SHEET_ERROR = re.compile(r"#(n/a|div/0!|value!|ref!|name\?|num!|null!|###+)", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # or a number with three decimals

Words = Mapping[str, Mapping[str, float]]
Aliases = Mapping[str, Sequence[str]]
Header = list[tuple[str, str]]  # each column's name and unit


class MissingColumnsError(InputError):
    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = names


@dataclass(frozen=True)
class Table:
    columns: dict[str, Array]  # by the names asked for; NaN for an empty cell
    units: dict[str, str]  # as in a header "x [mm]"; empty if none is given
    lines: Sequence[int]  # each row's line in the file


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
        if plain := _plain_rows(lines, start + 1, separator, len(header), wanted, words or {}):
            return Table(plain[0], units, plain[1])
        cells: list[list[str]] = []
        numbers: list[int] = []
        for number, row in _rows(lines[start + 1 :], separator, start + 1):
            if len(row) != len(header):
                row = _fit_row(path, number, row, len(header), max(wanted.values()))
            cells.append([row[place] for place in wanted.values()])
            numbers.append(number)
    except csv.Error as error:
        raise InputError(f"{path}: not a CSV file ({error})") from None
    if cells and all(_is_unit(cell) for cell in cells[0]) and any(cell.strip() for cell in cells[0]):
        numbers.pop(0)
        below = (cell.strip(" ()[]").lower() for cell in cells.pop(0))
        units = {name: units[name] or unit.strip("-") for name, unit in zip(wanted, below, strict=True)}
    if not cells:
        raise InputError(f"{path}: no rows below the header")
    columns = {}
    for name, texts in zip(wanted, zip(*cells, strict=True), strict=True):
        if known := (words or {}).get(name):
            texts = tuple(
                str(float(known[word]) if (word := text.strip().lower()) in known else text) for text in texts
            )
        columns[name] = _numbers(path, name, texts, numbers)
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


def _plain_rows(
    lines: list[str], first: int, separator: str, width: int, wanted: dict[str, int], words: Words
) -> tuple[dict[str, Array], Sequence[int]] | None:
    """Columns and line numbers, by numpy's own parser, if the rows are as a program writes them."""
    body = lines[first : len(lines) - (not lines[-1])]
    if separator == " " or set(map(str.count, body, repeat(separator))) != {width - 1}:
        return None
    text, gap = "\n".join(body), 2 * separator
    if '"' in text or "#" in text or "`" in text or f"\n{separator}" in f"\n{text}":
        return None
    if gap in text or f"{separator}\n" in text or text.endswith(separator):  # empty cells
        text = text.replace(gap, f"{separator}nan{separator}").replace(gap, f"{separator}nan{separator}")
        body = f"{text}\n".replace(f"{separator}\n", f"{separator}nan\n").split("\n")[:-1]
    converters: Any = {
        wanted[name]: {"nan": np.nan, **known}.__getitem__ for name, known in words.items() if name in wanted
    }
    try:
        values = np.loadtxt(body, float, None, separator, converters, usecols=list(wanted.values()), ndmin=2)
    except ValueError:
        return None
    if len(values) < len(body):
        return None
    return dict(zip(wanted, values.T.copy(), strict=True)), range(first + 1, first + 1 + len(body))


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
        if any(cell.strip() for cell in row) and not (row[0].startswith(("#", "```")) and _is_remark(row)):
            yield skipped + reader.line_num, row


def _is_remark(row: list[str]) -> bool:
    return len(row) == 1 or not _SHEET_ERROR.fullmatch(row[0].strip())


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


def _fit_row(path: Path, number: int, row: list[str], width: int, last_needed: int) -> list[str]:
    """Forgive trailing separators and missing unused cells, but nothing that could shift a column."""
    if len(row) <= last_needed or any(cell.strip() for cell in row[width:]):
        raise InputError(f"{path}, line {number}: {len(row)} values, but the header names {width}")
    return row


def _numbers(path: Path, name: str, texts: Sequence[str], lines: list[int]) -> Array:
    with suppress(ValueError):
        return np.array(texts, float)
    cells = [text.strip().lower().replace("−", "-") for text in texts]
    # 1,250 is a decimal beside 0,5. Beside 0,5, it is 1.250 that is in doubt.
    commas = [cell for cell in cells if "," in cell]
    doubtful = "," if all(map(_THOUSANDS.fullmatch, commas)) else "."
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
