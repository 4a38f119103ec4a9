"""Finding a drone's link process, or starting it, and talking to it in lines of JSON over a Unix socket."""

import fcntl
import hashlib
import json
import os
import socket
import stat
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from safeflie.core.config import Config
from safeflie.core.errors import RunError
from safeflie.hardware.settings import target_of

Message = dict[str, Any]


class Line:
    """One end of a connection. Requests and replies alternate."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self.descriptors: list[int] = []  # those that came with the last message

    def say(self, message: Message, descriptors: Sequence[int] = ()) -> None:
        data = json.dumps(message).encode() + b"\n"
        sent = socket.send_fds(self.socket, [data[:1]], descriptors) if descriptors else 0
        self.socket.sendall(data[sent:])

    def hear(self) -> Message:
        data, self.descriptors = b"", []
        while not data.endswith(b"\n"):
            part, descriptors, _, _ = socket.recv_fds(self.socket, 1 << 16, 8)
            if not part:
                raise ConnectionResetError
            for descriptor in descriptors:
                os.set_inheritable(descriptor, False)
            data += part
            self.descriptors += descriptors
        message: Message = json.loads(data)
        return message

    def ask(self, message: Message, timeout: float, descriptors: Sequence[int] = ()) -> Message:
        self.socket.settimeout(timeout)
        self.say(message, descriptors)
        reply = self.hear()
        if "error" in reply:
            raise RunError(reply["error"])
        return reply

    def close(self) -> None:
        self.socket.close()


def socket_path(config: Config) -> Path:
    """One a drone and user. A socket's path must be short, which a cache folder's need not be."""
    folder = Path(f"/tmp/safeflie-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or found.st_mode & 0o077 or not stat.S_ISDIR(found.st_mode):
        raise RunError(f"{folder} must be a folder that only you can open; remove it")
    domain = os.environ.get("ROS_DOMAIN_ID", "0") if config.backend == "crazyswarm2" else ""
    return folder / hashlib.sha256(f"{target_of(config).address} {domain}".encode()).hexdigest()[:16]


def dial(path: Path) -> Line | None:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(str(path))
    except (FileNotFoundError, ConnectionRefusedError):
        connection.close()
        return None
    return Line(connection)


def dial_or_start(path: Path, module: str) -> Line:
    """Connect, starting `python -m module` if no link process listens."""
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        while (line := dial(path)) is None:
            path.unlink(missing_ok=True)
            with socket.socket(socket.AF_UNIX) as listener, path.with_suffix(".log").open("wb") as log:
                listener.bind(str(path))
                listener.listen()
                # In a session of its own, it outlives Ctrl-C and the terminal. It holds none of our pipes open,
                # and imports nothing from the user's working folder.
                process = subprocess.Popen(
                    [sys.executable, "-m", module, str(listener.fileno())],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd=path.parent,
                    pass_fds=[listener.fileno()],
                    start_new_session=True,
                )
                threading.Thread(target=process.wait, daemon=True).start()
        return line
    finally:
        os.close(folder)
