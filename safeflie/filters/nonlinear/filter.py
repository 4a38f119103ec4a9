"""The robust nonlinear safety filter, for any `Plant`. docs/nonlinear.md describes it."""

import numpy as np
from numpy.typing import ArrayLike

from safeflie.core.arrays import Array
from safeflie.core.config.flight import FilterConfig
from safeflie.core.errors import InputError
from safeflie.core.plants.plant import Plant
from safeflie.core.records.status import Status
from safeflie.filters.certificate import Certificate
from safeflie.filters.nonlinear.cost import Wish
from safeflie.filters.nonlinear.look_ahead import Controller, along_path, along_rollout
from safeflie.filters.nonlinear.model import compile_model
from safeflie.filters.nonlinear.recovery import least_violation
from safeflie.filters.nonlinear.search import Plan, Search
from safeflie.filters.nonlinear.store import load_design
from safeflie.filters.nonlinear.units import first_input, largest_correction, scale_inputs, scale_state
from safeflie.filters.objective import Objective

ONE_STEP = FilterConfig(objective="one-step")
_NEARLY_SAFE = 0.02  # of an input's limit: a correction under this plus the damping may be its doing
_NEARLY_HOLDS = 0.3  # a backup that misses by more is a worse guess than none


class NonlinearFilter:
    """Call `certify` or `step` once every `plant.dt`, and apply what it returns.

    Of the config it reads the objective: `objective`, `lookahead`, `decay`, `weights`, `smoothing` and `predict`.
    """

    def __init__(self, plant: Plant, config: FilterConfig = ONE_STEP) -> None:
        self.plant, self.config = plant, config
        self.objective = objective = Objective.from_config(config)
        if max(objective.proposals, len(objective.smoothing)) > plant.horizon:
            raise InputError(f"filter.lookahead is {config.lookahead}, past the horizon of {plant.horizon}")
        self.model = compile_model(plant)
        self.design = load_design(plant, self.model)
        self._search = Search(self.model, self.design, objective, plant.damping)
        self._size, self._keeps_safe_inputs = plant.size, objective.keeps_safe_inputs
        self._shape = objective.proposals, len(plant.inputs)
        self._shifted = np.minimum(np.arange(plant.horizon + 1) + 1, plant.horizon)
        self.reset()
        rest = plant.rest_point  # One call now compiles the kernels, so that no later one has to.
        self.step(rest[: plant.size], lambda *_: rest[plant.size :])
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
        scaled, extent = scale_state(self._as_state(state), self.plant.limits)
        if extent <= 1:
            rest, search = np.tile(self.design.rest[self._size :], (self._shape[0], 1)), self._search
            self._plan = search.nearest(
                scaled, self._cold_guess(scaled), Wish(rest), rest[0], search.no_inputs
            )
            self._guide = self._plan.points if self._plan else None
        return self._plan is not None

    def certify(self, state: ArrayLike, proposals: ArrayLike) -> Certificate:
        """`proposals` has an input for each step that the objective looks at, or one that stands for all."""
        given, shape = np.array(proposals, float, order="C"), self._shape
        if given.size == shape[0] * shape[1] and (given.ndim < 2 or given.shape == shape):
            return self._certify(self._as_state(state), given.reshape(shape))
        if given.size != shape[1]:
            raise InputError(f"expected one proposal or an array of shape {shape}, not shape {given.shape}")
        return self._certify(self._as_state(state), np.tile(given.ravel(), (shape[0], 1)))

    def step(self, state: ArrayLike, controller: Controller, time: float = 0.0) -> Certificate:
        """Ask `controller(state, time)` as far ahead as the objective looks, and certify what it says."""
        plant, count, state = self.plant, self._shape[0], self._as_state(state)
        if scale_state(state, plant.limits)[1] == np.inf:
            return self._without_state()
        if self.config.predict == "rollout" or count == 1 or self._guide is None:
            return self._certify(state, along_rollout(plant, self.model, state, controller, time, count))
        path = self._guide[:count, : self._size]
        asked, gains = along_path(plant, self.model, state, path, controller, time)
        return self._certify(state, asked, gains, path)

    @property
    def plan(self) -> Array | None:
        """The last plan, (horizon + 1, states + inputs), in the plant's units."""
        return None if self._plan is None else self.model.middle + self.model.half * self._plan.points

    def _certify(
        self, state: Array, asked: Array, gains: Array | None = None, path: Array | None = None
    ) -> Certificate:
        search, design, limits = self._search, self.design, self.plant.limits
        scaled, extent = scale_state(state, limits)
        if extent == np.inf:
            return self._without_state()
        targets, usable = scale_inputs(asked, limits)
        can_plan, backup = usable and extent <= 1, None

        if self._plan is not None and self._guide is not None:
            guide, centre = self._guide, self._plan.centre
            if can_plan and self._keeps_safe_inputs and gains is None:
                as_asked = search.follow(scaled, guide, centre, design.tracking_gain, targets)
                if as_asked.holds:
                    return self._fly(as_asked, True, asked, targets)
            backup = search.follow(scaled, guide, centre, design.gain, search.no_inputs)
        if backup is None or backup.miss > _NEARLY_HOLDS:
            backup = self._cold_guess(scaled)

        wish = Wish(targets, gains, path)
        plan = self._nearest(scaled, backup, wish) if can_plan else None
        if plan is None and not backup.holds:
            search.forget()
            backup = Plan(least_violation(self.model, design, backup.points), backup.centre, np.inf)
            plan = self._nearest(scaled, backup, wish) if can_plan else None
        return self._fly(plan or backup, plan is not None, asked, targets)

    def _fly(self, plan: Plan, solved: bool, asked: Array, targets: Array) -> Certificate:
        applied, unchanged = first_input(plan.points, asked, targets, self.plant.limits)
        self._plan, self._guide = plan, plan.points.take(self._shifted, 0)
        self._last_input = plan.points[0, self._size :]
        self._search.shift()
        if solved:
            return Certificate(applied, Status.PASSED if unchanged else Status.CORRECTED)
        return Certificate(applied, Status.BACKUP if plan.holds else Status.RECOVERING)

    def _nearest(self, state: Array, start: Plan, wish: Wish) -> Plan | None:
        search = self._search
        last = wish.inputs[0] if self._last_input is None else self._last_input
        plan = search.nearest(state, start, wish, last, search.no_inputs)
        if plan is None or not self._keeps_safe_inputs:
            return plan
        if largest_correction(plan.points, wish.along(plan.points)) > _NEARLY_SAFE + self.plant.damping:
            return plan
        fixed = wish.inputs if wish.gains is None else wish.inputs[:1]
        exact = search.follow(state, plan.points, plan.centre, self.design.tracking_gain, fixed)
        return exact if exact.holds else search.nearest(state, plan, wish, last, fixed) or plan

    def _cold_guess(self, state: Array) -> Plan:
        """A straight line to a near point of rest. It need not obey the dynamics."""
        design = self.design
        start = np.concatenate([state, design.rest[self._size :]])
        half_way = np.clip(start - design.rest, -1, 1) / 2
        centre = design.rest + design.movable @ (design.movable.T @ half_way)
        return Plan(np.linspace(start, centre, self.plant.horizon + 1), centre, np.inf)

    def _without_state(self) -> Certificate:
        """Carry on with what is left of the last plan."""
        guide = self._guide
        point = self.design.rest if guide is None else guide[0]
        self._last_input, self._guide = point[self._size :], None if guide is None else guide[self._shifted]
        applied = (self.model.middle + self.model.half * point)[self._size :]
        return Certificate(self.plant.clip(applied), Status.RECOVERING)

    def _as_state(self, state: ArrayLike) -> Array:
        state = np.array(state, float)
        if state.shape != (self._size,):
            raise InputError(
                f"a state is {', '.join(self.plant.states)}, not an array of shape {state.shape}"
            )
        return state
