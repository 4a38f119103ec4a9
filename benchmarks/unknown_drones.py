"""Twenty simulated drones of unknown make, each calibrated and then rammed into the walls."""

import tempfile
from pathlib import Path

import _tools  # noqa: F401

from tests.drones import trial, unknown_drone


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
        drones(Path(name))
