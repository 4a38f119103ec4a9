"""Faults that the tick handles, in lockstep: two moments of the figure-eight, and twenty for acceptance."""

import math

import numpy as np
import pytest

from safeflie.app.session.flying import prepare
from safeflie.core.config import load_config, override
from safeflie.core.drone.backend import Pose, Reading
from safeflie.core.drone.model import VELOCITY, Proof, save_model
from safeflie.core.errors import InputError
from safeflie.core.records.fields import RECORD, Phase, columns
from safeflie.core.records.status import Status
from safeflie.estimation.pose_gate import PoseScreen
from safeflie.flight.phases.landing import BLIND_SPEED
from safeflie.flight.recording import new_row, reading_of
from safeflie.flight.setup import set_up
from safeflie.flight.supervisor import ON_GROUND, Fault, Signal
from safeflie.sim.virtual.drone import VirtualDrone
from safeflie.sim.virtual.faults import parse_fault
from tests.flight.faulty import MOMENTS, FaultyBackend, fly_into
from tests.flight.truth import cut_height, is_down, touchdown

URI = "radio://0/80/2M/E7E7E7E7E7"
HARDWARE = [
    *(
        "backend=cflib",
        f"radio.uri={URI}",
        "mocap.type=vicon",
        "mocap.host=127.0.0.1",
        "mocap.body=cf",
    ),
    *("room.min=[-2, -2, 0]", "room.max=[2, 2, 2]"),
]


@pytest.fixture(params=[MOMENTS[2::11], pytest.param(MOMENTS, marks=pytest.mark.acceptance)], ids=["2", "20"])
def moments(request):
    return request.param


def flights(fault, moments, *settings):
    return [fly_into(fault, moment, "controller=policy", *settings) for moment in moments]


def assert_lands(flown, fastest, outermost=0.5):
    speeds, outside = np.transpose(
        [
            touchdown(each.config, columns(each.records, "true_"), columns(each.records, "true_v"))
            for each in flown
        ]
    )
    print(f"down at {speeds.max():.2f} m/s at most, {outside.max():.2f} m outside at most")
    assert speeds.max() < fastest and outside.max() < outermost
    assert all(is_down(each.config, each.records) for each in flown)


@pytest.mark.parametrize(
    "fault", ["mocap-gap", "mocap-outlier", "mocap-repeat", "mocap-nan", "mocap-gap+0.25"]
)
def test_it_flies_on_through_bad_poses(fault, moments):
    # An outlier between two ticks would go unseen, so it lasts two frames.
    for flown in flights(fault.replace("outlier", "outlier+0.02"), moments):
        assert (flown.faults, flown.violations) == ([], 0)
        assert np.isnan(flown.records["bound_use"][flown.records["phase"] == Phase.TASK]).any()


def test_it_flies_on_through_a_radio_stall(moments):
    for flown in flights("radio-stall", moments):
        assert (flown.faults, flown.violations) == ([], 0)
        assert flown.records["link_age"].max() >= 0.1


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("mocap-silence", "silent"),
        ("mocap-repeat+9", "repeated"),
        ("mocap-nan+9", "NaN"),
        ("mocap-jump", "position jumped"),
    ],
)
def test_lost_poses_end_in_a_blind_descent(fault, cause, moments):
    flown = flights(fault, moments, "sim.mass_error=0.05")  # so that it needs the learnt trim
    for each in flown:
        assert (each.faults, each.phases) == (["pose_lost"], ["blind", "landed"])
        assert cause in next(event.text for event in each.events if event.kind == "fault")
        assert (each.records["phase"] == Phase.BLIND).sum() * 0.02 < 6
    assert_lands(flown, 1.0, 0.25)
    assert all(cut_height(each.config, each.records) < 0.005 for each in flown)


def test_a_flipped_heading_is_not_forwarded_and_lands_the_drone_only_if_it_stays(moments):
    for flown in flights("mocap-flip+0.3", moments):
        assert (flown.faults, flown.violations) == ([], 0)
    lasting = flights("mocap-flip", moments)
    for flown in lasting:
        assert (flown.faults, flown.violations) == (["wrong_orientation"], 0)
    assert_lands(lasting, 0.5, 0.01)


