"""`safeflie fly --headless` with logging, and `export`, from the command line, at the usual length and ten times it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mcap.reader import make_reader


def run(*arguments):
    """Seconds, peak megabytes and stdout."""
    began = time.time()
    process = subprocess.Popen(
        [sys.executable, "-m", "safeflie", *map(str, arguments)], stdout=subprocess.PIPE
    )
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.time() - began, usage.ru_maxrss / 1024, output


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        run("fly", "--json", "--log", Path(folder, "warm.mcap"))
        print(f"--help: {min(run('--help')[0] for _ in range(5)):.2f} s")
        for duration in 30, 300:
            log, launched = Path(folder, f"{duration}.mcap"), time.time()
            seconds, megabytes, output = run(
                "fly", "--json", "--log", log, "--set", f"task.duration={duration}"
            )
            result = json.loads(output)
            with log.open("rb") as file:
                first_tick = make_reader(file).get_summary().statistics.message_start_time / 1e9 - launched
            speed = result["flight_seconds"] / result["loop_seconds"]
            print(
                f"{duration} s task: {speed:.0f} times real time, first tick "
                f"after {first_tick:.2f} s, {seconds:.1f} s in all, {megabytes:.0f} MB; "
                f"export {run('export', log, log.with_suffix('.csv'))[0]:.2f} s"
            )
