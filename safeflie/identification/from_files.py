"""From files to a model file: read the flights, identify, test on other flights, and draw the picture."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from safeflie.core.config import Config, load_config, override
from safeflie.core.config.loading import parse_settings
from safeflie.core.config.root import SIMULATOR
from safeflie.core.drone.model import save_model
from safeflie.core.errors import InputError
from safeflie.core.files.documents import free_name, refuse_existing
from safeflie.identification.calibration.mission import passed_slews
from safeflie.identification.fitting.bound import SHORT_FLIGHT
from safeflie.identification.fitting.flights import Identified, TooShortError, identify_flights
from safeflie.identification.fitting.validation import bound_use, fit_quality
from safeflie.identification.recordings.flight import Flight, read_flight
from safeflie.identification.recordings.plausibility import check_plausible
from safeflie.logs.csv_import import import_csv
from safeflie.logs.reader import FlightLog, is_log, read_log

MAX_FILES = 1000
MOST_HOVER_SPREAD = 1.25  # between flights of one drone
FLIGHT_SPACING = 2.0  # s between flights in the picture


def identify_files(
    paths: Sequence[Path],
    out: Path,
    columns: str | None = None,
    tests: Sequence[Path] = (),
    config_file: Path | None = None,
    settings: Sequence[str] = (),
) -> dict[str, Any]:
    """What `identify --json` prints. The model is written if x and y have bounds, even if it may not be flown."""
    refuse_existing(out)
    if len(paths) + len(tests) > MAX_FILES:
        raise InputError(f"over the limit of {MAX_FILES} flights")
    logs = [_open(path, columns) for path in (*paths, *tests)]
    digests = _digests(logs)
    config = _config_for(logs, config_file, settings)
    flights = _flights(logs, 1 / config.rate)
    notices = _notices(logs, flights)
    logs, flights, others = logs[: len(paths)], flights[: len(paths)], flights[len(paths) :]
    _check_one_drone(flights)

    slews = [slew for log in logs for slew in passed_slews(log.events)]
    try:
        found = identify_flights(flights, config, max(slews, default=np.inf))
    except TooShortError as error:
        nothing = dict.fromkeys(("model", "picture"))
        return {
            "flyable": False,
            "margin": [np.nan] * 3,
            "reasons": [str(error)],
            "notices": notices,
            **nothing,
        }
    sources = [
        f"{log.path.name}, {flight.seconds:.0f} s in the air, sha256 {digest[:16]}"
        for log, flight, digest in zip(logs, flights, digests, strict=False)
    ]
    caveats = _caveats(found, logs, calibrated=bool(slews))
    described = {"sources": tuple(sources), "caveats": tuple(caveats), "drones": _drones(logs)}
    model = found.model.model_copy(update=described)
    written = bool(np.isfinite(found.margins[:2]).all())
    if written:
        save_model(model, out)

    from safeflie.identification.picture import draw

    picture = free_name(lambda number: out.with_name(f"{out.stem}{f'-{number}' if number > 1 else ''}.png"))
    draw(found, [stretch for flight in others for stretch in flight.stretches], picture)
    assert model.covered is not None
    return {
        "flyable": not model.grounded,
        "reasons": list(model.grounded),
        "margin": found.margins.tolist(),
        "acceleration": model.accelerations.tolist(),
        "acceleration_left": [cost.acceleration for cost in found.costs],
        "slew": [axis.authority.slew for axis in model.axes],
        "speed": [cost.speed for cost in found.costs],
        "bound": np.where(
            np.isnan(found.margins), np.nan, [axis.bound.innovation for axis in model.axes]
        ).tolist(),
        "residual": found.residuals.tolist(),
        "response": [axis.response.model_dump() for axis in model.axes],
        "delay": model.delay * model.dt,
        "hover_thrust": model.hover_thrust,
        "bias": list(model.covered.bias),
        "horizon": model.horizon,
        "seconds": model.covered.seconds,
        "tests": [_test(found, flight) for flight in others],
        "notices": [*notices, *caveats],
        "model": str(out) if written else None,
        "picture": str(picture),
    }


def _open(path: Path, columns: str | None) -> FlightLog:
    if not is_log(path):
        if (log := import_csv(path, columns)).unfit:
            raise InputError(log.unfit)
        return log
    log = read_log(path)
    if log.config.dry_run:
        raise InputError(f"{path}: a dry run, in which no command moved the drone")
    return log


def _drones(logs: Sequence[FlightLog]) -> tuple[str, ...]:
    """Of another program's CSV nothing is known. An export with the true state is a simulation's."""
    flown = {log.config.drone for log in logs if log.model is not None}
    flown |= {SIMULATOR for log in logs if log.metadata.get("simulated") == "true"}
    return tuple(sorted(flown))


def _digests(logs: Sequence[FlightLog]) -> list[str]:
    digests: list[str] = []
    for log in logs:
        digest = hashlib.sha256()
        with log.path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
        if digest.hexdigest() in digests:
            raise InputError(f"{log.path} is given twice, so it would be tested on itself")
        digests.append(digest.hexdigest())
    return digests


def _config_for(logs: Sequence[FlightLog], config_file: Path | None, settings: Sequence[str]) -> Config:
    """The config that the model is for. Without a file, the drone and limits of the first of our own logs."""
    own = [log.config for log in logs if log.model is not None]
    if len(airframes := {config.airframe for config in own}) > 1:
        raise InputError(f"the logs are of different airframes: {', '.join(sorted(airframes))}")
    if config_file is not None or not own:
        return load_config(config_file, settings)
    flown = Config(airframe=own[0].airframe, rate=own[0].rate, limits=own[0].limits)
    return override(flown, parse_settings(settings))


def _flights(logs: Sequence[FlightLog], dt: float) -> list[Flight]:
    flights, start = [], 0.0
    for log in logs:
        flight = read_flight(str(log.path), log.records, dt, start)
        check_plausible(flight, dt)
        flights.append(
            replace(flight, overshoot=np.nan) if log.metadata.get("tilt_measured") == "false" else flight
        )
        start += log.records["t"][-1] + FLIGHT_SPACING
    return flights


def _check_one_drone(flights: Sequence[Flight]) -> None:
    light, heavy = (pick(flights, key=lambda flight: flight.hover) for pick in (min, max))
    if heavy.hover > MOST_HOVER_SPREAD * light.hover:
        raise InputError(
            f"{light.name} hovers at {light.hover:.0%} of full thrust and {heavy.name} at {heavy.hover:.0%}; "
            "they are not the same drone with the same load"
        )


def _notices(logs: Sequence[FlightLog], flights: Sequence[Flight]) -> list[str]:
    notices = []
    for log, flight in zip(logs, flights, strict=True):
        notices += [log.damage] if log.damage else []
        notices += [f"{log.path.name}: {event.text}" for event in log.events if event.name == "import"]
        if len(flight.glitches):
            notices.append(
                f"{log.path.name}: motion capture glitches taken out: {len(flight.glitches)}, of up to "
                f"{1000 * flight.glitches.max():.0f} mm. In flight, one past the bound is reported as breaking it"
            )
    return notices


def _caveats(found: Identified, logs: Sequence[FlightLog], calibrated: bool) -> list[str]:
    """What every flight on this model should be reminded of."""
    caveats = []
    if not calibrated:
        short = found.model.covered is not None and found.model.covered.seconds < 2 * SHORT_FLIGHT
        caveats.append(
            f"the model's bound is from {'short' if short else 'ordinary'} flights, which did not seek out "
            "the drone's worst; `safeflie calibrate` does"
        )
    if all(log.model is None for log in logs):
        caveats.append(
            "the model is from imported flights, whose delay may lack that of your radio and motion capture"
        )
    return caveats


def _test(found: Identified, flight: Flight) -> dict[str, Any]:
    model, stretches = found.model, flight.stretches
    uses = [
        np.nan if np.isnan(found.margins[axis]) else bound_use(model, stretches, axis) for axis in range(3)
    ]
    return {
        "name": flight.name,
        "residual": [
            fit_quality(stretches, axis, model.axes[axis].response, model.delay, model.dt)[0]
            for axis in range(3)
        ],
        "bound_use": uses,
        "held": bool(np.fmax.reduce(uses) <= 1),
    }
