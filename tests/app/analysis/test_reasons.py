"""The wall or obstacle that is named, against flights that were steered at a known one."""

from collections import Counter

import numpy as np
import pytest

from safeflie.app.analysis.reasons import CLIPPING, Reasons
from safeflie.core.config import Config
from safeflie.core.records.cause import Cause
from safeflie.core.records.fields import RECORD, columns
from tests.app.playback import short_log
from tests.rough import Rough

ARENA = {"arena": {"min": [-1, -1, 0.5], "max": [1, 1, 1.5]}, "task__type": "hover"}
BALLS = [{"type": "sphere", "centre": [x, 0, 1], "radius": 0.15} for x in (-0.6, 0.6)]


@pytest.mark.parametrize(
    ("push", "obstacles", "words"),
    [((0, -2, 0), [], "wall −y"), ((0, 0, 2), BALLS, "wall +z"), ((2, 0, 0), BALLS, "sphere 2")],
)
def test_it_names_what_the_drone_is_pushed_at(tmp_path, push, obstacles, words):
    (pilot := Rough("wall")).push = np.array(push, float)
    log = short_log(tmp_path / "a.mcap", pilot, **ARENA, obstacles=obstacles, task__duration=1.2)
    reasons, records = Reasons(log.config), log.records
    ticks = np.flatnonzero(np.isfinite(records["task_t"]) & (records["correction"] > 0.5))
    found = [reasons.at(records[tick], columns(records[tick : tick + 50], "")) for tick in ticks]
    [(commonest, _)] = Counter(each.words for each in found if each.places).most_common(1)
    reason = next(each for each in found if each.words == commonest)
    assert commonest == words and reason.obstacles == ((2,) if push[0] else ())
    assert all((wall @ np.sign(push) == (1.5 if push[2] else 1)).all() for wall in reason.walls)


def test_every_cause_has_words_and_clipping_is_told_from_correcting():
    reasons, record = Reasons(Config()), np.zeros(1, RECORD)[0]
    record["correction"], words = 1, []
    for cause in Cause:
        record["cause"] = cause
        words.append(reasons.at(record, np.zeros((1, 3))).words)
    assert len({*words, CLIPPING, "a limit"}) == len(words) + 2
    record["cause"], record["correction"] = Cause.ACCELERATION, 0
    assert reasons.at(record, np.zeros((1, 3))).words == CLIPPING
