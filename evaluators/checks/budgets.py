"""What budget would turn an inconclusive check into a verdict. docs/statistics.md says how often it does."""

import math

import numpy as np

from evaluators.models.model import Model
from evaluators.numerics.arrays import Floats

MANY_STARTS = 100_000  # With more, tolerances take seconds, so they are skipped where they cannot lead to a pass:
FEWEST_VISITS = 5  # with fewer steps than this for each start.
# Random grids of 400 to 8,100 states pass with 10,000 to 30,000 visits to each, at any gamma. Larger ones need more.
_USUAL_VISITS = 50_000
_MARGIN = 4.0  # Tolerances are themselves estimates, and more data bring more states to judge.
_MOST_GROWTH = 100  # Tolerances that are further off than this say little about where they would be.


def is_too_thin(model: Model, steps: float) -> bool:
    """Whether a budget is spread over far too many start states for any of the statistics to be worth working out."""
    starts = _effective_starts(model)
    return starts >= MANY_STARTS and steps < FEWEST_VISITS * starts


def thin_growth(model: Model, steps: int) -> float:
    """Return the factor by which such a budget has to grow."""
    return _USUAL_VISITS * _effective_starts(model) / steps


def growth(needs: list[tuple[Floats, Floats, float]]) -> float:
    """Return the factor by which a budget has to grow, given that tolerances fall at least as its root.

    Each need is: the states' tolerances over what they have to be, the states' weights, and the share of the weight
    that has to get there.
    """
    worst = 1.0
    for excess, weights, share in needs:
        if weights.any():
            order = np.argsort(excess)
            enough = np.searchsorted(weights[order].cumsum(), share * weights.sum() * (1 - 1e-9))
            worst = max(worst, float(np.nan_to_num(excess[order[enough]], nan=_MOST_GROWTH, posinf=_MOST_GROWTH)))
    return min(_MARGIN * min(worst, _MOST_GROWTH) ** 2, _MOST_GROWTH)


def advice(steps: int, episodes: int | None, factor: float) -> str:
    """Say what budget to try, rounded up to one digit."""
    amount = factor * (steps if episodes is None else episodes)
    unit = 10 ** math.floor(math.log10(amount))
    budget = f"{math.ceil(amount / unit - 1e-9) * unit:,} {'steps' if episodes is None else 'episodes'}"
    return (
        f"The data are too few to say what would decide; try {budget}."
        if factor == _MOST_GROWTH
        else f"About {budget} should decide."
    )


def _effective_starts(model: Model) -> float:
    """Return the number of start states, if all were equally likely, at which two starts would agree as often."""
    return 1 / float(np.square(model.starts).sum())
