"""The assumption of coverage, Section 5.5: the behaviour must sometimes take every action that the target takes."""

from contextlib import suppress

import numpy as np

from evaluators.models.problem import Problem
from evaluators.numerics.arrays import Flags
from evaluators.numerics.graph import reachable
from evaluators.sampling.budget import Budget
from evaluators.sampling.chunk import Chunk
from evaluators.sampling.source import Source

_NONE_LEFT = 0.999  # Logged actions whose probabilities add up to this leave no room for another.


def refuse_uncovered(source: Source, budget: Budget) -> None:
    """Raise if, in a state where the behaviour acts, it never takes an action that the target needs."""
    gaps = uncovered(source, budget)
    if gaps.any():
        state, action = np.argwhere(gaps)[0].tolist()
        who, remedy = "behaviour", "Use a behaviour that explores, such as an epsilon-greedy one"
        if source.log is not None:
            who, remedy = "log", "certainty_equivalence shows what can be said without them"
        raise ValueError(
            f"the target takes {source.spaces.action_name(action)} in state {source.spaces.state_name(state)}, and "
            f"the {who} never does ({gaps.sum():,} such pairs). {remedy}"
        )


def uncovered(source: Source, budget: Budget) -> Flags:
    """Return the `(S, A)` actions of the target that the behaviour never takes, in the states where it acts."""
    assert source.target is not None
    logged = source.logged(budget)
    if source.log and not source.log.has_actions:
        raise ValueError("the values of a different policy than the logged one need the actions, and this log has none")
    if source.behaviour is not None:
        gaps = (source.target > 0) & (source.behaviour == 0)
        if gaps.any():
            gaps &= _acting_states(source, logged)[:, None]
    else:
        assert logged is not None
        gaps = (source.target > 0) & _never_logged(source, logged)
    return np.asarray(gaps)


def _acting_states(source: Source, logged: Chunk | None) -> Flags:
    """Return the states in which the behaviour comes to act or, if there is no telling, all."""
    assert source.behaviour is not None
    if logged is not None:
        return np.bincount(logged.states, minlength=source.spaces.n_states) > 0
    with suppress(ValueError):
        model = source.required_model()
        chain = Problem(model, source.behaviour, 1.0).process.chain
        return reachable(chain.offsets, chain.targets, chain.weights > 0, model.starts > 0) & ~model.over
    return np.ones(source.spaces.n_states, np.bool_)


def _never_logged(source: Source, logged: Chunk) -> Flags:
    """Return the actions that a log lacks in the states that it visits, unless its probabilities say it was chance."""
    assert source.log is not None
    taken = np.zeros((source.spaces.n_states, source.spaces.n_actions))
    chances = source.log.probabilities
    taken[logged.states, logged.actions] = 1.0 if chances is None else chances[: logged.steps]
    return np.asarray((taken == 0) & (taken.sum(axis=1, keepdims=True) >= _NONE_LEFT))
