"""Stands in for a Crazyswarm2 server and its motion capture node, in front of the virtual drone.

Usage: stand_in_server.py URI MOCAP_PORT cpp|cflib [CONTROLLER] [single-marker]
"""

import math
import os
import struct
import sys
import threading
import time
import traceback
from contextlib import suppress

import cflib.crtp
import motioncapture
import rclpy
from cflib.crazyflie.log import LogConfig
from cflib.crazyflie.syncCrazyflie import SyncCrazyflie
from cflib.crtp.crtpstack import CRTPPacket
from crazyflie_interfaces.msg import Status
from crazyflie_interfaces.srv import Arm
from geometry_msgs.msg import PoseStamped, Twist
from motion_capture_tracking_interfaces.msg import NamedPose, NamedPoseArray
from rclpy.duration import Duration
from rclpy.executors import ExternalShutdownException
from rclpy.qos import QoSProfile, ReliabilityPolicy
from scipy.spatial.transform import Rotation
from std_srvs.srv import Empty

from safeflie.runtime.scheduling import Urgency, set_urgency

NAME = "cf"


class Server:
    def __init__(self, uri, backend, controller):
        cflib.crtp.init_drivers()
        link = SyncCrazyflie(uri)
        link.open_link()
        link.wait_for_params()
        self.drone, self.backend, self.streaming = link.cf, backend, False
        self.node = node = rclpy.create_node("crazyflie_server")
        for name, value in {"stabilizer.estimator": 2, "stabilizer.controller": controller}.items():
            self.drone.param.set_value(name, value)
            node.declare_parameter(f"{NAME}.params.{name}", value)
        best_effort = QoSProfile(
            depth=1, reliability=ReliabilityPolicy.BEST_EFFORT, deadline=Duration(nanoseconds=10**7)
        )
        self.poses = node.create_publisher(NamedPoseArray, "/poses", best_effort)
        self.status = node.create_publisher(Status, f"/{NAME}/status", 10)
        self.pose = node.create_publisher(PoseStamped, f"/{NAME}/pose", 10)
        node.create_subscription(Twist, f"/{NAME}/cmd_vel_legacy", self.command, 10)
        node.create_service(Arm, f"/{NAME}/arm", self.arm)
        node.create_service(Empty, f"/{NAME}/emergency", self.emergency)
        self.log(1000, ["supervisor.info", "pm.vbat"], self.publish_status)
        self.log(100, [f"stateEstimate.{name}" for name in ("roll", "pitch", "yaw")], self.publish_pose)

    def log(self, period, names, publish):
        block = LogConfig(names[0], period)
        for name in names:
            block.add_variable(name)
        block.data_received_cb.add_callback(lambda _, values, __: publish(*(values[name] for name in names)))
        self.drone.log.add_config(block)
        block.start()

    def publish_status(self, info, volts):
        self.status.publish(Status(supervisor_info=info, battery_voltage=volts, latency_unicast=4))

    def publish_pose(self, roll, nose_up, yaw):
        message = PoseStamped()
        turn = message.pose.orientation
        turn.x, turn.y, turn.z, turn.w = Rotation.from_euler(
            "xyz", [roll, -nose_up, yaw], degrees=True
        ).as_quat()
        self.pose.publish(message)

    def command(self, twist):
        roll, pitch, yaw_rate = twist.linear.y, -twist.linear.x, twist.angular.z
        if self.backend == "cpp":  # straight onto the wire, with thrust narrowed before it is capped
            thrust = min(int(twist.linear.z) % 2**16, 60000)
            self.drone.send_packet(CRTPPacket(0x30, struct.pack("<fffH", roll, pitch, yaw_rate, thrust)))
            return
        if not self.streaming:
            self.streaming = True
            self.drone.commander.send_setpoint(0, 0, 0, 0)
            time.sleep(0.01)
        self.drone.commander.send_setpoint(roll, pitch, yaw_rate, int(min(max(twist.linear.z, 0), 60000)))

    def arm(self, request, response):
        self.drone.supervisor.send_arming_request(request.arm)
        return response

    def emergency(self, request, response):
        self.drone.supervisor.send_emergency_stop()
        return response

    def track(self, port, single_marker):
        system = motioncapture.connect("optitrack", {"hostname": "127.0.0.1", "port_command": port})
        while True:
            system.waitForNextFrame()
            if (body := system.rigidBodies.get(NAME)) is None:
                continue
            seen = NamedPose(name=NAME)
            place, turn = seen.pose.position, seen.pose.orientation
            place.x, place.y, place.z = position = body.position.tolist()
            turn.x, turn.y, turn.z, turn.w = orientation = [
                math.nan if single_marker else getattr(body.rotation, part) for part in "xyzw"
            ]
            self.poses.publish(NamedPoseArray(poses=[seen]))
            if single_marker:
                self.drone.extpos.send_extpos(*position)
            else:
                self.drone.extpos.send_extpose(*position, *orientation)


def main(uri, port, backend, controller="1", tracking=""):
    sys.setswitchinterval(2e-4)
    rclpy.init()
    server = Server(uri, backend, int(controller))
    threading.Thread(target=server.track, args=[port, bool(tracking)], daemon=True).start()
    set_urgency(Urgency.LINK)  # or other tests' load would pass for a slow radio
    print("ready", flush=True)
    with suppress(ExternalShutdownException):
        rclpy.spin(server.node)
    server.node.destroy_node()


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception:
        traceback.print_exc()
    os._exit(0)  # cflib's threads would never end
