"""The look-ahead of a controller that is asked about one state at a time, from Python."""

from collections.abc import Iterator

from safeflie.controllers.network import advance
from safeflie.core.arrays import Array
from safeflie.core.controller import Situation


def states_ahead(situation: Situation, proposals: Array, dynamics: Array, limits: Array) -> Iterator[Array]:
    """The state for each row of `proposals`. Fill in a row before taking the next state, which may depend on it."""
    state, planned = situation.state, situation.planned
    yield state
    for j in range(1, len(proposals)):
        state = advance(dynamics, limits, state, proposals[j - 1]) if planned is None else planned[j]
        yield state
