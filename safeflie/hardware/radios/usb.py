"""Is a Crazyradio plugged in, may this user open it, and which drones does it hear?"""

import os
import re
import sys
from pathlib import Path

from usb.core import NoBackendError

from safeflie.core.drone.checks import Check, require
from safeflie.core.errors import InputError

VENDOR, PRODUCT = 0x1915, 0x7777
NO_LIBUSB = "libusb is missing. Install it with: sudo apt install libusb-1.0-0"
UDEV_RULE = (
    'SUBSYSTEM=="usb", ATTRS{idVendor}=="1915", ATTRS{idProduct}=="7777", MODE="0664", GROUP="plugdev"'
)


def find_radios() -> list[Path]:
    """Each Crazyradio's device file, as Linux names it."""
    import libusb_package

    devices = libusb_package.find(find_all=True, idVendor=VENDOR, idProduct=PRODUCT)
    return [Path(f"/dev/bus/usb/{device.bus:03d}/{device.address:03d}") for device in devices]


def usb_checks() -> list[Check]:
    try:
        radios = find_radios()
    except NoBackendError:
        return [Check("Crazyradio", "failed", NO_LIBUSB)]
    except OSError as error:
        return [Check("Crazyradio", "failed", f"USB cannot be searched: {error}")]
    checks = [require("Crazyradio", bool(radios), f"{len(radios)} found", "plug one in")]
    if radios and sys.platform == "linux":
        barred = [str(radio) for radio in radios if not os.access(radio, os.R_OK | os.W_OK)]
        advice = f"join the group plugdev, put {UDEV_RULE} in /etc/udev/rules.d/99-bitcraze.rules, and plug it in again"
        checks.append(
            require(
                "USB permissions", not barred, f"cannot open {barred[0]}" if barred else "granted", advice
            )
        )
    return checks


def scan_radio(address: str | None = None) -> list[str]:
    """The URIs of the drones that answer at `address`, in hex. Empty without a Crazyradio that can be opened."""
    from cflib.crtp.radiodriver import RadioDriver

    address = (address or "E7E7E7E7E7").strip().upper().removeprefix("0X")
    if not re.fullmatch("[0-9A-F]{1,10}", address):
        raise InputError(
            f"a radio address is up to ten hex digits, such as E7E7E7E7E7 (got '{address[:30]}')"
        )
    if any(check.verdict == "failed" for check in usb_checks()):
        return []
    # cflib leaves the usual address out.
    return [
        f"{uri.removesuffix('/' + address.lstrip('0'))}/{address}"
        for uri, _ in RadioDriver().scan_interface(int(address, 16))
    ]
