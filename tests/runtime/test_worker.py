import os
import time

from safeflie.runtime.worker import start_worker


def test_a_worker_that_grows_is_not_replaced():
    def grow():
        os.held = b"x" * 350_000_000
        time.sleep(1.1)  # loky looks at its memory once a second

    with start_worker() as worker:
        first = worker.submit(os.getpid).result()
        worker.submit(grow).result()
        assert worker.submit(os.getpid).result() == first
