"""A study's folder: which runs are finished, so that a killed study goes on where it stopped.

    study.json                      the format's version and the study's name
    runs/VARIANT/REPEAT/            the run's own files, and last of all result.json

Nothing is deleted: the folder of a run that failed or was cut short is renamed before the next attempt.
"""

import csv
import fcntl
import hashlib
import io
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from safeflie import __version__
from safeflie.core.config.loading import dotted
from safeflie.core.config.migrations import migrate
from safeflie.core.config.root import CONNECTION
from safeflie.core.errors import InputError
from safeflie.core.files.documents import free_name, read_text, replace_atomically
from safeflie.core.files.tables import MAX_BYTES, spreadsheet_text
from safeflie.studies.study import Metrics, Result, Run

VERSION = 1
MARKER = "study.json"
_MAX_BYTES = 1 << 22
# How the drone is reached and how its logs are labelled may change between sittings.
_INCIDENTAL = (*CONNECTION, "log")


class OtherSettingsError(InputError):
    """The folder holds this run, but it was made with other settings."""

    def __init__(self, out: Path, variant: str, keys: list[str], release: str) -> None:
        self.keys, self.release = keys, release
        self.found = f"{out} holds runs of '{variant}' made with a different {', '.join(keys[:4])}"
        super().__init__(f"{self.found}; choose another --out, or repeat the first command to resume")


def name_in(out: Path) -> str:
    """Of the study that the folder holds."""
    stored = _read(marker := out / MARKER)
    if stored.get("version") != VERSION:
        raise InputError(f"{marker}: format {stored.get('version')} is not the one read here, {VERSION}")
    return str(stored.get("name"))


@contextmanager
def open_folder(out: Path, name: str) -> Iterator[None]:
    """Make the folder, or check that it holds this study, and keep other studies out meanwhile."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        handle = os.open(out, os.O_RDONLY)
    except OSError as error:
        raise InputError(f"cannot use {out} as a folder: {error.strerror}") from None
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another study is running in {out}") from None
        if (marker := out / MARKER).exists():
            if (held := name_in(out)) != name:
                raise InputError(f"{out} holds the study '{held}'; choose another --out")
        elif any(not entry.name.startswith(".") for entry in out.iterdir()):
            raise InputError(f"{out} is not empty and holds no study; choose another --out")
        else:
            _write(marker, {"version": VERSION, "name": name})
        yield
    finally:
        os.close(handle)


def folder_of(out: Path, run: Run) -> Path:
    safe = re.sub(r"[^A-Za-z0-9_+=.-]", "_", run.variant).lstrip(".")[:80]
    if safe != run.variant:  # users' text must neither leave the folder nor collide
        safe += "-" + hashlib.sha256(run.variant.encode()).hexdigest()[:8]
    return out / "runs" / safe / run.key[1]


def finished(out: Path, run: Run) -> Result | None:
    folder = folder_of(out, run)
    if not (folder / "result.json").exists():
        return None
    stored = _read(folder / "result.json")
    if stored.get("error") is not None:
        return None
    if not all(isinstance(stored.get(part), dict) for part in ("metrics", "settings")):
        raise InputError(f"{folder / 'result.json'} is damaged; remove it to repeat the run")
    old, new = _comparable(stored["settings"]), _comparable(run.settings)
    # A key that only one has was added by a later release, with a default that changes nothing.
    if changed := [key for key in new if key in old and old[key] != new[key]]:
        raise OtherSettingsError(out, run.variant, changed, str(stored.get("safeflie")))
    return Result(run, folder, stored["metrics"])


def earlier_results(out: Path, runs: Sequence[Run]) -> list[Result]:
    """The finished runs in the folder that are not among these, as when it was run with other --variants."""
    asked, results = {folder_of(out, run) for run in runs}, []
    for file in sorted(out.glob("runs/*/*/result.json")):
        if file.parent in asked or "-attempt-" in file.parent.name or (stored := _read(file)).get("error"):
            continue
        try:
            part = file.parent.name.rpartition("-")[0]
            run = Run(str(stored["variant"]), int(stored["repeat"]), {}, part, dict(stored.get("swept", {})))
            results.append(Result(run, file.parent, dict(stored["metrics"])))
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{file} is damaged; remove it to repeat the run") from None
    order = _tabled(out)  # a copy of the folder keeps neither its files' order nor their times
    return sorted(
        results,
        key=lambda one: (
            order.get(spreadsheet_text(one.by_filter()[0].run.variant), len(order)),
            one.run.repeat,
        ),
    )


def _tabled(out: Path) -> dict[str, int]:
    """Each variant's place in the table that was last written."""
    with suppress(InputError, csv.Error):
        rows = csv.reader(io.StringIO(read_text(out / "table.csv", MAX_BYTES)))
        return {row[0]: place for place, row in enumerate(filter(None, rows))}
    return {}


def attempts(out: Path, run: Run) -> list[Path]:
    folder = folder_of(out, run)
    return [*folder.parent.glob(f"{folder.name}-attempt-*"), *([folder] if folder.exists() else [])]


def cut_short(out: Path) -> dict[str, list[Metrics]]:
    """For each variant, what is known of every attempt that flew and did not complete."""
    lost: dict[str, list[Metrics]] = {}
    for stored in map(_read, out.glob("runs/*/*/result.json")):
        if stored.get("error") and stored.get("metrics"):
            lost.setdefault(str(stored.get("variant")), []).append(stored["metrics"])
    return lost


def begin(out: Path, run: Run) -> Path:
    folder = folder_of(out, run)
    if folder.exists() and any(folder.iterdir()):
        folder.rename(free_name(lambda number: folder.with_name(f"{folder.name}-attempt-{number}")))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def record(result: Result) -> None:
    run = result.run
    stored = {"version": VERSION, "safeflie": __version__, "variant": run.variant, "repeat": run.repeat}
    stored |= {"error": result.error, "metrics": result.metrics, "settings": run.settings, "swept": run.swept}
    _write(result.folder / "result.json", stored)


def _comparable(settings: dict[str, Any]) -> dict[str, Any]:
    plain = json.loads(json.dumps(settings))
    config, files = plain.pop("config", {}), plain.pop("file", {})
    flights = {"behind": [(name, _comparable(own)) for name, own in plain.pop("behind", ())]}
    config, plain = config and migrate(config), migrate(plain, plain)
    flat = dotted(plain) | {"room": config.pop("room", None)} | dotted(config) | files | flights
    return {key: value for key, value in flat.items() if key.partition(".")[0] not in _INCIDENTAL}


def _read(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads(read_text(path, _MAX_BYTES))
    except (json.JSONDecodeError, RecursionError):
        stored = None
    if not isinstance(stored, dict):
        raise InputError(f"{path} is damaged; remove it to repeat what it recorded")
    return stored


def _write(path: Path, data: dict[str, Any]) -> None:
    with replace_atomically(path) as file:
        file.write(json.dumps(data, indent=1, default=lambda value: value.tolist()).encode())
