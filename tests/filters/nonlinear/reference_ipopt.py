"""The nonlinear filter's problem written again for CasADi and IPOPT. The benchmarks use it too."""

import warnings

import casadi
import numpy as np

warnings.filterwarnings("ignore", category=FutureWarning, module="casadi")  # about np.sin on its symbols


class IpoptFilter:
    """The same model, objective, tightened limits and terminal set as `safety`, solved by IPOPT.

    By default it is written as the papers' code writes it, with Opti. `tuned` expands the graph and skips Opti.
    Either way it starts from its last solution, shifted by a step.
    """

    def __init__(self, safety, tuned=False):
        plant, design, model = safety.plant, safety.design, safety.model
        size, width, steps = plant.size, len(plant.names), plant.horizon
        self._model, self._tuned = model, tuned

        point = casadi.SX.sym("point", width)
        actual = model.middle + model.half * point
        total = slope = 0
        for reach, weight in (0, 1), (0.5, 2), (0.5, 2), (1, 1):
            rate = [None] * size
            plant.dynamics(actual[:size] + reach * plant.dt * slope, actual[size:], rate)
            slope = casadi.vertcat(*rate)
            total += weight * slope
        step = casadi.Function("step", [point], [point[:size] + plant.dt / 6 * total / model.half[:size]])

        opti = casadi.Opti()
        plan, moved, radius = (
            opti.variable(width, steps + 1),
            opti.variable(design.movable.shape[1]),
            opti.variable(),
        )
        state, proposals = opti.parameter(size), opti.parameter(width - size, safety.objective.proposals)
        centre = design.rest + design.movable @ moved
        opti.subject_to(plan[:size, 0] == state)
        opti.subject_to(plan[size:, steps] == 0)
        for j in range(steps):
            opti.subject_to(plan[:size, j + 1] == step(plan[:, j]))
            first = 0 if j else size
            opti.subject_to(
                opti.bounded(-design.bounds[j, first:], plan[first:, j], design.bounds[j, first:])
            )
        opti.subject_to(opti.bounded(design.least_radius, radius, design.most_radius))
        opti.subject_to(
            casadi.sumsqr(design.terminal_metric @ (plan[:size, steps] - centre[:size])) <= radius**2
        )
        for i in np.flatnonzero(design.movable.any(axis=1)):
            for sign in 1, -1:
                opti.subject_to(sign * centre[i] + design.reach[i] * radius <= design.bounds[-1, i])
        weights = safety.objective.tracking
        opti.minimize(sum(w * casadi.sumsqr(plan[size:, j] - proposals[:, j]) for j, w in enumerate(weights)))
        options = {"print_time": False, "expand": tuned, "ipopt": {"print_level": 0, "sb": "yes"}}
        if tuned:
            options["detect_simple_bounds"] = True
            options["ipopt"] |= {"mu_init": 1e-3, "tol": 1e-6}
        opti.solver("ipopt", options)
        self._opti, self._given, self._unknown = opti, [state, proposals], [plan, moved, radius]
        self._function = opti.to_function("filter", self._given + self._unknown, self._unknown)
        self._guess = [np.zeros((width, steps + 1)), np.zeros(moved.shape), design.most_radius]

    def certify(self, state, proposals):
        model, size = self._model, self._model.size
        given = [
            (state - model.middle[:size]) / model.half[:size],
            ((np.atleast_2d(proposals) - model.middle[size:]) / model.half[size:]).T,
        ]
        if self._tuned:
            plan, *rest = (np.array(part) for part in self._function(*given, *self._guess))
        else:
            for parameter, value in zip(self._given, given, strict=True):
                self._opti.set_value(parameter, value)
            for variable, value in zip(self._unknown, self._guess, strict=True):
                self._opti.set_initial(variable, value)
            solution = self._opti.solve()
            plan, *rest = (solution.value(variable) for variable in self._unknown)
        self._guess = [np.hstack([plan[:, 1:], plan[:, -1:]]), *rest]
        return model.middle[size:] + model.half[size:] * plan[size:, 0]
