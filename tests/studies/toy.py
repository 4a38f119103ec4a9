"""A job for the runner's tests, in a module that worker processes can import."""

import os
import signal


def job(settings, folder):
    (folder / "began").write_text("")
    if settings["do"] == "raise":
        raise KeyError("oops")
    if settings["do"] == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    return {"value": settings["number"] ** 2, "outcome": "completed"}
