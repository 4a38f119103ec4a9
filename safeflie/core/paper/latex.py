"""A table as LaTeX, for the booktabs package. Every cell is plain text."""

from collections.abc import Sequence
from textwrap import wrap

Cell = str | list[str]  # one line, or several

_ESCAPES = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        **{mark: f"{{{mark}}}" for mark in "[]*"},  # after \\, they would be its options
        **dict.fromkeys(map(chr, range(32)), " "),
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "–": "--",
        "±": r"$\pm$",
        "²": r"\textsuperscript{2}",
        "³": r"\textsuperscript{3}",
        "α": r"$\alpha$",
        "β": r"$\beta$",
    }
)


def escape(text: str) -> str:
    return text.translate(_ESCAPES)


def tabular(rows: Sequence[Sequence[Cell]], columns: int = 2, notes: Sequence[str] = ()) -> str:
    """The first row is the header. It is turned on its side if that makes it narrower, for one of `columns`."""
    turned = list(zip(*rows, strict=True))
    if columns == 1 and _width(turned) < _width(rows):
        rows = turned
    header, *body = (" & ".join(map(_stacked, row)) + r" \\" for row in _in_lines(rows))
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs}",
            *(f"% {escape(note)}" for note in notes),
            rf"{{\footnotesize\setlength{{\tabcolsep}}{{4pt}}\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}",
            r"\toprule",
            header,
            r"\midrule",
            *body,
            r"\bottomrule",
            "\\end{tabular}}\n",
        ]
    )


def _in_lines(rows: Sequence[Sequence[Cell]]) -> list[list[list[str]]]:
    """A long heading takes several lines, so that it does not widen its column."""
    header, *body = ([[cell] if isinstance(cell, str) else cell for cell in row] for row in rows)
    return [[wrap(" ".join(heading), 14, break_long_words=False) for heading in header], *body]


def _stacked(lines: list[str]) -> str:
    text = r"\\".join(map(escape, lines))
    return rf"\shortstack[r]{{{text}}}" if len(lines) > 1 else text


def _width(rows: Sequence[Sequence[Cell]]) -> int:
    """In letters. The space between two columns is as wide as two."""
    columns = zip(*_in_lines(rows), strict=True)
    return sum(2 + max((len(line) for cell in cells for line in cell), default=0) for cells in columns)
