"""What the viewer remembers of its layout from one sitting to the next."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from safeflie.core.files.documents import read_text, replace_atomically
from safeflie.core.files.places import settings_folder

Pixels = Annotated[int, Field(ge=0, le=20_000)]


class Remembered(BaseModel):
    size: tuple[Pixels, Pixels] | None = None
    panes: tuple[Pixels, Pixels, Pixels] = (240, 470, 640)  # the lists, the views and the plots
    table_height: Pixels | None = None  # None while it follows the number of rows
    plots: list[str] | None = None  # headings; None until the user picks some
    columns: Literal[1, 2] = 2  # of exports
    folder: Path | None = None  # of past flights, if not the usual one

    @staticmethod
    def recall() -> "Remembered":
        """A file that is missing or damaged costs only the layout."""
        with suppress(ValueError, RecursionError):
            return Remembered.model_validate(json.loads(read_text(_file(), 1 << 16)))
        return Remembered()

    def keep(self) -> None:
        with suppress(OSError, ValueError), replace_atomically(_file()) as file:
            file.write(self.model_dump_json().encode())


def _file() -> Path:
    return settings_folder() / "viewer.json"
