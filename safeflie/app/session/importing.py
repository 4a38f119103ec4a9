"""`safeflie.import_policy`: a network from elsewhere, and its description, as a policy."""

import warnings
from typing import Any

from safeflie.controllers.importing import convert
from safeflie.controllers.importing.description import Described
from safeflie.controllers.policy import Policy
from safeflie.core.config import Config, load_config
from safeflie.core.drone.envelope import restrict
from safeflie.identification.simulator.model import model_for


def import_policy(
    network: Any, description: Described, config: Any = None, *, state: Any = None, original: Any = None
) -> Policy:
    """A policy that flies as `controller=`, from a file, a dict of weights, a torch module or any other callable.

    `description` is a file, a dict or "gymnasium". A recurrent callable needs its first `state`. The policy's
    `report` is what `import-policy --json` prints, with its distance from `original`. Its notices are warnings too.
    """
    policy = imported(network, description, config, state, original)
    for notice in policy.report["notices"]:
        warnings.warn(notice, stacklevel=2)
    return policy


def imported(network: Any, description: Described, config: Any, state: Any, original: Any) -> Policy:
    config = config if isinstance(config, Config) else load_config(config)
    model = restrict(model_for(config), config.limits.tilt, config.filter.slew)
    return convert.import_policy(network, description, config, model, state, original)
