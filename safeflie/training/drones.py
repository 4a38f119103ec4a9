"""A batch of simulated drones to train on. Estimator, features, filter and commands are those of a flight."""

from collections.abc import Sequence

import numpy as np

from safeflie.controllers import features
from safeflie.controllers.features import fill_features
from safeflie.controllers.learning import unscale
from safeflie.controllers.lqr import make_lqr
from safeflie.controllers.network import Layer, NetworkController, advance
from safeflie.controllers.observation import Observation
from safeflie.core.arrays import Array, Integers, Records
from safeflie.core.config import Config
from safeflie.core.controller import Situation, preview_steps
from safeflie.core.drone.airframes import AIRFRAMES
from safeflie.core.drone.model import LAST_COMMAND, POSITION, VELOCITY, DroneModel
from safeflie.core.files.user_code import is_user_code
from safeflie.core.kernels import kernel
from safeflie.core.records.metrics import tracking_reward
from safeflie.estimation.estimator import BIAS_TIME
from safeflie.filters.tube.filter import TubeFilter
from safeflie.flight.control import ControlStep
from safeflie.flight.judge import judge, tilts_of
from safeflie.sim.batch import BatchSim
from safeflie.sim.drone import SUBSTEP, make_drones, set_lags
from safeflie.training.environment import Outcome
from safeflie.training.episodes import Episodes, Start
from safeflie.training.rewards import Reward
from safeflie.training.scaling import correction_size, scale_features
from safeflie.training.user_parts import UserFilter

SETTLE_TIME = 4.0  # s of hover in which each drone's bias is learnt, as it is on a flight's way up
SETTLE_BIAS_TIME = 0.7  # s
LOST_DISTANCE, LOST_TILT = 1.0, 1.3  # m outside the arena and rad at which an episode ends


