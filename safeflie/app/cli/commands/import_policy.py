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
    from safeflie.controllers.stages import widths_of
    from safeflie.core.config import load_config
    from safeflie.core.drone.envelope import restrict
    from safeflie.core.files.documents import create, refuse_existing
    from safeflie.identification.simulator.model import model_for

    refuse_existing(out)
    config = load_config(config_file, settings or ())
    model = restrict(model_for(config), config.limits.tilt, config.filter.slew)
    policy, doubts, normaliser = import_policy(weights, describe, config, model)
    with create(out) as file:
        file.write(policy.to_bytes())
    for doubt in doubts:
        notices.print(f"notice: {doubt}")
    inputs, *widths = widths_of(policy.network, str(weights))
    facts = {
        "policy": str(out),
        "widths": [
            inputs,
            *(width for stage, width in zip(policy.network, widths, strict=True) if stage.is_layer),
        ],
        "stages": " ".join(stage.kind.label for stage in policy.network),
        "activation": policy.info.activation,
        "normaliser": normaliser,
        "action": policy.info.action,
    }
    if json:
        print_json(facts | {"notices": doubts})
    else:
        print_table([(name, str(value)) for name, value in facts.items()])
