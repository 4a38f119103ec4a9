import numpy as np
import pytest

from safeflie.controllers.policy import PolicyInfo
from safeflie.core.config import load_config
from safeflie.core.errors import InputError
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
