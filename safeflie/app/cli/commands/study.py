"""`safeflie study`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from safeflie.app.cli.options import (
    Arm,
    BackendName,
    ConfirmUnfiltered,
    ControllerName,
    Json,
    Labels,
    Seed,
    Settings,
    Width,
)


def command(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME",
            help="cartpole, chatter, chatter-slow, policies, training, penalties, training-posts, penalties-posts, "
            "quadrotor, or GRID.yaml. Or a study's folder, to redraw it.",
        ),
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For the results. A study found there is resumed.")
    ] = None,
    config_file: Annotated[
        Path | None, typer.Option("--config", metavar="CONFIG.yaml", help="Settings; see docs/config.md.")
    ] = None,
    repeats: Annotated[
        int | None, typer.Option("--repeats", "--seeds", min=1, metavar="N", help="Seeds for each variant.")
    ] = None,
    variants: Annotated[str, typer.Option(metavar="A,B", help="Run only these.", show_default=False)] = "",
    starts: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="For cartpole: columns x, x_dot, theta, theta_dot."),
    ] = None,
    policies: Annotated[
        list[str] | None,
        typer.Option("--policy", metavar="[NAME=]POLICY", help="For policies: one to compare. Repeatable."),
    ] = None,
    backend: BackendName = None,
    controller: ControllerName = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, max=1024, metavar="N", help="Runs at once. By default one a core.")
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on a Ray cluster; 'local' starts one here.")
    ] = None,
    arm: Arm = False,
    unfiltered: ConfirmUnfiltered = False,
    seed: Seed = None,
    settings: Settings = None,
    metrics: Annotated[
        str,
        typer.Option(metavar="A,B", help="The tables' columns, named as in runs.csv.", show_default=False),
    ] = "",
    width: Width = 2,
    labels: Labels = None,
    json: Json = False,
) -> None:
    """Run one of the papers' experiments, or your own grid, and write its table, figures and raw results."""
    from safeflie.app.cli.output import print_json, print_table, stdout_reserved
    from safeflie.app.cli.studies import Request, conduct
    from safeflie.core.config.consent import Consent
    from safeflie.core.config.loading import dotted, parse_settings
    from safeflie.studies.summary import readable

    options = {"backend": backend, "controller": controller, "seed": seed}
    changes = dotted(parse_settings(settings or ())) | {
        key: value for key, value in options.items() if value is not None
    }
    only = [each for each in re.split(r",(?![^[]*\])", variants) if each.strip()]  # not within a list
    request = Request(
        name,
        config_file,
        changes,
        repeats,
        only,
        starts,
        policies or [],
        Consent(arm, unfiltered),
        width,
        labels or [],
        metrics.lower().replace(",", " ").split(),
    )
    with stdout_reserved():
        report = conduct(request, out, jobs, ray)
    if json:
        print_json(report)
    elif report["results"]:
        header, *rows = readable(report["results"], report["shown"])
        print_table(rows, header)
    raise typer.Exit(1 if report["failed"] or report["not_run"] else 0)
