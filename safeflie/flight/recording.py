"""Fill in a tick's record, and judge it against the limits."""

import math
from typing import Any, NamedTuple

import numpy as np

from safeflie.core.arrays import Array, Records
from safeflie.core.config.flight import LimitsConfig
from safeflie.core.drone.backend import Command, Pose, Reading, Telemetry, Truth
from safeflie.core.drone.model import POSITION, VELOCITY
from safeflie.core.geometry.input_set import InputSet, clip_input
from safeflie.core.geometry.rotations import tilt_of
from safeflie.core.kernels import in_place
from safeflie.core.records.assumption import Assumption
from safeflie.core.records.fields import FIELDS, Phase
from safeflie.core.records.status import Status
from safeflie.filters.protocol import DroneFilter
from safeflie.flight.judge import judge
from safeflie.flight.state import Flight
from safeflie.flight.supervisor import CERTIFIED

AT = {name: index for index, name in enumerate(FIELDS)}

_POSITION, _VELOCITY, _REFERENCE, _REFERENCE_VELOCITY = AT["x"], AT["vx"], AT["ref_x"], AT["ref_vx"]
_PROPOSED, _CERTIFIED, _CORRECTION = AT["proposed_ax"], AT["certified_ax"], AT["correction"]
_INNOVATION, _BOUND_USE, _BIAS = AT["innovation_x"], AT["bound_use"], AT["bias_x"]
_TRUE_POSITION, _TRUE_VELOCITY, _TRUE_TILT = AT["true_x"], AT["true_vx"], AT["true_tilt"]
_POSE, _ORIENTATION, _CLEARANCE, _VIOLATION = AT["pose_x"], AT["pose_qx"], AT["clearance"], AT["violation"]
_USER, _USER_CORRECTION = AT["user_ax"], AT["user_correction"]
_READ = np.array(
    [
        AT[name]
        for name in (
            *("pose_time", "pose_x", "pose_y", "pose_z", "pose_qx", "pose_qy", "pose_qz", "pose_qw"),
            *("true_x", "true_y", "true_z", "true_vx", "true_vy", "true_vz", "true_tilt", "true_yaw"),
            *Telemetry._fields,
        )
    ]
)
_BLANK = np.full(len(FIELDS), np.nan)


class Act(NamedTuple):
    """What a phase did in one tick."""

    command: Command
    status: Status
    reference: Array | None = None  # (3, 3), now
    proposals: Array | None = None  # (steps, 3)
    seconds: float = math.nan  # spent in the controller and the filter
    ref_yaw: float = math.nan
    cautious: bool = False
    reward: float = math.nan  # by the task's own rules


def record(flight: Flight, time: float, reading: Reading, act: Act, phase_time: float) -> Array:
    row, control, phase = new_row(reading), flight.control, flight.phase
    estimator, safety = control.estimator, control.filter
    note_estimate(
        row, flight.senses.state, estimator.innovations[0], flight.monitor.bounds, estimator.biases[0]
    )
    row[AT["t"]], row[AT["clock"]], row[AT["phase"]], row[AT["status"]] = (
        flight.journal.t,
        time,
        phase,
        act.status,
    )
    row[AT["roll_command"] : AT["thrust_command"] + 1] = act.command
    row[AT["in_arena"]] = row[AT["violation"]] = 0
    if act.reference is not None and act.proposals is not None:
        row[AT["filter_us"]] = 1e6 * act.seconds
        row[AT["ref_yaw"]], row[AT["caution"]] = act.ref_yaw, act.cautious
        if act.status != Status.UNFILTERED or (phase == Phase.TASK and flight.config.filter.enabled):
            row[AT["cause"]], row[_USER : _USER + 3] = safety.causes[0], safety.user_inputs[0]
        note_inputs(row, act.reference, act.proposals[0], control.applied[0], safety.inputs)
    if phase == Phase.TASK:
        row[AT["task_t"]], row[AT["reward"]] = phase_time, act.reward
    if phase in CERTIFIED and not flight.config.dry_run:
        row[AT["in_arena"]] = safety.region is flight.airspace.arena
        note_verdict(row, safety, flight.config.limits)
        row[AT["broken"]] = flight.monitor.broken
    if flight.config.on_hardware:
        row[AT["camera_delay"]] = flight.config.mocap.latency
    return row