def test_a_lost_downlink_lands_the_drone_under_power(moments):
    flown = flights("downlink-loss", moments)
    for each in flown:
        assert (each.faults, each.phases) == (["radio_lost"], ["descent", "touchdown", "landed"])
        silent = each.records[each.records["link_age"] > 0.05]
        assert (silent["status"] > Status.BACKUP).all() and cut_height(each.config, each.records) < 0.005
    assert_lands(flown, 0.5, 0.01)


def test_a_long_stall_is_named_and_widens_the_margin_for_the_rest_of_the_flight():
    flown = fly_into("radio-stall+0.2", 2, "controller=policy", after=6)
    task = flown.records[flown.records["phase"] == Phase.TASK]
    before, later = task[task["t"] < flown.struck], task[task["t"] > flown.struck + 2]
    assert [event.name for event in flown.events if event.kind == "notice"] == ["radio"]
    assert later["caution"].all() and not before["caution"].any() and later["clearance"].min() > 0.09


@pytest.mark.parametrize(
    ("fault", "names"), [("battery-low", {"low_battery"}), ("gust", {"model_error", "no_plan", "violation"})]
)
def test_slow_faults_land_through_the_filter(fault, names, moments):
    flown = flights(fault + "+3", moments)
    for each in flown:
        assert set(each.faults) <= names and each.phases == ["descent", "touchdown", "landed"]
        assert each.faults and bool(each.violations) == ("violation" in each.faults)
    assert_lands(flown, 0.5)


def test_a_tumble_stops_the_motors(moments):
    for flown in flights("tumble", moments):
        assert "tumble" in flown.faults and (flown.phases[-1], flown.locked) == ("stopped", "emergency stop")
        assert flown.records["t"][flown.records["thrust_command"] > 0][-1] < flown.struck + 0.15


def test_a_lost_radio_is_reported_in_half_a_second_and_the_flight_ends(moments):
    for flown in flights("radio-loss", moments):
        first = next(event for event in flown.events if event.kind == "fault")
        assert first.name == "radio_lost" and first.t - flown.struck < 0.5
        assert flown.locked == "watchdog"


def test_a_tick_resumed_from_a_hand_over_lands_a_drone_left_alone_for_120_ms(moments):
    def relieve(tick, backend):
        """The loop goes on with the guardian's tick in the first one's place."""
        guardian = prepare(override(tick.config, {"controller": "lqr"})).tick
        now = backend.drone.time
        guardian.resume(backend.hand_over, now + 0.1, "silent")
        for step in range(6, 1000):
            backend.send(guardian.step(now + step * 0.02, backend.read(now + step * 0.02))[0])
            states.append((*backend.drone.body["position"], *backend.drone.body["velocity"]))
            if guardian.phase in ON_GROUND:
                raise StopIteration(guardian)

    for moment in moments:
        states = []
        with pytest.raises(StopIteration) as ended:
            fly_into(relieve, moment, "controller=policy")
        guardian = ended.value.value
        speed, outside = touchdown(guardian.config, *np.hsplit(np.array(states), 2))
        assert guardian.faults == [Fault.LOOP_SILENT] and speed < 0.5 and outside < 0.5


@pytest.fixture
def hardware(model, tmp_path):
    """Settings for a real drone whose model it may fly anything on."""
    own = model.model_copy(update={"drones": (URI,), "proof": Proof(seconds=60, bound_use=0.5)})
    save_model(own.sealed(), tmp_path / "own.yaml")
    return [*HARDWARE, f"model={tmp_path / 'own.yaml'}"]


@pytest.mark.parametrize("push", ["9, 0, 0", "-9, 9, 0", "0, 0, 9", "0, 0, -9", "9, -9, 9"])
def test_nearing_the_rooms_walls_lands_the_drone_with_the_filter_off(hardware, tmp_path, push):
    (tmp_path / "ram.py").write_text(f"def act(obs):\n    return {push}\n")
    flown = fly_into("gust+0", 5, *hardware, "filter.enabled=false", f"controller={tmp_path}/ram.py:act")
    assert flown.faults[0] == "near_wall"
    aloft = flown.records[np.isin(flown.records["phase"], [Phase.TASK, Phase.DESCENT])]
    positions = np.column_stack([aloft[f"true_{axis}"] for axis in "xyz"])
    assert flown.config.room.region.clearance(positions).min() > 0.03


