"""The robust nonlinear safety filter, for any `Plant`. docs/nonlinear.md describes it."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from safeflie.core.arrays import Array
from safeflie.core.config.flight import FilterConfig
from safeflie.core.errors import InputError
from safeflie.core.plants.plant import Plant
from safeflie.core.status import Status
from safeflie.filters.certificate import Certificate, verdict
from safeflie.filters.nonlinear.cost import Wish
from safeflie.filters.nonlinear.design import load_design
from safeflie.filters.nonlinear.model import compile_model, successors
from safeflie.filters.nonlinear.search import Plan, Search
from safeflie.filters.objective import Objective

Controller = Callable[[Array, float], ArrayLike]  # state and time to input, without side effects

ONE_STEP = FilterConfig(objective="one-step")
_NEARLY_SAFE = (
    0.02  # of an input's limit. A correction under this plus the damping may be the damping's doing
)
_NUDGE = 1e-3  # of a state's limit, to see how a controller responds; wide enough for single precision
_NEARLY_HOLDS = 0.3  # a backup that misses by more is a worse guess than none


class NonlinearFilter:
    """Call `certify` or `step` once every `plant.dt`, and apply what it returns."""

    def __init__(self, plant: Plant, config: FilterConfig = ONE_STEP) -> None:
        self.plant, self.config = plant, config
        self.objective = Objective.from_config(config)
        if max(self.objective.proposals, len(self.objective.smoothing)) > plant.horizon:
            raise InputError(f"filter.lookahead is {config.lookahead}, past the horizon of {plant.horizon}")
        self.model = model = compile_model(plant)
        self.design = load_design(plant, model)
        self._search = Search(model, self.design, self.objective, plant.damping)
        self._state_middle, self._input_middle = np.split(model.middle, [plant.size])
        self._state_half, self._input_half = np.split(model.half, [plant.size])
        self._shifted = np.minimum(np.arange(plant.horizon + 1) + 1, plant.horizon)
        self.reset()
        self.can_certify(plant.rest_point[: plant.size])  # compiles the kernels, so that no later call does
        self.reset()

    def reset(self) -> None:
        """Forget the plan and the last input, as before a new episode."""
        self._plan: Plan | None = None  # from the last call, or from `can_certify`
        self._guide: Array | None = None  # what is left of it now
        self._last_input: Array | None = None
        self._search.forget()

    def can_certify(self, state: ArrayLike) -> bool:
        """Begin an episode: whether a plan holds from `state`. If so, it is the first call's backup."""
        self.reset()
        scaled = self._scaled_state(state)
        rest = np.tile(self.design.rest[self.plant.size :], (self.objective.proposals, 1))
        if np.abs(scaled).max() <= 1:
            guess, search = self._cold_guess(scaled), self._search
            self._plan = search.nearest(scaled, guess, Wish(rest), rest[0], search.no_inputs)
            self._guide = self._plan.points if self._plan else None
        return self._plan is not None

    def certify(self, state: ArrayLike, proposals: ArrayLike) -> Certificate:
        """`proposals` is one input, or one for each step that the objective looks at."""
        return self._certify(self._scaled_state(state), self._as_rows(proposals))

    def step(self, state: ArrayLike, controller: Controller, time: float = 0.0) -> Certificate:
        """Ask `controller` as far ahead as the objective looks, and certify what it says."""
        scaled = self._scaled_state(state)
        if not np.isfinite(scaled).all():
            return self._without_state()
        plant, count = self.plant, self.objective.proposals
        asked = np.empty((count, len(plant.inputs)))
        asked[0] = controller(np.array(state, float), time)
        if self.config.predict == "plan" and count > 1:
            path = np.tile(scaled, (count, 1))
            if self._guide is not None:
                path[1:] = self._guide[1:count, : plant.size]
            nudges = _NUDGE * np.eye(plant.size + 1, plant.size, -1)
            near = self._state_middle + self._state_half * (path[:, None] + nudges)
            answers = np.array(
                [[controller(at, time + j * plant.dt) for at in near[j]] for j in range(1, count)]
            )
            answers = answers.reshape(count - 1, len(nudges), -1)
            asked[1:], answers = answers[:, 0], self._scaled_inputs(plant.clip(answers))
            gains = np.zeros((*asked.shape, plant.size))
            gains[1:] = np.nan_to_num(answers[:, 1:] - answers[:, :1]).transpose(0, 2, 1) / _NUDGE
            return self._certify(scaled, asked, gains, path)
        point = np.concatenate([scaled, asked[0]])[None]
        for j in range(1, count):
            point[0, plant.size :] = self._scaled_inputs(plant.clip(asked[j - 1]))
            point[:, : plant.size] = ahead = successors(self.model, point)
            asked[j] = controller(self._state_middle + self._state_half * ahead[0], time + j * plant.dt)
        return self._certify(scaled, asked)

    def _certify(
        self, scaled: Array, asked: Array, gains: Array | None = None, path: Array | None = None
    ) -> Certificate:
        search, size = self._search, self.plant.size
        if not np.isfinite(scaled).all():
            return self._without_state()
        clipped = self.plant.clip(asked)
        targets, usable = self._scaled_inputs(clipped), bool(np.isfinite(asked).all())
        wish = Wish(targets, gains, path)

        plan = backup = None
        if self._plan is not None and self._guide is not None:
            guide, centre = self._guide, self._plan.centre
            if usable and self.objective.keeps_safe_inputs and gains is None:
                plan = search.follow(scaled, guide, centre, self.design.tracking_gain, targets)
            if plan is None or not plan.holds:
                plan, backup = None, search.follow(scaled, guide, centre, self.design.gain, search.no_inputs)
        if plan is None:
            if backup is None or backup.miss > _NEARLY_HOLDS:
                backup = self._cold_guess(scaled)
            can_plan = usable and np.abs(scaled).max() <= 1
            plan = self._nearest(scaled, backup, wish) if can_plan else None
            if plan is None and not backup.holds:
                backup = search.least_violation(backup)
                plan = self._nearest(scaled, backup, wish) if can_plan else None

        flown = plan or backup
        assert flown is not None
        first = np.clip(flown.points[0, size:], -1, 1)
        kept = plan is not None and bool((first == targets[0]).all())
        applied = clipped[0] if kept else self.plant.clip(self._input_middle + self._input_half * first)
        self._plan, self._guide, self._last_input = flown, flown.points[self._shifted], first
        search.shift()
        unchanged = kept and bool((applied == asked[0]).all())
        return Certificate(applied, verdict(plan is not None, unchanged, flown.holds))

    @property
    def plan(self) -> Array | None:
        """The last plan, (horizon + 1, states + inputs), in the plant's units."""
        return None if self._plan is None else self.model.middle + self.model.half * self._plan.points

    def _nearest(self, state: Array, start: Plan, wish: Wish) -> Plan | None:
        search, size = self._search, self.plant.size
        last = wish.inputs[0] if self._last_input is None else self._last_input
        plan = search.nearest(state, start, wish, last, search.no_inputs)
        if plan is None or not self.objective.keeps_safe_inputs:
            return plan
        corrections = plan.points[: len(wish.inputs), size:] - wish.along(plan.points[:, :size])
        if np.abs(corrections).max() > _NEARLY_SAFE + self.plant.damping:
            return plan
        fixed = wish.inputs if wish.gains is None else wish.inputs[:1]
        exact = search.follow(state, plan.points, plan.centre, self.design.tracking_gain, fixed)
        return exact if exact.holds else search.nearest(state, plan, wish, last, fixed) or plan

    def _cold_guess(self, state: Array) -> Plan:
        """A straight line to the nearest point of rest. It need not obey the dynamics."""
        design, size = self.design, self.plant.size
        start = np.concatenate([state, design.rest[size:]])
        half_way = np.clip(start - design.rest, -1, 1) / 2
        centre = design.rest + design.movable @ (design.movable.T @ half_way)
        points = np.linspace(start, centre, self.plant.horizon + 1)
        return Plan(points, centre, np.inf)

    def _without_state(self) -> Certificate:
        """Carry on with what is left of the last plan."""
        size, guide = self.plant.size, self._guide
        self._last_input = np.clip((self.design.rest if guide is None else guide[0])[size:], -1, 1)
        self._guide = None if guide is None else guide[self._shifted]
        applied = self.plant.clip(self._input_middle + self._input_half * self._last_input)
        return Certificate(applied, Status.RECOVERING)

    def _scaled_state(self, state: ArrayLike) -> Array:
        state = np.asarray(state, float)
        if state.shape != self._state_half.shape:
            raise InputError(
                f"a state is {', '.join(self.plant.states)}, not an array of shape {state.shape}"
            )
        return (state - self._state_middle) / self._state_half

    def _scaled_inputs(self, clipped: Array) -> Array:
        return np.minimum(np.maximum((clipped - self._input_middle) / self._input_half, -1), 1)

    def _as_rows(self, proposals: ArrayLike) -> Array:
        """A single proposal stands for all that the objective looks at."""
        given, shape = np.asarray(proposals, float), (self.objective.proposals, len(self._input_half))
        if given.size == shape[0] * shape[1] and (given.ndim < 2 or given.shape == shape):
            return given.reshape(shape)
        if given.size == shape[1]:
            return np.tile(given.ravel(), (shape[0], 1))
        raise InputError(f"expected one proposal or an array of shape {shape}, not shape {given.shape}")
