"""Q-learning: Q(S, A) <- Q(S, A) + step_size * (R + gamma * max Q(S', .) - Q(S, A))."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evaluators import arguments, display
from evaluators.arrays import Floats, Ints, frozen
from evaluators.compiled import in_place_kernel
from evaluators.estimators.default_rule import step_rule
from evaluators.estimators.estimate import Consumer, checked_checkpoints, feed
from evaluators.estimators.step_rules import Steps, StepSize, step_size
from evaluators.exact.control import optimal
from evaluators.exact.greedy import greedy_with_progress
from evaluators.models.policy import Policy, distinct_rows, greedy
from evaluators.models.process import NoFiniteValueError
from evaluators.models.spaces import Spaces
from evaluators.sampling.chunk import Chunk
from evaluators.sampling.rollouts import Rollouts, known_model, stream
from evaluators.statistics.counts import Counts


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ActionEstimate(display.Printable):
    """An estimate of Q*. `q`, `visits` and each checkpoint are `(S, A)`; `q` is NaN for untried actions.

    `policy` has one greedy action for each state. At gamma 1, ties go to the actions that get somewhere.
    """

    q: Floats
    policy: Ints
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
    explores = chunks.policy is not None and bool(distinct_rows(chunks.policy).all())
    if isinstance(source, Rollouts):
        _refuse_gaps(source, chunks.steps, are_allowed=explores or np.ndim(initial) > 0)
    elif not explores:
        raise ValueError("Q-learning needs a behaviour policy that tries every action; use epsilon_greedy")
    model = known_model(source) if gamma == 1 else None
    if model is not None and not np.isfinite(optimal(model, gamma=1).values[model.live]).all():
        raise NoFiniteValueError("no finite Q* at gamma 1: some actions lead where rewards never end. Use gamma < 1")
    learner, counts = QLearning(chunks.spaces, gamma, step_size, initial), Counts(chunks.spaces)
    consumers: list[Consumer] = [learner, counts] if gamma == 1 else [learner]
    marks = checked_checkpoints(checkpoints, chunks.steps)
    history = {mark: frozen(learner.result()[0]) for mark, _ in feed(chunks, consumers, marks)}
    if gamma == 1 and model is None:
        counts.model(gamma).refuse_endless()
    q, visits = learner.result()
    actions = greedy_with_progress(counts.model(gamma).as_model(), q) if gamma == 1 else greedy(q).argmax(axis=1)
    learned = (frozen(q), frozen(actions + chunks.spaces.first_action), frozen(visits.astype(np.int64)))
    return ActionEstimate(*learned, chunks.steps, gamma, chunks.spaces, history)


def _refuse_gaps(log: Rollouts, steps: int, are_allowed: bool) -> None:
    """The maximum over actions would take one that was never logged at its initial value, for ever."""
    if not log.has_actions:
        raise ValueError("Q-learning needs the actions, and this log has none")
    data, spaces = log.transitions.part(0, steps), log.spaces
    logged = np.zeros((spaces.n_states, spaces.n_actions), np.bool_)
    logged[data.states, data.actions] = True
    gaps = np.argwhere(~logged & logged.any(axis=1, keepdims=True))
    if len(gaps) and not are_allowed:
        state, action = gaps[0].tolist()
        raise ValueError(
            f"Q* needs every action, and the log never takes {spaces.action_name(action)} in state "
            f"{spaces.state_name(state)} ({len(gaps):,} such pairs). Log a policy that explores, or say what "
            "those actions are worth with a whole table for `initial`"
        )


class QLearning:
    """Q-learning over chunks of transitions."""

    name = "Q-learning"
    bootstraps = True

    def __init__(self, spaces: Spaces, gamma: float, step_size: StepSize = None, initial: ArrayLike = 0.0) -> None:
        self._gamma = gamma
        self._shape = (spaces.n_states, spaces.n_actions)
        self._rule = step_rule(step_size, initial, self._shape, gamma)

    def update(self, chunk: Chunk) -> None:
        """Learn from more transitions."""
        q = self._rule.values.reshape(self._shape)
        pairs = chunk.states * self._shape[1] + chunk.actions
        for run, steps in self._rule.runs(chunk, pairs):
            q_learning_update(q, chunk.part(run.start, run.stop), self._gamma, steps)

    def result(self) -> tuple[Floats, Floats]:
        """Return the `(S, A)` action values and visits."""
        return self._rule.answer().reshape(self._shape), self._rule.visits.copy().reshape(self._shape)


@in_place_kernel
def q_learning_update(q: Floats, chunk: Chunk, gamma: float, steps: Steps) -> None:
    """Equation 6.8, for each transition in turn."""
    for t in range(len(chunk.states)):
        state = chunk.states[t]
        action = chunk.actions[t]
        reward = chunk.rewards[t]
        best_next = -np.inf
        for next_action in range(q.shape[1]):
            best_next = max(best_next, q[chunk.next_states[t], next_action])
        target = reward if chunk.terminated[t] else reward + gamma * best_next
        td_error = target - q[state, action]
        q[state, action] += step_size(steps, t, td_error) * td_error
