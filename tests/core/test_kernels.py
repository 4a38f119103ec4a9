import os
import shutil
import subprocess
import sys
from pathlib import Path

import safeflie
from safeflie.core import kernels

PACKAGE = Path(safeflie.__file__).parent
PROBE = """
from safeflie.core.drone.airframes import GRAVITY
from safeflie.core.kernels import kernel

@kernel
def weight(mass):
    return mass * GRAVITY
"""
CODE = "from safeflie.sim.probe import weight; print(weight(1.0), sum(weight.stats.cache_hits.values()))"


def run(folder, cache):
    if not (copy := folder / "safeflie").exists():
        shutil.copytree(PACKAGE, copy)
        (copy / "sim" / "probe.py").write_text(PROBE)
    environment = os.environ | {"SAFEFLIE_CACHE": str(cache), "PYTHONPATH": str(folder)}
    command = [sys.executable, "-c", CODE]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_a_kernel_is_compiled_aloud_and_again_only_when_what_it_imports_changes(tmp_path):
    first, second = (run(tmp_path, tmp_path / "cache") for _ in range(2))
    assert (first.stdout, first.stderr.count("compiling")) == ("9.81 0\n", 1)
    assert (second.stdout, second.stderr) == ("9.81 1\n", "")
    imported = tmp_path / "safeflie" / "core" / "drone" / "airframes.py"
    imported.write_text(imported.read_text().replace("GRAVITY = 9.81", "GRAVITY = 3.711"))
    assert run(tmp_path, tmp_path / "cache").stdout == "3.711 0\n"


def test_without_a_cache_kernels_run_and_write_nowhere_else(tmp_path):
    (tmp_path / "file").touch()
    done = run(tmp_path, tmp_path / "file" / "cache")
    assert done.stdout == "9.81 0\n" and done.stderr.count("SAFEFLIE_CACHE") == 1
    assert not list(tmp_path.rglob("*.nbi"))


def test_numba_still_has_each_method_that_is_overridden():
    for ours in kernels._Unfinished, kernels._Part, kernels._Whole, kernels._Cache:
        assert {name for name, value in vars(ours).items() if callable(value)} <= set(dir(ours.__base__))


def test_the_cache_relies_on_the_layers_that_the_linter_enforces():
    layers = (PACKAGE.parent / "pyproject.toml").read_text().split("layers = [")[1].split("]")[0]
    *_, siblings, middle, lowest = (layer.split(" | ") for layer in layers.split('"')[1::2])
    assert set(kernels._SIBLINGS) <= set(siblings)
    assert (set(kernels._BELOW), lowest) == ({*middle, *lowest}, ["core"])
