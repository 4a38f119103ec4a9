"""Start a helper process."""

import subprocess
import sys
from typing import Any


def start_child(module: str, descriptor: int, **streams: Any) -> subprocess.Popen:
    """Run `module.main(descriptor)`, with that file descriptor open, finding modules where this process does.

    It has a process group of its own, so Ctrl-C and a closed terminal leave it to the parent to end it. It stays
    in our session, since Linux may share the processor equally between sessions whatever their niceness.
    """
    code = f"import os, sys; os.setpgid(0, 0); sys.path[:] = {sys.path!r}; "
    code += f"from {module} import main; main({descriptor})"
    return subprocess.Popen([sys.executable, "-c", code], pass_fds=[descriptor], **streams)
