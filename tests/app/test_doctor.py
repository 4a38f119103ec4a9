import json
import subprocess

import pytest

from tests.hardware.rig import SAFEFLIE, virtual_drone


@pytest.mark.acceptance
def test_it_passes_a_healthy_drone_and_leaves_its_watchdog_alone(cli, tmp_path):
    with virtual_drone(tmp_path) as rig:
        run = cli("doctor", rig.file, "--json")
        verdicts = {check["name"]: check["verdict"] for check in json.loads(run.stdout)["checks"]}
        assert run.returncode == 0, run.stderr
        assert (
            verdicts.items()
            >= {"firmware": "ok", "battery": "ok", "level": "ok", "hand test": "warning"}.items()
        )
        rig.inject("radio-loss")
        run = cli("doctor", rig.file)
        assert run.returncode == 1 and "failed  radio" in run.stdout and "ok      level" in run.stdout
        assert "locked" not in rig.screen


def test_the_virtual_drone_starts_again_with_the_same_command_and_no_other(cli, tmp_path):
    with virtual_drone(tmp_path) as rig:
        ports = f"--port={rig.config.radio.uri.rpartition(':')[2]}", f"--mocap-port={rig.config.mocap.port}"
    assert "model: virtual.model.yaml" in rig.file.read_text()  # so that the pair can be moved
    command = [
        "virtual-drone",
        "--write-config",
        rig.file,
        *ports,
        "--set=controller=pid",
        "--set=operator.sound=false",
    ]
    refused = cli(*command)
    assert refused.returncode == 2 and "differs" in refused.stderr
    arguments = [*SAFEFLIE, *command, "--set=task.duration=5", "--json"]
    with subprocess.Popen(arguments, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as again:
        announced = again.stdout.readline()
        again.terminate()
    assert json.loads(announced)["uri"] == rig.config.radio.uri
