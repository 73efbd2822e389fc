"""The fast way to an optimal policy: policy iteration, with greedy in-place sweeps between the evaluations.

An action changes only for one that is better by more than the noise. So ties cannot cycle, and at gamma 1
a policy that reaches its exit is never traded for a loop that merely looks as good.
"""

import math

import numpy as np

from evaluators.exact import certificate
from evaluators.exact.backup import action_size, action_sizes, action_value, action_values
from evaluators.exact.certificate import Solution
from evaluators.exact.scales import smallest_reward
from evaluators.models.model import Model
from evaluators.models.policy import one_hot
from evaluators.models.problem import NoFiniteValueError
from evaluators.models.process import RewardProcess
from evaluators.models.readers import Outcomes
from evaluators.numerics.arrays import Flags, Floats, Ints, largest
from evaluators.numerics.compiling import inline, kernel

_SWEEPS = 16  # Between evaluations. They cost about as much as one, and carry news across a whole grid.
_AIM_SHARE = 1 / 4  # Of the tolerance, for each evaluation. The rest is for the gains that are let go.
_SHARPENING = 4  # Each rough evaluation is at least this many times as accurate as the last.
_HUGE_PENALTY = 1e6  # The first policy avoids worse rewards, whose sums could overflow. No answer depends on it.

# What an action's value is doubted by: a share of a slack, given the smallest and the full size of its
# `Scale`, plus the rounding for each unit of its size.
Doubt = tuple[float, float, float, float]


class GainingLoopError(NoFiniteValueError):
    """Improvement led to `actions`, which keep the `states` in loops that gain."""

    def __init__(self, actions: Ints, states: Flags) -> None:
        super().__init__("no finite optimal value at gamma 1: some policy can collect rewards for ever. Use gamma < 1")
        self.actions = actions
        self.states = states

    def __reduce__(self) -> tuple[type, tuple[Ints, Flags]]:
        return GainingLoopError, (self.actions, self.states)


def first_policy(model: Model, gamma: float) -> Ints:
    """Return actions for policy iteration to start from."""
    affordable = np.ones((model.n_states, model.n_actions), np.bool_)
    if model.reward_size > _HUGE_PENALTY:
        affordable = action_values(model, np.zeros(model.n_states), 0.0) > -_HUGE_PENALTY
    if gamma < 1:
        return np.asarray(affordable.argmax(axis=1))
    from evaluators.exact.undiscounted import ActionGraph

    return ActionGraph(model).finite_policy(affordable)


def policy_values(model: Model, actions: Ints, gamma: float) -> Solution:
    """Return the values of taking these actions, accurately enough to compare other actions by."""
    process = _process(model, actions, gamma)
    return certificate.solve(process, gamma, _aim(process, gamma, None), None, smallest_reward(model.reward))


def action_doubts(model: Model, earned: Solution, gamma: float) -> Floats:
    """Return how far each action's value must be doubted, when it is backed up from `policy_values`."""
    slack = _slack(earned, gamma, certificate.aim(None, earned.scale.largest * (1 - gamma)) * _AIM_SHARE)
    return _margins(_doubt(model, earned, slack), action_sizes(model, earned.values, gamma))


def search(model: Model, gamma: float, tolerance: float | None) -> tuple[Ints, Solution]:
    """Return the best actions that can be found, with their values.

    At gamma 1, every state must have a policy with a finite value.
    """
    actions = first_policy(model, gamma)
    smallest = smallest_reward(model.reward)
    seen = set[int]()
    start = None
    rough = math.inf if gamma < 1 else 0.0  # With sweeps to follow, early values can be rough.
    while True:
        process = _process(model, actions, gamma)
        rough = min(rough, largest(process.reward_sizes) or math.inf)
        aim = _aim(process, gamma, tolerance)
        earned = certificate.solve(process, gamma, max(rough, aim), start, smallest)

        before = hash(actions.tobytes())
        accurate = rough <= aim or earned.error_bound <= aim
        if accurate:
            seen.add(before)
        better, swept = _improved(model, gamma, actions, earned, _slack(earned, gamma, aim))
        after = hash(better.tobytes())
        if accurate and after in seen:  # Unchanged, or rounding has led back to an earlier policy.
            return actions, earned
        actions = better
        rough = 0.0 if after == before else min(rough / _SHARPENING, largest(swept - earned.values))
        start = swept if gamma < 1 else None  # At gamma 1 it would leave stale values on states that now rest.


