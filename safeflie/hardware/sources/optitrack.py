"""OptiTrack's Motive, by multicast or unicast. The `natnet` package parses what it sends.

That package's own client must be told which of the two Motive uses, and on which port. Motive says so itself.
"""

import math
import select
import socket
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

from natnet import NatNetClient, ServerInfo, Version
from natnet.data_descriptions import MarkerSetDescription, RigidBodyDescription, SkeletonDescription
from natnet.data_frame import MarkerSet, RigidBody
from natnet.packet_buffer import PacketBuffer

from safeflie.core.config.hardware import MocapConfig
from safeflie.hardware.sources import Bodies, Sighting

COMMAND_PORT = 1510
KEEP_ALIVE = 1.0  # s; Motive forgets a unicast client that is silent for a few
_SIZED = Version(4, 1)  # from here on, each section states its length
_STREAM = struct.Struct("<8xH?4s")  # ends the server's greeting: data port, whether multicast, and the group
_USUAL_STREAM = 1511, socket.inet_aton("239.255.42.99")  # NatNet 2's greeting names none
_DESCRIPTIONS = MarkerSetDescription, RigidBodyDescription, SkeletonDescription  # by their kinds


def frames(settings: MocapConfig, closing: threading.Event) -> Iterator[Bodies]:
    server = socket.gethostbyname(str(settings.host)), settings.port or COMMAND_PORT
    commands = socket.socket(type=socket.SOCK_DGRAM)
    commands.bind((settings.interface or "", 0))
    listeners, version, asked = [commands], None, -math.inf
    names: dict[int, str] = {}
    unnamed = True

    def ask(request: int, text: bytes = b"") -> None:
        commands.sendto(struct.pack("<HH", request, len(text) + 1) + text + b"\0", server)

    while not closing.is_set():
        if time.monotonic() - asked > KEEP_ALIVE:
            asked = time.monotonic()
            if version is None or version < Version(3):  # which has no other keep-alive
                ask(NatNetClient.NAT_CONNECT, b"Ping")
            else:
                ask(NatNetClient.NAT_KEEPALIVE)
            if version and unnamed:  # a body has been defined since we last asked
                ask(NatNetClient.NAT_REQUEST_MODELDEF)
        newest = None
        for packet in _waiting(listeners):
            kind, _ = packet.read("<HH")
            if kind == NatNetClient.NAT_SERVERINFO and version is None:
                version, asked = ServerInfo.read_from_buffer(packet, None).nat_net_protocol_version, -math.inf
                listeners += _data_sockets(packet, settings.interface or _address_towards(server))
            elif kind == NatNetClient.NAT_MODELDEF and version:
                names, unnamed = {body.id_num: body.name for body in _descriptions(packet, version)}, False
            elif kind == NatNetClient.NAT_FRAMEOFDATA and version:
                newest = packet
        if newest:
            bodies = _rigid_bodies(newest, version)
            unnamed |= any(body.id_num not in names for body in bodies)
            yield {
                names[body.id_num]: Sighting(body.pos, body.rot)
                for body in bodies
                if body.id_num in names and body.tracking_valid is not False
            }


def _waiting(listeners: list[socket.socket]) -> Iterator[PacketBuffer]:
    for listener in select.select(listeners, [], [], KEEP_ALIVE)[0]:
        with suppress(BlockingIOError):
            while True:
                yield PacketBuffer(listener.recv(1 << 16, socket.MSG_DONTWAIT))


def _address_towards(server: tuple[str, int]) -> str:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect(server)  # sends nothing
        return str(probe.getsockname()[0])


def _data_sockets(greeting: PacketBuffer, interface: str) -> list[socket.socket]:
    """Unicast frames come to the command socket, or from some servers to the data port."""
    if len(greeting.data) - greeting.pointer < _STREAM.size:
        return [each for multicast in (True, False) for each in _listen(*_USUAL_STREAM, multicast, interface)]
    port, multicast, group = greeting.read(_STREAM)
    return _listen(port, group, multicast, interface)


def _listen(port: int, group: bytes, multicast: bool, interface: str) -> list[socket.socket]:
    listener = socket.socket(type=socket.SOCK_DGRAM)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    if multicast:
        listener.bind((socket.inet_ntoa(group), port))
        listener.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, group + socket.inet_aton(interface))
        return [listener]
    with suppress(OSError):  # a server on this computer may hold the port
        listener.bind((interface, port))
        return [listener]
    listener.close()
    return []


def _descriptions(packet: PacketBuffer, version: Version) -> list[RigidBodyDescription]:
    bodies = []
    for _ in range(packet.read_uint32()):
        kind, end = packet.read_uint32(), None
        if version >= _SIZED:  # by their lengths, kinds which are yet to come do no harm
            end = packet.read_uint32() + packet.pointer
        elif kind >= len(_DESCRIPTIONS):  # force plates and the like, which follow the bodies
            break
        if end is None or kind == 1:
            description = _DESCRIPTIONS[kind].read_from_buffer(packet, version)
            bodies += [description] * (kind == 1)
        packet.pointer = end or packet.pointer
    return bodies


def _rigid_bodies(frame: PacketBuffer, version: Version) -> list[RigidBody]:
    """The rest of a frame may hold hundreds of markers, which would only delay the pose."""

    def count() -> int:
        return int(frame.read("<I4x" if version >= _SIZED else "<I")[0])

    frame.read_uint32()  # its number
    for _ in range(count()):
        MarkerSet.read_from_buffer(frame, version)
    frame.read(f"{12 * count()}x")  # unlabelled markers
    return [RigidBody.read_from_buffer(frame, version) for _ in range(count())]
