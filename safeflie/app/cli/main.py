"""The `safeflie` command. Each module of `commands/` defines one subcommand as its function `command`."""

import atexit
import errno
import gc
import os
import pkgutil
import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Annotated

import typer

from safeflie import __version__
from safeflie.app.cli import commands
from safeflie.core.errors import InputError, RunError, message_of

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

for _module in pkgutil.iter_modules(commands.__path__):
    _command = import_module(f"{commands.__name__}.{_module.name}").command
    _summary = (_command.__doc__ or "").partition("\n")[0]  # or `--help` would cut it off at the line's end
    app.command(_module.name.replace("_", "-"), short_help=_summary)(_command)


@app.callback(invoke_without_command=True)
def _without_command(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Fly a learned controller on a Crazyflie behind a safety filter.

    With no command, opens the operator window on the simulator.
    """
    if version:
        print(__version__)
        raise typer.Exit
    if context.invoked_subcommand is None:
        from safeflie.app.widgets.display import has_display
        from safeflie.core.config import Config

        if not has_display():
            raise InputError("there is no display for the window; `safeflie fly` flies without one")
        from safeflie.app.operator.launch import open_operator_window

        raise typer.Exit(open_operator_window(Config()))


def _flush_output() -> None:
    """Output sent to a full disk must fail here, where it gets a message, and not again as Python exits."""
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno not in (errno.EPIPE, errno.EIO):  # nobody is reading any more
            raise RunError(f"the output could not be written: {error.strerror}") from None


def main() -> None:
    # Our matrices are small: a pool of BLAS threads only takes cores from the loop.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make a million objects that live on. Looking among them for cycles takes a sixth of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # an ASCII locale has no m/s²
    try:
        try:
            app(prog_name="safeflie")
        finally:
            _flush_output()
    except (InputError, RunError, OSError) as error:
        print(f"error: {message_of(error)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
