"""What must hold of the firmware and its parameters, however the drone is reached."""

from collections.abc import Mapping
from typing import NamedTuple

from safeflie.core.drone.airframes import AIRFRAMES, Airframe
from safeflie.core.drone.checks import Check, advise, require
from safeflie.core.drone.firmware import RELEASES, Onboard

Parameters = Mapping[str, float]

# What gives packet 3:0 the meaning that we rely on: the PID controller, with roll and pitch as angles
# and yaw as a rate. These last until a restart, so another program may have changed them.
FLIGHT_MODE = {
    "stabilizer.estimator": 2,
    "stabilizer.controller": 1,
    "flightmode.stabModeRoll": 1,
    "flightmode.stabModePitch": 1,
    "flightmode.stabModeYaw": 0,
    "flightmode.althold": 0,
    "flightmode.poshold": 0,
    "flightmode.posSet": 0,
}
POSE_TRUST = {"locSrv.extPosStdDev": 0.001, "locSrv.extQuatStdDev": 0.0045}
DRAG_PARAMETERS = ("kalman.dragB_x", "kalman.dragB_y")

SOUND_POSES = "2025.09.1"  # before it, a forwarded quaternion crashes a drone that is turned past 90°
COMPENSATED_BRUSHLESS = "2025.12"  # before it, thrust is a third to two thirds steeper, by the battery
PRESENT_MAP = "2025.12.1"  # before it, a brushed drone hovers on 12 % more of the command
BUILD_MASS = "ctrlLee.mass"  # the one readable trace of which propellers the firmware was built for
UPGRADE_KIT_MASS = 0.0325  # kg
CHIP = ("cpu.id2", "cpu.id1", "cpu.id0")  # the processor's unique number, 32 bits each


class _Deck(NamedTuple):
    name: str
    switch: str = ""  # the parameter that keeps it out of the onboard filter, where the firmware has one


POSITIONING_DECKS = {
    "deck.bcLighthouse4": _Deck("Lighthouse", "lighthouse.fwdToEstimator"),
    "deck.bcLoco": _Deck("Loco", "loco.fwdToEstimator"),
    "deck.bcDWM1000": _Deck("Loco", "loco.fwdToEstimator"),
    "deck.bcFlow": _Deck("Flow or Z-ranger"),
    "deck.bcFlow2": _Deck("Flow or Z-ranger"),
    "deck.bcZRanger": _Deck("Flow or Z-ranger"),
    "deck.bcZRanger2": _Deck("Flow or Z-ranger"),
}


def since(release: str, first: str) -> bool:
    return release in RELEASES[RELEASES.index(first) :]


def drag_parameters(airframe: Airframe) -> dict[str, float]:
    """The firmware's comment says N s/m, but its filter uses them as 1/s."""
    return dict.fromkeys(DRAG_PARAMETERS, round(airframe.drag[0] / airframe.mass, 3))


def aiding_of(poses: bool, drag: bool) -> Onboard:
    return "poses" if poses else "drag" if drag else "positions"


def chip_of(parameters: Parameters) -> str | None:
    """As the firmware prints it on starting."""
    if not parameters.keys() >= {*CHIP}:
        return None
    return "0x" + "".join(f"{int(parameters[name]):08X}" for name in CHIP)


def thrust_map_check(release: str, parameters: Parameters, airframe: str) -> Check:
    found, update = f"release {release}", f"update it to {RELEASES[-1]}"
    if release not in RELEASES:
        advice = f"{update}. If this build keeps a known release's thrust map, name that in radio.release"
        return require("firmware", False, f"the thrust map of {found} is unknown", advice)
    if AIRFRAMES[airframe].brushless:
        sound = since(release, COMPENSATED_BRUSHLESS)
        return require("firmware", sound, found, f"its brushless thrust changes with the battery; {update}")
    kit = airframe == "cf21-thrust-upgrade"
    if kit != (abs(parameters.get(BUILD_MASS, 0) - UPGRADE_KIT_MASS) < 1e-5):
        advice = "build it with CONFIG_CRAZYFLIE_THRUST_UPGRADE_KIT" if kit else "flash the stock release"
        found += f", built {'without' if kit else 'for'} the thrust upgrade kit"
        return require("firmware", False, found, f"its thrust map does not suit a {airframe}; {advice}")
    advice = f"hovering takes 12 % more of its thrust range; {update}"
    return (require if kit else advise)("firmware", since(release, PRESENT_MAP), found, advice)


def deck_check(parameters: Parameters) -> Check:
    """These decks feed the onboard filter too, each in a frame of its own."""
    feeding = {
        deck.name: None
        for fitted, deck in POSITIONING_DECKS.items()
        if parameters.get(fitted) and parameters.get(deck.switch, 1)
    }
    found = f"the onboard filter is fed by {' and '.join(f'a {name} deck' for name in feeding) or 'no deck'}"
    return require("decks", not feeding, found, "that would fight motion capture. Take it off")
