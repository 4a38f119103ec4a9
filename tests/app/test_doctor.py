import json

from tests.hardware.rig import virtual_drone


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
