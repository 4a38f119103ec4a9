"""The config file that the window has open: saving it in place, and the list of recent ones. No Qt."""

import io
import json
import os
import shutil
from collections.abc import MutableMapping
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from safeflie.core.config import Config, load_config, to_plain
from safeflie.core.errors import InputError
from safeflie.core.files.documents import (
    MAX_YAML_BYTES,
    free_name,
    parse_yaml,
    read_text,
    refuse_existing,
    replace_atomically,
)
from safeflie.core.files.places import settings_folder

RECENT = 8


class ConfigFile:
    """`saved` is the config as it was opened or last saved. Without a `path`, it has no file yet."""

    def __init__(self, config: Config, path: Path | None = None) -> None:
        self.saved, self.path = config, path and path.resolve()
        self._on_disk = _content(self.path)
        if self.path:
            _remember(self.path)

    @property
    def name(self) -> str:
        return self.path.name if self.path else "untitled"

    def save(self, config: Config, path: Path | None = None) -> Path | None:
        """In place, or to a new file at `path`. Returns a copy of the old file, if its layout could not be kept."""
        path = path.resolve() if path else self.path
        assert path is not None
        if path != self.path:
            refuse_existing(path)
        elif _content(path) not in (self._on_disk, None):
            raise InputError(
                f"{self.name} has been changed by another program; open it again, or use Save as"
            )
        try:
            copy = _write(config, path)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None
        self.saved, self.path, self._on_disk = config, path, _content(path)
        _remember(path)
        return copy


def recent_configs() -> list[Path]:
    """The newest first, and only those that are still there."""
    with suppress(OSError, ValueError, TypeError):
        return [Path(name) for name in json.loads(_recent_file().read_text()) if os.path.isfile(name)]
    return []


def _recent_file() -> Path:
    return settings_folder() / "recent-configs.json"


def _remember(path: Path) -> None:
    names = [str(each) for each in dict.fromkeys([path, *recent_configs()])][:RECENT]
    with suppress(OSError, InputError), replace_atomically(_recent_file()) as file:
        file.write(json.dumps(names).encode())


def _content(path: Path | None) -> bytes | None:
    with suppress(OSError):
        return path.read_bytes() if path else None
    return None


def _write(config: Config, path: Path) -> Path | None:
    """Whole or not at all, and changing only the lines that differ."""
    path.parent.mkdir(parents=True, exist_ok=True)
    existing, copy = path.exists(), None
    if existing and not os.access(path, os.W_OK):
        raise InputError(f"{path.name} is read-only; use Save as")
    text = _edited(path, config) if existing else None
    if text is None or not _reads_as(config, text, path.parent):
        text = _fresh(config, path.parent)
        if existing:
            copy = free_name(lambda number: path.with_name(f"{path.name}.{number}.bak"))
            shutil.copy2(path, copy)
    with replace_atomically(path) as file:
        file.write(text.encode())
        if existing:
            os.fchmod(file.fileno(), path.stat().st_mode)
    return copy


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.default_flow_style, yaml.width = True, None, 1000
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def _dumped(document: Any) -> str:
    _yaml().dump(document, text := io.StringIO())
    return text.getvalue()


def _fresh(config: Config, folder: Path) -> str:
    plain = to_plain(config, only_changes=True)
    text = _dumped(_as_written(plain, folder)) if plain else ""
    # Text that only looks like a path keeps its meaning as JSON, which YAML includes.
    return text if _reads_as(config, text, folder) else json.dumps(plain, indent=2, ensure_ascii=False)


def _edited(path: Path, config: Config) -> str | None:
    """The file's text with `config`'s values, and its comments and layout as they were. None if that fails."""
    text = read_text(path, MAX_YAML_BYTES)
    try:
        document = _yaml().load(text)
    except YAMLError:
        return None
    changes = to_plain(load_config(path)), to_plain(config), path.parent
    if document is None:  # empty, or only comments
        _apply(document := {}, *changes)
        return f"{text.rstrip()}\n{_dumped(document) if document else ''}".lstrip()
    _apply(document, *changes)
    return _dumped(document)


def _apply(section: MutableMapping[Any, Any], old: dict[str, Any], new: dict[str, Any], folder: Path) -> None:
    spelt = {str(key).strip().lower(): key for key in section}
    for name, value in new.items():
        if value == old.get(name):
            continue
        key = spelt.get(name, name)
        if value is None:
            section.pop(key, None)
        elif isinstance(value, dict) and isinstance(old.get(name), dict):
            if not isinstance(section.get(key), dict):
                section[key] = {}
            _apply(section[key], old[name], value, folder)
        else:
            section[key] = _as_written(value, folder)


def _as_written(value: Any, folder: Path) -> Any:
    """Without unset keys, and with the paths of files in `folder` relative to it, so that it can be moved."""
    if isinstance(value, dict):
        return {key: _as_written(each, folder) for key, each in value.items() if each not in (None, "")}
    if isinstance(value, list):
        return [_as_written(each, folder) for each in value]
    if not isinstance(value, str):
        return value
    text = value.removeprefix(f"{folder}{os.sep}")
    with suppress(InputError):
        if parse_yaml(text, "") == text:
            return text
    return DoubleQuotedScalarString(text)  # our reader would take it for something else, as `no` or 007


def _reads_as(config: Config, text: str, folder: Path) -> bool:
    with NamedTemporaryFile("w", encoding="utf-8", dir=folder, prefix=".", suffix=".yaml") as trial:
        trial.write(text)
        trial.flush()
        with suppress(InputError):
            return load_config(trial.name) == config
    return False
