from dataclasses import replace

import numpy as np
import pytest

from safeflie.core.errors import InputError
from safeflie.core.plants.cartpole import CARTPOLE


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"inputs": {"force": (10, -10)}}, "force needs finite limits"),
        ({"inputs": {"force": (-np.inf, 10)}}, "force needs finite limits"),
        ({"inputs": {"force": (1, 10)}}, "at rest force is 0"),
        ({"inputs": {"x": (-1, 1)}}, "same name"),
        ({"inputs": {}}, "1 to 8 inputs"),
        ({"rest": {"teta": 0.1}}, "did you mean 'theta'"),
        ({"disturbance": (0.1, 0.1)}, "needs 4 finite numbers"),
        ({"disturbance": (0, 0, np.nan, 0)}, "needs 4 finite numbers"),
        ({"dt": 0}, "dt must be positive"),
        ({"horizon": 10_000}, "horizon from 2 to 100"),
        ({"damping": 0}, "damping"),
    ],
)
def test_a_bad_plant_is_refused_by_name(change, message):
    with pytest.raises(InputError, match=message):
        replace(CARTPOLE, **change)


def test_a_limit_itself_is_allowed_and_nan_is_not():
    states = np.array([[2, 0, -0.16, 0], [0, 0, 0.1601, 0], [0, np.nan, 0, 0]])
    assert CARTPOLE.violates(states).tolist() == [False, True, True]
