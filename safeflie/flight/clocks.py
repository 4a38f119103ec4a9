"""When each tick runs: as fast as can be, or on absolute deadlines."""

import gc
import time
from collections.abc import Callable, Generator

SPIN = 0.0003  # s before a deadline at which sleeping gives way to spinning
WAKING = 0.0009  # s before a deadline at which the loop wakes to wait for the pose
POSE_WINDOW = 0.002  # s around a deadline in which the arrival of a pose starts the tick
STEERING = 0.001  # the most, as a share of the period, by which a deadline moves to follow the poses
PAUSE = 1.0  # s; after so long a break, as for arming, the deadlines start afresh

# Each tick's deadline, and how late it began (NaN in lockstep).
Clock = Generator[tuple[float, float], None, None]


def lockstep(dt: float) -> Clock:
    step = 0
    while True:
        yield step * dt, float("nan")
        step += 1


def real_time(
    dt: float,
    await_pose: Callable[[float, float], float] | None = None,
    start: float | None = None,
) -> Clock:
    """On time.monotonic(), which all processes share. A deadline that is long past is skipped, not caught up.

    Given `Link.await_pose`, the deadlines fall where the poses arrive, which saves half a frame of delay on average.
    """
    collecting = gc.isenabled()
    if collecting:
        gc.collect()
    gc.disable()  # a collection would stall a tick, and the loop makes no cycles
    try:
        step = 0
        while True:
            if start is None or (await_pose and time.monotonic() - start - step * dt > PAUSE):
                start, step = _next_pose(await_pose), 0
            step = max(step + 1, round((time.monotonic() - start) / dt))
            deadline = start + step * dt
            if await_pose is None:
                time.sleep(max(deadline - SPIN - time.monotonic(), 0))
                while time.monotonic() < deadline:
                    pass
            else:
                time.sleep(max(deadline - WAKING - time.monotonic(), 0))
                offset = await_pose(deadline - POSE_WINDOW, deadline + POSE_WINDOW) - deadline
                nearest = offset if offset > -2.5 * POSE_WINDOW else dt  # the coming pose, if the last is far
                start += min(max(nearest, -STEERING * dt), STEERING * dt)
            yield deadline, max(time.monotonic() - deadline, 0.0)
    finally:
        if collecting:
            gc.enable()


def _next_pose(await_pose: Callable[[float, float], float] | None) -> float:
    now = time.monotonic()
    return arrived if await_pose and (arrived := await_pose(now, now + 0.1)) > now else now
