"""The filters that the multi-step paper compares, as changes to the config."""

from collections.abc import Mapping
from typing import Any

from safeflie.core.config import Config
from safeflie.core.config.loading import override
from safeflie.core.errors import InputError

FILTER_VARIANTS: dict[str, dict[str, Any]] = {
    "none": {"filter.enabled": False},
    "one-step": {"filter.objective": "one-step", "filter.lookahead": 1},
    **{f"regularised-M{m}": {"filter.objective": "regularised", "filter.lookahead": m} for m in (2, 5, 10)},
    **{f"M{m}": {"filter.objective": "multi-step", "filter.lookahead": m} for m in (2, 5, 10)},
}

CHATTER_METRICS = ("input_rate_norm", "correction_norm", "correction_max", "violations", "rmse")


def laid_over(config: Config, variant: Mapping[str, Any], changes: Mapping[str, Any]) -> Config:
    """The variant's config. A key that the user set is never overruled in silence."""
    for key, value in variant.items():
        if changes.get(key, value) != value:
            raise InputError(
                f"this study sets {key} itself. Leave it out, choose other --variants, or write a grid"
            )
    return override(config, variant)
