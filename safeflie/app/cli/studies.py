"""From the `study` command's options to a study, where it runs, and its report."""

import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from safeflie import __version__
from safeflie.app.cli.output import notices, progress_bar
from safeflie.core.config import Config
from safeflie.core.config.consent import UNFILTERED_NEEDS_CONSENT, Consent
from safeflie.core.config.flight import FilterConfig
from safeflie.core.config.loading import config_from, dotted, parse_settings
from safeflie.core.config.root import HARDWARE_BACKENDS
from safeflie.core.errors import InputError, nearest
from safeflie.core.files.documents import read_yaml
from safeflie.core.paper.layout import Layout, parse_labels
from safeflie.studies import runner, store
from safeflie.studies.study import Job, Metrics, Result, Run, Study, behind
from safeflie.studies.summary import group, shown_metrics, summarise, write_latex, write_tables
from safeflie.studies.variants import DRONE_FILTERS

NAMES = (
    "cartpole",
    "chatter",
    "chatter-slow",
    "policies",
    "training",
    "penalties",
    "training-posts",
    "penalties-posts",
    "quadrotor",
)


@dataclass(frozen=True)
class Request:
    name: str  # or the path of a grid, or of a study's folder
    config_file: Path | None = None
    changes: dict[str, Any] = field(default_factory=dict)  # dotted config keys
    repeats: int | None = None
    only: Sequence[str] = ()
    starts: Path | None = None
    policies: Sequence[str] = ()
    consent: Consent = field(default_factory=Consent)
    width: int = 2  # of the figures and the LaTeX table, in columns
    labels: Sequence[str] = ()  # VARIANT=TEXT
    metrics: Sequence[str] = ()  # the columns of the tables

    def from_file(self) -> dict[str, Any]:
        return dotted(read_yaml(self.config_file)) if self.config_file else {}

    def config(self, presets: dict[str, Any] | None = None) -> Config:
        """The study's `presets` fill in only what the user has not set."""
        given = [*self.from_file(), *self.changes]
        given += ["task.type"] if "task.waypoints" in given else []
        unset = {key: value for key, value in (presets or {}).items() if key not in given}
        return config_from(self.config_file, unset | self.changes)


