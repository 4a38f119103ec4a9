"""Start a helper process."""

import subprocess
import sys
from typing import Any


def start_child(module: str, descriptor: int, **streams: Any) -> subprocess.Popen:
    """Run `module.main(descriptor)`, with that file descriptor open.

    It has a session of its own, so Ctrl-C and a closed terminal leave it to the parent to end it. It finds
    modules where this process does, and never in the working folder unless this process would.
    """
    code = f"import sys; sys.path[:] = {sys.path!r}; from {module} import main; main({descriptor})"
    return subprocess.Popen(
        [sys.executable, "-c", code], pass_fds=[descriptor], start_new_session=True, **streams
    )
