"""The drone through a Crazyswarm2 server. rclpy and the message packages come from the user's own ROS."""

import math
import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

import rclpy
from crazyflie_interfaces.msg import Status
from crazyflie_interfaces.srv import Arm
from geometry_msgs.msg import PoseStamped, Twist
from motion_capture_tracking_interfaces.msg import NamedPoseArray
from rcl_interfaces.msg import ParameterType
from rcl_interfaces.srv import GetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Empty

from safeflie.core.drone.backend import Command, Quaternion, Triple
from safeflie.core.drone.checks import Check, require
from safeflie.core.geometry.rotations import roll_pitch_of
from safeflie.hardware.radio import FLIGHT_MODE, Report, legacy_setpoint, wait_until

DISCOVERY = 10.0  # s
SERVER = "/crazyflie_server"
STATUS_ALLOWANCE = 1.5  # s; the status topic comes once a second in the sample config

# A reliable subscriber to /poses gets nothing, and one to telemetry waits seconds for a lost message to be sent
# again. A best-effort publisher does not reach the cflib server.
_NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
_COMMANDS = QoSProfile(depth=1, reliability=ReliabilityPolicy.RELIABLE)


def _start_node(role: str) -> tuple[Any, Any]:
    # rclpy's own handlers would shut it down on Ctrl-C, in the middle of the landing.
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node(f"safeflie_{role}_{os.getpid()}", start_parameter_services=False)
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    return node, executor


def _end_node(node: Any) -> None:
    """A process that just exits leaves DDS's shared memory behind."""
    node.destroy_node()
    rclpy.shutdown()


def _quaternion(pose: Any) -> Quaternion:
    return pose.orientation.x, pose.orientation.y, pose.orientation.z, pose.orientation.w


def pose_frames(name: str, closing: threading.Event) -> Iterator[dict[str, tuple[Triple, Quaternion]]]:
    """The frames of /poses. Single-marker tracking has no orientation, so the drone's own estimate stands in."""
    node, executor = _start_node("poses")
    frames: deque[Any] = deque(maxlen=1)
    onboard: deque[Any] = deque(maxlen=1)
    # rclpy inspects a callback's signature, which built-in methods lack.
    node.create_subscription(NamedPoseArray, "/poses", lambda frame: frames.append(frame), _NEWEST)
    node.create_subscription(PoseStamped, f"/{name}/pose", lambda pose: onboard.append(pose), _NEWEST)
    oriented = False
    while not closing.is_set():
        executor.spin_once(timeout_sec=0.1)
        if frames:
            bodies = {}
            for body in frames.pop().poses:
                position, orientation = body.pose.position, _quaternion(body.pose)
                if body.name == name:
                    oriented |= math.isfinite(orientation[3])
                    if onboard and not oriented:
                        orientation = _quaternion(onboard[0].pose)
                bodies[body.name] = (position.x, position.y, position.z), orientation
            yield bodies
    _end_node(node)


