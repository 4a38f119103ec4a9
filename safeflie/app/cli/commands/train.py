"""`safeflie train`."""

from pathlib import Path
from typing import Annotated

import typer

from safeflie.app.cli.options import Arm, BackendName, ConfigFile, Json, Seed, Settings


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the policy, the curves and the checkpoint.")],
    config_file: ConfigFile = None,
    on_device: Annotated[
        bool, typer.Option("--on-device", help="Learn from one drone as it flies, on any backend.")
    ] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from DIR's checkpoint, by default with DIR's settings.")
    ] = False,
    initial: Annotated[
        str | None,
        typer.Option("--from", metavar="POLICY", help="Improve on a policy file, `policy` or `lqr`."),
    ] = None,
    backend: BackendName = None,
    arm: Arm = False,
    seed: Seed = None,
    settings: Settings = None,
    json: Json = False,
) -> None:
    """Train a policy through the safety filter, and write DIR/policy.safetensors."""
    from safeflie.app.cli import training
    from safeflie.app.cli.output import notices, print_summary, stdout_reserved
    from safeflie.core.config import load_config
    from safeflie.core.errors import InputError
    from safeflie.training.run_folder import CHECKPOINT, SETTINGS, check_folder

    if not on_device and (arm or (backend or "sim").lower() != "sim"):
        raise InputError(
            "without --on-device, training is simulated and no drone flies: --backend and --arm need it"
        )
    check_folder(out, resume)
    if resume and not (out.exists() or config_file or settings):
        raise InputError(f"{out} does not exist, so there is no run to go on with")
    if resume and not (out / CHECKPOINT).exists():
        notices.print(f"notice: {out} holds no checkpoint, so this is a new run")
    elif resume and initial:
        notices.print(f"notice: going on from the checkpoint in {out}, and not from {initial}")
    if stored := resume and config_file is None and (out / SETTINGS).exists():
        config_file = out / SETTINGS
    given = {"backend": backend, "seed": seed, "train.initial_policy": initial}
    config = load_config(config_file, settings or (), stored=stored, **given)
    with stdout_reserved():
        if on_device:
            result = training.on_device(config, out, resume, arm)
        else:
            result = training.in_simulation(config, out, resume)
    print_summary(result, training.summary_rows(result), json)
    raise typer.Exit(0 if result["outcome"] == "completed" else 1)
