"""TD(0), Section 6.1: after each step, move the state's value towards the reward and the next state's value.

    V(S) <- V(S) + alpha * (R + gamma * V(S') - V(S))

`td0_update`, at the end, is that line.

A `Chunk` holds consecutive transitions, so `rewards[t]` is the book's R[t + 1]. With a `step_size`, alpha is the
caller's and the table is the answer. Without, the default rule sets alpha, from the errors that `next_alpha` has
been shown before, and answers with the table's mean over time.
"""

from collections.abc import Iterable
from functools import partial

from numpy.typing import ArrayLike

from evaluators.estimators.default_rule import step_rule
from evaluators.estimators.driver import estimate
from evaluators.estimators.estimate import Estimate
from evaluators.estimators.estimator import Predictor
from evaluators.estimators.step_rules import Schedule, StepSize, next_alpha
from evaluators.models.policy import Policy
from evaluators.numerics.arrays import Floats
from evaluators.numerics.compiling import in_place_kernel
from evaluators.sampling.chunk import Chunk
from evaluators.sampling.source import Source, SourceLike


def td0(
    source: SourceLike,
    policy: Policy = None,
    *,
    gamma: float,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    step_size: StepSize = None,
    initial: ArrayLike = 0.0,
    checkpoints: Iterable[int] = (),
    intervals: bool = True,
) -> Estimate:
    """Estimate a policy's values by one-step temporal-difference learning.

    Args:
        source: An env or vector env to step, a `Model` to simulate, or `Rollouts` to replay.
        policy: None for uniform; probabilities, actions, a mapping or a function of the state.
        gamma: The discount, in [0, 1].
        steps: The exact number of transitions. Only `Rollouts` can do without a budget.
        episodes: The number of episodes, in place of `steps`. One that a time limit cuts counts too.
        seed: Fixes the result.
        step_size: A constant, or a function of the state's visit number n = 1, 2, ...; either gives
            exactly the book's update. The default tunes itself and averages over time.
        initial: The starting value of every state, or of each.
        checkpoints: Numbers of steps, or of episodes, after which to keep a copy of the estimate.
        intervals: Whether to count transitions, which `interval` and `check` need.
    """
    make = partial(TD0, step_size=step_size, initial=initial)
    origin = Source.for_target(source, policy, None)
    return estimate(make, origin, gamma, origin.budget(steps, episodes), seed, checkpoints, intervals)


class TD0(Predictor):
    """TD(0) over chunks of transitions."""

    name = "TD(0)"

    def __init__(self, source: Source, gamma: float, step_size: StepSize = None, initial: ArrayLike = 0.0) -> None:
        super().__init__(source, gamma)
        self._rule = step_rule(step_size, initial, (source.spaces.n_states,), gamma)

    def update(self, chunk: Chunk) -> None:
        """Learn from more transitions."""
        for run, schedule in self._rule.runs(chunk, chunk.states):  # Within a run, the rule stays the same.
            td0_update(self._rule.values, chunk.part(run.start, run.stop), self._gamma, schedule)

    def table(self) -> tuple[Floats, Floats]:
        """Return the values and the visits."""
        return self._rule.answer(), self._rule.visits.copy()


@in_place_kernel
def td0_update(values: Floats, chunk: Chunk, gamma: float, schedule: Schedule) -> None:
    """Equation 6.2, for each transition in turn."""
    for t in range(len(chunk.states)):
        state = chunk.states[t]
        reward = chunk.rewards[t]
        next_state = chunk.next_states[t]
        # Only termination ends the future. A time limit does not, so TD bootstraps through it.
        target = reward if chunk.terminated[t] else reward + gamma * values[next_state]
        td_error = target - values[state]
        alpha = next_alpha(schedule, t, td_error)
        values[state] += alpha * td_error
