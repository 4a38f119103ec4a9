"""What `safeflie doctor` checks, in the order in which one thing depends on another."""

from collections.abc import Callable, Iterator
from contextlib import closing

from safeflie.app.session.backends import LINK_MODULE
from safeflie.app.session.flying import prepare
from safeflie.core.config import Config, override
from safeflie.core.drone.checks import Check
from safeflie.core.errors import InputError, RunError
from safeflie.hardware.client import HardwareBackend
from safeflie.hardware.handheld import hand_test
from safeflie.hardware.mailbox import Mailbox
from safeflie.hardware.mocap import MocapProcess
from safeflie.hardware.preflight import mocap_checks, sample_poses
from safeflie.hardware.usb import usb_checks


def examine(config: Config, by_hand: bool, instruct: Callable[[str], object]) -> Iterator[Check]:
    if not config.on_hardware:
        config = override(config, {"backend": "crazyswarm2" if config.crazyswarm2.backend else "cflib"})
    if config.backend == "cflib" and not (config.radio.uri or "").startswith("udp"):
        yield from usb_checks()
    yield from (setup := _setup_checks(config))
    try:
        link = HardwareBackend(config, LINK_MODULE)
    except (InputError, RunError) as error:
        if all(str(error) != check.detail for check in setup):
            yield Check("radio", "failed", str(error))
        yield from _mocap_alone(config)
        return
    with closing(link):
        checks = link.checks()
        yield from checks
        if by_hand and len(link.mailbox.pose.get()):
            yield from hand_test(link.mailbox, link.mailbox.telemetry.get()[2], instruct)
        else:
            yield Check(
                "hand test",
                "warning",
                "not done, so axes, heading and mocap latency are unchecked (--hand-test)",
            )


def _setup_checks(config: Config) -> list[Check]:
    try:
        setup = prepare(config)
    except InputError as error:
        return [Check("config", "failed", str(error))]
    fits = Check("config", "ok", "the arena fits the room, and the filter the arena")
    return [fits, *(Check("config", "warning", notice) for notice in setup.notices)]


def _mocap_alone(config: Config) -> list[Check]:
    settings = config.mocap
    if config.backend != "cflib" or not (settings.type and settings.host and settings.body):
        return []
    with closing(Mailbox()) as mailbox, closing(MocapProcess(config, settings.body, mailbox)) as mocap:
        return mocap_checks(sample_poses(mailbox, mocap), mailbox, config)
