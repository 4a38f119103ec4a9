"""The path of the wand in wand.yaml: from the log's time to x, y and z."""

import math


def sweep(t):
    """To and fro through the hover, at up to 0.8 m/s. It waits until the drone is up."""
    return -1.2 * math.cos(max(t - 6, 0) * 0.8 / 1.2), 0.0, 1.0
