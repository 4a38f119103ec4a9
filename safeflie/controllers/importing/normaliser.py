"""The observation normaliser that a policy was trained behind. It is applied, or the import is refused."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import Field, model_validator

from safeflie.controllers.importing.pickles import members, numpy_array, read_pickle
from safeflie.controllers.importing.weights import MAX_BYTES, Weights
from safeflie.controllers.interface import Numbers
from safeflie.controllers.stages import Stage, clipping, scaling
from safeflie.core.arrays import Array
from safeflie.core.config.schema import Section
from safeflie.core.errors import InputError
from safeflie.core.files.documents import check_size

NONE = "none"
RSL_RL_EPSILON = 1e-2  # its default, which a checkpoint does not hold


class Statistics(Section):
    """input = (x - mean) / (std + epsilon), or / sqrt(variance + epsilon), and then clipped to ± clip.

    Text names an array of the weights file.
    """

    mean: str | Numbers
    std: str | Numbers | None = None
    variance: str | Numbers | None = None
    epsilon: float = Field(0.0, ge=0)
    clip: float | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _one_spread(self) -> "Statistics":
        if (self.std is None) == (self.variance is None):
            raise ValueError("give either std or variance")
        return self


class Normaliser(NamedTuple):
    mean: Array
    spread: Array
    clip: float | None
    origin: str

    def stages(self, inputs: int) -> list[Stage]:
        """A normaliser of one frame serves each frame of a stack."""
        sizes = {self.mean.size, self.spread.size}
        if any(not size or inputs % size for size in sizes) or not (self.spread > 0).all():
            raise InputError(
                f"{self.origin} needs a mean and a positive spread for each of {inputs} inputs; it has {max(sizes)}"
            )
        scale = scaling(np.resize(self.mean, inputs), 1 / np.resize(self.spread, inputs))
        return [scale] if self.clip is None else [scale, clipping(-self.clip, self.clip)]


def find_normaliser(
    path: str, network: Weights, given: Statistics | str | None, folder: Path
) -> Normaliser | None:
    """`given` is the description's: statistics, a VecNormalize file in `folder`, or none."""
    found = network.statistics
    if isinstance(given, Statistics):
        return _described(path, given, found)
    if given is not None:
        return None if given.strip().lower() == NONE else _vec_normalize(folder / given)
    if network.was_normalised:
        raise InputError(
            f"{path} seems to have learnt behind a VecNormalize, whose statistics are not in it. Name the file "
            "from its save() in the description, as `normaliser: vecnormalize.pkl`. If there was none, or "
            "your offsets and scales do its work, say `normaliser: none`"
        )
    owners = [name[: -len("_mean")] for name in found if f".{name}".endswith("._mean")]
    if len(owners) == 1 and {f"{owners[0]}_std", f"{owners[0]}_var"} <= found.keys():
        spread = found[f"{owners[0]}_std"] + RSL_RL_EPSILON
        return Normaliser(found[f"{owners[0]}_mean"], spread, None, f"rsl_rl's, {owners[0].rstrip('.')}")
    if found:
        raise InputError(
            f"{path} holds what looks like an observation normaliser ({', '.join(found)[:300]}), but not how it is "
            "applied. Say so in the description, as `normaliser: {mean: NAME, variance: NAME, epsilon: 1.0e-5, "
            "clip: 5}`, or say `normaliser: none`"
        )
    return None


def _described(path: str, given: Statistics, found: dict[str, Array]) -> Normaliser:
    def numbers(value: str | tuple[float, ...] | None) -> Array:
        if isinstance(value, str) and value not in found:
            raise InputError(
                f"{path} has no statistic '{value}' as wide as its input; it has {', '.join(found) or 'none'}"
            )
        return found[value] if isinstance(value, str) else np.array(value, float)

    if given.variance is None:
        spread = numbers(given.std) + given.epsilon
    else:
        spread = np.sqrt(np.maximum(numbers(given.variance) + given.epsilon, 0))
    return Normaliser(numbers(given.mean), spread, given.clip, "the description's normaliser")


def _vec_normalize(path: Path) -> Normaliser | None:
    check_size(path, MAX_BYTES)
    try:
        with path.open("rb") as file:
            saved = members(read_pickle(file))
        if not saved["norm_obs"]:
            return None
        mean, variance = (numpy_array(members(saved["obs_rms"])[name]) for name in ("mean", "var"))
        assert mean is not None and variance is not None
        spread = np.sqrt(variance.ravel() + float(saved["epsilon"]))
        return Normaliser(mean.ravel(), spread, float(saved["clip_obs"]), f"the VecNormalize in {path.name}")
    except Exception as error:  # a broken file may break any step
        raise InputError(
            f"{path}: not a saved VecNormalize of a Box ({type(error).__name__}: {str(error)[:100]}); give its numbers "
            "instead, as `normaliser: {mean: [...], variance: [...], epsilon: 1.0e-8, clip: 10}`"
        ) from None
