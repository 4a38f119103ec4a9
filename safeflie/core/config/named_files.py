"""The files that a config names, and the copies that let a run's folder be moved and shared.

A copy is at files/KEY/NAME beside the settings. It is read only where the original is gone, so an edited task or a new
calibration still counts.
"""

import os
from contextlib import suppress
from modulefinder import ModuleFinder
from pathlib import Path

from pydantic import BaseModel

from safeflie.core.files.documents import check_size, replace_atomically

COPIES = "files"
MAX_BYTES = 1 << 29


def file_and_name(setting: object) -> tuple[Path, str]:
    """The file of FILE or FILE.py:NAME, and the NAME."""
    file, code, name = str(setting).rpartition(".py:")
    return (Path(f"{file}.py"), name) if code else (Path(name), "")


def named_files(section: BaseModel, prefix: str = "") -> dict[str, tuple[Path, str]]:
    """By dotted key, each file that exists, with any NAME in it."""
    found: dict[str, tuple[Path, str]] = {}
    for key, value in section:
        if isinstance(value, BaseModel):
            found |= {} if key == "log" else named_files(value, f"{prefix}{key}.")
        elif key == "obstacles" and not prefix:
            for number, each in enumerate(value, 1):
                found |= named_files(each, f"{key}.{number}.")
        elif (
            isinstance(value, str | Path) and os.path.isabs(value) and os.path.isfile(file_and_name(value)[0])
        ):
            found[prefix + key] = file_and_name(value)
            check_size(found[prefix + key][0], MAX_BYTES)
    return found


def keep_copies(config: BaseModel, folder: Path) -> None:
    for key, (file, name) in named_files(config).items():
        for source in _with_neighbours(file) if name else [file]:
            copy = folder / COPIES / key / source.relative_to(file.parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            content = source.read_bytes()
            with replace_atomically(copy) as written:
                written.write(content)


def original_or_copy(setting: Path, folder: Path, key: str) -> Path:
    copy = folder / COPIES / key / setting.name
    gone = not os.path.exists(file_and_name(setting)[0])
    return copy if gone and os.path.isfile(file_and_name(copy)[0]) else setting


def _with_neighbours(file: Path) -> set[Path]:
    """It, and what it imports from its own folder. Nothing is run."""
    finder = ModuleFinder([str(file.parent)])
    with suppress(SyntaxError, ImportError, ValueError):
        finder.run_script(str(file))
    return {file, *(Path(own) for one in finder.modules.values() if (own := getattr(one, "__file__", None)))}
