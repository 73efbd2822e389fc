"""Q-learning: Q(S, A) <- Q(S, A) + step_size * (R + gamma * max Q(S', .) - Q(S, A))."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evaluators import arguments, display
from evaluators.arrays import Floats, Ints, frozen
from evaluators.compiled import kernel
from evaluators.estimators.counts import Counts
from evaluators.estimators.estimate import Consumer, checked_checkpoints, feed
from evaluators.estimators.online import OnlineEstimator, Table, initial_values, move, visit
from evaluators.estimators.step_sizes import StepSize
from evaluators.exact.control import optimal
from evaluators.models.policy import Policy, distinct_rows, greedy
from evaluators.models.spaces import Spaces
from evaluators.sampling.chunk import Chunk
from evaluators.sampling.rollouts import Rollouts, known_model, stream


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ActionEstimate(display.Printable):
    """An estimate of Q*. `q`, `visits` and each checkpoint are `(S, A)`; `q` is NaN for untried actions."""

    q: Floats
    visits: Ints
    steps: int
    gamma: float
    spaces: Spaces
    checkpoints: Mapping[int, Floats]
    method = "Q-learning"

    @property
    def values(self) -> Floats:
        """Each state's best value among the actions tried there."""
        return np.asarray(np.fmax.reduce(self.q, axis=1), np.float64)

    @property
    def policy(self) -> Ints:
        """One greedy action for each state."""
        return np.asarray(greedy(self.q).argmax(axis=1) + self.spaces.first_action)

    def __str__(self) -> str:
        title = f"Q-learning at gamma {self.gamma:.12g}, from {self.steps:,} steps"
        return f"{title}\n{display.value_grid(self.values, self.spaces)}"


def q_learning(
    source: Any,
    policy: Policy = None,
    *,
    gamma: float,
    steps: int | None = None,
    seed: int | None = None,
    step_size: StepSize = None,
    initial: ArrayLike = 0.0,
    checkpoints: Iterable[int] = (),
) -> ActionEstimate:
    """Estimate Q* from rollouts of a fixed behaviour policy. The arguments are as for `td0`."""
    gamma, chunks = arguments.fraction(gamma, "gamma"), stream(source, policy, steps=steps, seed=seed)
    if not isinstance(source, Rollouts) and chunks.policy is not None and not distinct_rows(chunks.policy).all():
        raise ValueError("Q-learning needs a behaviour policy that tries every action; use epsilon_greedy")
    learner, counts = QLearning(chunks.spaces, gamma, step_size, initial), Counts(chunks.spaces)
    consumers: list[Consumer] = [learner]
    if gamma == 1 and (model := known_model(source)):
        optimal(model, gamma=1)  # Raises if there is no finite Q* to learn.
    elif gamma == 1:
        consumers.append(counts)
    shape, marks = (chunks.spaces.n_states, -1), checked_checkpoints(checkpoints, chunks.steps)
    history = {mark: frozen(learner.result()[0].reshape(shape)) for mark, _ in feed(chunks, consumers, marks)}
    if counts in consumers:
        counts.model(gamma).refuse_endless()
    q, visits = (array.reshape(shape) for array in learner.result())
    return ActionEstimate(frozen(q), frozen(visits.astype(np.int64)), chunks.steps, gamma, chunks.spaces, history)


class QLearning(OnlineEstimator):
    """Q-learning over chunks. The table has one record for each state and action."""

    def __init__(self, spaces: Spaces, gamma: float, step_size: StepSize, initial: ArrayLike) -> None:
        super().__init__(initial_values(initial, (spaces.n_states, spaces.n_actions)), gamma, step_size)
        self._n_actions = spaces.n_actions

    def _learn(self, chunk: Chunk, step_sizes: Floats, by_visits: bool) -> None:
        _q_learning(self.table.reshape(-1, self._n_actions), chunk, self.gamma, step_sizes, by_visits)

    def _entries(self, chunk: Chunk) -> Ints:
        return chunk.states.astype(np.int64) * self._n_actions + chunk.actions

    def _shift(self, values: Floats, visits: Floats) -> float:
        return 0.0  # With a maximum in the target, the mean TD error cannot be had from running sums.


@kernel
def _q_learning(table: Table, chunk: Chunk, gamma: float, step_sizes: Floats, by_visits: bool) -> None:
    states, actions, rewards, next_states, terminated, _ = chunk
    for t in range(len(states)):
        best = -np.inf
        for action in range(table.shape[1]):
            best = max(best, table[next_states[t], action].value)
        here = table[states[t], actions[t]]
        target = rewards[t] if terminated[t] else rewards[t] + gamma * best
        move(here, target, visit(here, step_sizes, t, by_visits))
