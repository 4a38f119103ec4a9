"""Twenty simulated drones of unknown make, each calibrated and then rammed into the walls."""

from pathlib import Path
from tempfile import TemporaryDirectory

import _tools  # noqa: F401

from tests.drones import describe, trial, unknown_drone

if __name__ == "__main__":
    for config in map(unknown_drone, range(20)):
        sim = config.sim
        with TemporaryDirectory() as folder:
            print(
                f"{config.airframe}, mass {sim.mass_error:+.0%}, latency {1000 * sim.latency:.0f} ms, motors "
                f"{1000 * sim.motor_lag:.0f} ms, noise {1000 * sim.mocap_noise:.1f} mm: "
                f"{describe(trial(config, Path(folder)))}",
                flush=True,
            )
