"""Motion capture, in a process of its own that can be killed.

`motioncapture.connect` holds the GIL for as long as its server is absent, and `waitForNextFrame` never
returns once a stream stops.
"""

import gc
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

from safeflie.core.config import Config
from safeflie.core.config.hardware import MocapConfig
from safeflie.core.drone.backend import NO_POSE, Pose, Quaternion, Triple
from safeflie.hardware.frames import FrameClock, Mounting
from safeflie.hardware.mailbox import Mailbox
from safeflie.runtime.scheduling import Urgency, set_urgency

CONNECT_TIMEOUT = 5  # s
CLOSING = 0.3  # s that it is given to end tidily

Bodies = dict[str, tuple[Triple, Quaternion]]


class MocapProcess:
    """Posts the poses of `body` to the mailbox until it is closed or its parent dies."""

    def __init__(self, config: Config, body: str, mailbox: Mailbox) -> None:
        mailbox.mocap_news.put_bytes(b"")
        self.process = subprocess.Popen(
            [sys.executable, "-m", __name__, *map(str, mailbox.descriptors)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=mailbox.descriptors,
            bufsize=0,
        )
        assert self.process.stdin
        settings = config.mocap.model_copy(update={"body": body})
        self.process.stdin.write(f"{config.backend}\n{settings.model_dump_json()}\n".encode())

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def close(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.process.communicate(timeout=CLOSING)
        self.process.kill()
        self.process.wait()


def pose_of(numbers: tuple[float, ...]) -> Pose:
    """From the mailbox's pose slot."""
    if not numbers:
        return NO_POSE
    stamp, x, y, z, qx, qy, qz, qw, _ = numbers
    return Pose(stamp, (x, y, z), (qx, qy, qz, qw))


def _library_frames(settings: MocapConfig) -> Iterator[Bodies]:
    import motioncapture

    options = {"hostname": str(settings.host)}
    if settings.type == "optitrack":
        options["hostname"] = socket.gethostbyname(options["hostname"])  # it takes numeric addresses only
        if settings.interface:
            options["interface_ip"] = settings.interface
    if settings.port and settings.type in ("optitrack", "qualisys"):
        options["port_command" if settings.type == "optitrack" else "port"] = str(settings.port)
    elif settings.port:
        options["hostname"] += f":{settings.port}"
    signal.alarm(CONNECT_TIMEOUT)  # its default action ends the process, GIL or not
    system = motioncapture.connect(settings.type, options)
    signal.alarm(0)
    while True:
        system.waitForNextFrame()
        # Positions are views of memory that the next frame reuses.
        yield {
            name: (
                tuple(body.position.tolist()),
                (body.rotation.x, body.rotation.y, body.rotation.z, body.rotation.w),
            )
            for name, body in system.rigidBodies.items()
        }


def _post(frames: Iterator[Bodies], settings: MocapConfig, mailbox: Mailbox) -> None:
    mounting, clock = Mounting(settings), FrameClock()
    frames = chain(list(islice(frames, 1)), frames)  # connected, with the library's threads started
    gc.freeze()
    set_urgency(Urgency.LINK)
    for bodies in frames:
        arrival = time.monotonic()
        stamp = clock.stamp(arrival)
        if (seen := bodies.get(str(settings.body))) is None:
            others = ", ".join(repr(name) for name in sorted(bodies)[:20]) or "none"
            mailbox.mocap_news.put_bytes(f"no body {settings.body!r} is in view; it tracks {others}".encode())
        elif (pose := mounting.drone_pose(*seen)) is None:
            mailbox.mocap_news.put_bytes(b"the pose is NaN or has no orientation")
        else:
            mailbox.pose.put((stamp, *pose[0], *pose[1], arrival))
            mailbox.pose_bell.ring()


def _exit_with_parent(closing: threading.Event) -> None:
    sys.stdin.read()
    closing.set()
    time.sleep(CLOSING)
    os._exit(0)


def _main() -> None:
    mailbox = Mailbox([int(descriptor) for descriptor in sys.argv[1:]])
    backend, settings = input(), MocapConfig.model_validate_json(input())
    closing = threading.Event()
    threading.Thread(target=_exit_with_parent, args=[closing], daemon=True).start()
    try:
        if backend == "crazyswarm2":
            from safeflie.hardware.crazyswarm2 import pose_frames

            mailbox.mocap_news.put_bytes(b"nothing arrives on /poses")
            _post(pose_frames(str(settings.body), closing), settings, mailbox)
        else:
            mailbox.mocap_news.put_bytes(
                f"no frames from the {settings.type} server at {settings.host}".encode()
            )
            _post(_library_frames(settings), settings, mailbox)
    except Exception as error:
        source = "/poses" if backend == "crazyswarm2" else f"{settings.type} at {settings.host}"
        mailbox.mocap_news.put_bytes(f"{source}: {error}".encode())
        os._exit(1)


if __name__ == "__main__":
    _main()
