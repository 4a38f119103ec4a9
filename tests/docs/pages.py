"""The pages of the docs, and the code in them."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```({language})\n(.*?)^```", page.read_text(), re.M | re.S)


def commands(text):
    lines = (shlex.join(shlex.split(line, comments=True)) for line in text.replace("\\\n", "").splitlines())
    return [line for line in lines if line.startswith("safeflie")]


def run(arguments, folder):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, (arguments, done.stderr[-2000:])
    return done.stdout
