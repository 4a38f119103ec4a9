"""Runs a drone's link process. `hardware.rendezvous` starts it."""

import os
import signal
import socket
import sys
import traceback
from collections.abc import Callable

from safeflie.core.config import Config
from safeflie.hardware.link import LinkServer, open_radio
from safeflie.hardware.radios import Radio

GUARDIAN_MODULE = "safeflie.app.session.guardian_process"


def serve(connect: Callable[[Config], Radio] = open_radio) -> None:
    for number in signal.SIGINT, signal.SIGHUP:
        signal.signal(number, signal.SIG_IGN)
    sys.setswitchinterval(0.0002)
    listener = socket.socket(fileno=int(sys.argv[1]))
    listener.set_inheritable(False)
    server = LinkServer(listener, GUARDIAN_MODULE, connect)
    signal.signal(signal.SIGTERM, lambda *_: setattr(server, "ending", True))
    try:
        server.run()
    except BaseException:
        traceback.print_exc()
    os._exit(0)  # the libraries leave threads that would never end


if __name__ == "__main__":
    serve()
