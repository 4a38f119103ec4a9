import os
import subprocess
import sys

import pytest

from safeflie.core.kernels import _imported_by

CODE = """
import numpy as np
from safeflie.core.drone.attitude import turn_rate
print(turn_rate(0.0, np.array([[0.0, 3.0]]), 0, 0.02), turn_rate.stats.cache_path)
"""


def test_without_a_cache_kernels_run_and_write_nowhere_else(tmp_path):
    (tmp_path / "file").touch()
    environment = os.environ | {"SAFEFLIE_CACHE": str(tmp_path / "file" / "cache")}
    done = subprocess.run([sys.executable, "-c", CODE], env=environment, capture_output=True, text=True)
    assert done.stdout == "3.0 None\n" and done.stderr.count("SAFEFLIE_CACHE") == 1


@pytest.mark.parametrize(
    ("module", "compiled_in"),
    [("quantities", "features"), ("wiring", "actions.body_rates"), ("described", "network")],
)
def test_a_kernel_is_cached_by_every_module_that_it_compiles_in(module, compiled_in):
    assert f"safeflie.controllers.{compiled_in}" in _imported_by(f"safeflie.controllers.{module}")
