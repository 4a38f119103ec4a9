"""What an author chooses: how wide a figure or table is, and what its legend says."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from safeflie.core.errors import InputError

WIDTHS = {1: 3.5, 2: 7.16}  # inches, of one and two columns of an IEEE paper
PICTURES = "pdf", "svg", "png"


@dataclass(frozen=True)
class Layout:
    columns: int = 2
    labels: Mapping[str, str] = field(
        default_factory=dict
    )  # a flight's, group's or variant's name: its legend

    def __post_init__(self) -> None:
        if self.columns not in WIDTHS:
            raise InputError(f"a figure is 1 or 2 columns wide, not {self.columns!r}")

    @property
    def width(self) -> float:
        return WIDTHS[self.columns]

    def label(self, name: str) -> str:
        return self.labels.get(name, name)


def parse_labels(texts: Iterable[str], names: Collection[str]) -> dict[str, str]:
    """From NAME=TEXT, where either side may hold a further equals sign."""
    labels = {}
    for text in texts:
        if not (fitting := [name for name in names if text.startswith(f"{name}=")]):
            known = ", ".join(list(names)[:20])
            raise InputError(f"label '{text[:80]}': expected NAME=TEXT, where NAME is one of {known}")
        name = max(fitting, key=len)
        labels[name] = text[len(name) + 1 :]
    return labels
