"""Arming, between the operator's go and the first thrust."""

from contextlib import closing

from safeflie.app.session.desk import Attended
from safeflie.app.session.flying import prepare
from safeflie.core.config import load_config
from safeflie.core.errors import RunError
from safeflie.flight import clocks
from safeflie.flight.guardian import Guardian
from safeflie.flight.loop import run_loop
from safeflie.flight.missions import FlyTask
from safeflie.flight.supervisor import Fault
from tests.flight.faulty import FaultyBackend


def fly_with(while_arming):
    """The tick's faults, the most thrust that was sent, and how often the drone was armed."""
    config = load_config(settings=["controller=lqr", "task.duration=1"])
    tick, mission, thrusts, armings = prepare(config).tick, Attended(FlyTask(), config, go=True), [], []

    class Slow(FaultyBackend):
        def arm(self):
            armings.append(True)
            while_arming(mission)

        def send(self, command):
            thrusts.append(command.thrust)
            super().send(command)

    with closing(Slow(config)) as backend:
        run_loop(tick, backend, mission, clocks.lockstep(tick.model.dt), link=backend)
    return tick.faults, max(thrusts), len(armings)


def test_a_flight_called_off_while_arming_sends_no_thrust():
    assert fly_with(lambda mission: mission.interrupt("no")) == ([Fault.INTERRUPTED], 0, 1)


def test_a_second_go_does_not_arm_again_after_a_refusal():
    def refuse(mission):
        mission.arm()
        raise RunError("the battery is low")

    assert fly_with(refuse) == ([Fault.NOT_ARMED], 0, 1)


def test_a_guardian_does_not_take_the_name_of_an_earlier_one_s_log(model, tmp_path):
    (tmp_path / "flight.guardian.mcap").touch()
    assert Guardian(load_config(), model, tmp_path / "flight.mcap")._log == tmp_path / "flight.guardian1.mcap"
