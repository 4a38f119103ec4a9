"""Whatever is in a file, its reader returns a result or raises an InputError."""

import io
import json
import struct
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from safeflie.controllers.importing.arrays import read_arrays
from safeflie.controllers.policy import load_policy
from safeflie.core.config import Config, load_config, to_plain
from safeflie.core.drone.model import load_model
from safeflie.core.errors import InputError
from safeflie.flight.setup import set_up
from safeflie.logs.csv_import import import_csv
from safeflie.logs.reader import read_log
from safeflie.tasks.waypoints import load_waypoints

FIXTURES = Path(__file__).parent / "fixtures"
FLIGHT_HEADER = "t,px,py,pz,qx,qy,qz,qw,yaw,pid_controller_roll,pid_controller_pitch,"
FLIGHT_HEADER += "pid_controller_cmd_thrust,pwr_pm_vbat\n"


def saved_by_torch(**options):
    import torch

    torch.save(
        {"net": torch.nn.Linear(2, 2).state_dict(), "mean": np.ones(2)}, file := io.BytesIO(), **options
    )
    return file.getvalue()


READERS = {
    "config": (load_config, lambda: yaml.safe_dump(to_plain(Config())).encode()),
    "model": (load_model, (FIXTURES / "model-1.yaml").read_bytes),
    "policy": (load_policy, (FIXTURES / "policy-1.safetensors").read_bytes),
    "checkpoint": (read_arrays, lambda: saved_by_torch(_use_new_zipfile_serialization=False)),
    "log": (read_log, (FIXTURES / "log-1.mcap").read_bytes),
    "waypoints": (load_waypoints, lambda: b"t,x,y,z\n0,0,0,1\n1.5,0.5,0,1\n3,0.5,0.5,1.25\n"),
    "flight": (
        lambda path: import_csv(path, "nanobench"),
        lambda: (
            FLIGHT_HEADER + "".join(f"{k / 100},0,0,{k / 500},0,0,0,1,0,1,2,40000,3.9\n" for k in range(400))
        ).encode(),
    ),
}
DEPTHS = pytest.mark.parametrize("examples", [25, pytest.param(1000, marks=pytest.mark.acceptance)])

TOKENS = [
    b"",
    b"\n",
    b",",
    b";",
    b'"',
    b"[",
    b"{",
    b": ",
    b"-",
    b"\0",
    b"\xff" * 8,
    b"nan",
    b"1e999",
    b"9" * 400,
    b"&a ",
    b"*a",
    b"!!set ",
    b"<<: ",
    b"? ",
]
edits = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(TOKENS) | st.binary(max_size=4)),
    min_size=1,
    max_size=3,
)
values = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers()
    | st.text(max_size=5)
    | st.sampled_from([1e-300, 1e300, 0, "a.py:b", "~x"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=5,
)


def with_value(data, route, value):
    """`data` with `value` at the place that the numbers in `route` lead to."""
    if not (route and data and isinstance(data, dict | list)):
        return value
    copy = data.copy()
    key = (list(data) if isinstance(data, dict) else range(len(data)))[route[0] % len(data)]
    copy[key] = with_value(data[key], route[1:], value)
    return copy


@DEPTHS
@pytest.mark.parametrize("kind", READERS)
def test_damaged_bytes(kind, examples, tmp_path):
    read, sample = READERS[kind]
    path = tmp_path / "file"
    path.write_bytes(original := sample())
    assert read(path) is not None

    @settings(max_examples=examples)
    @given(edits)
    def check(changes):
        data = bytearray(original)
        for share, length, token in changes:
            at = int(share * min(len(data), 12_000))
            data[at : at + length] = token
        path.write_bytes(data)
        with suppress(InputError):
            assert read(path) is not None

    check()


@DEPTHS
@pytest.mark.parametrize("kind", ["config", "model", "policy"])
def test_any_value_under_any_key(kind, examples, tmp_path, model):
    """What loads must also set up a flight, or be refused there."""
    path, original = tmp_path / "file.yaml", READERS[kind][1]()

    @settings(max_examples=examples)
    @given(st.lists(st.integers(0, 99), min_size=4, max_size=4), values)
    def check(route, value):
        config, flown = Config(controller="pid"), model
        with suppress(InputError):
            if kind == "policy":
                end = 8 + struct.unpack_from("<Q", original)[0]
                header = json.loads(original[8:end])
                described = with_value(json.loads(header["__metadata__"]["safeflie"]), route, value)
                text = json.dumps(header | {"__metadata__": {"safeflie": json.dumps(described)}}).encode()
                path.write_bytes(struct.pack("<Q", len(text)) + text + original[end:])
                config = Config(controller=str(path))
            else:
                path.write_text(yaml.safe_dump(with_value(yaml.safe_load(original), route, value)))
                config, flown = (load_config(path), model) if kind == "config" else (config, load_model(path))
            assert set_up(config, flown).tick.filter.margins.min() > 0

    check()
