"""A stand-in Crazyradio under cflib's own radio driver. Run as a module, it is a link process that uses one.

It carries packets to the virtual drone. As with a real one, each exchange takes a millisecond, no acknowledgement is
empty, and so cflib's thread polls without pause. It stalls while the file named by STALL_FILE exists.
"""

import os
import socket
import time
from contextlib import suppress
from types import SimpleNamespace
from unittest.mock import Mock
from urllib.parse import urlparse

from cflib.crtp.radiodriver import RadioManager

from safeflie.app.session.link_process import serve
from safeflie.hardware.radios.cflib import CflibRadio

EXCHANGE = 0.001  # s
IDLE = b"\xf3\x01\x28"  # the drone's answer when it has nothing to say: the signal's strength


def connect(config):
    air, stall = socket.socket(type=socket.SOCK_DGRAM), os.environ.get("STALL_FILE")
    air.connect(("127.0.0.1", urlparse(config.radio.uri).port))

    def exchange(packet):
        time.sleep(EXCHANGE)
        if stall and os.path.exists(stall):
            return SimpleNamespace(ack=False, data=b"", retry=3)
        data = IDLE
        with suppress(BlockingIOError, ConnectionRefusedError):
            if packet[0] != 0xFF:
                air.send(bytes(packet))
            data = air.recv(64, socket.MSG_DONTWAIT)
        return SimpleNamespace(ack=True, data=data, retry=0)

    RadioManager.open = lambda number: Mock(version=1.0, send_packet=exchange)
    return CflibRadio("radio://0/80/2M")


if __name__ == "__main__":
    serve(connect)
