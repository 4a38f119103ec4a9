"""A VRPN server's trackers, over TCP.

`motioncapture` polls VRPN on a timer of its own and hides the reports' times, which misdates a pose by up to
10 ms. Reading the stream as it comes takes three kinds of message.
"""

import socket
import struct
import threading
from collections.abc import Iterator

from safeflie.core.config.hardware import MocapConfig
from safeflie.hardware.sources import CONNECT_TIMEOUT, Bodies, Sighting

PORT = 3883
_GREETING = b"vrpn: ver. 07.35  0".ljust(24, b"\0")  # the last digit asks for no logging
_HEADER = struct.Struct(">I8xii4x")  # length, sender and type. Messages are padded to 8 bytes
_POSE = struct.Struct(">i4x3d4d")  # sensor, position, and x, y, z, w
_NAMES_SENDER, _NAMES_TYPE = -1, -2
_POSE_TYPE = "vrpn_Tracker Pos_Quat"


def frames(settings: MocapConfig, closing: threading.Event) -> Iterator[Bodies]:
    senders: dict[int, str] = {}
    types: dict[int, str] = {}
    with socket.create_connection((str(settings.host), settings.port or PORT), CONNECT_TIMEOUT) as server:
        server.sendall(_GREETING)
        if not server.makefile("rb", 0).read(len(_GREETING)).startswith(b"vrpn: ver. 07."):
            raise ConnectionError("it is no VRPN 7 server")
        server.settimeout(None)
        data = b""
        while part := server.recv(1 << 16):
            data, bodies = data + part, {}
            while len(data) >= _HEADER.size:
                length, sender, kind = _HEADER.unpack_from(data)
                if len(data) < (padded := max(length + -length % 8, _HEADER.size)):
                    break
                payload, data = data[_HEADER.size : length], data[padded:]
                if kind in (_NAMES_SENDER, _NAMES_TYPE):
                    name = payload[4:].partition(b"\0")[0].decode(errors="replace")
                    (senders if kind == _NAMES_SENDER else types)[sender] = name
                elif types.get(kind) == _POSE_TYPE and sender in senders:
                    sensor, x, y, z, qx, qy, qz, qw = _POSE.unpack(payload)
                    name = senders[sender] + (f"/{sensor}" if sensor else "")
                    bodies[name] = Sighting((x, y, z), (qx, qy, qz, qw))
            if bodies:
                yield bodies
    raise ConnectionError("the server hung up")