def test_an_unfiltered_figure_eight_that_keeps_clear_of_the_walls_flies_on(hardware):
    assert fly_into("gust+0", 5, *hardware, "filter.enabled=false").faults == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("room=null", "required on hardware"),
        ("room.max=[1.2, 2, 1]", r"0.25 m of 0.50 towards \+x, 0.05 m of 0.30"),
    ],
)
def test_hardware_needs_a_room_with_space_to_brake(change, message):
    settings = [setting for setting in HARDWARE if not (change == "room=null" and setting.startswith("room"))]
    with pytest.raises(InputError, match=message):
        prepare(load_config(None, [*settings, change]))


@pytest.mark.parametrize("gap", [0, 0.45])
@pytest.mark.parametrize("lean", [0, 0.8])
def test_markers_that_flip_the_body_over_are_no_tumble(lean, gap):
    upright = math.sin(lean / 2), 0, 0, math.cos(lean / 2)
    screen = PoseScreen(noisy=True)
    for step in range(10):
        pose = Pose(
            step * 0.02 + gap * (step >= 3), (0, 0, 1 + step * 1e-4), upright if step < 3 else (1, 0, 0, 0)
        )
        assert screen.admits(pose.time, pose, True) and not screen.tumbling


def test_a_record_gives_back_its_reading():
    backend = FaultyBackend(load_config())
    backend.send(backend.drone.output)
    reading = backend.read(0.1)
    again = reading_of(new_row(reading).view(RECORD)[0])
    assert (again.pose, again.truth[:3], again.telemetry[:4]) == (
        reading.pose,
        reading.truth[:3],
        reading.telemetry[:4],
    )
    assert math.isnan(again.telemetry.link_state)


@pytest.mark.parametrize("rate", [pytest.param(25, marks=pytest.mark.acceptance), 50])
def test_standing_on_the_floor_is_not_taken_for_lost_poses(rate):
    flown = fly_into("gust+0", 0.2, f"rate={rate}", after=0.2)
    assert flown.faults == []
    assert np.isfinite(flown.records["bound_use"][flown.records["phase"] == Phase.TOUCHDOWN]).mean() > 0.9


def test_a_simulator_s_key_does_not_blind_a_real_flight_to_a_frozen_stream(model):
    room = [
        "room.min=[-2,-2,0]",
        "room.max=[2,2,2]",
        "controller=lqr",
        "sim.mocap_noise=0",
        "task.type=hover",
    ]
    tick = set_up(load_config(settings=[*room, "backend=cflib", "radio.uri=radio://0/80/2M"]), model).tick
    for step in range(40):
        tick.step(0.02 * step, Reading(Pose(0.02 * step, (0, -0.25, 0), (0, 0, 0, 1))))
        if step == 0:
            tick.request(Signal.TAKE_OFF)
    assert "repeated" in next(event.text for event in tick.flight.journal.drain() if event.kind == "fault")


@pytest.mark.parametrize("settings", [[], ["sim.mass_error=-0.3"]])
def test_the_accelerometer_stops_a_drone_that_motion_capture_does_not_follow(hardware, monkeypatch, settings):
    rng = np.random.default_rng(0)
    standing = lambda _: (tuple(np.array([0, -0.2, 0.015]) + rng.normal(0, 3e-4, 3)), (0, 0, 0, 1))  # noqa: E731
    monkeypatch.setattr(VirtualDrone, "sighting", standing)
    flown = fly_into("gust+0", 5, *hardware, *settings)
    assert "feels itself rise" in next(event.text for event in flown.events if event.kind == "fault")
    assert flown.records["true_z"].max() < 0.25


def test_a_drone_that_goes_blind_while_it_climbs_does_not_dive_to_catch_up():
    def go_blind(tick, backend):
        tick.state[2, VELOCITY], tick.flight.control.estimator.states[0, 2, VELOCITY] = (
            0.0,
            0.8,
        )  # more than it expects to shed
        backend.drone.script.inject(parse_fault("mocap-silence"), backend.drone.time)
        tick.fail(Fault.POSE_LOST, "lost")

    records = fly_into(go_blind, 2, "task.type=hover", "arena.max=[1, 0, 2]").records
    blind = records[records["phase"] == Phase.BLIND]
    assert blind["vz"].min() > -1.1 * BLIND_SPEED and blind["z"][-1] < 0
