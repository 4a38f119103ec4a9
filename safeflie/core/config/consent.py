"""What the operator has agreed to. It is given anew for each run, and no config file can give it."""

from typing import NamedTuple


class Consent(NamedTuple):
    armed: bool = False  # the go to start a real drone's motors
    unfiltered: bool = False  # to fly a real drone with the filter off


UNFILTERED_NEEDS_CONSENT = (
    "filter.enabled is false, so nothing would keep a real drone in the arena; "
    "confirm that with --confirm-unfiltered"
)
