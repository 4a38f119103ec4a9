"""From a YAML file and `KEY=VALUE` overrides to a Config, and back."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from safeflie.core.config.root import BUILT_IN_CONTROLLERS, Config
from safeflie.core.errors import InputError
from safeflie.core.files import parse_yaml, read_yaml, write_yaml
from safeflie.core.schema import validate

Settings = TypeVar("Settings", bound=BaseModel)


def load_config(path: Path | str | None = None, settings: Iterable[str] = (), **values: Any) -> Config:
    """The file's config, overridden by `settings` such as "filter.lookahead=5", then by `values`.

    Values of None are left out. Paths in the file are relative to the file, others to the working folder.
    """
    overrides = parse_settings(settings) | {key: value for key, value in values.items() if value is not None}
    if path is None:
        return override(Config(), overrides)
    folder = Path(path).resolve().parent
    from_file = _merge({}, read_yaml(Path(path)), str(path))
    config = validate(Config, _merge(from_file, overrides, str(path)), str(path))
    typed = set(_leaves(_merge({}, overrides, "settings")))
    return _anchor(config, folder, typed)


def parse_settings(settings: Iterable[str]) -> dict[str, Any]:
    parsed = {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        key = key.strip().lower()
        if not equals or not key:
            raise InputError(f"--set {setting}: expected KEY=VALUE, as in filter.lookahead=5")
        parsed[key] = text if key in ("log.tag", "log.note") else parse_yaml(text, f"--set {key}")
    return parsed


def override(config: Config, values: Mapping[str, Any]) -> Config:
    """A validated copy with dotted keys changed, as in {"filter.lookahead": 5}."""
    data = _merge(config.model_dump(exclude_defaults=True), values, "settings")
    return _anchor(validate(Config, data, "settings"), Path.cwd(), set())


def to_plain(settings: BaseModel, only_changes: bool = False) -> dict[str, Any]:
    """Settings as plain data that JSON and YAML can hold."""
    plain: dict[str, Any] = json.loads(settings.model_dump_json(exclude_defaults=only_changes))
    return plain


def save_config(config: Config, path: Path) -> None:
    write_yaml(path, to_plain(config, only_changes=True))


def _merge(base: dict[str, Any], changes: Mapping[Any, Any], source: str) -> dict[str, Any]:
    """`base` with `changes` laid over it. Keys may be dotted or nested."""
    merged = dict(base)
    for key, value in changes.items():
        name, dot, rest = str(key).strip().lower().partition(".")
        if rest.count(".") > 8:
            raise InputError(f"{source}: unknown key '{str(key)[:60]}'")
        if dot:
            value = {rest: value}
        if isinstance(value, Mapping):
            below = merged.get(name)
            value = _merge(below if isinstance(below, dict) else {}, value, source)
        merged[name] = value
    return merged


def _leaves(data: Mapping[str, Any], prefix: str = "") -> Iterable[str]:
    for name, value in data.items():
        yield from _leaves(value, f"{prefix}{name}.") if isinstance(value, dict) else [prefix + name]


def _anchor(section: Settings, folder: Path, typed: set[str], prefix: str = "") -> Settings:
    """Make every path absolute: from `folder`, or from the working folder for the keys in `typed`."""
    changes: dict[str, Any] = {}
    for name, value in section:
        base = Path.cwd() if prefix + name in typed else folder
        if isinstance(value, BaseModel):
            changes[name] = _anchor(value, folder, typed, f"{prefix}{name}.")
        elif isinstance(value, Path):
            changes[name] = base / value.expanduser()
        elif prefix + name == "controller" and value.lower() in BUILT_IN_CONTROLLERS:
            changes[name] = value.lower()
        elif prefix + name == "controller" or (
            isinstance(value, str) and ".py:" in value and prefix != "log."
        ):
            changes[name] = str(base / Path(value).expanduser())
    return section.model_copy(update=changes)
