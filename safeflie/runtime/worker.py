"""A worker process that does not outlive its parent."""

import os
import signal
import threading
import time

from loky import ProcessPoolExecutor

from safeflie.core.errors import RunError

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_FOR_GOOD = {
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"
}  # or one that grows by 300 MB is replaced, and loses its state


def start_worker() -> ProcessPoolExecutor:
    """A pool of one. Unlike the standard library's, it does not run the user's script again, and can be killed."""
    try:
        return ProcessPoolExecutor(1, initializer=_obey, initargs=(os.getpid(),), env=_ONE_THREAD | _FOR_GOOD)
    except OSError as error:  # of making its locks, which often gives no cause
        raise RunError("cannot start a second process: is /dev/shm full or missing?") from error


def _obey(parent: int) -> None:
    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    threading.Thread(target=leave_with_parent, daemon=True).start()
