"""Runs a drone's link process, with flight/'s guardian in it. `hardware.rendezvous` starts it."""

import os
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from functools import partial

from safeflie.core.config import Config
from safeflie.hardware.drone import Guardian
from safeflie.hardware.link import LinkServer
from safeflie.hardware.messages import Flight


def prepare_guardian(config: Config, flight: Flight) -> Callable[[], Guardian]:
    from safeflie.app.session.warm_up import warm_up
    from safeflie.flight import guardian

    warm_up(config, flight.model)
    return partial(guardian.Guardian, config, flight.model, flight.log)


def serve(make_server: Callable[[socket.socket], LinkServer]) -> None:
    for number in signal.SIGINT, signal.SIGHUP:
        signal.signal(number, signal.SIG_IGN)
    sys.setswitchinterval(0.0002)
    listener = socket.socket(fileno=int(sys.argv[1]))
    listener.set_inheritable(False)
    server = make_server(listener)
    signal.signal(signal.SIGTERM, lambda *_: setattr(server, "ending", True))
    try:
        server.run()
    except BaseException:
        traceback.print_exc()
    os._exit(0)  # the libraries leave threads that would never end


if __name__ == "__main__":
    serve(lambda listener: LinkServer(listener, prepare_guardian))
