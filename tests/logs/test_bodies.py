"""Bags and motion capture exports of one known flight, written here as their programs write them."""

import csv
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from safeflie.core.records.fields import columns
from safeflie.logs.opening import open_logs

CASES = Path(__file__).parents[3] / "shared" / "cases"
TIMES = np.arange(100) / 100
POSITIONS = np.column_stack([np.cos(2 * TIMES), -np.sin(2 * TIMES), 0.1 + TIMES])
TURNS = Rotation.from_euler("ZYX", np.outer(TIMES, [2, 0.3, -0.2]))
TO_Y_UP = Rotation.from_euler("x", -90, degrees=True)
STILL = np.tile([2.0, 2.0, 0.5], (100, 1))


def opened(path, reading=None):
    result = open_logs([path], reading)
    assert not result.failures
    (log,) = result.logs
    return log


def assert_is_the_flight(log, rows=slice(None)):
    records = log.records[rows]
    assert records["t"] == pytest.approx(TIMES[rows], abs=1e-6)
    assert columns(records, "") == pytest.approx(POSITIONS[rows], abs=1e-5)
    turns = Rotation.from_quat(np.column_stack([records[f"pose_q{part}"] for part in "xyzw"]))
    assert (turns * TURNS[rows].inv()).magnitude().max() < 1e-4


def table(path, head, *parts, separator=","):
    rows = [separator.join(f"{value:.6f}" for value in row) for row in np.column_stack(parts)]
    path.write_text("\r\n".join([*head, *rows, ""]).replace("nan", ""))
    return path


def motive(path, order="Quaternion"):
    turns = TO_Y_UP * TURNS * TO_Y_UP.inv()
    angles = turns.as_quat() if order == "Quaternion" else turns.as_euler(order, degrees=True)
    axes = "XYZW" if order == "Quaternion" else order
    wide = len(axes) + 3
    head = [
        f"Format Version,1.23,Take Name,a,Take Notes,,Rotation Type,{order},Length Units,Millimeters",
        "",
        ",Type" + ",Rigid Body" * 2 * wide + ",Marker" * 3,
        ",Name" + ",gate" * wide + ",cf1" * wide + ",cf1:Marker1" * 3,
        ",ID" + ",1" * (2 * wide + 3),
        "," + (",Rotation" * len(axes) + ",Position" * 3) * 2 + ",Position" * 3,
        "Frame,Time (Seconds)," + ",".join(f"{axes}XYZ" * 2 + "XYZ"),
    ]
    gate, drone = 1000 * TO_Y_UP.apply(STILL), 1000 * TO_Y_UP.apply(POSITIONS)
    return table(path, head, 100 * TIMES, TIMES, angles, gate, angles, drone, 2 * drone)


def vicon(path):
    head = ["Objects", "100", ",,Global Angle gate:gate,,,,,,Global Angle cf1:cf1,,,,,"]
    head += ["Frame,Sub Frame" + ",RX,RY,RZ,TX,TY,TZ" * 2, "," + ",deg,deg,deg,mm,mm,mm" * 2]
    helical = TURNS.as_rotvec(degrees=True)
    return table(path, head, 1 + 100 * TIMES, 0 * TIMES, helical, 1000 * STILL, helical, 1000 * POSITIONS)


def qualisys(path):
    names = ["X", "Y", "Z", "Roll", "Pitch", "Yaw", "Residual", *(f"Rot[{n}]" for n in range(9)), ""]
    head = ["NO_OF_FRAMES\t100", "FREQUENCY\t100", "DATA_INCLUDED\t6D", "BODY_NAMES\tgate\tcf1", ""]
    head += ["\t".join(["Frame", "Time", "gate X", *names[1:], "cf1 X", *names[1:]])]
    rest = np.column_stack([np.zeros((100, 4)), TURNS.inv().as_matrix().reshape(-1, 9), np.nan * TIMES])
    return table(
        path, head, 1 + 100 * TIMES, TIMES, 1000 * STILL, rest, 1000 * POSITIONS, rest, separator="\t"
    )


@pytest.mark.parametrize("write", [motive, lambda path: motive(path, "YXZ"), vicon, qualisys])
def test_an_export_gives_the_body_that_moves_or_the_one_named(tmp_path, write):
    log = opened(path := write(tmp_path / "take.csv"))
    assert_is_the_flight(log)
    assert "'cf1' is taken for the drone, and not 'gate'" in log.notes[0]
    assert columns(opened(path, "body=gate").records, "") == pytest.approx(STILL)
    assert "it has 'gate', 'cf1'" in open_logs([path], {"body": "cf2"}).failures[path]