def note_late(row: Array) -> None:
    """The command left after the next one was due, which the tick could not know."""
    if row[AT["status"]] <= Status.BACKUP:
        row[AT["status"]] = Status.UNCERTIFIED
    if not math.isnan(broken := row[AT["broken"]]):
        row[AT["broken"]] = int(broken) | Assumption.TIMING


def describe_violation(row: Array, flight: Flight) -> str:
    position, velocity, tilt = _judged(row)
    region, limits = flight.control.filter.region, flight.config.limits
    if (clearance := row[_CLEARANCE]) < 0:
        walled = region.among((), 0).clearance(position) <= clearance
        what = "past a wall" if walled else f"into {region.nearest_obstacle(position)[0].name}"
        return f"the drone went {what}, at ({position[0]:.2f}, {position[1]:.2f}, {position[2]:.2f})"
    if tilt > limits.tilt:
        return f"the drone tilted by {tilt:.2f} rad, past `limits.tilt`"
    if (speed := np.abs(velocity).max()) > limits.speed:
        return f"the drone flew at {speed:.2f} m/s, past `limits.speed`"
    return "the command was outside the input limits"


def new_row(reading: Reading) -> Array:
    row = _BLANK.copy()
    (time, position, orientation), telemetry, truth = reading
    row[_READ] = (
        time,
        *position,
        *orientation,
        *truth.position,
        *truth.velocity,
        truth.tilt,
        truth.yaw,
        *telemetry,
    )
    return row


def reading_of(record: Records | np.void) -> Reading:
    """What the backend gave the tick that wrote `record`."""

    def values(*names: str) -> Any:
        return tuple(float(record[name]) for name in names)

    def vector(prefix: str, parts: str = "xyz") -> Any:
        return values(*(prefix + part for part in parts))

    pose = Pose(float(record["pose_time"]), vector("pose_"), vector("pose_q", "xyzw"))
    truth = Truth(vector("true_"), vector("true_v"), *values("true_tilt", "true_yaw"))
    return Reading(pose, Telemetry(*values(*Telemetry._fields)), truth)


@in_place
def note_estimate(row: Array, state: Array, innovation: Array, bounds: Array, bias: Array) -> None:
    use = 0.0
    for axis in range(3):
        row[_POSITION + axis], row[_VELOCITY + axis] = state[axis, POSITION], state[axis, VELOCITY]
        row[_INNOVATION + axis], row[_BIAS + axis] = innovation[axis], bias[axis]
        use = np.maximum(use, abs(innovation[axis]) / bounds[axis])
    row[_BOUND_USE] = use


@in_place
def note_inputs(row: Array, reference: Array, proposed: Array, applied: Array, inputs: InputSet) -> None:
    """After any answer of a user's filter is in the row."""
    squared, by_user, clipped = 0.0, 0.0, clip_input(inputs, (proposed[0], proposed[1], proposed[2]))
    for axis in range(3):
        row[_REFERENCE + axis], row[_REFERENCE_VELOCITY + axis] = reference[0, axis], reference[1, axis]
        row[_PROPOSED + axis], row[_CERTIFIED + axis] = proposed[axis], applied[axis]
        squared += (clipped[axis] - applied[axis]) ** 2
        by_user += (clipped[axis] - row[_USER + axis]) ** 2
    row[_CORRECTION], row[_USER_CORRECTION] = math.sqrt(squared), math.sqrt(by_user)


def note_verdict(row: Array, safety: DroneFilter, limits: LimitsConfig) -> None:
    """The clearance, and whether a limit is broken."""
    row[_CLEARANCE], row[_VIOLATION] = judge(
        safety.region.space,
        safety.inputs,
        limits.speed,
        limits.tilt,
        *_judged(row),
        row[_CERTIFIED : _CERTIFIED + 3],
    )


def _judged(row: Array) -> tuple[Array, Array, float]:
    """Position, velocity and tilt: the true ones if there are any, else the measured."""
    position, velocity, tilt = _TRUE_POSITION, _TRUE_VELOCITY, row[_TRUE_TILT]
    if math.isnan(tilt):
        accepted = not math.isnan(row[_BOUND_USE])
        position, velocity = (_POSE if accepted else _POSITION), _VELOCITY
        tilt = tilt_of(*row[_ORIENTATION : _ORIENTATION + 4]) if accepted else 0.0
    return row[position : position + 3], row[velocity : velocity + 3], tilt
