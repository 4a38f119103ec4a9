"""Rewrite the parts of the docs that come from the code: `make docs`. A test fails if they are stale."""

import json
import re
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
    return table(["Field", "Unit", "Meaning"], rows)


def allowed_range(field):
    limits = {
        name: getattr(rule, name)
        for rule in field.metadata
        for name in ("ge", "gt", "le", "lt")
        if hasattr(rule, name)
    }
    signs = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
    return (
        f" ({', '.join(f'{signs[name]} {limit:,.10g}' for name, limit in limits.items())})" if limits else ""
    )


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
        meaning = field.description or ""
        choices = [
            f"`{choice}`" for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)
        ]
        if len(choices) > 1:  # a lone word stands beside numbers, and the description names it
            meaning += (
                f" {'Any' if get_origin(field.annotation) is tuple else 'One'} of {', '.join(choices)}."
            )
        meaning += allowed_range(field)
        shown = default if isinstance(default, str) else json.dumps(default)
        yield [f"`{prefix}{name}`", f"`{shown}`" if default not in (None, "") else "", meaning]


def keys():
    return table(["Key", "Default", "Meaning"], key_rows(Config, to_plain(Config()), ""))


def usage(option):
    names = "`, `".join([option.opts[0], *option.secondary_opts])
    return f"`{names} {option.metavar}`" if option.metavar else f"`{names}`"


def commands():
    text = ""
    for name, command in sorted(typer.main.get_command(app).commands.items()):
        arguments = [p.metavar or p.name.upper() for p in command.params if p.param_type_name == "argument"]
        options = [p for p in command.params if p.param_type_name == "option" and not p.hidden]
        text += f"\n## `{' '.join(['safeflie', name, *arguments])}`\n\n{command.help}\n\n"
        rows = [[usage(option), option.help or ""] for option in options]
        text += table(["Option", "Meaning"], rows)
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
