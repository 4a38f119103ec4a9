"""A tag given after the flight. It is kept in a small file beside the log, which is itself never changed."""

import os
from pathlib import Path

from safeflie.core.files.documents import read_text, replace_atomically

MAX_LENGTH = 200


def read_tag(log: Path, as_flown: str) -> str:
    return read_text(_file(log), 1 << 12).strip()[:MAX_LENGTH] if os.path.isfile(_file(log)) else as_flown


def write_tag(log: Path, tag: str) -> None:
    with replace_atomically(_file(log)) as file:
        file.write(f"{tag.strip()[:MAX_LENGTH]}\n".encode(errors="replace"))


def _file(log: Path) -> Path:
    return log.with_name(f"{log.name}.tag")
