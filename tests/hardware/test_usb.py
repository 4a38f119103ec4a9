import pytest
import usb.core

from safeflie.core.errors import RunError
from safeflie.hardware.radios.cflib import CflibRadio
from safeflie.hardware.radios.usb import usb_checks


def test_a_missing_libusb_is_named_with_the_command_that_installs_it(monkeypatch):
    def find(**_):
        raise usb.core.NoBackendError("No backend available")

    monkeypatch.setattr(usb.core, "find", find)
    (check,) = usb_checks()
    assert check.verdict == "failed" and "sudo apt install libusb-1.0-0" in check.detail
    with pytest.raises(RunError, match=r"sudo apt install libusb-1\.0-0"):
        CflibRadio("radio://0/80/2M/E7E7E7E7E7")
