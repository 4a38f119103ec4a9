"""Whole flights through real rclpy and a stand-in server. tests/ros/run.sh runs them."""

import math
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from safeflie.core.config import override, save_config
from safeflie.core.drone.model import load_model, save_model
from tests.hardware import test_process_faults as faults
from tests.hardware.rig import finish, virtual_drone
from tests.hardware.test_flights import assert_flies_as_in_simulation

pytest.importorskip("crazyflie_interfaces", reason="needs the ROS environment: make test-ros")

CRAZYFLIES = """
fileversion: 3
robots: {cf: {enabled: true, type: cf21}}
robot_types: {cf21: {battery: {voltage_warning: 3.8, voltage_critical: 3.7}}}
"""


@contextmanager
def swarm(folder, backend, *settings, server_options=()):
    with virtual_drone(folder, *settings) as rig:
        script = Path(__file__).with_name("stand_in_server.py")
        command = [
            sys.executable,
            script,
            rig.config.radio.uri,
            str(rig.config.mocap.port),
            backend,
            *server_options,
        ]
        rig.launched.append(server := subprocess.Popen(command, stdout=subprocess.PIPE))
        assert b"ready\n" in iter(server.stdout.readline, b"")
        (folder / "crazyflies.yaml").write_text(CRAZYFLIES)
        changes = {"backend": backend, "file": str(folder / "crazyflies.yaml")}
        # Behind a server, the virtual drone passes for a real one, and so must its model.
        save_model(load_model(rig.config.model).model_copy(update={"drones": ()}), folder / "model.yaml")
        rig.config = override(
            rig.config, {"backend": "crazyswarm2", "crazyswarm2": changes, "model": folder / "model.yaml"}
        )
        rig.file = folder / "swarm.yaml"
        save_config(rig.config, rig.file)
        yield rig


@pytest.mark.parametrize(("backend", "yaw"), [("cpp", math.pi / 2), ("cflib", math.pi)])
def test_two_flights_in_each_pitch_convention(tmp_path, backend, yaw):
    with swarm(tmp_path, backend, f"sim.start_yaw={yaw}") as rig:
        assert_flies_as_in_simulation(rig)
        time.sleep(5)  # the link process ends, and the drone must not lock
        assert_flies_as_in_simulation(rig)
        assert "locked" not in rig.screen


def test_a_brushless_drone_with_a_single_marker(tmp_path):
    with swarm(tmp_path, "cpp", "airframe=cf21-brushless", server_options=["1", "single-marker"]) as rig:
        assert_flies_as_in_simulation(rig)


def test_the_mellinger_controller_is_refused_and_the_paths_limits_are_told(tmp_path):
    with swarm(tmp_path, "cpp", server_options=["2"]) as rig:
        result = rig.fly()
        assert result["status"] == 1 and "set stabilizer.controller: 1" in result["screen"]
        assert "ungated" in result["screen"] and "no watchdog" in result["screen"]


def test_the_guardian_lands_and_the_emergency_stop_locks(tmp_path):
    with swarm(tmp_path, "cflib") as rig:
        faults.control_process_killed(faults.Trial(rig, 2.3))
        faults.space_bar(faults.Trial(rig, 0.5))


def test_a_lost_radio_is_reported(tmp_path):
    with swarm(tmp_path, "cpp") as rig:
        process = faults.Trial(rig, 2.3).launch()
        rig.inject("radio-loss")
        flight, truth = finish(process)["flight"], rig.truth()
        lost = truth["clock"][truth["fault"] == 1][0] - flight.records["clock"][0]
        assert next(event.t for event in flight.events if event.name == "radio_lost") - lost < 0.5
