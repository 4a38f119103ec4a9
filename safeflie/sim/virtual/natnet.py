"""A NatNet 3.0 server on loopback with one rigid body, as OptiTrack's Motive would stream it."""

import socket
import struct
from collections import deque
from contextlib import suppress

from safeflie.sim.virtual.faults import Sighting

LOOPBACK = "127.0.0.1"
CONNECT, SERVER_INFO, REQUEST_MODELS, MODELS, FRAME = 0, 1, 4, 5, 7


def _message(kind: int, payload: bytes) -> bytes:
    return struct.pack("<HH", kind, len(payload)) + payload


class NatNetServer:
    def __init__(self, listener: socket.socket, body: str, y_up: bool = False) -> None:
        self.socket = listener
        self._body = body
        self._y_up = y_up
        self._frame = 0
        self._clients: deque[socket.socket] = deque()

    def serve_request(self) -> None:
        request, client = self.socket.recvfrom(2048)
        kind = int.from_bytes(request[:2], "little")
        if kind == CONNECT:
            info = struct.pack(
                "<256s4B4BQHB4x", b"safeflie", 3, 0, 0, 0, 3, 0, 0, 0, 10**7, self._new_port(), 0
            )
            self.socket.sendto(_message(SERVER_INFO, info), client)
        elif kind == REQUEST_MODELS:
            body = self._body.encode() + b"\0" + struct.pack("<ii3fi", 1, -1, 0, 0, 0, 0)
            self.socket.sendto(_message(MODELS, struct.pack("<ii", 1, 1) + body), client)

    def _new_port(self) -> int:
        """Each client binds a data port of its own, so that several can listen at once."""
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind((LOOPBACK, 0))
            port: int = probe.getsockname()[1]
            stream = socket.socket(type=socket.SOCK_DGRAM)
            stream.connect((LOOPBACK, port))
        self._clients.append(stream)
        if len(self._clients) > 4:
            self._clients.popleft().close()
        return port

    def broadcast(self, sighting: Sighting | None) -> None:
        (x, y, z), (qx, qy, qz, qw) = sighting or ((0, 0, 0), (0, 0, 0, 1))
        pose = (x, z, -y, qx, qz, -qy, qw) if self._y_up else (x, y, z, qx, qy, qz, qw)
        self._frame += 1
        frame = struct.pack("<5i8fh62x", self._frame, 0, 0, 1, 1, *pose, 0.0, sighting is not None)
        for client in self._clients:
            with suppress(OSError):  # it has gone, or has not bound its port yet
                client.send(_message(FRAME, frame))

    def close(self) -> None:
        for each in (self.socket, *self._clients):
            each.close()
