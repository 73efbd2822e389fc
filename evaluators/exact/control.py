"""Optimal values, by policy iteration with in-place sweeps between the exact evaluations.

An action changes only for one that is better by more than the noise. So ties cannot cycle, and at gamma 1
a policy that reaches its exit is never traded for a loop that merely looks as good.
"""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from evaluators import arguments, display
from evaluators.arrays import Flags, Floats, Ints, frozen, largest
from evaluators.compiled import kernel
from evaluators.exact import certificate
from evaluators.exact.backup import action_value, action_values
from evaluators.exact.certificate import Solution
from evaluators.models.model import Model, as_model
from evaluators.models.policy import one_hot
from evaluators.models.process import NoFiniteValueError, RewardProcess
from evaluators.models.readers import Outcomes
from evaluators.models.spaces import Spaces

_SWEEPS = 16  # Between evaluations. They cost about as much as one, and carry news across a whole grid.


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Optimum(display.Printable):
    """V* and Q*, within `error_bound`.

    `policy` is one optimal action for each state, and earns `values`. `best_actions` marks, in an `(S, A)`
    array, every action that the bound cannot tell from the best.
    """

    values: Floats
    q: Floats
    policy: Ints
    best_actions: Flags
    error_bound: float
    gamma: float
    model: Model

    @property
    def spaces(self) -> Spaces:
        """The states and actions that the values belong to."""
        return self.model.spaces

    @property
    def start_value(self) -> float:
        """The value averaged over the start distribution."""
        return float((self.model.starts * self.values).sum())

    def __str__(self) -> str:
        shown = self.best_actions * ~self.model.over[:, None]
        return (
            f"Optimal values at gamma {self.gamma:.12g} (error at most {self.error_bound:.1e})\n"
            f"{display.value_grid(self.values, self.spaces)}\n\n"
            f"Best actions\n{display.action_grid(shown, self.spaces)}"
        )


def optimal(source: Any, *, gamma: float, tolerance: float | None = None) -> Optimum:
    """Find the optimal values and a policy that earns them. Arguments are as for `dynamic_programming`."""
    gamma, model = arguments.fraction(gamma, "gamma"), as_model(source)
    actions, earned = _search(model, gamma, certificate.aim(tolerance, model.reward_size))
    q = action_values(model, earned.values, gamma)
    bound = max(earned.error_bound, _shortfall(model, gamma, earned, q))
    certificate.accept(Solution(earned.values, bound), tolerance, model.reward_size)
    best = q >= q.max(axis=1, keepdims=True) - 2 * (bound + _noise(model, earned.values))
    policy = actions + model.spaces.first_action
    return Optimum(frozen(earned.values), frozen(q), frozen(policy), frozen(best), bound, gamma, model)


def first_policy(model: Model, gamma: float) -> Ints:
    """Return actions for policy iteration to start from."""
    if gamma < 1:
        return np.zeros(model.n_states, np.int64)
    from evaluators.exact.undiscounted import ActionGraph

    return ActionGraph(model).finite_policy()


def improvements(model: Model, gamma: float, aim: float, sweeps: int) -> Iterator[tuple[Ints, Solution]]:
    """Yield ever better actions with their values, until none improves. No sweeps is the textbook's way."""
    actions, start, seen = first_policy(model, gamma), None, set[int]()
    # With sweeps to follow, early policies need only rough values.
    rough = model.reward_size if sweeps and gamma < 1 else 0.0
    while True:
        process = RewardProcess.of(model, one_hot(actions, model.n_actions))
        try:
            process = process.solvable(model, gamma)
        except NoFiniteValueError:  # A strict improvement closes a loop only if the loop gains.
            raise NoFiniteValueError(
                "no finite optimal value at gamma 1: some policy can collect rewards for ever. Use gamma < 1"
            ) from None
        earned = certificate.solve(process, gamma, max(rough, aim / 4) if gamma < 1 else 0.0, start)
        yield actions, earned
        # With discounting, small gains add up to at most 1 / (1 - gamma) times their size. Without it,
        # a change must be certain, because a false one could lose the way out.
        slack = aim * (1 - gamma) / 4 if gamma < 1 else 2 * earned.error_bound
        margin = slack + _noise(model, earned.values)
        before, accurate = hash(actions.tobytes()), rough <= aim / 4 or earned.error_bound <= aim / 4
        seen |= {before} if accurate else set()
        actions, start = actions.copy(), earned.values.copy()
        for sweep in range(sweeps or 1):
            read = start if sweeps else earned.values
            if not _improve(model.arrays, model.terminal, gamma, margin, sweep % 2, read, start, actions):
                break
        if accurate and hash(actions.tobytes()) in seen:  # Unchanged, or rounding has led back to an earlier policy.
            return
        rough = 0.0 if hash(actions.tobytes()) == before else min(rough / 4, largest(start - earned.values))
        if gamma == 1:
            start = None  # A warm start would leave stale values on states that now rest.


