"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[
    Path | None, typer.Argument(metavar="[CONFIG.yaml]", help="Settings; see docs/config.md.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=YAML_VALUE", help="Override a config key. Repeatable."),
]
Seed = Annotated[int | None, typer.Option("--seed", help="Fix all randomness.")]
Json = Annotated[
    bool, typer.Option("--json", help="Print one JSON object on stdout, and all else on stderr.")
]
BackendName = Annotated[
    str | None,
    typer.Option("--backend", help="sim, cflib, crazyswarm2, or your own simulator as FILE.py:NAME."),
]
ControllerName = Annotated[
    str | None,
    typer.Option("--controller", help="policy (the shipped one), pid, lqr, a policy file, or FILE.py:NAME."),
]
Arm = Annotated[
    bool, typer.Option("--arm", help="The operator's go: start a real drone's motors without asking.")
]
ConfirmUnfiltered = Annotated[
    bool, typer.Option("--confirm-unfiltered", help="Agree to fly a real drone with no certified filter.")
]
Width = Annotated[
    int,
    typer.Option(
        "--width", min=1, max=2, metavar="1|2", help="Of figures and LaTeX tables, in a paper's columns."
    ),
]
Labels = Annotated[
    list[str] | None,
    typer.Option(
        "--label", metavar="NAME=TEXT", help="What legends and tables say in place of a name. Repeatable."
    ),
]
