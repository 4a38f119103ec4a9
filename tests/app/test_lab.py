"""The lab's services, and the link process behind them. Nothing here is judged by how long it takes."""

import math
from contextlib import closing

import pytest
from cflib.crtp.radiodriver import RadioDriver

from safeflie.app.session import lab
from safeflie.app.session.doctor import examine, offline_checks
from safeflie.app.session.lab import Standby, scan_for_drones
from safeflie.app.session.rehearsal import rehearsal_config
from safeflie.core.config import Config, override
from safeflie.core.errors import InputError, RunError
from safeflie.hardware.client import emergency_stop
from safeflie.hardware.radios import cflib, usb
from safeflie.hardware.rendezvous import socket_path
from tests.hardware.conftest import make_lab  # noqa: F401
from tests.hardware.rig import wait_for


def test_a_scan_finds_radio_and_virtual_drones(make_lab, monkeypatch):  # noqa: F811
    uri, heard = make_lab().uri, [["radio://0/80/2M", ""]]
    monkeypatch.setattr(lab, "UDP_PORTS", [int(uri.rpartition(":")[2])])
    monkeypatch.setattr(lab, "UDP_PATIENCE", 120)
    monkeypatch.setattr(usb, "usb_checks", list)
    monkeypatch.setattr(RadioDriver, "scan_interface", lambda driver, address: heard)
    assert scan_for_drones() == ["radio://0/80/2M/E7E7E7E7E7", uri]
    heard = [["radio://0/60/1M/E7E7E7E701", ""]]
    assert scan_for_drones("0xe7e7e7e701")[0] == heard[0][0]
    with pytest.raises(InputError, match="hex digits"):
        scan_for_drones("drone")


def test_a_real_link_process_serves_one_connection_and_passes_a_stop_on(make_lab):  # noqa: F811
    config = rehearsal_config(Config(), virtual := make_lab())
    with closing(Standby(config)) as drone:
        wait_for(lambda: math.isfinite(drone.status().pose.time) and "cf" in drone.bodies(), "a pose")
        assert drone.status().telemetry.battery == pytest.approx(4.15)
        with pytest.raises(RunError, match="another safeflie"):
            Standby(config)
        emergency_stop(socket_path(config))
        assert wait_for(lambda: virtual.drone.supervisor.locked, "the stop") == "emergency stop"
    wait_for(lambda: not socket_path(config).exists(), "the link process to end")
    socket_path(config).with_suffix(".log").unlink()


def test_the_doctor_passes_a_healthy_drone_and_closing_ends_a_hand_test(make_bench):
    config = make_bench().config
    verdicts = {check.name: check.verdict for check in examine(config, False, print)}
    assert (
        verdicts.items()
        >= {"firmware": "ok", "decks": "ok", "attitude": "ok", "hand test": "warning"}.items()
    )
    assert "failed" not in verdicts.values()
    drone = Standby(config)
    assert list(drone.hand_test(lambda instruction: drone.close())) == []


def test_a_drone_that_is_yet_to_be_calibrated_is_no_failure_for_the_doctor(make_bench, monkeypatch):
    monkeypatch.setattr(cflib, "usb_checks", list)
    checks = offline_checks(override(make_bench().config, {"radio.uri": "radio://0/80/2M"}))
    assert {check.verdict for check in checks} == {"ok", "warning"} and "only the baseline" in checks[
        -1
    ].detail
