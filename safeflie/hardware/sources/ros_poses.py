"""Crazyswarm2's /poses topic."""

import threading
from collections import deque
from collections.abc import Iterator
from typing import Any

from motion_capture_tracking_interfaces.msg import NamedPoseArray

from safeflie.core.config.hardware import MocapConfig
from safeflie.hardware.radios.crazyswarm2.server import NEWEST, end_node, quaternion_of, start_node
from safeflie.hardware.sources import Bodies, Sighting


def frames(settings: MocapConfig, closing: threading.Event) -> Iterator[Bodies]:
    node, executor = start_node("poses")
    newest: deque[Any] = deque(maxlen=1)
    # rclpy inspects a callback's signature, which built-in methods lack.
    node.create_subscription(NamedPoseArray, "/poses", lambda frame: newest.append(frame), NEWEST)
    while not closing.is_set():
        executor.spin_once(timeout_sec=0.1)
        if newest:
            yield {
                body.name: Sighting(((at := body.pose.position).x, at.y, at.z), quaternion_of(body.pose))
                for body in newest.pop().poses
            }
    end_node(node)
