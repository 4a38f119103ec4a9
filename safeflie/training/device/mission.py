"""The flight's side of on-device training: episodes, and the physical safe reset between them.

A reset draws a start that the filter can certify, flies there on the baseline controller through the filter,
certifies the state that was really reached, and hands over to the policy.
"""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.drone.model import POSITION
from safeflie.core.errors import InputError
from safeflie.core.files.user_code import is_user_code
from safeflie.core.records.fields import Phase
from safeflie.flight.missions import LOOK_TIME
from safeflie.flight.recording import AT
from safeflie.flight.requests import Assign, GoTo
from safeflie.flight.setup import Setup
from safeflie.flight.supervisor import ON_GROUND, Fault, Signal
from safeflie.flight.tick import Tick
from safeflie.tasks.task import Task
from safeflie.training.device.exchange import Kind
from safeflie.training.device.explorer import Explorer
from safeflie.training.device.link import LearnerLink
from safeflie.training.environment import certified_start
from safeflie.training.episodes import Episodes, Start, scored_from, tabulated
from safeflie.training.run_folder import check_installed

SEND_EVERY = 25  # ticks
SILENCE = 20.0  # s of steps that the learner may leave unread
RESET_TIME, LANDING_TIME = 5.0, 4.0  # s allowed for, so that the run ends within its time
STARTS = 64  # drawn before take-off, at most; a longer run goes through them again
LONGEST_TRIAL = 30.0  # s


class Episode(NamedTuple):
    kind: Kind
    start: Array
    task: Task


def check_on_device(config: Config) -> None:
    check_installed()
    train = config.train
    if not (config.filter.enabled and train.filter_actions and train.safe_reset) or is_user_code(
        train.filter
    ):
        raise InputError(
            "training on the device always flies behind the tube filter, from certified starts: "
            "filter.enabled, train.filter_actions, train.safe_reset and train.filter must keep their defaults"
        )
    if config.dry_run:
        raise InputError(
            "a dry run leaves the motors off, so there is nothing to learn from; use `safeflie fly`"
        )


def device_mission(setup: Setup, out: Path, resume: bool = False) -> "DeviceMission":
    """Starts the learner, which saves to `out` however the flight ends."""
    check_on_device(setup.tick.config)
    return DeviceMission(setup, out, resume)


