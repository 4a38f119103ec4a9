"""`safeflie identify` from the command line, on 5 and 50 minutes of flight.

With the argument `drones`, it prints the table of twenty unknown drones instead.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from tests.drones import trial, unknown_drone
from tests.recordings import recording, write
from tests.rough import Rough, flight


def timed(source, *options):
    """Seconds on the clock and of processor time."""
    out = source.with_name(f"{time.monotonic_ns()}.yaml")
    command = [sys.executable, "-m", "safeflie", "identify", source, "--out", out, *options]
    began = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    return f"{time.perf_counter() - began:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of processor time)"


def speed(folder):
    for minutes in 5, 50:
        log = folder / f"{minutes}.mcap"
        flight(Rough("bang-bang"), log, task__duration=60 * minutes, filter__lookahead=1)
        if minutes == 5:
            timed(log)  # compiles
        table, column_map = write(folder, recording(60 * minutes), f"{minutes}.csv")
        print(f"{minutes} minutes: log {timed(log)}, CSV {timed(table, '--columns', column_map)}", flush=True)


def drones(folder):
    print(
        "airframe             mass  latency  motors  noise | violations  bound use  slew  margin  gap  speed"
    )
    for index in range(20):
        config, result = unknown_drone(index), trial(index, folder)
        sim, found = config.sim, result.identified
        print(
            f"{config.airframe:20}{sim.mass_error:+5.0%}{1000 * sim.latency:6.0f} ms{1000 * sim.motor_lag:5.0f} ms"
            f"{1000 * sim.mocap_noise:4.1f} mm |",
            end="",
        )
        if result.rammed is None:
            print(f" refused: {found['reasons'][0]}")
            continue
        print(
            f"{result.calibration['violations']:6}{result.rammed['violations']:4}"
            f"{result.calibration['bound_use']:7.0%}{result.rammed['bound_use']:5.0%}{found['slew'][0]:6.1f}"
            f"{100 * max(found['margin']):5.1f} cm{100 * result.gap:4.1f} cm{result.speed:5.2f} m/s",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        (drones if sys.argv[1:] == ["drones"] else speed)(Path(name))
