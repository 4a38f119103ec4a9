"""What the benchmarks share. Import it first: it sets the environment, and lets them import the tests' helpers."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("QT_LOGGING_RULES", "default.warning=false")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

import numpy as np  # noqa: E402 (it reads the number of threads)


def safeflie(*arguments, settings=()):
    """Run a command in a process of its own, and return its JSON."""
    options = [*map(str, arguments), "--json", *(f"--set={one}" for one in settings)]
    done = subprocess.run([sys.executable, "-m", "safeflie", *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def clocks():
    """Seconds on the wall, and of processor time in this process and its children. Load inflates the first."""
    return np.array([time.perf_counter(), time.process_time() + sum(os.times()[2:4])])


def row(*cells):
    """A row of a Markdown table, as docs/performance.md has them."""
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )


def header(*titles):
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def chosen(parts):
    """The functions among `parts` that the command line names; with no names, all."""
    known = {part.__name__: part for part in parts}
    if unknown := set(sys.argv[1:]) - known.keys():
        sys.exit(f"unknown: {', '.join(unknown)}; there are {', '.join(known)}")
    return [known[name] for name in sys.argv[1:]] or parts