class DeviceMission:
    def __init__(self, setup: Setup, out: Path, resume: bool) -> None:
        tick = setup.tick
        config = tick.config
        self._settings, self._dt = config.train.device, tick.model.dt
        episodes = Episodes(config, tick.model)
        task = episodes.trial_task()
        duration = min(task.duration, LONGEST_TRIAL)
        self._trial = Episode(
            Kind.TRIAL, task.start, Task(tabulated(task.reference, duration, self._dt), duration, task.ramp)
        )
        self._explorations = self._draw(tick, episodes, np.random.default_rng([config.seed, 2]))
        if 60 * self._settings.minutes < (least := 3 * RESET_TIME + 2 * duration + LANDING_TIME):
            raise InputError(
                f"train.device.minutes must be at least {least / 60:.2f}, to fly and judge anything"
            )

        self.link = LearnerLink(config, tick.model, out, resume)
        self._count, self._air_time = self.link.ready["episodes"], self.link.ready["air_time"]
        self._trial_first = self.link.ready["trial_first"]
        rng = np.random.default_rng([config.seed, 3, self._count])
        self._explorer = Explorer(self.link.ready["widths"], tick.model, config.train.sac.persistence, rng)
        self._version = self._ticks = 0
        self._episode: Episode | None = None  # being flown, or flown to
        self._final = self._handed_over = self._lost = False
        self._swap_weights(tick)
        tick.request(Assign(self._trial.task, self._explorer))

    def step(self, tick: Tick, row: Array) -> bool:
        if tick.phase not in ON_GROUND:
            self._air_time += self._dt
        self._record(tick, row)
        self._ticks += 1
        down = tick.phase in (Phase.LANDED, Phase.STOPPED)
        if down or self._ticks % SEND_EVERY == 0:
            self._exchange(tick, lockstep=math.isnan(row[AT["lateness_us"]]))
        if down or (self._lost and tick.phase == Phase.IDLE):
            self.link.dismiss()
            return False
        if tick.phase == Phase.IDLE and tick.t >= LOOK_TIME:
            tick.request(Signal.TAKE_OFF)
        elif tick.phase == Phase.HOLD:
            self._reset(tick)
        return True

    def _draw(self, tick: Tick, episodes: Episodes, rng: np.random.Generator) -> list[Episode]:
        """Drawn on the ground, so that no user's code runs in the air and a hopeless start set is refused."""

        def can_certify(start: Start) -> bool:
            state = np.zeros_like(tick.state)
            state[:, POSITION] = start.position
            return tick.filter.can_certify(state, tick.arena)

        length, drawn = self._settings.episode, []
        for _ in range(min(STARTS, math.ceil(60 * self._settings.minutes / length))):
            start, _ = certified_start(lambda: episodes.hover(rng), can_certify)
            task = Task(tabulated(start.reference, length, self._dt), length, tick.config.task.ramp)
            drawn.append(Episode(Kind.EXPLORING, start.position, task))
        return drawn

    def _reset(self, tick: Tick) -> None:
        """Called while holding: before a reset's flight, and after it."""
        if self._episode is None or self._handed_over:
            if self._final:
                tick.request(Signal.LAND)
                return
            self._episode, self._handed_over = self._next_episode(), False
            tick.request(GoTo(self._episode.start))
        elif tick.filter.can_certify(tick.state):
            self._swap_weights(tick)
            self._count += 1
            self._handed_over, self._explorer.exploring = True, self._episode.kind == Kind.EXPLORING
            tick.request(Assign(self._episode.task, self._explorer))
            text = f"episode {self._count}, {self._episode.kind.name.lower()}, at {self._air_time:.0f} s in the air"
            tick.notify("episode", text)
            tick.request(Signal.START)
        else:
            tick.request(GoTo(self._episode.start))

    def _next_episode(self) -> Episode:
        """The run ends with a trial, so that what was learnt last is judged too."""
        ending = 2 * RESET_TIME + self._trial.task.duration + LANDING_TIME
        spare = 60 * self._settings.minutes - self._air_time - ending
        self._final = spare < 2
        due = (self._count + 1) % self._settings.trial_every == 0 and spare > 2 * self._trial.task.duration
        if self._final or due or self._trial_first:
            self._trial_first = False
            return self._trial
        kind, start, task = self._explorations[self._count % len(self._explorations)]
        return Episode(kind, start, Task(task.reference, min(task.duration, spare), task.ramp))

    def _record(self, tick: Tick, row: Array) -> None:
        step = self.link.exchange.steps.blank()
        step["air_time"], step["version"] = self._air_time, self._version
        step["violation"], step["final"] = row[AT["violation"]] == 1, self._final
        if row[AT["phase"]] == Phase.TASK and self._episode is not None and tick.controller is self._explorer:
            time, task = row[AT["task_t"]], self._episode.task
            step["kind"], step["task_time"] = self._episode.kind, time
            step["scored"], step["last"] = time >= scored_from(task), time >= task.duration - 2.5 * self._dt
            step["features"], step["reference"] = self._explorer.features, self._explorer.reference
            step["proposed"] = row[AT["proposed_ax"] : AT["proposed_az"] + 1]
            step["certified"] = row[AT["certified_ax"] : AT["certified_az"] + 1]
            step["state"] = tick.state

    def _exchange(self, tick: Tick, lockstep: bool) -> None:
        exchange = self.link.exchange
        exchange.steps.send()
        if self._lost:
            return
        if lockstep:  # simulated time stands still while the learner uses its share of it
            self.link.await_updates()
        why = self.link.death()
        if why is None and (exchange.unread * self._dt > SILENCE or (lockstep and not exchange.digested)):
            why = "the learner has stopped answering"
            self.link.process.kill()
        if why is not None:
            self._give_up(tick, why)
        elif self._explorer.exploring:
            self._swap_weights(tick)

    def _swap_weights(self, tick: Tick) -> None:
        if (newer := self.link.exchange.newer_weights(self._version)) is None:
            return
        if self._explorer.adopt(newer.values):
            self._version = newer.version
        else:
            self._give_up(tick, "the learner sent weights that are not fit to fly")

    def _give_up(self, tick: Tick, why: str) -> None:
        self._lost = True
        tick.fail(Fault.CONTROLLER_FAILED, why)
