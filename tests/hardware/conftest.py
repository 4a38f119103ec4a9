import threading

import pytest

from safeflie.core.config import load_config
from safeflie.sim.virtual.server import VirtualLab


@pytest.fixture
def make_lab():
    """Virtual drones on threads of this process, so that a test can look inside them."""
    done, running = threading.Event(), []

    def make(*settings):
        lab = VirtualLab(load_config(None, settings), 0, 0)
        thread = threading.Thread(target=lab.run, args=[lambda: not done.is_set()], daemon=True)
        thread.start()
        running.append((lab, thread))
        return lab

    yield make
    done.set()
    for lab, thread in running:
        thread.join()
        lab.close()
