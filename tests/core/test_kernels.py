import os
import subprocess
import sys

CODE = """
import numpy as np
from safeflie.core.drone.dynamics import step_axis
step_axis(np.ones((1, 2)), np.ones(1), 2.0, out := np.zeros(1))
print(out[0], step_axis.stats.cache_path)
"""


def test_without_a_cache_kernels_run_and_write_nowhere_else(tmp_path):
    (tmp_path / "file").touch()
    environment = os.environ | {"SAFEFLIE_CACHE": str(tmp_path / "file" / "cache")}
    done = subprocess.run([sys.executable, "-c", CODE], env=environment, capture_output=True, text=True)
    assert done.stdout == "3.0 None\n" and done.stderr.count("SAFEFLIE_CACHE") == 1
