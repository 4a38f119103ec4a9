"""What a reference needs beside what the drone has, before the flight and in its summary."""

import re

import pytest

from safeflie.app.session.summary_text import summary_rows
from safeflie.core.config import load_config
from safeflie.core.records.fields import Phase
from safeflie.flight.setup import set_up
from tests.rough import flight

WIDE = {"arena.min": [-4, -4, 0.3], "arena.max": [4, 4, 2], "controller": "lqr", "task.type": "circle"}


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"task.size": 1, "task.period": 6}, None),
        # A circle needs r ω², and drag at right angles to that.
        (
            {"task.size": 0.5, "task.period": 2},
            r"needs 5\.0 m/s², and the drone has 3\.\d.*raise `limits.tilt`",
        ),
        ({"task.size": 0.5, "task.period": 1.3}, "thrust of a cf21-plus binds.*task.period"),
        (
            {"task.size": 3, "task.period": 7.5},
            r"needs 2\.5 m/s along.*raise `limits.speed` to about 2\.[6-9]|3\.\d",
        ),
        ({"task.size": 0.06, "task.period": 1, "filter.slew": 12}, r"by 15 m/s³.*raise `filter.slew`"),
        ({"task.size": 4.5, "task.period": 30}, r"leaves the arena by up to 0\.50 m"),
        (
            {
                "task.size": 1,
                "task.period": 6,
                "obstacles": [{"type": "sphere", "centre": [-1, 0, 1.15], "radius": 0.2}],
            },
            r"0\.27 m into",
        ),
    ],
)
def test_the_limit_that_binds_is_named_with_its_setting(model, settings, said):
    notices = set_up(load_config(**WIDE, **settings), model).notices
    assert re.search(said, " ".join(notices)) if said else notices == []


def test_the_summary_names_the_causes_and_counts_the_tasks_ticks_apart():
    result, records = flight(**WIDE, task__size=0.5, task__period=2, task__duration=4)
    assert max(result["causes"], key=result["causes"].get) == "acceleration"
    assert sum(result["task_statuses"].values()) == (records["phase"] == Phase.TASK).sum() == 200
    rows = dict(summary_rows(result))
    assert (
        rows["Caused by"].startswith("the acceleration limit")
        and "unfiltered" not in rows["Filter in the task"]
    )
    assert "unfiltered" in rows["Take-off and landing"]
