"""A made-up recording of a drone whose dynamics are known, and share no code with the package."""

import numpy as np
from scipy.signal import lsim

GAIN, LAG, DRAG, DELAY, HOVER, TRIM = 0.85, 0.11, 0.3, 0.04, 0.6, 0.15
STEP, GROUND_ROWS = 0.01, 200
MAP = """\
time: t
x: x
y: y
z: z
roll: {column: roll, unit: deg}
pitch: {column: pitch, unit: deg}
thrust: {column: thrust, unit: counts}
yaw: yaw
"""


def recording(seconds=60.0, size=1.0, hover=HOVER, heading=0.6, seed=0):
    """Columns for MAP at 100 Hz: on the ground, in the air at about 2 m, and on the ground again."""
    rng, times = np.random.default_rng(seed), np.arange(0, seconds, STEP)
    asked, positions = np.zeros((2, len(times), 3))
    for axis in range(3):
        for frequency in rng.uniform(0.9, 1.1, 5) * [2, 3.1, 5, 8, 13]:
            asked[:, axis] += 0.5 * size * np.cos(frequency * times + rng.uniform(0, 2 * np.pi))
        asked[:, axis] *= np.minimum(times / 2, 1)
        late = np.append(np.zeros(round(DELAY / STEP)), asked[:, axis])[: len(times)]
        late += 0.03 * np.sin(1.7 * times + axis)  # a draught
        positions[:, axis] = lsim(([GAIN], np.polymul([LAG, 1], [1, DRAG, 0])), late, times, interp=False)[1]
    x, y, z = (asked + np.array([TRIM, 0, 9.81])).T
    forward, left = np.cos(heading) * x + np.sin(heading) * y, np.cos(heading) * y - np.sin(heading) * x
    length = np.sqrt(x**2 + y**2 + z**2)
    flying = {
        **dict(zip("xyz", (positions + np.array([0, 0, 2])).T, strict=True)),
        "roll": -np.degrees(np.arcsin(left / length)),
        "pitch": np.degrees(np.arctan(forward / z)),
        "thrust": 65535 * hover * length / 9.81,
    }
    columns = {name: np.pad(values, GROUND_ROWS) for name, values in flying.items()}
    rows = len(columns["x"])
    for axis in "xyz":
        columns[axis] += rng.normal(0, 0.0002, rows)
    return {"t": 1000 + STEP * np.arange(rows), **columns, "yaw": np.full(rows, heading)}


def write(folder, columns, name="flight.csv", column_map=MAP):
    """The paths of the CSV file and of its column map."""
    table = np.column_stack(list(columns.values()))
    np.savetxt(folder / name, table, "%.6f", ",", header=",".join(columns), comments="")
    (folder / "map.yaml").write_text(column_map)
    return folder / name, str(folder / "map.yaml")
