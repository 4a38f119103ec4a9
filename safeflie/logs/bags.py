"""The poses in a ROS 1 or ROS 2 bag. The library rosbags reads it, so ROS need not be installed."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.errors import InputError
from safeflie.logs.bodies import Bodies, Poses

MAX_POSES = 5_000_000
# The messages that are read. Those of several bodies name their list, and each entry's name.
_KINDS = {
    **dict.fromkeys(
        ("PoseStamped", "PoseWithCovarianceStamped", "PointStamped", "TransformStamped", "Odometry")
    ),
    "TFMessage": ("transforms", "child_frame_id"),
    "tfMessage": ("transforms", "child_frame_id"),
    "NamedPoseArray": ("poses", "name"),  # Crazyswarm2's /poses
}


def read_bag(path: Path) -> Bodies:
    """`path` is a .bag, .db3 or .mcap file, or the folder of a ROS 2 bag."""
    try:
        from rosbags.highlevel import AnyReader
        from rosbags.typesys import Stores, get_typestore
    except ImportError:
        raise InputError(f"{path}: a ROS bag needs the library rosbags: pip install rosbags") from None
    rows: dict[str, list[tuple[float, ...]]] = defaultdict(list)
    notes, count = [], 0
    try:
        # Bags of Humble and before do not describe their messages.
        with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as reader:
            topics = [one for one in reader.connections if one.msgtype.rpartition("/")[2] in _KINDS]
            readable = [one for one in topics if one.msgtype in reader.typestore.fielddefs]
            notes += [
                f"{one.topic} is left out: the bag does not describe it"
                for one in topics
                if one not in readable
            ]
            for topic, received, data in reader.messages(readable) if readable else ():
                for name, row in _sightings(topic, reader.deserialize(data, topic.msgtype)):
                    rows[name].append((received / 1e9, *row))
                    count += 1
                if count > MAX_POSES:
                    raise InputError(f"{path}: over the limit of {MAX_POSES:,} poses")
    except InputError:
        raise
    except Exception as error:  # the library's own errors, and those of sqlite and of each decompressor
        if not rows:
            raise InputError(f"{path}: this bag cannot be read ({error})") from None
        notes.append(f"it is damaged, and is read up to the damage ({error})")
    if not rows:
        raise InputError(f"{path}: this bag has no {', '.join(_KINDS)}. {'. '.join(notes)}".strip())
    return Bodies("ROS bag", {name: _poses(np.array(own).T) for name, own in rows.items()}, notes)


def _sightings(topic: Any, message: Any) -> Iterator[tuple[str, tuple[float, ...]]]:
    """Each body's name, and its stamp, position and quaternion."""
    several = _KINDS[topic.msgtype.rpartition("/")[2]]
    for entry in getattr(message, several[0]) if several else [message]:
        stamp, pose = (entry if hasattr(entry, "header") else message).header.stamp, entry
        while inner := _part(pose, "pose", "transform"):
            pose = inner
        point, turn = _part(pose, "position", "translation", "point"), _part(pose, "orientation", "rotation")
        quaternion = (turn.x, turn.y, turn.z, turn.w) if turn else (np.nan,) * 4
        name = f"{topic.topic}/{getattr(entry, several[1]).lstrip('/')}" if several else topic.topic
        yield name, (stamp.sec + stamp.nanosec / 1e9, point.x, point.y, point.z, *quaternion)


def _part(message: Any, *names: str) -> Any:
    return next((getattr(message, name) for name in names if hasattr(message, name)), None)


def _poses(columns: Array) -> Poses:
    """The sender's stamps are free of the network's delays, but some senders leave them at zero."""
    received, stamps, *values = columns
    poses = dict(zip(("x", "y", "z", "qx", "qy", "qz", "qw"), values, strict=True))
    times = stamps if 2 * len(np.unique(stamps)) > len(stamps) else received
    return {"time": times} | {name: column for name, column in poses.items() if np.isfinite(column).any()}
