"""What a hardware backend needs from the config, checked and completed from crazyflies.yaml."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from safeflie.core.config import Config
from safeflie.core.errors import InputError, nearest
from safeflie.core.files.documents import read_yaml

_ROS_PACKAGES = ("rclpy", "crazyflie_interfaces", "motion_capture_tracking_interfaces")


@dataclass(frozen=True)
class Target:
    """The drone to connect to."""

    address: str  # its URI, or its name on a Crazyswarm2 server
    body: str  # its name in motion capture
    battery_warning: float  # V at rest
    battery_critical: float  # V at rest


def target_of(config: Config) -> Target:
    limits: dict[str, Any] = {}
    if config.backend == "cflib":
        needed = {"radio.uri": config.radio.uri}
        needed |= {f"mocap.{key}": getattr(config.mocap, key) for key in ("type", "host", "body")}
        if missing := [key for key, value in needed.items() if not value]:
            raise InputError(f"the cflib backend needs {', '.join(missing)}; see docs/first-flight.md")
        address, body = str(config.radio.uri), str(config.mocap.body)
    else:
        server = config.crazyswarm2
        if server.backend is None:
            raise InputError(
                "crazyswarm2.backend is required: cpp or cflib, as the server was launched. "
                "They pitch in opposite directions, so the wrong one would crash the drone"
            )
        name, limits = _robot(server.file, server.name) if server.file else (server.name, {})
        if name is None:
            raise InputError("the crazyswarm2 backend needs crazyswarm2.name or crazyswarm2.file")
        address = body = name
    return Target(
        address,
        body,
        config.battery.warning or limits.get("voltage_warning", 3.8),
        config.battery.critical or limits.get("voltage_critical", 3.7),
    )


def require_ros() -> None:
    if missing := [name for name in _ROS_PACKAGES if find_spec(name) is None]:
        raise InputError(
            f"the crazyswarm2 backend needs {', '.join(missing)} from your own ROS 2: source your Crazyswarm2 "
            "workspace, and run safeflie with the same Python version"
        )


def _robot(path: Path, name: str | None) -> tuple[str, dict[str, float]]:
    """A robot's name and battery limits."""
    data = read_yaml(path)
    robots = _mapping(data, "robots")
    enabled = [str(key) for key in robots if _mapping(robots, key).get("enabled")]
    if not enabled:
        raise InputError(f"{path}: no robot is enabled")
    if name is None and len(enabled) > 1:
        raise InputError(f"{path} enables {', '.join(enabled)}; choose one with crazyswarm2.name")
    name = name or enabled[0]
    if name not in enabled:
        raise InputError(f"{path} enables no robot '{name}' (did you mean '{nearest(name, enabled)}'?)")
    if not (name.isascii() and name.isidentifier()):
        raise InputError(f"{path}: '{name[:60]}' is not a ROS name")
    kind = _mapping(_mapping(data, "robot_types"), str(_mapping(robots, name).get("type")))
    limits = {
        key: value for key, value in _mapping(kind, "battery").items() if str(key).startswith("voltage_")
    }
    for key, value in limits.items():
        if not (isinstance(value, int | float) and 3 <= value <= 4.3):
            raise InputError(f"{path}: {key} must be one cell's voltage, from 3 to 4.3 (got {value!r:.60})")
    return name, limits


def _mapping(data: dict[Any, Any], key: Any) -> dict[Any, Any]:
    return value if isinstance(value := data.get(key), dict) else {}
