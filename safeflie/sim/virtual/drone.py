"""The virtual Crazyflie without its sockets: physics, firmware state, parameters and log variables."""

import math

import numpy as np

from safeflie.core.config import Config
from safeflie.core.drone.airframes import GRAVITY
from safeflie.core.drone.backend import MOTORS_OFF, Quaternion, Triple
from safeflie.core.geometry.rotations import roll_pitch_of, rotate, wrap, yaw_of
from safeflie.sim.backend import make_world, start_of
from safeflie.sim.drone import HALF_HEIGHT
from safeflie.sim.lab import send_setpoints
from safeflie.sim.virtual.battery import Battery
from safeflie.sim.virtual.faults import Script, Sighting, parse_fault
from safeflie.sim.virtual.forwarding import Forwarding
from safeflie.sim.virtual.release import MODES, release_of
from safeflie.sim.virtual.supervisor import Supervisor

KALMAN = 2
TRUSTED = 0.01  # the largest locSrv.extQuatStdDev at which quaternions correct the tilt
VIBRATION = 0.04  # g RMS; NanoBench's drone shows up to this much on the floor, with its motors running

VARIABLES: dict[str, str] = {
    "pm.vbat": "f",
    "pm.vbatMV": "H",
    "pm.state": "b",
    "supervisor.info": "H",
    "radio.rssi": "B",
    **{f"acc.{axis}": "f" for axis in "xyz"},
    **{f"stateEstimate.{name}": "f" for name in ("x", "y", "z", "roll", "pitch", "yaw")},
    **{f"kalman.varP{axis}": "f" for axis in "XYZ"},
}


class VirtualDrone:
    """Time is in seconds since power-on."""

    def __init__(self, config: Config) -> None:
        self.script = Script(parse_fault(text) for text in config.virtual.faults)
        self.world = make_world(config)
        self.body = self.world.drones[0]
        self.release = release_of(config)
        self.time = 0.0
        self.floor = start_of(config)[2]
        brushless = self.release.brushless
        self.battery = Battery(config.virtual.battery, config.virtual.endurance, 3.35 if brushless else 3.2)
        self.supervisor = Supervisor(brushless)
        self.parameters = {name: value for name, (_, value) in self.release.parameters.items()}
        self.forwarding = Forwarding(self.body, sound_poses=self.release.tag >= "2025.09.1")
        # Packets are lost before the firmware sees them, so that its own cutting of the motors never is.
        self._loss, self.body["loss"] = config.sim.loss, 0
        self.output = MOTORS_OFF
        self._wind = np.array(config.sim.wind)
        self._rng = np.random.default_rng(config.seed)
        self._shaking = np.random.default_rng([config.seed, 1])
        self._radio = np.random.default_rng([config.seed, 2])
        self._active: set[str] = set()
        self._variance = 1.0
        self._upward = self.lift = 1.0

    @property
    def height(self) -> float:
        return float(self.body["position"][2]) - HALF_HEIGHT - self.floor

    def advance(self, time: float) -> None:
        dt = time - self.time
        if dt <= 0:
            return
        body = self.body
        self.forwarding.update(self.time)
        true_drag = body["drag"][0] / body["mass"]
        body["knows_drag"] = abs(self.parameters.get("kalman.dragB_x", 0) / true_drag - 1) < 0.3
        self.world.advance(time)
        self.time = time
        x, y, _, _ = body["orientation"].tolist()
        load = float(body["forces"].sum() / body["mass"]) / GRAVITY
        if self.height > 0.03:
            self.script.epoch = min(self.script.epoch, time)
        self._suffer_faults()
        self.battery.draw(load, dt)
        self._variance += 0.01 * dt
        # In the air the accelerometer feels thrust alone; on the floor, gravity.
        self._upward = load if self.height > 0.04 else 1 - 2 * (x * x + y * y)
        self.lift = max(self._upward, load) + VIBRATION * min(load, 1) * self._shaking.standard_normal()
        self.supervise()

    def supervise(self) -> None:
        """Pass what the supervisor allows on to the attitude controller."""
        output = self.supervisor.step(self.time, self._upward)
        # Only the PID controller in its usual modes is simulated. In any other, the motors stay off.
        if any(self.parameters[name] != usual for name, (_, usual) in MODES.items()):
            output = MOTORS_OFF
        if not all(map(math.isfinite, output)):
            output = MOTORS_OFF  # NaN angles make NaN motor commands, and the drone falls
        if output != self.output:
            self.output = output
            force = output.thrust * self.release.thrust_scale(self.battery.resting)
            send_setpoints(self.world.drones, np.array([output._replace(thrust=force)]))

    def _suffer_faults(self) -> None:
        active = self.script.active(self.time)
        if "tumble" in active - self._active:
            self.world.kick(rates=(60.0, 0.0, 0.0))
        if "battery-low" in active:
            self.battery.resting = min(self.battery.resting, 3.55)
        self.body["wind"] = self._wind + self.script.wind(self.time)
        self._active = active

    def sighting(self) -> Sighting | None:
        """The newest frame of motion capture."""
        if not self.body["pose_time"] >= 0:
            return None
        x, y, z, qx, qy, qz, qw = self.body["pose"].tolist()
        dx, dy, dz = (self.body["mocap_noise"] * self._rng.standard_normal(3)).tolist()
        seen, orientation = (x + dx, y + dy, z + dz), (qx, qy, qz, qw)
        self.forwarding.remember(seen, (x, y, z), orientation)
        return self.script.distort(self.time, seen, orientation)

    def loses_packet(self) -> bool:
        return bool(self._radio.random() < self._loss)

    def take_pose(self, position: Triple, orientation: Quaternion | None = None) -> None:
        if self.parameters["stabilizer.estimator"] == KALMAN:
            trusted = self.parameters["locSrv.extQuatStdDev"] <= TRUSTED
            self.forwarding.take(self.time, position, orientation if trusted else None)
            self._variance = 0.7 * self._variance + 1e-6

    def set_parameter(self, name: str, value: float) -> None:
        self.parameters[name] = value
        if name == "stabilizer.stop" and value:
            self.supervisor.lock("emergency stop")
        if name == "kalman.resetEstimation" and value:
            self.forwarding.reset(self.parameters["kalman.initialYaw"])
            self._variance = 100.0

    def variables(self) -> dict[str, float]:
        x, y, z = self.body["position"].tolist()
        orientation = self.body["orientation"].tolist()
        roll, pitch = roll_pitch_of(*orientation) + self.body["attitude_error"]
        qx, qy, qz, qw = orientation
        forward, left, _ = rotate(qx, qy, qz, -qw, 0, 0, self.height <= 0.04)  # on the floor it feels gravity
        return {
            "pm.vbat": self.battery.voltage,
            "pm.vbatMV": round(1000 * self.battery.voltage),
            "pm.state": self.battery.state,
            "supervisor.info": self.supervisor.info,
            "radio.rssi": 40,
            "acc.x": forward,
            "acc.y": left,
            "acc.z": self.lift,
            "stateEstimate.x": x,
            "stateEstimate.y": y,
            "stateEstimate.z": z,
            "stateEstimate.roll": math.degrees(roll),
            "stateEstimate.pitch": -math.degrees(pitch),  # the firmware's pitch is nose-up
            "stateEstimate.yaw": math.degrees(wrap(yaw_of(*orientation) + self.body["heading_error"])),
            **{f"kalman.varP{axis}": self._variance for axis in "XYZ"},
        }
