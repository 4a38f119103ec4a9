"""Real cflib and our sender, against the virtual firmware."""

import math
import socket
import struct
import threading
import time
from contextlib import closing

import pytest

from safeflie.core.drone.backend import NOWHERE, Command
from safeflie.core.errors import RunError
from safeflie.hardware import cflib_radio, sender
from safeflie.hardware.cflib_radio import CflibRadio
from safeflie.hardware.mailbox import Mailbox
from safeflie.hardware.radio import FLIGHT_MODE, legacy_setpoint
from safeflie.hardware.sender import Sender
from tests.hardware.blocking import make_blocking
from tests.hardware.rig import wait_for

pytestmark = pytest.mark.filterwarnings("ignore:The supervisor subsystem")


class Linked:
    def __init__(self, lab):
        self.drone, self.radio, self.mailbox = lab.drone, CflibRadio(lab.uri), Mailbox()
        self.stall = threading.Event()
        self.sent = make_blocking(self.radio, self.stall.is_set)
        self.sender = Sender(self.radio, self.mailbox)

    def engage(self):
        self.sender.engaged = True
        wait_for(self.setpoints, "the unlock", 10)
        self.sender.source = self.mailbox.command.get

    def command(self, *command, age=0.0):
        self.mailbox.command.put((time.monotonic() - age, *command, *NOWHERE))
        self.mailbox.command_bell.ring()

    def setpoints(self, start=0):
        return [struct.unpack("<fffH", packet.data) for packet in self.sent[start:] if packet.port == 3]


@pytest.fixture
def link(make_lab):
    made = []

    def connect(*settings):
        made.append(Linked(make_lab(*settings)))
        return made[-1]

    yield connect
    for each in made:
        each.stall.clear()
        each.sender.close()
        threading.Thread(target=each.radio.close, daemon=True).start()  # it takes a second


def test_signs_and_units_survive_the_trip(link):
    linked = link()
    linked.engage()
    wanted = Command(0.1, -0.2, 0.3, 0.2)
    wait_for(lambda: linked.command(*wanted) or linked.drone.output.thrust, "the command", 10)
    assert linked.drone.output == pytest.approx(wanted, abs=1e-4)


def test_thrust_is_a_capped_integer_and_nan_is_never_converted():
    assert legacy_setpoint(Command(3, -3, 0, 1.5)) == (60, -60, 0, 60000)
    assert (
        type(legacy_setpoint(Command(0, 0, 0, 0.5))[3]) is int
        and legacy_setpoint(Command(0, 0, 0, -1))[3] == 0
    )
    with pytest.raises(ValueError, match="not a command"):
        legacy_setpoint(Command(math.nan, 0, 0, 0.5))


def test_nan_and_stale_commands_are_not_sent(link):
    linked = link()
    linked.engage()
    linked.command(0, 0, 0, 0.2, age=1)
    time.sleep(0.05)
    linked.command(math.nan, 0, 0, 0.2)
    time.sleep(0.1)
    assert set(linked.setpoints()) == {(0, 0, 0, 0)}


@pytest.mark.parametrize("protocol", [10, 12])
def test_preparing_undoes_another_programs_modes_sets_the_heading_and_arms_brushless(link, protocol):
    linked = link(f"virtual.protocol={protocol}", "airframe=cf21-brushless", "sim.start_yaw=2")
    linked.drone.parameters |= {
        "stabilizer.controller": 2,
        "flightmode.stabModeYaw": 1,
        "flightmode.althold": 1,
    }
    linked.sender.ground_position = position = (0.0, -0.24, 0.015)
    linked.radio.prepare(position, 2.0)
    assert linked.drone.parameters.items() >= FLIGHT_MODE.items()
    assert linked.drone.error.heading == pytest.approx(0, abs=0.01) and not linked.drone.supervisor.armed
    linked.sender.arming = True
    wait_for(lambda: linked.radio.report.state == 10, "armed and able to fly", 10)
    assert linked.radio.checks()[0].verdict == "ok"
    linked.sender.stop()
    wait_for(lambda: linked.drone.supervisor.locked == "emergency stop", "the stop", 10)


def test_an_unconfirmed_parameter_and_old_firmware_refuse(link):
    linked = link("virtual.protocol=9")
    assert linked.radio.checks()[0].verdict == "failed"
    linked.stall.set()
    with pytest.raises(RunError, match="did not confirm stabilizer"):
        linked.radio.prepare((0, 0, 0), 0)


def test_after_a_stall_only_what_cflib_held_is_stale(link, monkeypatch):
    monkeypatch.setattr(sender, "STALE", 60)  # so that being replaced is all that drops a command
    linked = link()
    linked.engage()
    linked.stall.set()
    start = len(linked.sent)
    for counts in range(2000, 2020):
        linked.command(0, 0, 0, counts / 65535)
        time.sleep(0.005)
    linked.stall.clear()
    wait_for(lambda: (0, 0, 0, 2019) in linked.setpoints(), "the newest", 10)
    assert (
        len([each for each in linked.setpoints(start) if 0 < each[3] < 2019]) <= 2
    )  # one in the air, one queued


def test_a_stop_overtakes_all_else_and_is_repeated(link):
    linked = link()
    linked.engage()
    linked.stall.set()
    wait_for(lambda: linked.command(0, 0, 0, 0.1) or not linked.radio.free(), "a full queue", 10)
    time.sleep(0.1)
    wait_for(lambda: not linked.radio.free(), "a full queue", 10)
    start = len(linked.sent)
    linked.sender.stop()
    linked.command(0, 0, 0, 0.3)
    linked.stall.clear()

    def stops():
        return [
            i
            for i, packet in enumerate(linked.sent[start:])
            if (packet.port, bytes(packet.data)) == (9, b"\3")
        ]

    wait_for(lambda: len(stops()) >= 5, "five stops", 10)
    assert stops()[0] == 2 and not any(each[3] for each in linked.setpoints(start + 2))


def test_the_watchdog_is_left_to_bite_when_commands_cease_in_flight(link):
    linked = link()
    linked.engage()
    wait_for(lambda: linked.command(0, 0, 0, 0.1) or linked.drone.output.thrust, "the command", 10)
    assert wait_for(lambda: linked.drone.supervisor.locked, "the lock", 10) == "watchdog"


def test_connecting_and_closing_send_no_setpoint(link):
    linked = link()
    linked.sender.close()
    linked.radio.close()
    assert linked.setpoints() == []


def test_a_silent_peer_and_a_closed_port_are_errors_not_hangs(monkeypatch):
    monkeypatch.setattr(cflib_radio, "FIRST_ANSWER", 0.3)
    with closing(socket.socket(type=socket.SOCK_DGRAM)) as silent:
        silent.bind(("127.0.0.1", 0))
        uri = f"udp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(RunError, match="no answer"):
            CflibRadio(uri)
    with pytest.raises(RunError, match=r"nothing listens|no answer"):
        CflibRadio(uri)


def test_the_accelerometer_is_reported(link):
    report = link().radio.report
    assert wait_for(lambda: report.lift == 1, "one g at rest", 10)
