"""What a safety filter did with a proposal. The numbers are stored in logs and never change."""

from enum import IntEnum


class Status(IntEnum):
    PASSED = 0  # certified, and unchanged bit for bit
    CORRECTED = 1  # the nearest certified input
    BACKUP = 2  # the solver gave no usable answer: the last certified plan, checked again from this state
    RECOVERING = 3  # no certificate: braking with the least violation
    UNFILTERED = 4  # the filter did not run: on the ground, near it, or switched off
    UNCERTIFIED = 5  # the filter found a plan, but one of its assumptions is false or cannot be checked
