"""Doing a study's runs: on local cores, on a Ray cluster, or one at a time. Each result is stored as it comes."""

import logging
import os
import tempfile
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from safeflie.core.errors import InputError, RunError
from safeflie.runtime.worker import start_worker
from safeflie.studies import store
from safeflie.studies.study import CutShortError, Job, Metrics, Result, Run, Study

# Takes the job, the runs to do and the study's folder, and yields each result as it comes.
Executor = Callable[[Job, Sequence[Run], Path], Iterator[Result]]
Answer = tuple[Metrics, str | None, bool]


def run_study(
    study: Study, out: Path, executor: Executor, report: Callable[[Result], None] = lambda _: None
) -> list[Result]:
    """The results in the study's order, with those of earlier calls on this folder. Ctrl-C ends it early."""
    results = {run.key: store.finished(out, run) for run in study.runs}
    for result in filter(None, results.values()):
        report(result)
    if waiting := [run for run in study.runs if results[run.key] is None]:
        if study.prepare:
            study.prepare()
        with suppress(KeyboardInterrupt), closing(executor(study.job, waiting, out)) as coming:  # type: ignore[type-var]
            for result in coming:
                store.record(result)
                results[result.run.key] = result
                report(result)
    return list(filter(None, results.values()))


def attempt(job: Job, settings: dict[str, Any], folder: Path) -> Answer:
    """The metrics, or why there are none and whether that is bad input."""
    try:
        return job(settings, folder), None, False
    except CutShortError as error:
        return error.metrics, str(error), False
    except (InputError, RunError) as error:
        return {}, str(error), isinstance(error, InputError)
    except (Exception, SystemExit) as error:  # users' code may raise anything
        with suppress(OSError):
            (folder / "traceback.txt").write_text(traceback.format_exc())
        return {}, f"{type(error).__name__}: {error}", False


def in_turn(job: Job, runs: Sequence[Run], out: Path, carry_on: Callable[[Result], bool]) -> Iterator[Result]:
    """One at a time in this process, as a real drone needs.

    After a run that did not complete, nothing more flies unless `carry_on` says so. A run that has failed twice
    goes to the back, so that it cannot hold up the others.
    """
    waiting = list(runs)
    while waiting:
        run = min(waiting, key=lambda one: len(store.attempts(out, one)) // 2)
        folder = store.begin(out, run)
        yield (result := Result(run, folder, *attempt(job, run.settings, folder)))
        if result.error is None:
            waiting.remove(run)
        if waiting and result.metrics.get("outcome") != "completed" and not carry_on(result):
            return


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_cores(job: Job, runs: Sequence[Run], out: Path, workers: int) -> Iterator[Result]:
    """In worker processes. Each is a pool of its own, so one that dies takes only its own run with it."""
    waiting = list(reversed(runs))
    idle: list[Any] = []
    busy: dict[Future[Answer], tuple[Any, Run, Path]] = {}
    try:
        while waiting or busy:
            while waiting and len(busy) < workers:
                pool = idle.pop() if idle else start_worker()
                folder = store.begin(out, run := waiting.pop())
                busy[pool.submit(attempt, job, run.settings, folder)] = pool, run, folder
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                pool, run, folder = busy.pop(future)
                if (death := future.exception()) is None:
                    idle.append(pool)
                died: Answer = {}, f"the run's process died: {' '.join(str(death).split())}", False
                yield Result(run, folder, *(died if death else future.result()))
    finally:
        for pool in *idle, *(pool for pool, _, _ in busy.values()):
            pool.shutdown(kill_workers=True)


def on_ray(job: Job, runs: Sequence[Run], out: Path, address: str) -> Iterator[Result]:
    """On a Ray cluster, or on a new local instance for the address "local". No shared disk is needed for results."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError:
        raise InputError("--ray needs Ray: pip install ray") from None
    fresh: dict[str, Any] = (
        {"include_dashboard": False, "num_cpus": usable_cores()} if address == "local" else {}
    )
    try:
        ray.init(address, logging_level=logging.ERROR, **fresh)
    except (OSError, ValueError) as error:
        raise RunError(f"cannot reach Ray at {address}: {error}") from None
    try:
        remote = ray.remote(num_cpus=1)(_attempt_elsewhere)
        pending = {remote.remote(job, run.settings): run for run in runs}
        while pending:
            (ready,), _ = ray.wait(list(pending))
            run = pending.pop(ready)
            folder = store.begin(out, run)
            try:
                answer, files = ray.get(ready)
            except ray.exceptions.RayError as error:
                answer, files = ({}, f"{type(error).__name__}: {error}", False), {}
            for name, content in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
            yield Result(run, folder, *answer)
    finally:
        ray.shutdown()


def _attempt_elsewhere(job: Job, settings: dict[str, Any]) -> tuple[Answer, dict[str, bytes]]:
    with tempfile.TemporaryDirectory() as name:
        answer = attempt(job, settings, Path(name))
        files = (path for path in Path(name).rglob("*") if path.is_file())
        return answer, {str(path.relative_to(name)): path.read_bytes() for path in files}
