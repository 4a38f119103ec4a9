"""Ctrl-C and SIGTERM end the program, whatever has become of the flight."""

import signal
import time
from unittest.mock import Mock

import pytest

from safeflie.app.cli.headless import fly_headless
from safeflie.app.session import ending, flight_process
from safeflie.app.session.ending import LONGEST, WEDGED, Patience, signals_land
from safeflie.app.session.flight_process import FlightProcess
from safeflie.app.session.messages import Failure
from safeflie.core.config import load_config


def test_a_flight_is_waited_for_while_it_ticks_but_not_for_ever():
    patience = Patience()
    assert not patience.spent(1e6)
    patience.ask(100)
    assert patience.spent(100)  # it never began
    patience.ticked_at = 101
    assert not patience.spent(100 + WEDGED) and patience.spent(102 + WEDGED)
    patience.ticked_at = 100 + LONGEST
    patience.ask(150)
    assert patience.spent(101 + LONGEST)


def test_signals_land_and_sigquit_stops():
    with signals_land(controls := Mock()):
        for number in signal.SIGTERM, signal.SIGQUIT:
            signal.raise_signal(number)
    controls.interrupt.assert_called_once_with("told to end")
    controls.stop.assert_called_once_with()


def test_sigterm_breaks_a_simulation_whose_controller_hangs(tmp_path, monkeypatch):
    monkeypatch.setattr(ending, "WEDGED", 0.2)
    (tmp_path / "hangs.py").write_text(
        "import signal, time\n"
        "def act(obs):\n"
        "    if obs.t > 0.5:\n"
        "        signal.raise_signal(signal.SIGTERM)\n"
        "        while True: time.sleep(0.01)\n"
        "    return 0, 0, 0\n"
    )
    with pytest.raises(KeyboardInterrupt):
        fly_headless(load_config(controller=f"{tmp_path}/hangs.py:act"), tmp_path / "flight.mcap")


def test_a_control_process_that_never_begins_is_ended_when_told(monkeypatch):
    spawn = flight_process.multiprocessing.get_context("spawn")
    process = spawn.Process
    monkeypatch.setattr(spawn, "Process", lambda **_: process(target=time.sleep, args=[1e6]))
    flight = FlightProcess(load_config(), None)
    flight.interrupt("told to end")
    flight.join()
    (end,) = flight.messages()
    assert isinstance(end, Failure) and "before the flight began" in str(end.error)
