"""Split a policy's regret among the states where it is lost.

V*(start) - V(start) is the sum over states of eta(s) * gap(s). Here eta counts the policy's discounted visits, and
the gap is V*(s) less the mean of Q*(s, a) over the policy's actions: what one visit gives away.
"""

import numpy as np

from evaluators.exact.control import Optimum
from evaluators.exact.evaluation import Evaluation
from evaluators.exact.occupancy import class_totals, reached_classes, visits, visits_until_closed
from evaluators.numerics.arrays import Floats


def action_gaps(exact: Evaluation, best: Optimum) -> Floats:
    """Return each action's part in its state's gap: its probability, times how far Q* falls short of V*."""
    is_mistake = (exact.policy > 0) & ~best.best_actions & np.isfinite(best.values)[:, None]
    shortfalls = np.subtract(best.values[:, None], best.q, out=np.zeros(best.q.shape), where=is_mistake)
    return exact.policy * shortfalls


def state_costs(exact: Evaluation, best: Optimum) -> Floats:
    """Return each state's part of the regret."""
    chain = exact.problem.process.chain
    starts = exact.model.starts
    gaps = action_gaps(exact, best).sum(axis=1)
    if exact.gamma < 1:
        return weighted(gaps, visits(chain, starts, exact.gamma)) if gaps.any() else gaps
    # Undiscounted, a policy can also lose by going round for ever, even on actions that each tie with the best.
    # So whatever is still to be had on entering a closed class is charged to the states that keep the agent in it.
    classes = reached_classes(exact.problem)
    closed = classes >= 0
    counts = visits_until_closed(chain, starts, classes)
    forgone = np.subtract(best.values, exact.values, out=np.zeros(len(gaps)), where=closed & np.isfinite(best.values))
    losses = class_totals(weighted(forgone, counts), classes)
    departs = exact.policy[np.arange(len(gaps)), exact.spaces.actions.indices(best.policy, "actions")] < 1
    blamed = closed & np.where(class_totals(gaps, classes) > 0, gaps > 0, departs)
    sharers = class_totals(blamed.astype(np.float64), classes)
    shares = np.divide(losses, sharers, out=np.zeros(len(gaps)), where=blamed)
    return np.where(closed, shares, weighted(gaps, counts))


def weighted(amounts: Floats, weights: Floats) -> Floats:
    """Multiply, where no weight gives 0 even of an infinite amount."""
    return np.where(weights > 0, amounts, 0.0) * weights
