"""Reading users' files within stated limits, and writing ours without losing anything."""

import json
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import IO, Any

import yaml

from safeflie.core.errors import InputError

MAX_YAML_BYTES = 1 << 18
MAX_YAML_DEPTH = 16
MAX_YAML_NODES = 20_000
_OTHER_KINDS = {
    ".safetensors": "a policy, which --controller takes",
    ".py": "Python, which --controller takes as FILE.py:NAME",
    ".mcap": "a log, which `view`, `replay` and `identify` take",
    ".png": "a picture",
}


def check_size(path: Path, limit: int) -> None:
    """Refuse anything but a regular file of at most `limit` bytes."""
    if not os.path.isfile(path):
        raise InputError(f"{path}: {'not a regular file' if os.path.exists(path) else 'no such file'}")
    if (size := path.stat().st_size) > limit:
        raise InputError(f"{path}: {size:,} bytes is over the limit of {limit:,}")


def read_text(path: Path, limit: int) -> str:
    check_size(path, limit)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text (byte {error.start}); save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


class _TypedFloat(float):
    """A number that may be meant as a name, as 1.10 or 01 may. A setting that wants text takes its `typed`."""


class _TypedInt(int):
    """The same for a whole number."""


class _Loader(yaml.SafeLoader):
    """Refuses repeated keys, which YAML would drop in silence, and reads numbers as people mean them."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            name = str(key.value).lower()
            if name in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"'{key.value}' is given twice", problem_mark=key.start_mark
                )
            seen.add(name)
            if key.tag.endswith(":bool"):  # a variant may be named `off`
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)

    def construct_number(self, node: yaml.ScalarNode) -> float | str:
        text = self.construct_scalar(node)
        number: Any
        if node.tag.endswith("float"):
            number = self.construct_yaml_float(node)
        elif re.fullmatch(r"[-+]?\d{1,30}", text):  # YAML 1.1 would read 010 as eight and 1:30 as ninety
            number = int(text)
        else:
            return text
        if str(number) != text:
            number = (_TypedInt if isinstance(number, int) else _TypedFloat)(number)
            number.typed = text
        return number


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_number)
_Loader.add_constructor("tag:yaml.org,2002:float", _Loader.construct_number)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def parse_yaml(text: str, source: str) -> Any:
    """Parse plain YAML data. `source` names the text in errors."""
    try:
        _check_expansion(text, source)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: {error.problem}") from None
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{source}: not valid YAML: {error}") from None


def _check_expansion(text: str, source: str) -> None:
    """Bound nesting and size, counting each alias at the size of what it repeats."""
    nodes = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = nodes - before
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise InputError(f"{source}: *{event.anchor} contains itself")
            nodes += sizes.get(event.anchor, 0)
        nodes += 1
        if len(opened) > MAX_YAML_DEPTH or nodes > MAX_YAML_NODES:
            raise InputError(
                f"{source}: over the limit of {MAX_YAML_DEPTH} levels or {MAX_YAML_NODES:,} values"
            )


def _as_meant(text: str) -> str:
    """Undo what editors and web pages do to YAML: tabs and no-break spaces as layout, and a code fence around it."""
    text = re.sub(r"^```\w*[ \t]*$", "", text, flags=re.M)
    text = re.sub(r"(?<=[:,-])\xa0", " ", text)
    tab = min(
        map(len, re.findall(r"^ {1,8}(?=\w)", text, re.M)), default=2
    )  # as wide as the file's own indent
    return re.sub(
        r"^[ \t\xa0]+", lambda indent: indent[0].replace("\xa0", " ").expandtabs(tab), text, flags=re.M
    )


def read_yaml(path: Path) -> dict[Any, Any]:
    """A YAML file of `key: value` pairs; an empty file has none."""
    if advice := _OTHER_KINDS.get(path.suffix.lower()):
        raise InputError(f"{path}: a YAML file is needed here, and this is {advice}")
    data = parse_yaml(_as_meant(read_text(path, MAX_YAML_BYTES)), str(path))
    if not isinstance(data, dict | None):
        raise InputError(f"{path}: expected 'key: value' lines")
    return data or {}


def write_yaml(path: Path, data: Any) -> None:
    with create(path) as file:
        file.write(
            yaml.safe_dump(data, sort_keys=False, default_flow_style=None, allow_unicode=True).encode()
        )


def to_json(data: Any) -> str:
    return json.dumps(_strict(data), default=str)


def _strict(value: Any) -> Any:
    """Plain data with null for NaN and infinity, which JSON lacks."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def refuse_existing(path: Path) -> None:
    """For commands that work for a while before they write: fail now rather than at the end."""
    if os.path.lexists(path):
        raise InputError(f"{path} already exists; choose another name or remove it")


def free_name(candidate: Callable[[int], Path]) -> Path:
    """The first of candidate(1), candidate(2), ... that nothing has yet."""
    return next(path for number in count(1) if not os.path.lexists(path := candidate(number)))


def open_new(path: Path) -> IO[bytes]:
    """Open a new file, making its folder, for a record of which any part is worth keeping. Nothing is overwritten."""
    refuse_existing(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open("xb")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def create(path: Path) -> Iterator[IO[bytes]]:
    """Write a new file whole, or leave none. An existing file is never overwritten."""
    file = open_new(path)
    try:
        with _naming(path), file:
            yield file
    except BaseException:
        path.unlink(missing_ok=True)
        raise


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """A failed write does not say which file it was for."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or str(path)
        raise


@contextmanager
def replace_atomically(path: Path) -> Iterator[IO[bytes]]:
    """Write a file of our own, such as a cache or checkpoint, so that it is always whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with _naming(path), partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
