"""A whole calibration: its flights one after the other, each on the model that the one before gave."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from safeflie.app.session.flying import fly_mission
from safeflie.core.config import Config, override
from safeflie.core.drone.model import load_model
from safeflie.core.errors import InputError, RunError
from safeflie.core.files.documents import free_name, refuse_existing
from safeflie.flight.missions import MakeMission
from safeflie.flight.supervisor import Fault, fault_named
from safeflie.identification.calibration.mission import GIVING_WAY, Calibration
from safeflie.identification.calibration.outcome import worth_fitting
from safeflie.identification.calibration.plan import calibration_config, kind_for
from safeflie.identification.from_files import identify_files
from safeflie.logs.reader import read_log
from safeflie.logs.writer import new_log_path

FlyOne = Callable[[Config, Path, MakeMission], dict[str, Any]]
_OF_THE_MODEL = GIVING_WAY | {Fault.TRIM_LIMIT, Fault.NOISY_POSES}  # the next flight's model mends these
_PASSING = {
    Fault.NO_LIFT,
    Fault.NOT_SETTLED,
    Fault.TIMED_OUT,
    Fault.POSE_LOST,
}  # another try may not meet these
MOST_RETRIES = 3  # in a whole calibration, so that one battery does


def calibrate(
    config: Config,
    out: Path | str | None = None,
    log: Path | str | None = None,
    fly_one: FlyOne = fly_mission,
) -> dict[str, Any]:
    """Returns the last flight's summary, with `identified` for what came of it and `flights` for every summary.

    `log` ends up as the last flight's, and the earlier ones lie beside it. `out` is written only by the last.
    A flight that a refused take-off or a long occlusion cut short is flown again.
    """
    log, out = Path(log or new_log_path("calibration")), out and Path(out)
    for path in filter(None, (log, out)):
        refuse_existing(Path(path))
    if out and Path(out).resolve() == log.resolve():
        raise InputError("--out and --log name the same file")
    flights: list[dict[str, Any]] = []
    retries = 0
    with TemporaryDirectory() as folder:
        while True:
            flown = calibration_config(_on_another_day(config, len(flights)))
            kind = kind_for(load_model(str(flown.model)))
            flights.append(fly_one(flown, log, Calibration))
            draft = Path(folder) / f"{len(flights)}.yaml"
            identified = _identify(log, draft, config)
            if identified is not None and identified["next"] is None:
                break
            faults = _faults(log)
            retries += identified is None
            # Not if the operator, the battery or the radio ended the flight, even as it was landing anyway.
            if not faults <= _OF_THE_MODEL | _PASSING or retries > MOST_RETRIES or not (identified or faults):
                identified = None
                break
            if identified is not None:
                config = override(config, {"model": draft})
            flights[-1]["log"] = str(log.rename(free_name(_beside(log, kind))))
    if identified is not None:
        identified = (
            identify_files([log], Path(out), settings=_settings(config))
            if out
            else identified | {"model": None}
        )
    violations = sum(flight["violations"] for flight in flights)
    return flights[-1] | {"violations": violations, "flights": flights, "identified": identified}


def _identify(log: Path, draft: Path, config: Config) -> dict[str, Any] | None:
    if not worth_fitting(log):
        return None
    try:
        return identify_files([log], draft, settings=_settings(config), picture=False)
    except InputError as error:
        raise RunError(f"the flight is in {log}, but no model came of it: {error}") from None


def _faults(log: Path) -> set[Fault | None]:
    events = read_log(log).events if log.exists() else []
    return {fault_named(event.name) for event in events if event.kind == "fault"}


def _on_another_day(config: Config, flown: int) -> Config:
    """Each flight has its own seed, so that it meets other mishaps. A simulated drone stays the same."""
    drone = config.seed if config.sim.drone_seed is None else config.sim.drone_seed
    return override(config, {"seed": (config.seed + flown) % 2**32, "sim.drone_seed": drone})


def _settings(config: Config) -> list[str]:
    return [f"filter.slew={config.filter.slew}"] if config.filter.slew else []


def _beside(log: Path, kind: str) -> Callable[[int], Path]:
    return lambda number: log.with_suffix(f".{kind}{number if number > 1 else ''}.mcap")
