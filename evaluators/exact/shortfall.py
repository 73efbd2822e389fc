"""Bound how far V* can lie above the values of a policy that no longer improves."""

import dataclasses
import math

import numpy as np

from evaluators.exact import certificate
from evaluators.exact.backup import action_sizes, action_values
from evaluators.exact.ceiling import ceiling
from evaluators.exact.improvement import search
from evaluators.models.model import Model
from evaluators.numerics.arrays import Flags, Floats, Ints, largest

_NEARLY_UNDISCOUNTED = 1 - 1e-6  # From here on, episodes may well end long before the discount does.
_FIRST_GAP = 1e3  # Times the gain of a step: a first guess at the bound, which is doubled until it holds.


def shortfall(model: Model, gamma: float, values: Floats, q: Floats, sizes: Floats, enough: float) -> float:
    """Return the bound: the best gain of a step, times the steps that can gain.

    `q` and `sizes` are the action values and their sizes. A bound above `enough` is worth more work.
    """
    advantage = _highest_advantage(model, values, q, sizes)
    gain = max(float(advantage.max()), 0.0)
    discounted = gain / (1 - gamma) if gamma < 1 else math.inf
    if gamma < _NEARLY_UNDISCOUNTED or (gamma < 1 and not model.terminated.any()):
        return discounted
    bound = min(discounted, _over_tied_steps(model, gamma, values, advantage, gain))
    if gamma == 1 and bound > enough:
        bound = min(bound, largest(ceiling(model, values) - values))
    return bound


def _highest_advantage(model: Model, values: Floats, q: Floats, sizes: Floats) -> Floats:
    """Return Q - V plus its rounding. Each action has its own, so a huge penalty blurs no other."""
    unit_rounding = certificate.rounding(model.widest_row, 1.0, 0.0)
    advantage = unit_rounding * sizes
    advantage += q
    advantage -= (values - unit_rounding * np.abs(values))[:, None]
    return advantage


def _over_tied_steps(model: Model, gamma: float, values: Floats, advantage: Floats, gain: float) -> float:
    """Count only the steps that some policy can spend on nearly tied actions.

    Steps within a loop of them are free, since a loop gains no more than the spread of its values.
    """
    from evaluators.exact.undiscounted import ActionGraph

    graph = ActionGraph(model)
    gap = _FIRST_GAP * gain
    while True:
        tied = advantage >= -gap
        looping, _ = graph.end_components(tied)
        if gamma < 1 and looping.any():
            return math.inf
        unpaid_loops, labels = graph.end_components(looping & ~graph.pays)
        step_gain = gain + _loop_spread(values, unpaid_loops, labels)
        bound = step_gain * _longest_stay(model, tied, looping) if step_gain else 0.0
        if bound <= gap or not math.isfinite(bound):  # Then no other action can make up for what it loses.
            return bound
        gap = 2 * bound


def _longest_stay(model: Model, tied: Flags, free: Flags) -> float:
    """Bound the expected number of tied actions that any policy can take in a row, not counting the free ones."""
    pairs = model.outcome_pairs()
    counted = (tied & ~free).ravel()[pairs]
    # A model that pays 1 for each counted step and ends at any untied action: its V* is the longest stay.
    timer = dataclasses.replace(
        model, reward=counted.astype(np.float64), terminated=model.terminated | ~tied.ravel()[pairs]
    )
    vars(timer)["terminal"] = model.terminal
    steps = search(timer, 1.0, None)[1].values
    # The search stops short where stays are too long for float64. What it left undone shows in the advantages.
    q = action_values(timer, steps, 1.0)
    sizes = action_sizes(timer, steps, 1.0)
    margin = 1 - float(_highest_advantage(timer, steps, q, sizes).max())
    return largest(steps) / margin + 1 if margin > 0 else math.inf


def _loop_spread(values: Floats, looping: Flags, labels: Ints) -> float:
    """Return the largest difference between two values in one loop."""
    members = looping.any(axis=1)
    highest = np.full(len(values), -np.inf)
    np.maximum.at(highest, labels[members], values[members])
    return largest(highest[labels[members]] - values[members])
