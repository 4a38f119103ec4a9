import shutil

import numpy as np
import pytest

from safeflie.controllers.policy import PolicyInfo
from safeflie.core.config import load_config
from safeflie.core.errors import InputError
from safeflie.tasks.task import task_for
from safeflie.training.checkpoint import ON_DEVICE
from safeflie.training.progress import Progress
from safeflie.training.run_folder import open_run

INFO = PolicyInfo(rate=50, limits=(1, 1, 1))
REAL = "backend=cflib", "radio.uri=radio://0/80/2M"  # only named: nothing connects


def opened(folder, *settings, resume=False):
    return open_run(folder, load_config(settings=settings), ON_DEVICE, INFO, resume)


def test_a_run_that_never_flew_does_not_block_the_next_try(tmp_path):
    for _ in range(2):
        with opened(tmp_path) as run:
            run.begin()
    assert (tmp_path / "settings.yaml").exists()


@pytest.mark.parametrize(("first", "then"), [(REAL, ()), ((), REAL)])
def test_real_and_simulated_steps_do_not_mix(tmp_path, first, then):
    with opened(tmp_path, *first) as run:
        run.begin()
        run.note(Progress(1, 1, 0.1, 0, 0, 1, 0))
        run.save()
    with pytest.raises(InputError, match="must not mix"), opened(tmp_path, *then, resume=True):
        pass


@pytest.mark.parametrize(("keep", "kept"), [("best", 0.1), ("last", 0.3)])
def test_which_policy_is_kept(tmp_path, keep, kept):
    with opened(tmp_path, f"train.keep={keep}") as run:
        for rmse in 0.2, 0.1, 0.3:
            run.offer([(np.array([[rmse]]), np.zeros(1))], rmse)
        assert run.checkpoint.kept[0][0] == kept


def test_a_run_goes_on_wherever_it_is_moved_to_and_without_the_files_that_it_was_made_from(tmp_path):
    (mine := tmp_path / "mine").mkdir()
    (mine / "task.py").write_text("import numpy\nfrom heights import Z\ndef go(t): return 0, 0, Z")
    (mine / "heights.py").write_text("Z = 0.8")
    (mine / "private.py").write_text("")
    with opened(folder := tmp_path / "run", f"task.type={mine}/task.py:go") as run:
        run.begin()
        run.offer([(np.zeros((3, 33)), np.zeros(3))], 0.1)
        run.save()
    assert {file.name for file in folder.rglob("*.py")} == {"task.py", "heights.py"}
    assert load_config(folder / "settings.yaml", stored=True).task.type == f"{mine}/task.py:go"
    shutil.rmtree(mine)
    for name in "theirs", "a third's":
        folder = folder.rename(tmp_path / name)
        config = load_config(folder / "settings.yaml", stored=True)
        assert task_for(config).start == pytest.approx([0, 0, 0.8])
        with open_run(folder, config, ON_DEVICE, INFO, resume=True) as run:
            assert not run.outdated
            run.begin()
            run.save()
