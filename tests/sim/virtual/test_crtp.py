"""The virtual firmware, spoken to in raw bytes and in lockstep."""

import math
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from safeflie.core.config import load_config
from safeflie.core.geometry.rotations import yaw_of
from safeflie.sim.virtual.crtp import Firmware
from safeflie.sim.virtual.drone import VirtualDrone
from safeflie.sim.virtual.faults import parse_fault

READY, FLYING, LOCKED = 14, 30, 68  # supervisor.info of a brushed drone, as real firmware reports it
CLIMB = 47000


class Bench:
    def __init__(self, *settings):
        self.drone = VirtualDrone(load_config(None, ["sim.lab=ideal", *settings]))
        self.firmware = Firmware(self.drone)
        self.wait(1.1)  # for the gyro

    def send(self, port, channel, payload):
        return self.firmware.answer(bytes([port << 4 | channel]) + payload)

    def setpoint(self, thrust, roll=0.0, pitch=0.0, yaw_rate=0.0):
        self.send(3, 0, struct.pack("<fffH", roll, pitch, yaw_rate, thrust))

    def wait(self, seconds, each=lambda: None):
        for _ in range(round(seconds * 100)):
            each()
            self.drone.advance(self.drone.time + 0.01)

    def take_off(self):
        self.setpoint(0)
        self.wait(1.0, lambda: self.setpoint(CLIMB))

    @property
    def info(self):
        return self.drone.supervisor.info


def test_thrust_is_locked_until_a_zero_arrives():
    bench = Bench()
    bench.wait(0.5, lambda: bench.setpoint(CLIMB))
    assert bench.drone.height < 0.002 and bench.info == READY
    bench.take_off()
    assert bench.drone.height > 0.1 and bench.info == FLYING


@pytest.mark.parametrize(("field", "axis"), [("roll", 1), ("pitch", 0)])
def test_positive_wire_angles_accelerate_backwards_and_right(field, axis):
    bench = Bench()
    bench.take_off()
    bench.wait(0.4, lambda: bench.setpoint(CLIMB, **{field: 10}))
    assert bench.drone.body["velocity"][axis] < -0.2
    assert abs(bench.drone.body["velocity"][1 - axis]) < 0.02


def test_a_positive_wire_yaw_rate_turns_clockwise():
    bench = Bench()
    bench.take_off()
    bench.wait(1.0, lambda: bench.setpoint(CLIMB, yaw_rate=45))
    assert math.degrees(yaw_of(*bench.drone.body["orientation"])) == pytest.approx(-38, abs=8)


def test_silence_holds_then_levels_with_thrust_kept_then_locks():
    bench = Bench()
    bench.take_off()
    bench.setpoint(CLIMB, roll=5)
    bench.wait(0.45)
    assert bench.drone.output.roll == pytest.approx(math.radians(5))
    bench.wait(0.1)
    assert bench.drone.output == (0, 0, 0, CLIMB / 65535)
    bench.wait(1.5)
    bench.setpoint(CLIMB)
    assert bench.info & 0x5F == LOCKED and bench.drone.output.thrust == 0


@pytest.mark.parametrize(("zeros", "locked"), [(0.0, True), (2.2, False)])
def test_zero_thrust_then_silence_locks_unless_zeros_were_streamed(zeros, locked):
    bench = Bench()
    bench.setpoint(0)
    bench.wait(0.2, lambda: bench.setpoint(20000))
    bench.setpoint(0)
    bench.wait(zeros, lambda: bench.setpoint(0))
    bench.wait(2.5)
    assert bool(bench.drone.supervisor.locked) == locked


@pytest.mark.parametrize(
    ("protocol", "port", "obeyed"), [(12, 9, True), (12, 6, True), (10, 6, True), (10, 9, False)]
)
def test_the_watchdog_starts_with_its_first_feed_and_locks_on_the_ground_too(protocol, port, obeyed):
    bench = Bench(f"virtual.protocol={protocol}")
    bench.wait(1.5)
    bench.send(port, 1, b"\4")
    bench.wait(0.95)
    assert bench.info == READY
    bench.wait(0.1)
    assert bench.info == (LOCKED if obeyed else READY)


def test_brushless_needs_a_request_and_its_rpm_check():
    bench = Bench("airframe=cf21-brushless")
    bench.take_off()
    assert bench.drone.height < 0.002 and bench.info == 1
    assert bench.send(9, 1, b"\1\1")[1:] == b"\x81\1\1"
    assert not bench.info & 8
    bench.wait(1.2, lambda: bench.setpoint(CLIMB))
    assert bench.drone.height > 0.1