def _aim(process: RewardProcess, gamma: float, tolerance: float | None) -> float:
    return certificate.aim(tolerance, largest(process.reward_sizes)) * _AIM_SHARE if gamma < 1 else 0.0


def _slack(earned: Solution, gamma: float, aim: float) -> float:
    """Return the gain that is not worth changing an action for.

    With discounting, small gains add up to at most 1 / (1 - gamma) times their size. Without it, a change
    must be certain, because a false one could lose the way out.
    """
    return aim * (1 - gamma) if gamma < 1 else 2 * earned.error_bound


def _doubt(model: Model, earned: Solution, slack: float) -> Doubt:
    scale = earned.scale
    unit_rounding = certificate.rounding(model.widest_row, 1.0, 0.0)
    return slack + unit_rounding * scale.largest, scale.smallest, scale.full_size, unit_rounding


def _process(model: Model, actions: Ints, gamma: float) -> RewardProcess:
    process = RewardProcess.of(model, one_hot(actions, model.n_actions))
    if gamma < 1:
        return process
    classes = process.chain.closed_classes(process.can_stop)
    if (paying := process.paying(classes)).any():  # A strict improvement closes a loop only if the loop gains.
        raise GainingLoopError(actions, paying)
    return process.stopped_at(classes >= 0)


def _improved(model: Model, gamma: float, actions: Ints, earned: Solution, slack: float) -> tuple[Ints, Floats]:
    """Return actions that are greedy wherever that gains more than the slack, and the values that they back up."""
    doubt = _doubt(model, earned, slack)
    actions = actions.copy()
    swept = earned.values.copy()
    for sweep in range(_SWEEPS):
        if not _improve(model.arrays, model.terminal, gamma, doubt, sweep % 2, swept, actions):
            break
    return actions, swept


@kernel
def _margins(doubt: Doubt, sizes: Floats) -> Floats:
    margins = np.empty(sizes.shape)
    for state in range(sizes.shape[0]):
        for action in range(sizes.shape[1]):
            margins[state, action] = _margin(doubt, sizes[state, action])
    return margins


@kernel
def _improve(
    outcomes: Outcomes,
    terminal: Flags,
    gamma: float,
    doubt: Doubt,
    backwards: int,
    values: Floats,
    actions: Ints,
) -> bool:
    """Make one greedy sweep in place. Return whether any action changed."""
    n_states = len(actions)
    n_actions = (len(outcomes[0]) - 1) // n_states
    least_margin = 2 * _margin(doubt, 0.0)
    changed = False
    for position in range(n_states):
        state = n_states - 1 - position if backwards else position
        if terminal[state]:
            continue
        first_pair = state * n_actions
        current = 0.0
        best = -np.inf
        best_action = 0
        for action in range(n_actions):
            value = action_value(outcomes, first_pair + action, values, gamma)
            current = value if action == actions[state] else current
            best_action = action if value > best else best_action
            best = max(best, value)
        if best > current + least_margin:  # Seldom, so only now are the two actions' own margins worked out.
            current_size = action_size(outcomes, first_pair + actions[state], values, gamma)
            best_size = action_size(outcomes, first_pair + best_action, values, gamma)
            if best > current + _margin(doubt, current_size) + _margin(doubt, best_size):
                actions[state] = best_action
                current = best
                changed = True
        values[state] = current
    return changed


@inline
def _margin(doubt: Doubt, size: float) -> float:
    """Return the doubt about one action's value. Each of the two in a comparison brings half the slack."""
    slack, smallest, full_size, unit_rounding = doubt
    return max(slack / full_size * min(max(size, smallest), full_size), unit_rounding * size) / 2