def study(
    name: Path | str,
    out: Path | str | None = None,
    *,
    config: Path | str | None = None,
    settings: Mapping[str, Any] | Iterable[str] = (),
    repeats: int | None = None,
    variants: Iterable[str] = (),
    policies: Iterable[Path | str] = (),
    starts: Path | str | None = None,
    jobs: int | None = None,
    ray: str | None = None,
    metrics: Iterable[str] = (),
    width: int = 2,
    labels: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Run a study or a grid's file into `out`, or redraw a study's folder. Returns what `study --json` prints.

    `config` names a file, and `settings` are changes to it, as a mapping or as KEY=VALUE.
    """
    if min(1 if count is None else count for count in (repeats, jobs)) < 1:
        raise InputError("repeats and jobs must be at least 1")
    changes = dotted(dict(settings) if isinstance(settings, Mapping) else parse_settings(_several(settings)))
    config_file, starts_file = (None if path is None else Path(path) for path in (config, starts))
    request = Request(
        str(name),
        config_file,
        changes,
        repeats,
        _several(variants),
        starts_file,
        _several(policies),
        width=width,
        labels=[f"{key}={text}" for key, text in (labels or {}).items()],
        metrics=_several(metrics),
    )
    return conduct(request, None if out is None else Path(out), jobs, ray)


def _several(given: Any) -> list[str]:
    return [str(one) for one in ([given] if isinstance(given, str | Path) else given)]


def conduct(
    request: Request, out: Path | None, jobs: int | None = None, ray: str | None = None
) -> dict[str, Any]:
    """With no `out`, the request names a study's folder, which is only drawn again."""
    began = time.perf_counter()
    if out is None:
        out = Path(request.name)
        if not (out / store.MARKER).is_file():
            raise InputError(
                f"give --out DIR for the results; '{out}' is not the folder of a study to redraw"
            )
        if any(
            (
                request.config_file,
                request.changes,
                request.repeats,
                request.only,
                request.starts,
                request.policies,
            )
        ):
            raise InputError(
                "a folder is only redrawn, with --metrics, --width and --label; to add runs, name the study"
            )
        name, asked = store.name_in(out), []
    else:
        study = plan(request)
        name, asked, executor = study.name, list(study.runs), _executor(study, jobs, ray)
    with store.open_folder(out, name):
        results = []
        try:
            if asked:
                _layout(
                    request, [*asked, *(one.run for one in _all_results(out, asked, []))]
                )  # before any run
                results = _run(study, out, executor)
        except store.OtherSettingsError as error:
            if error.release == __version__ or {*request.from_file(), *request.changes} & {*error.keys}:
                raise
            notices.print(
                f"notice: {error.found}, by {error.release}. They are redrawn; new runs need another --out"
            )
            asked = []
        rows, shown = _write_up(name, request, asked, results, out)
    if results and all(result.bad_input for result in results):
        raise InputError(f"no run could start: {results[0].error}")
    failed = [
        {"name": one.run.variant, "repeat": one.run.repeat, "error": one.error}
        for one in results
        if one.error
    ]
    not_run = len(asked) - len(results)
    notices.print(
        f"{len(results) - len(failed)} of {len(asked)} runs are in {out}" if asked else f"redrew {out}"
    )
    if failed or not_run:
        notices.print("the same command again does the rest")
    return {
        "study": name,
        "results": rows,
        "failed": failed,
        "not_run": not_run,
        "shown": shown,
        "seconds": time.perf_counter() - began,
        "out": str(out),
    }


def _executor(study: Study, jobs: int | None, ray: str | None) -> runner.Executor:
    if study.runs[0].settings.get("config", {}).get("backend") in HARDWARE_BACKENDS:
        from safeflie.hardware.radios import target_of

        if ray or (jobs or 1) > 1:
            raise InputError("a real drone flies one run at a time; leave out --jobs and --ray")
        target_of(Config(**study.runs[0].settings["config"]))
        return _on_drone
    if ray:
        return partial(runner.on_ray, address=ray)
    return partial(runner.on_cores, workers=jobs or runner.usable_cores())


def _run(study: Study, out: Path, executor: runner.Executor) -> list[Result]:
    progress = progress_bar()
    with nullcontext() if executor is _on_drone else progress:  # on hardware each flight shows its own
        bar = progress.add_task(study.name, total=len(study.runs))

        def report(result: Result) -> None:
            progress.advance(bar)
            if result.error:
                notices.print(f"failed: {' '.join(result.run.key)}: {result.error}")

        return runner.run_study(study, out.absolute(), executor, report)


def _on_drone(job: Job, runs: Sequence[Run], out: Path) -> Iterator[Result]:
    def announced(settings: dict[str, Any], folder: Path) -> Metrics:
        notices.print(f"next: {folder.parent.name} {folder.name}")
        return job(settings, folder)

    def carry_on(_: Result) -> bool:
        if not sys.stdin.isatty():
            return False
        notices.print(
            "Check the drone, and swap its battery if need be. Type go to carry on, or Enter to stop."
        )
        return sys.stdin.readline().strip().lower() == "go"

    return runner.in_turn(announced, runs, out, carry_on)


def _fly(consent: Consent, config: Config, log: Path) -> dict[str, Any]:
    from safeflie.app.cli.headless import fly_headless
    from safeflie.app.session.flying import fly

    return fly_headless(config, log, consent=consent) if config.on_hardware else fly(config, log)


def _all_results(out: Path, asked: Sequence[Run], results: Sequence[Result]) -> list[Result]:
    return [
        one
        for result in (*store.earlier_results(out.absolute(), asked), *results)
        for one in result.by_filter()
    ]


def _layout(request: Request, runs: Sequence[Run]) -> Layout:
    names = [run.variant for run in runs]
    names += [behind(run.variant, name) for run in runs for name, _ in run.settings.get("behind", ())]
    return Layout(request.width, parse_labels(request.labels, dict.fromkeys(names)))


def _write_up(
    name: str, request: Request, asked: Sequence[Run], results: Sequence[Result], out: Path
) -> tuple[list[dict[str, Any]], list[str]]:
    """Tables and figures of all that the folder holds. Returns each variant's row, and the metrics shown."""
    from safeflie.studies.figures import Album, draw

    groups = group(results := _all_results(out, asked, results))
    layout = _layout(request, [*asked, *(result.run for result in results)])
    rows = summarise(groups, store.cut_short(out))
    write_tables(rows, results, out)
    shown = shown_metrics(name, rows, request.metrics)
    if cautious := sum(row["cautious"] for row in rows):
        notices.print(f"notice: the medians leave out {cautious} of the flights, whose outcome is `cautious`")
    if groups:
        write_latex(rows, shown, layout, out)
        draw(groups, shown, Album(out, layout))
    return rows, shown


def plan(request: Request) -> Study:
    """Each study imports only what it needs: most do without torch."""
    name = request.name.strip().lower()
    if name not in NAMES and not name.endswith((".yaml", ".yml")):
        raise InputError(
            f"unknown study '{request.name}' (did you mean '{nearest(name, NAMES)}'?); "
            f"there are {', '.join(NAMES)}, or give a GRID.yaml"
        )
    for option, value, owner in (
        ("--starts", request.starts, "cartpole"),
        ("--policy", request.policies, "policies"),
    ):
        if value and name != owner:
            raise InputError(f"{option} is for `study {owner}` only")
    if name in ("cartpole", "quadrotor"):
        return _plant_study(name, request)
    study = _drone_study(name, request)
    for run in study.runs:
        config = run.settings["config"]
        if config["dry_run"]:
            raise InputError("a study cannot be a dry run; try the set-up with `safeflie fly --dry-run`")
        if config["backend"] in HARDWARE_BACKENDS and not (
            FilterConfig(**config["filter"]).certifies or request.consent.unfiltered
        ):
            raise InputError(f"{run.variant}: {UNFILTERED_NEEDS_CONSENT}")
    return study


def _plant_study(name: str, request: Request) -> Study:
    changes, repeats = request.from_file() | request.changes, request.repeats
    if changes.pop("backend", "sim") != "sim":
        raise InputError(f"`study {name}` is a simulation, so it takes no backend")
    if name == "quadrotor":
        from safeflie.studies.quadrotor import quadrotor_study

        return quadrotor_study(changes, repeats or 3, request.only)
    from safeflie.studies import cartpole

    starts = cartpole.read_starts(request.starts) if request.starts else cartpole.STARTS
    if repeats and repeats > len(starts):
        raise InputError(f"--repeats is {repeats}, but there are only {len(starts)} starts")
    changes.pop("seed", None)  # nothing in it is random
    return cartpole.cartpole_study(changes, starts[:repeats], request.only)


def _drone_study(name: str, request: Request) -> Study:
    from safeflie.studies import flights, learning
    from safeflie.studies.grid import grid_study

    fly, repeats, only = partial(_fly, request.consent), request.repeats or 5, request.only
    if name in (tasks := {"chatter": flights.PLANAR_TASK, "chatter-slow": flights.SLOW_PLANAR_TASK}):
        config = request.config(tasks[name])
        if config.on_hardware and not (only or request.consent.unfiltered):
            notices.print(
                "notice: `none` is left out, because it flies unfiltered; --confirm-unfiltered adds it"
            )
            only = [variant for variant in DRONE_FILTERS if variant != "none"]
        return flights.chatter_study(name, config, request.changes, repeats, only, fly)
    if name == "policies":
        if "controller" in request.changes:
            raise InputError("`study policies` takes each controller as a --policy")
        return flights.policies_study(request.config(), request.policies, repeats, only, fly)
    learnings = {
        "training": (learning.training_study, learning.PRESETS),
        "penalties": (learning.penalties_study, learning.PRESETS),
        "training-posts": (learning.training_study, learning.AMONG_POSTS),
        "penalties-posts": (learning.penalties_study, learning.AMONG_POSTS),
    }
    if name in learnings:
        make, presets = learnings[name]
        return make(name, request.config(presets), request.changes, repeats, only, fly)
    return grid_study(Path(request.name), request.config_file, request.changes, request.repeats, only, fly)
