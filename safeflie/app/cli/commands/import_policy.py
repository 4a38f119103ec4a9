"""`safeflie import-policy`."""

from pathlib import Path
from typing import Annotated

import typer

from safeflie.app.cli.options import ConfigFile, Json, Settings


def command(
    weights: Annotated[
        Path,
        typer.Argument(
            metavar="WEIGHTS",
            help="ONNX, torch or Flax weights, a Stable-Baselines3 .zip, or a torch module's FILE.py:NAME.",
        ),
    ],
    describe: Annotated[
        str,
        typer.Option(
            metavar="DESCRIPTION.yaml|gymnasium", help="What it observes and outputs; see docs/policies.md."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="POLICY.safetensors", help="The policy file to write.")],
    original: Annotated[
        str | None,
        typer.Option(
            metavar="FILE.py:NAME", help="The network as a callable, to measure the import against."
        ),
    ] = None,
    config_file: ConfigFile = None,
    settings: Settings = None,
    json: Json = False,
) -> None:
    """Turn a network from elsewhere into a policy file that flies."""
    from safeflie.app.cli.output import notices, print_json, print_table
    from safeflie.app.session.importing import imported
    from safeflie.controllers.importing.trials import SAMPLES
    from safeflie.core.config import load_config
    from safeflie.core.files.documents import refuse_existing

    refuse_existing(out)
    policy = imported(weights, describe, load_config(config_file, settings or ()), None, original)
    policy.save(out)
    facts = {"policy": str(out)} | policy.report
    for notice in facts["notices"]:
        notices.print(f"notice: {notice}")
    if json:
        print_json(facts)
        return
    facts["distance"] = (
        "unknown, since weights alone cannot be run; name the network with --original FILE.py:NAME"
        if facts["distance"] is None
        else f"at most {facts['distance']:.1e} from the original, on {SAMPLES} sample inputs"
    )
    print_table([(name, str(value)) for name, value in facts.items() if value and name != "notices"])