class Drones:
    """Implements `Plants`. An action is an acceleration, as a fraction of each axis's limit."""

    observation_size, action_size = features.SIZE, 3

    def __init__(self, config: Config, model: DroneModel, count: int, rng: np.random.Generator) -> None:
        train = config.train
        self.count, self.config = count, config
        self.filter = _make_filter(config, model, train.lookahead, count)
        self.model = model = self.filter.model
        self.limits = model.accelerations
        self.control = ControlStep(self.filter, config.limits.tilt, count)
        self.sim = BatchSim(randomised_drones(config, count, rng), rng)
        self.episodes = Episodes(config, model)
        self.commands: Array = np.zeros((count, 4))  # the last sent

        self._own_filter = UserFilter(train.filter, count) if is_user_code(train.filter) else None
        self.reward = Reward(train)
        self._bounds, self._preview = config.arena.region.bounds, features.steps_ahead(model.rate)
        self._length = round(train.episode * model.rate)
        self._times = np.arange(self._length + 1 + train.lookahead + preview_steps(model.rate)) * model.dt
        self._references = np.zeros((count, len(self._times), 3, 3))
        self._steps, self._each = np.zeros(count, np.int64), np.arange(count)
        self._leashes = np.zeros(count)  # m from the reference at which each episode is cut short
        self._policy: NetworkController | None = None
        self._settle()

    def rehearse(self) -> None:
        """Ask a user's reward and filter once, so that a mistake in them shows before anything is written."""
        states, references = self.control.states, self._references[:, 0]
        self.reward(self._seen, states[:1], states[:1, :, POSITION], references[:1], np.zeros((1, 3)))
        if self._own_filter is not None:
            self._own_filter.certify(0, self._seen(0), np.zeros(3))

    def look_ahead_with(self, layers: Sequence[Layer]) -> None:
        """The learner's network, which a multi-step filter asks what comes after each action."""
        if self.filter.lookahead > 1:
            self._policy = NetworkController(unscale(layers, self.limits), self.model)

    def sample_start(self, rng: np.random.Generator) -> Start:
        return self.episodes.start(rng)

    def can_certify(self, start: Start) -> bool:
        state = np.zeros(self.control.states.shape[1:])
        state[:, POSITION], state[:, VELOCITY] = start.position, start.velocity
        if self._own_filter is None:
            return self.filter.can_certify(state)
        return self._own_filter.can_certify(
            Observation(
                Situation(0.0, state, start.reference.sample(self._times), self.filter.region),
                self.control.motion,
            )
        )

    def start(self, index: int, start: Start) -> None:
        # The start is what the loop sees, and motion capture shows it where the drone was a moment ago.
        ahead = start.velocity * self.sim.drones["mocap_delay"][index] * SUBSTEP
        self.sim.place([index], (start.position + ahead)[None], start.velocity[None])
        self.control.start(start.position, start.velocity, index)
        if self._own_filter is not None:
            self._own_filter.reset(index)
        self._references[index], self._steps[index] = start.reference.sample(self._times), 0
        missed = self._miss(start.position, self._references[index, 0, 0])
        self._leashes[index] = missed + (self.config.train.stray or np.inf)

    def observe(self) -> Array:
        states = self.control.states
        return scale_features(_features(states, self._references, self._steps, self._preview, self._bounds))

    def certify(self, actions: Array) -> tuple[Array, Array]:
        proposals = actions * self.limits
        if self._own_filter is not None:
            certified = self._ask_own_filter(self._own_filter, proposals)
        else:
            self.control.certify(self._look_ahead(proposals))
            certified = self.control.applied
        return certified / self.limits, correction_size(proposals, certified, self.limits)

    def step(self, actions: Array) -> Outcome:
        earlier = self.control.states[:, :, LAST_COMMAND].copy()
        self._fly(actions * self.limits)
        self._steps += 1
        drones, applied = self.sim.drones, self.control.applied
        positions, references = drones["position"], self._references[self._each, self._steps]
        tilts = tilts_of(drones["orientation"])
        clearances, violated = judge(
            self.filter.region,
            self.filter.inputs,
            self.config.limits,
            positions,
            drones["velocity"],
            tilts,
            applied,
        )
        lost = ~((clearances >= -LOST_DISTANCE) & (tilts <= LOST_TILT))
        rewards = self.reward(self._seen, self.control.states, positions, references, earlier)
        scores = tracking_reward(positions, references[:, 0])
        strayed = self._miss(positions, references[:, 0]) > self._leashes
        return Outcome(rewards, scores, violated, lost, (self._steps >= self._length) | strayed)

    def _seen(self, index: int) -> Observation:
        step = int(self._steps[index])
        return self.control.observation(
            step * self.model.dt, self._references[index, step:].copy(), index=index
        )

    def _miss(self, positions: Array, wanted: Array) -> Array:
        """The distance to the nearest point of the arena to the reference, along the worst axis."""
        reachable = np.minimum(np.maximum(wanted, self._bounds[:, 0]), self._bounds[:, 1])
        return np.abs(positions - reachable).max(axis=-1)

    def _fly(self, accelerations: Array) -> None:
        control = self.control
        control.bypass(accelerations)  # whether they were certified first is the training mode's choice
        self.commands = control.command()
        self.sim.step(self.commands, self.model.dt)
        control.predict()
        positions, yaws, ages = self.sim.sense()
        control.observe(positions, ages, yaws, self.sim.drones["pose"][:, 3:].copy())

    def _settle(self) -> None:
        baseline, estimator = make_lqr(self.model), self.control.estimator
        law = baseline.weights[: 3 * features.SIZE].reshape(features.SIZE, 3)
        self.sim.place(self._each, np.zeros((self.count, 3)), np.zeros((self.count, 3)))
        self.control.start(0.0)
        estimator.bias_time = SETTLE_BIAS_TIME
        for _ in range(round(SETTLE_TIME * self.model.rate)):
            seen = _features(estimator.states, self._references, self._steps, self._preview, self._bounds)
            self._fly(seen @ law)
        estimator.bias_time = BIAS_TIME

    def _look_ahead(self, firsts: Array) -> Array:
        """(count, M, 3). With no network to ask, each action is taken to be held."""
        count, states = self.filter.lookahead, self.control.states
        proposals = np.repeat(firsts[:, None], count, axis=1)
        if self._policy is not None:
            planned = self.control.planned()
            for i, step in enumerate(self._steps.tolist()):
                plan = None if planned is None else planned[i, 1:]
                state = (
                    advance(self.control.estimator.dynamics, self.limits, states[i], firsts[i])
                    if plan is None
                    else plan[0]
                )
                situation = Situation(0.0, state, self._references[i, step + 1 :], self.filter.region, plan)
                proposals[i, 1:] = self._policy.propose(situation, count - 1)
        return proposals

    def _ask_own_filter(self, own: UserFilter, proposals: Array) -> Array:
        certified = np.empty_like(proposals)
        for i, state in enumerate(self.control.states):
            answer = own.certify(i, self._seen(i), np.clip(proposals[i], -self.limits, self.limits))
            certified[i] = -3 * state[:, VELOCITY] if answer is None else answer  # with no answer, brake
        return np.clip(certified, -self.limits, self.limits)


def _make_filter(config: Config, model: DroneModel, lookahead: int, count: int) -> TubeFilter:
    """The flight's, but for M. Weights that are given are cut to it, or their last is repeated."""
    weights = (
        config.filter.weights
        and (*config.filter.weights, *config.filter.weights[-1:] * lookahead)[:lookahead]
    )
    settings = config.filter.model_copy(update={"lookahead": lookahead, "weights": weights})
    return TubeFilter(model, config.arena.region, settings, config.limits, count)


def randomised_drones(config: Config, count: int, rng: np.random.Generator) -> Records:
    """Each drone keeps its own constants for the whole run, as a real one does over a flight."""
    airframe = AIRFRAMES[config.airframe]
    drones, spread, sim = (
        make_drones(airframe, config.sim, count, int(rng.integers(2**32))),
        config.train.randomise,
        config.sim,
    )
    mass, lag, drag, latency, *wind = rng.uniform(-1, 1, (6, count))
    drones["mass"] *= 1 + spread.mass * mass
    drones["drag"] *= 1 + spread.drag * drag[:, None]
    drones["wind"][:, :2] += spread.wind * np.transpose(wind)
    set_lags(
        drones,
        airframe,
        (sim.motor_lag or airframe.motor_lag) * (1 + spread.motor_lag * lag),
        np.maximum(sim.latency + spread.latency * latency, 0),
    )
    return drones


@kernel
def _features(states: Array, references: Array, steps: Integers, preview: int, bounds: Array) -> Array:
    out = np.empty((len(states), features.SIZE), np.float32)
    for i in range(len(states)):
        fill_features(states[i], references[i], steps[i], preview, bounds, out[i])
    return out
