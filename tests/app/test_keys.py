import os
import pty
import subprocess
import sys
import termios

PROGRAM = """
import fcntl, queue, termios
from safeflie.app.session.keys import keys
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
typed = queue.Queue()
with keys(typed.put):
    print("listening", flush=True)
    print("".join(iter(typed.get, " ")))
"""


def test_keys_need_no_enter_and_neither_arrows_nor_what_was_typed_ahead_can_arm():
    far, near = pty.openpty()
    usual = termios.tcgetattr(near)
    os.write(far, b"a\n")
    command = [sys.executable, "-c", PROGRAM]
    with subprocess.Popen(command, stdin=near, stdout=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdout.readline() == b"listening\n"
        os.write(far, b"L\x1b[A ")
        assert process.communicate(timeout=30)[0] == b"l\n"
    assert termios.tcgetattr(far) == usual