def test_a_brushed_drone_rearms_itself_and_obeys_the_stored_setpoint():
    bench = Bench()
    bench.take_off()
    bench.send(9, 1, b"\1\0")
    assert bench.drone.output.thrust == 0
    bench.wait(0.25)
    assert bench.drone.output.thrust > 0


def test_an_upturned_drone_is_crashed():
    bench = Bench()
    bench.setpoint(0)
    bench.wait(0.3, lambda: bench.setpoint(CLIMB))
    bench.wait(1.5, lambda: bench.setpoint(8000))  # under half of hover thrust, but on the floor
    assert not bench.drone.supervisor.crashed
    bench.wait(3, lambda: bench.setpoint(60000))
    bench.wait(1.3, lambda: bench.setpoint(15000))  # the same in the air
    assert bench.drone.supervisor.crashed and bench.drone.output.thrust == 0


def test_the_battery_sags_in_flight_and_reads_low_after_five_seconds():
    bench = Bench("virtual.battery=3.65")
    bench.take_off()
    assert bench.drone.battery.voltage == pytest.approx(3.1, abs=0.05) and bench.drone.battery.state == 0
    bench.wait(4.5, lambda: bench.setpoint(CLIMB))
    assert bench.drone.battery.state == 3


def worst_lean_error(*settings, poses=False, fault=None, parameters=None, askew=0.0):
    """Of the onboard filter, while the drone swings from side to side."""
    bench = Bench(*settings)
    for name, value in {"stabilizer.estimator": 2, **(parameters or {}), "kalman.resetEstimation": 1}.items():
        bench.drone.set_parameter(name, value)
    errors = []

    def forward():
        position, orientation = bench.drone.sighting()
        told = (
            (Rotation.from_quat(orientation) * Rotation.from_rotvec([askew, 0, 0])).as_quat() if poses else ()
        )
        bench.send(6, int(poses), b"\x08" * poses + struct.pack(f"<{3 + len(told)}f", *position, *told))
        errors.append(math.hypot(*bench.drone.body["lean_error"]))

    bench.setpoint(0)
    bench.wait(1.0, lambda: bench.setpoint(CLIMB) or forward())
    if fault:
        bench.drone.script.inject(parse_fault(fault), bench.drone.time)
    bench.wait(2.0, lambda: bench.setpoint(CLIMB, roll=10 * math.sin(2 * bench.drone.time)) or forward())
    return max(errors[-150:])


def test_the_onboard_attitude_errs_according_to_what_the_drone_is_sent():
    positions = worst_lean_error()
    assert positions > math.radians(1)
    assert worst_lean_error(poses=True) < positions / 3
    assert worst_lean_error(parameters={"kalman.dragB_x": 0.425}) < positions / 3
    assert worst_lean_error(poses=True, parameters={"locSrv.extQuatStdDev": 0.05}) == pytest.approx(positions)
    assert worst_lean_error(poses=True, askew=0.1) == pytest.approx(0.1, abs=0.015)


def test_bad_poses_or_a_wrong_initial_heading_corrupt_the_onboard_attitude():
    turned, told = "sim.start_yaw=1.57", {"kalman.initialYaw": 1.57}
    assert worst_lean_error(turned) > 2 * worst_lean_error(turned, parameters=told)
    assert worst_lean_error(turned, "virtual.release=2025.09", poses=True, parameters=told) > 1
    assert worst_lean_error(fault="mocap-jump") > 0.1
    assert worst_lean_error(fault="mocap-nan") > 1


def test_log_blocks_hold_26_bytes_and_are_dropped_after_a_silent_second():
    bench = Bench()
    assert bench.send(5, 1, b"\6\1" + b"\7\0\0" * 7)[3] != 0
    bench.send(5, 1, b"\6\1\7\0\0\x99")  # with cflib's stray last byte
    bench.send(5, 1, b"\3\1\2")
    assert struct.unpack("<f", bench.firmware.log_packets()[0][5:])[0] == pytest.approx(4.15)
    bench.wait(1.1)
    assert bench.firmware.log_packets() == []


def test_no_packet_raises():
    bench = Bench()

    @settings(max_examples=500, derandomize=True, deadline=None)
    @given(st.binary(max_size=31))
    def check(packet):
        reply = bench.firmware.answer(packet)
        assert reply is None or reply[0] & 0xF3 == packet[0] & 0xF3

    check()
