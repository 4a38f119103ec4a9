"""Runs flight/'s guardian in the process that a link starts for it."""

import sys
from collections.abc import Callable
from functools import partial

from safeflie.app.session.warm_up import warm_up
from safeflie.core.config import Config
from safeflie.flight.guardian import Guardian
from safeflie.hardware.guardian import Lander, serve
from safeflie.hardware.messages import Briefing


def _prepare(config: Config, flight: Briefing) -> Callable[[], Lander]:
    warm_up(config, flight.model)
    return partial(Guardian, config, flight.model, flight.log)


def main(descriptor: int) -> None:
    sys.setswitchinterval(0.0002)
    serve(descriptor, _prepare)
