"""A table as LaTeX, for the booktabs package. Every cell is plain text."""

from collections.abc import Sequence
from textwrap import wrap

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


def tabular(rows: Sequence[Sequence[str]], columns: int = 2, notes: Sequence[str] = ()) -> str:
    """The first row is the header. It is turned on its side if that makes it narrower, for one of `columns`."""
    turned = list(zip(*rows, strict=True))
    if columns == 1 and _width(turned) < _width(rows):
        rows = turned
    header, *body = (
        " & ".join(map(_cell if not number else escape, row)) + r" \\" for number, row in enumerate(rows)
    )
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


def _stacked(heading: str) -> list[str]:
    """A long heading takes several lines, so that it does not widen its column."""
    return wrap(heading, 14, break_long_words=False)


def _cell(heading: str) -> str:
    lines = list(map(escape, _stacked(heading)))
    return r"\shortstack[r]{" + r"\\".join(lines) + "}" if len(lines) > 1 else escape(heading)


def _width(rows: Sequence[Sequence[str]]) -> int:
    """In letters. The space between two columns is as wide as two."""
    return sum(
        2 + max(map(len, [*_stacked(heading), *cells]), default=0)
        for heading, *cells in zip(*rows, strict=True)
    )
