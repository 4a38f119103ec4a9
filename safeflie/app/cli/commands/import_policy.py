"""`safeflie import-policy`."""

from pathlib import Path
from typing import Annotated

import typer

from safeflie.app.cli.options import ConfigFile, Json, Settings


def command(
    weights: Annotated[
        Path,
        typer.Argument(metavar="WEIGHTS", help="A torch state dict, a Stable-Baselines3 .zip, or .onnx."),
    ],
    describe: Annotated[
        str,
        typer.Option(
            metavar="DESCRIPTION.yaml|gymnasium", help="What it observes and outputs; see docs/policies.md."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="POLICY.safetensors", help="The policy file to write.")],
    config_file: ConfigFile = None,
    settings: Settings = None,
    json: Json = False,
) -> None:
    """Turn a network from elsewhere into a policy file that flies."""
    from safeflie.app.cli.output import notices, print_json, print_table
    from safeflie.controllers.importing.convert import import_policy
    from safeflie.core.config import load_config
    from safeflie.core.files.documents import create, refuse_existing

    refuse_existing(out)
    policy, doubts = import_policy(weights, describe, load_config(config_file, settings or ()))
    with create(out) as file:
        file.write(policy.to_bytes())
    widths = [policy.layers[0][0].shape[1], *(len(biases) for _, biases in policy.layers)]
    for doubt in doubts:
        notices.print(f"notice: {doubt}")
    facts = {
        "policy": str(out),
        "widths": widths,
        "activation": policy.info.activation,
        "action": policy.info.action,
    }
    if json:
        print_json(facts | {"notices": doubts})
    else:
        print_table([(name, str(value)) for name, value in facts.items()])
