"""When each tick runs: as fast as can be, or on absolute deadlines."""

import gc
import time
from collections.abc import Iterator

SPIN = 0.0003  # s before a deadline at which sleeping gives way to spinning

Clock = Iterator[tuple[float, float]]  # each tick's deadline, and how late it began (NaN in lockstep)


def lockstep(dt: float) -> Clock:
    step = 0
    while True:
        yield step * dt, float("nan")
        step += 1


def real_time(dt: float) -> Clock:
    """On time.monotonic(), which all processes share. A deadline that is long past is skipped, not caught up."""
    gc.collect()
    gc.disable()  # a collection would stall a tick, and the loop makes no cycles
    try:
        start, step = time.monotonic(), 0
        while True:
            step = max(step + 1, round((time.monotonic() - start) / dt))
            deadline = start + step * dt
            time.sleep(max(deadline - SPIN - time.monotonic(), 0))
            while (now := time.monotonic()) < deadline:
                pass
            yield deadline, now - deadline
    finally:
        gc.enable()