@pytest.mark.parametrize("write", [motive, vicon, qualisys])
def test_a_cut_export_loses_its_last_line_and_one_cut_in_its_header_is_named(tmp_path, write):
    data = (path := write(tmp_path / "take.csv")).read_bytes()
    path.write_bytes(data[:-60])
    log = opened(path)
    assert len(log.records) == 99 and "is cut off" in log.notes[0]
    assert_is_the_flight(log, slice(99))
    path.write_bytes(data[:40])
    assert "export it again" in open_logs([path]).failures[path]


def test_poses_with_y_up_get_a_notice_and_can_be_turned(tmp_path):
    turns = (TO_Y_UP * TURNS * TO_Y_UP.inv()).as_quat()
    path = table(tmp_path / "a.csv", ["t,x,y,z,qx,qy,qz,qw"], TIMES, TO_Y_UP.apply(POSITIONS), turns)
    assert_is_the_flight(opened(path, "up=y"))
    table(path, ["t,x,y,z"], TIMES, TO_Y_UP.apply(POSITIONS * [1, -1, 1]))
    assert "below the floor" in opened(path).notes[0]


def bag(path, version, stamped=True):
    """The drone on /tf, beside a setpoint that ranges further. Each message arrives up to 4 ms late."""
    rosbag = pytest.importorskip(f"rosbags.rosbag{version}")
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    types = get_typestore(Stores.ROS1_NOETIC if version == 1 else Stores.ROS2_HUMBLE)
    if version == 1:
        types.register(
            get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
        )
    serialize = types.serialize_ros1 if version == 1 else types.serialize_cdr

    def make(name, *parts, package="geometry_msgs"):
        return types.types[f"{package}/msg/{name}"](*parts)

    with rosbag.Writer(path, **({} if version == 1 else {"version": 9})) as writer:
        tf = writer.add_connection("/tf", "tf2_msgs/msg/TFMessage", typestore=types)
        goal = writer.add_connection("/goal", "geometry_msgs/msg/PointStamped", typestore=types)
        for row, (position, turn) in enumerate(zip(POSITIONS, TURNS.as_quat(), strict=True)):
            stamp = make("Time", 9 * stamped, row * 10**7 * stamped, package="builtin_interfaces")
            header = make("Header", *[row] * (version == 1), stamp, "world", package="std_msgs")
            pose = make("Transform", make("Vector3", *position), make("Quaternion", *turn))
            for topic, message in (
                (tf, make("TFMessage", [make("TransformStamped", header, "cf1", pose)], package="tf2_msgs")),
                (goal, make("PointStamped", header, make("Point", *2 * position))),
            ):
                writer.write(
                    topic, (9000 + 10 * row + row % 5 * stamped) * 10**6, serialize(message, topic.msgtype)
                )
    return path


@pytest.mark.parametrize(
    ("name", "version", "stamped"), [("a.bag", 1, True), ("a", 2, True), ("a", 2, False)]
)
def test_a_bag_opens_as_itself_and_in_a_folder(tmp_path, name, version, stamped):
    path = bag(tmp_path / name, version, stamped)
    for given in path, tmp_path, *path.glob("*.db3"):
        assert_is_the_flight(log := opened(given))
        assert log.metadata["body"] == "/tf/cf1"


def test_a_bag_that_cannot_be_read_says_why(tmp_path, monkeypatch):
    (path := tmp_path / "a.bag").write_bytes(b"#ROSBAG V2.0\n")
    monkeypatch.setitem(sys.modules, "rosbags.highlevel", None)
    assert "pip install rosbags" in open_logs([path]).failures[path]
    monkeypatch.undo()
    pytest.importorskip("rosbags")
    assert "cannot be read" in open_logs([path]).failures[path]


def test_export_takes_what_view_does(cli_here, tmp_path):
    assert (
        cli_here("export", vicon(tmp_path / "take.csv"), "out.csv", "--columns", "body=cf1").returncode == 0
    )
    assert len(list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))) == 100
    assert_is_the_flight(opened(tmp_path / "out.csv"))


@pytest.mark.skipif(not CASES.exists(), reason="the shared cases are not beside the checkout")
@pytest.mark.parametrize(
    "name", ["motive_take.csv", "qualisys_6d.tsv", "vicon_tracker.csv", "ros2_pose_bag.mcap"]
)
def test_the_shared_recordings_open(name):
    if name.endswith(".mcap"):
        pytest.importorskip("rosbags")
    assert columns(opened(CASES / name).records, "")[100] == pytest.approx([0, 0.5, 1], abs=1e-5)