def _search(model: Model, gamma: float, aim: float) -> tuple[Ints, Solution]:
    for found in improvements(model, gamma, aim, _SWEEPS):
        last = found
    return last


def _noise(model: Model, values: Floats) -> float:
    return certificate.rounding(model.widest_row, model.reward_size, largest(values))


def _shortfall(model: Model, gamma: float, earned: Solution, q: Floats) -> float:
    """Bound how far V* can lie above the values: the best gain of a step, times the steps that can gain."""
    advantage = q - earned.values[:, None]
    gain = max(float(advantage.max()), 0.0) + _noise(model, earned.values)
    if gamma < 1 - 1e-6 or (gamma < 1 and not model.terminated.any()):
        return gain / (1 - gamma)
    from evaluators.exact.undiscounted import ActionGraph

    # Find the longest that any policy can go on using nearly tied actions. Steps within a loop of them
    # are free, since a loop gains no more than the spread of its values.
    graph, gap = ActionGraph(model), 1e3 * gain
    while True:
        tied = advantage >= -gap
        looping, _ = graph.end_components(tied)
        if gamma < 1 and looping.any():
            return gain / (1 - gamma)
        pairs = model.outcome_pairs()
        counted = (tied & ~looping).ravel()[pairs]
        timer = dataclasses.replace(
            model, reward=counted.astype(np.float64), terminated=model.terminated | ~tied.ravel()[pairs]
        )
        vars(timer)["terminal"] = model.terminal
        steps = _search(timer, 1.0, 0.0)[1]
        longest = 1.01 * (largest(steps.values) + steps.error_bound) + 1
        bound = (gain + _loop_spread(earned.values, *graph.end_components(looping & ~graph.pays))) * longest
        if bound <= gap or not np.isfinite(bound):  # Then no other action can make up for what it loses.
            return bound if gamma == 1 else min(bound, gain / (1 - gamma))
        gap = 2 * bound


def _loop_spread(values: Floats, looping: Flags, labels: Ints) -> float:
    members, highest = looping.any(axis=1), np.full(len(values), -np.inf)
    np.maximum.at(highest, labels[members], values[members])
    return largest(highest[labels[members]] - values[members])


@kernel
def _improve(
    outcomes: Outcomes,
    terminal: Flags,
    gamma: float,
    margin: float,
    backwards: int,
    values: Floats,
    result: Floats,
    actions: Ints,
) -> bool:
    """Make one greedy sweep, in place if `result` is `values`. Return whether any action changed."""
    n_states, changed = len(actions), False
    n_actions = (len(outcomes[0]) - 1) // n_states
    for position in range(n_states):
        state = n_states - 1 - position if backwards else position
        if terminal[state]:
            continue
        current, best, best_action = 0.0, -np.inf, 0
        for action in range(n_actions):
            value = action_value(outcomes, state * n_actions + action, values, gamma)
            current = value if action == actions[state] else current
            best_action = action if value > best else best_action
            best = max(best, value)
        if best > current + margin:
            actions[state], current, changed = best_action, best, True
        result[state] = current
    return changed
