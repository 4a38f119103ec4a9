"""What a calibration flight's log leads to: the model for the next flight, or the validated one."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from safeflie.core.arrays import Array, Records
from safeflie.core.config import Config
from safeflie.core.drone.envelope import NoClimbError
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import InputError, RunError
from safeflie.core.records.fields import Phase
from safeflie.identification.calibration.plan import REPORT_FILE, Report
from safeflie.identification.fitting.axes import with_each
from safeflie.identification.fitting.flights import hover_and_biases, stretches_of
from safeflie.identification.fitting.shaping import with_fitted_shaping
from safeflie.identification.fitting.validation import Attack
from safeflie.identification.limits import widest_envelope
from safeflie.identification.recordings.recording import Recording
from safeflie.identification.uncalibrated import loose_model, with_tubes
from safeflie.logs.reader import FlightLog, read_log

SPEED_ERROR = 0.15  # m/s; less than an unknown drone's, so that the range flight comes near the speed limit


def report_of(log: FlightLog) -> Report | None:
    """None unless it is of a calibration flight."""
    if REPORT_FILE not in log.files or log.model is None:
        return None
    try:
        return Report.model_validate_json(log.files[REPORT_FILE])
    except ValidationError:
        raise InputError(f"{log.path}: its {REPORT_FILE} is damaged") from None


def worth_fitting(log: Path) -> bool:
    """Whether it is of a calibration flight that was not cut short."""
    report = report_of(read_log(log)) if log.exists() else None
    return report is not None and report.conclusive


def without_broken_off(records: Records, report: Report | None) -> Records:
    """A flight that bore no stage is left whole: it is refused for that, and not for being short."""
    for start, end in report.broken_off if report and report.borne else ():
        records = records[(records["t"] < start) | (records["t"] > end)]
    return records


def attack_of(log: FlightLog, report: Report) -> Attack:
    attack = log.records[log.records["phase"] == Phase.HOLD]
    used = float(np.fmax.reduce(attack["bound_use"], initial=0.0))
    return Attack(report.finished and not (attack["violation"] == 1).any(), used)


def surveyed_model(flights: Sequence[Recording], draught: Array, config: Config) -> DroneModel:
    """For the range flight: this drone's markers, shaping and response, all its authority, and a wide bound.

    The survey's own trim also held a tilt of the markers, so the next flight's is taken from the `draught`, m/s².
    """
    parts = stretches_of(flights)
    hover, _, bias_limits = hover_and_biases([replace(flight, trim=draught) for flight in flights])
    try:
        envelope = widest_envelope(config.limits.tilt, hover, bias_limits, config.filter.slew)
    except NoClimbError as error:
        raise RunError(str(error)) from None
    model = with_fitted_shaping(loose_model(config, envelope, bias_limits), parts)
    model = with_each(
        model, "bound", [axis.bound.model_copy(update={"speed": SPEED_ERROR}) for axis in model.axes]
    )
    # The wide tube leaves less to brake with, so plans need longer to stop from the speed limit.
    horizon = min(math.ceil(10 * (0.7 + 1.7 * config.limits.speed / envelope.sideways)) / 10, 3.0)
    facts = {"hover_thrust": hover, "horizon": horizon, "markers": flights[0].markers, "awaits": "range"}
    return with_tubes(model.model_copy(update=facts), config)
