"""Alarms for an operator whose eyes are on the drone."""

import math
import shutil
import struct
import subprocess
import sys
import threading
import wave
from contextlib import suppress
from pathlib import Path
from typing import Literal

from safeflie.core.files.documents import replace_atomically
from safeflie.core.files.places import cache_folder

Alarm = Literal["fault", "battery", "done"]

PLAYERS = ("pw-play", "paplay", "aplay", "afplay")
_TONES: dict[Alarm, tuple[int, ...]] = {
    "fault": (1320, 880) * 3,
    "battery": (660, 0, 520, 0, 400),
    "done": (880, 1100),
}  # Hz
_RATE = 22050
_playing = threading.Lock()


def sound(alarm: Alarm) -> threading.Thread:
    """Start an alarm and return at once. Without a working player, the terminal's bell rings."""
    thread = threading.Thread(target=_play, args=[alarm])
    thread.start()
    return thread


def _play(alarm: Alarm) -> None:
    if not _playing.acquire(blocking=False):
        return
    try:
        if not any(_played_by(player, alarm) for player in PLAYERS if shutil.which(player)):
            with suppress(OSError, ValueError):
                if sys.stderr.isatty():
                    print("\a", end="", file=sys.stderr, flush=True)
    finally:
        _playing.release()


def _played_by(player: str, alarm: Alarm) -> bool:
    quiet = subprocess.DEVNULL
    try:
        command = [player, str(_file_of(alarm))]
        return not subprocess.run(command, stdin=quiet, stdout=quiet, stderr=quiet, timeout=3).returncode
    except (OSError, subprocess.TimeoutExpired):
        return False


def _file_of(alarm: Alarm) -> Path:
    path = cache_folder() / f"alarm-{alarm}.wav"
    if not path.exists():
        samples = [
            round(20_000 * math.sin(2 * math.pi * tone * index / _RATE))
            for tone in _TONES[alarm]
            for index in range(_RATE // 8)
        ]
        with replace_atomically(path) as file, wave.open(file, "wb") as sound_file:
            sound_file.setparams((1, 2, _RATE, len(samples), "NONE", ""))
            sound_file.writeframes(struct.pack(f"<{len(samples)}h", *samples))
    return path
