"""Variants as changes to a config, and those that the papers compare."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from safeflie.core.config import Config
from safeflie.core.config.loading import override, to_plain
from safeflie.core.config.named_files import named_files
from safeflie.core.errors import InputError

FILTER_VARIANTS: dict[str, dict[str, Any]] = {
    "none": {"filter.enabled": False},
    "one-step": {"filter.objective": "one-step", "filter.lookahead": 1},
    **{f"regularised-M{m}": {"filter.objective": "regularised", "filter.lookahead": m} for m in (2, 5, 10)},
    **{f"M{m}": {"filter.objective": "multi-step", "filter.lookahead": m} for m in (2, 5, 10)},
}
# The nonlinear filter's defaults are the papers' cost. The drone's are not: it has its own decay, and prices changes
# of input while a correction is coming.
_PAPERS_COST = {"filter.decay": 0.85, "filter.weights": None}
DRONE_FILTERS: dict[str, dict[str, Any]] = {
    **{
        name: variant | _PAPERS_COST | {"filter.smoothing": float(name.startswith("regularised"))}
        for name, variant in FILTER_VARIANTS.items()
    },
    "none": FILTER_VARIANTS["none"],
    "safeflie-M10": FILTER_VARIANTS["M10"],
    "smoothed-M10": FILTER_VARIANTS["M10"] | {"filter.smoothing": 1.0},
}

STANDARD: dict[str, Any] = {
    "train.filter_actions": False,
    "train.correction_penalty": 0,
    "train.safe_reset": False,
}
SAFE: dict[str, Any] = {"train.filter_actions": True, "train.safe_reset": True}


def stored(config: Config) -> dict[str, Any]:
    """A run's settings. Files are known by their content, so that resuming notices an edit but not a move."""
    digests = {
        key: hashlib.sha256(file.read_bytes() + name.encode()).hexdigest()
        for key, (file, name) in named_files(config).items()
    }
    return {"config": to_plain(config), "file": digests}


def seeded(config: Config, repeat: int) -> dict[str, Any]:
    return stored(override(config, {"seed": config.seed + repeat}))


def refuse_others(changes: Mapping[str, Any], usable: Sequence[str], subject: str) -> None:
    """For studies that read only some of the config."""
    override(Config(), changes)
    for key in changes:
        if not any(key == name or key.startswith(f"{name}.") for name in usable):
            raise InputError(f"{key} means nothing to {subject}; it takes {', '.join(usable)}")


def laid_over(config: Config, variant: Mapping[str, Any], changes: Mapping[str, Any]) -> Config:
    """The variant's config. A key that the user set is never overruled in silence."""
    for key, value in variant.items():
        if changes.get(key, value) != value:
            raise InputError(
                f"this study sets {key} itself. Leave it out, choose other --variants, or write a grid"
            )
    return override(config, variant)
