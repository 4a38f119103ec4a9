"""Rewrite the parts of the docs that come from the code: `make docs`. A test fails if they are stale."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer
from pydantic import BaseModel

from safeflie.app.cli.main import app
from safeflie.core.config import Config, to_plain
from safeflie.core.records.fields import FIELDS, Phase
from safeflie.core.records.status import Status


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(
        "| " + " | ".join(" ".join(cell.replace("|", "\\|").split()) for cell in line) + " |\n"
        for line in lines
    )


def fields():
    codes = {"phase": Phase, "status": Status}
    rows = []
    for name, (unit, meaning) in FIELDS.items():
        if name in codes:
            meaning += ": " + ", ".join(f"{code.value} `{code.name.lower()}`" for code in codes[name])
        if rows and rows[-1][1:] == [unit, meaning]:
            rows[-1][0] += f", `{name}`"
        else:
            rows.append([f"`{name}`", unit, meaning])
    return table(
        ["Field", "Meaning"], [[names + (f" ({unit})" if unit else ""), text] for names, unit, text in rows]
    )


def allowed_range(field):
    ends = {
        name: f"{getattr(rule, name):,.0f}" if getattr(rule, name) >= 1000 else f"{getattr(rule, name):g}"
        for rule in field.metadata
        for name in ("ge", "gt", "le", "lt")
        if hasattr(rule, name)
    }
    low = ends.get("ge") or ("gt" in ends and f">{ends['gt']}")
    high = ends.get("le") or ("lt" in ends and f"<{ends['lt']}")
    if low and high:
        return f"{low}{' to ' if low[0] == '-' else '–'}{high}"
    return f"≥{low}" if "ge" in ends else f"≤{high}" if "le" in ends else low or high


def key_rows(section, defaults, prefix):
    for name, field in section.model_fields.items():
        kinds = [field.annotation, *get_args(field.annotation)]
        groups = [
            kind
            for kind in kinds
            if get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel)
        ]
        default = (defaults or {}).get(name)
        if groups and get_origin(field.annotation) is not tuple:
            if field.description:
                yield [f"`{prefix}{name}`", "", field.description]
            yield from key_rows(groups[0], default, f"{prefix}{name}.")
            continue
        choices = [
            f"`{choice}`" for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)
        ]
        # A lone word stands beside numbers, and the description names it.
        allowed = ", ".join(choices) if len(choices) > 1 else allowed_range(field)
        meaning = (field.description or "") + (f" ({allowed})" if allowed else "")
        shown = default if isinstance(default, str) else json.dumps(default)
        yield [f"`{prefix}{name}`", f"`{shown}`" if default not in (None, "") else "", meaning]


def keys():
    return table(["Key", "Default", "Meaning"], key_rows(Config, to_plain(Config()), ""))


def usage(option):
    names = "`, `".join([option.opts[0], *option.secondary_opts])
    return f"`{names} {option.metavar}`" if option.metavar else f"`{names}`"


def commands():
    """An option that several commands share is described once."""
    known = sorted(typer.main.get_command(app).commands.items())
    options = {
        name: [(usage(p), p.help or "") for p in one.params if p.param_type_name == "option" and not p.hidden]
        for name, one in known
    }
    uses = Counter(row for rows in options.values() for row in rows)
    text = "\n## Shared options\n\n" + table(["Option", "Meaning"], sorted(r for r in uses if uses[r] > 1))
    for name, command in known:
        arguments = [p.metavar or p.name.upper() for p in command.params if p.param_type_name == "argument"]
        shared = [re.match(r"`[\w-]+", row[0])[0] + "`" for row in options[name] if uses[row] > 1]
        text += f"\n## `{' '.join(['safeflie', name, *arguments])}`\n\n{command.help}\n"
        text += f"Shared: {', '.join(shared)}.\n" if shared else ""
        if own := [row for row in options[name] if uses[row] == 1]:
            text += "\n" + "".join(f"- {option}: {meaning}\n" for option, meaning in own)
    return text


def regenerated(page):
    parts = {"fields": fields, "keys": keys, "commands": commands}
    pattern = r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)"
    return re.sub(
        pattern, lambda found: found[1] + parts[found[2]]() + found[3], page.read_text(), flags=re.S
    )


if __name__ == "__main__":
    for page in Path(__file__).parent.glob("*.md"):
        if (text := regenerated(page)) != page.read_text():
            page.write_text(text)