class Crazyswarm2Radio:
    has_watchdog = False

    def __init__(self, name: str, server_backend: str) -> None:
        self.report = Report()
        self._name = name
        # Both servers negate linear.x, and cflib then negates it again.
        self._pitch_sign = {"cpp": 1.0, "cflib": -1.0}[server_backend]
        self._pose_heard = -math.inf
        self._pending: dict[Any, Any] = {}
        self._node, self._executor = node, executor = _start_node("link")
        self._commands = node.create_publisher(Twist, f"/{name}/cmd_vel_legacy", _COMMANDS)
        self._arm = node.create_client(Arm, f"/{name}/arm")
        self._emergency = node.create_client(Empty, f"/{name}/emergency")
        self._parameters = node.create_client(GetParameters, f"{SERVER}/get_parameters")
        node.create_subscription(Status, f"/{name}/status", self._take_status, _NEWEST)
        node.create_subscription(PoseStamped, f"/{name}/pose", self._take_pose, _NEWEST)
        threading.Thread(target=executor.spin, daemon=True).start()

        advice = "start the server with backend cpp or cflib, and check the drone's name"
        wait_until(
            self._commands.get_subscription_count,
            DISCOVERY,
            f"nothing listens on /{name}/cmd_vel_legacy; {advice}",
        )
        for service in (self._emergency, self._arm):
            wait_until(service.service_is_ready, DISCOVERY, f"no service {service.srv_name}; {advice}")
        silent = f"nothing arrives on /{name}/status; enable it under firmware_logging in crazyflies.yaml"
        wait_until(lambda: self.report.battery >= 0, DISCOVERY, silent)

    def _take_status(self, status: Any) -> None:
        report, now = self.report, time.monotonic()
        report.battery, report.state = status.battery_voltage, status.supervisor_info
        report.latency = status.latency_unicast / 1000
        # With no faster topic to go by, the drone counts as heard until its next status is overdue.
        report.heard = now if self._pose_heard > 0 else now + STATUS_ALLOWANCE

    def _take_pose(self, message: Any) -> None:
        self.report.heard = self._pose_heard = now = time.monotonic()
        self.report.attitude = now, *roll_pitch_of(*_quaternion(message.pose))

    def free(self) -> bool:
        return True

    def send_setpoint(self, command: Command) -> None:
        roll, pitch, yaw_rate, thrust = legacy_setpoint(command)
        message = Twist()
        message.linear.x, message.linear.y = self._pitch_sign * pitch, roll
        message.linear.z, message.angular.z = float(thrust), yaw_rate
        self._commands.publish(message)

    def send_position(self, position: Triple) -> None:
        """The server forwards /poses itself."""

    def ping(self) -> None:
        """The server times the link itself."""

    def feed_watchdog(self) -> None:
        """The server offers no way to."""

    def send_stop(self) -> None:
        self._call(self._emergency, Empty.Request())

    def request_arming(self, arm: bool) -> None:
        self._call(self._arm, Arm.Request(arm=arm))

    def _call(self, service: Any, request: Any) -> Any:
        """Ask without waiting: the server's replies say nothing of success."""
        if service in self._pending:
            service.remove_pending_request(self._pending[service])
        self._pending[service] = service.call_async(request)
        return self._pending[service]

    def checks(self) -> list[Check]:
        limits = (
            "the server forwards poses to the drone ungated, so a bad pose can upset its attitude; and it has no "
            "watchdog, so after a lost radio or a dead server the motors run on for 2 s. With single-marker "
            "tracking, the drone must be switched on facing +x"
        )
        checks = [Check("crazyswarm2", "warning", limits), self._check_mode()]
        if self._pose_heard < 0:
            slow = f"nothing arrives on /{self._name}/pose, so a lost radio takes 2 s to notice; enable it at 10 Hz"
            checks.append(Check("heartbeat", "warning", slow))
        return checks

    def _check_mode(self) -> Check:
        """The sample crazyflies.yaml selects the Mellinger controller, which answers commands differently."""
        known = {}
        if self._parameters.wait_for_service(1.0):
            for name in FLIGHT_MODE:  # one at a time, since an undeclared name empties the whole reply
                reply = self._call(
                    self._parameters, GetParameters.Request(names=[f"{self._name}.params.{name}"])
                )
                wait_until(reply.done, 2, f"{SERVER} does not answer")
                for value in reply.result().values:
                    if value.type == ParameterType.PARAMETER_INTEGER:
                        known[name] = value.integer_value
        if wrong := [f"{name}: {FLIGHT_MODE[name]}" for name in known if known[name] != FLIGHT_MODE[name]]:
            advice = f"set {', '.join(wrong)} under firmware_params in crazyflies.yaml"
            return require("flight mode", False, "the firmware is in another mode", advice)
        if "stabilizer.controller" not in known:
            return Check(
                "flight mode", "warning", "the server does not say; stabilizer.controller must be 1 (PID)"
            )
        return Check("flight mode", "ok", "the PID controller")

    def prepare(self, position: Triple, yaw: float) -> None:
        time.sleep(
            0.3
        )  # for the zero thrust to arrive: it unlocks the motors, and the cflib server pauses on it

    def close(self) -> None:
        self._executor.shutdown(timeout_sec=0.5)
        _end_node(self._node)
