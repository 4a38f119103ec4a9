"""Makes cflib's UDP driver block as its radio driver does. Run as a module, it is a link process that way."""

import os
import queue
import threading
import time

from safeflie.app.session.link_process import serve
from safeflie.hardware.link import open_radio
from safeflie.hardware.radios import cflib


def make_blocking(radio, stalled):
    """Put a queue of one packet before the socket, which nothing leaves while `stalled()`. Returns what left."""
    link, sent = radio.crazyflie.link, []
    cflib.RadioDriver = type(link)
    transmit, link.out_queue = link.send_packet, queue.Queue(1)
    link.send_packet = link.out_queue.put

    def carry():
        while True:
            packet = link.out_queue.get()
            while stalled():
                time.sleep(0.001)
            sent.append(packet)
            transmit(packet)

    threading.Thread(target=carry, daemon=True).start()
    return sent


def _connect(config):
    radio = open_radio(config)
    make_blocking(radio, lambda: os.path.exists(os.environ["STALL_FILE"]))
    return radio


if __name__ == "__main__":
    serve(_connect)
