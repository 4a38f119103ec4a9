"""Doing a study's runs: on local cores, on a Ray cluster, or one at a time. Each result is stored as it comes."""

import logging
import multiprocessing
import os
import signal
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from safeflie.core.errors import InputError, RunError
from safeflie.studies import store
from safeflie.studies.study import CutShortError, Job, Metrics, Result, Run, Study

# Takes the job, the runs to do and the study's folder, and yields each result as it comes.
Executor = Callable[[Job, Sequence[Run], Path], Iterator[Result]]
Answer = tuple[Metrics, str | None, bool]

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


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
    """In worker processes. Unlike in a pool, one that dies takes only its own run with it."""
    context, waiting = multiprocessing.get_context("spawn"), list(reversed(runs))
    processes: dict[Any, Any] = {}
    busy: dict[Any, tuple[Run, Path]] = {}
    for name, value in _ONE_THREAD.items():
        os.environ.setdefault(name, value)
    try:
        while waiting or busy:
            while waiting and len(busy) < workers:
                pipe: Any = next((idle for idle in processes if idle not in busy), None)
                if pipe is None:
                    pipe, theirs = context.Pipe()
                    processes[pipe] = context.Process(target=_work, args=(job, theirs))
                    processes[pipe].start()
                    theirs.close()
                run = waiting.pop()
                busy[pipe] = run, store.begin(out, run)
                with suppress(OSError):  # a dead worker shows below
                    pipe.send((run.settings, busy[pipe][1]))
            ready: list[Any] = wait(list(busy))
            for pipe in ready:
                try:
                    answer = pipe.recv()
                except (EOFError, OSError):
                    dead = processes.pop(pipe)
                    dead.join()
                    answer = {}, f"the run's process died with status {dead.exitcode}", False
                yield Result(*busy.pop(pipe), *answer)
    finally:
        for process in processes.values():
            process.kill()
            process.join()


def _work(job: Job, pipe: Connection) -> None:
    def leave_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    threading.Thread(target=leave_with_parent, daemon=True).start()
    with suppress(EOFError):
        while True:
            pipe.send(attempt(job, *pipe.recv()))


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
