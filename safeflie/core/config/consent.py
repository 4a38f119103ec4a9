"""What the operator has agreed to. It is given anew for each run, and no config file can give it."""

from typing import NamedTuple


class Consent(NamedTuple):
    armed: bool = False  # the go to start a real drone's motors
    unfiltered: bool = False  # to fly a real drone with the filter off, or behind a user's filter alone


UNFILTERED_NEEDS_CONSENT = (
    "with filter.enabled or filter.backstop false, nothing certified would keep a real drone in the arena; "
    "confirm that with --confirm-unfiltered"
)
