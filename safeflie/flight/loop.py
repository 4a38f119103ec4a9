"""Run the tick against a backend until the mission ends on the ground."""

from collections.abc import Callable, Sequence
from time import perf_counter

from safeflie.core.arrays import Array
from safeflie.core.backend import Backend
from safeflie.core.event import Event
from safeflie.core.record import Phase
from safeflie.flight.clocks import Clock
from safeflie.flight.missions import Mission
from safeflie.flight.recording import AT
from safeflie.flight.supervisor import ON_GROUND, Signal
from safeflie.flight.tick import Tick


def run_loop(
    tick: Tick,
    backend: Backend,
    mission: Mission,
    clock: Clock,
    on_row: Sequence[Callable[[Array], None]] = (),
    on_event: Sequence[Callable[[Event], None]] = (),
) -> None:
    """The listeners run after the command has gone out, and must not block."""
    wanted = True
    for deadline, lateness in clock:
        reading = backend.read(deadline)
        began = perf_counter()
        command, row = tick.step(deadline, reading)
        backend.send(command)
        row[AT["tick_us"]], row[AT["lateness_us"]] = 1e6 * (perf_counter() - began), 1e6 * lateness
        was_down = tick.phase in ON_GROUND

        wanted = wanted and mission.step(tick, row)
        if not wanted:
            tick.request(Signal.LAND)
        if tick.phase == Phase.STOPPED:
            backend.stop()
        for take_row in on_row:
            take_row(row)
        while tick.events:
            event = tick.events.pop(0)
            for take_event in on_event:
                take_event(event)
        if not wanted and was_down and tick.phase in ON_GROUND:
            return
