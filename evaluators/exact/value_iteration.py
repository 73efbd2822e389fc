"""Value iteration, Section 4.4: sweep over the states with the Bellman optimality equation as an update.

    V(s) <- max over a of sum over s', r of p(s', r | s, a) * (r + gamma * V(s'))

`value_sweep`, at the end, is that line.
"""

from collections.abc import Iterator

import numpy as np

from evaluators import arguments
from evaluators.exact import control
from evaluators.exact.backup import action_values
from evaluators.exact.finite_part import finite_part
from evaluators.exact.greedy import greedy_with_progress
from evaluators.exact.improvement import first_policy, policy_values
from evaluators.exact.iterative_evaluation import THRESHOLD
from evaluators.exact.sweeps import Sweep, until_settled, with_infinite_states
from evaluators.models.model import Model, World, as_model
from evaluators.models.readers import Outcomes
from evaluators.numerics.arrays import Flags, Floats, Ints, largest
from evaluators.numerics.compiling import kernel


def value_iteration(source: World, *, gamma: float, threshold: float = THRESHOLD) -> Iterator[Sweep]:
    """Yield the synchronous sweeps of value iteration until one changes less than `threshold`.

    They start from zero, except at gamma 1 with a loop that costs nothing, and write into a second array, where the
    book's box updates in place. At gamma 1, the last sweep's policy breaks ties in favour of getting somewhere.
    """
    gamma = arguments.fraction(gamma, "gamma")
    threshold = arguments.positive(threshold, "threshold")
    part = finite_part(as_model(source), gamma)  # Raises at once if the sweeps would grow for ever.
    model = part.model

    def sweep(values: Floats) -> tuple[Floats, Ints]:
        new_values, actions = value_sweep(values, model.unsigned_arrays, model.n_actions, gamma, model.terminal)
        if gamma == 1 and largest(new_values - values) < threshold:
            actions = greedy_with_progress(model, action_values(model, values, gamma))
        return new_values, actions

    return with_infinite_states(until_settled(model.spaces, sweep, _start(model, gamma), threshold), part)


def _start(model: Model, gamma: float) -> Floats:
    """Return zeros, unless they would lead the sweeps astray.

    From zero, k sweeps give the best k-step return. At gamma 1, an agent could then wait in a free loop and grab a
    reward at step k, never paying what follows. From a real policy's values, the sweeps rise to V*.
    """
    if gamma == 1 and model.reward.min() < 0 < model.reward.max():
        from evaluators.exact.undiscounted import ActionGraph

        best_actions = control.finite_optimum(model, gamma, None).best_actions
        if ActionGraph(model).end_components(best_actions)[0].any():
            return policy_values(model, first_policy(model, gamma), gamma).values
    return np.zeros(model.n_states)


@kernel
def value_sweep(
    values: Floats, outcomes: Outcomes, n_actions: int, gamma: float, is_terminal: Flags
) -> tuple[Floats, Ints]:
    """Equation 4.10, for each state. Return the new values, and the action that gave each maximum."""
    offsets, probability, next_state, reward, terminated = outcomes
    new_values = np.zeros(len(values))
    best_actions = np.zeros(len(values), np.int64)
    for state in range(len(values)):
        if is_terminal[state]:
            continue
        best = -np.inf
        best_action = 0
        for action in range(n_actions):
            pair = state * n_actions + action
            action_value = 0.0
            for k in range(offsets[pair], offsets[pair + 1]):  # The outcomes of this state and action.
                next_value = 0.0 if terminated[k] else values[next_state[k]]
                action_value += probability[k] * (reward[k] + gamma * next_value)
            best_action = action if action_value > best else best_action
            best = max(best, action_value)
        new_values[state] = best
        best_actions[state] = best_action
    return new_values, best_actions
