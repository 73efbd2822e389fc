"""The Cramer-Rao floor: the least error of an unbiased estimator that sees only states and rewards.

One that also uses the actions and the policy can do better, down to no error at all in a deterministic world.

With N = (I - gamma P)^-1, d the variance of the TD error in each state and n its visits, the covariance
of the best such estimate is N diag(d / n) N'.
"""

import numpy as np

from evaluators import arguments
from evaluators.exact.evaluation import Evaluation, dynamic_programming
from evaluators.models.model import Model, World
from evaluators.models.policy import Policy
from evaluators.numerics.arrays import Floats
from evaluators.numerics.chain import Chain
from evaluators.numerics.linear import LinearSystem
from evaluators.numerics.propagation import Propagation
from evaluators.statistics.td_errors import TDErrors

_UNVISITED = 1e-9  # Fewer expected visits are rounding error.
_VISITS_TOLERANCE = 1e-9  # For the linear solve, shared among the states.
# These separate the episodes that are cheap to follow step by step from those that are not.
_SHORT_EPISODE = 1000
_LONGEST_TIME_LIMIT = 20_000
_MAX_WORK = 1e9  # Steps times transitions.


def cramer_rao_floor(source: World, policy: Policy = None, *, gamma: float, steps: int) -> Floats:
    """Return each state's floor, as an RMS error, after `steps` steps of the policy; NaN where it never goes."""
    steps = arguments.count(steps, "steps")
    return floor_and_visits(dynamic_programming(source, policy, gamma=gamma), steps)[0]


def floor_and_visits(exact: Evaluation, steps: int) -> tuple[Floats, Floats]:
    """Return the floor and the expected number of visits, for each state."""
    model = exact.model
    variance = TDErrors.of_model(exact).variance
    visits = steps * visit_shares(model, exact.problem.process.chain, steps)
    seen = visits > _UNVISITED
    noise = np.where(seen, variance / np.where(seen, visits, 1), 0.0)
    system = LinearSystem(exact.problem.solvable.chain, exact.gamma)
    value_variance = Propagation(system).variances(noise)[0]
    return np.where(seen, np.sqrt(value_variance), np.nan), visits


def visit_shares(model: Model, chain: Chain, steps: int) -> Floats:
    """Return the expected share of steps spent in each state, restarts included."""
    backward = Chain.of_matrix(chain.matrix().T)
    length = min(model.time_limit or steps, steps)
    affordable = length <= _LONGEST_TIME_LIMIT and length * len(chain.targets) < _MAX_WORK
    if length <= _SHORT_EPISODE or (model.time_limit and affordable):
        visits = np.zeros(len(chain))
        for _ in range(length):
            visits = backward.backup(model.starts.copy(), 1.0, visits)
    else:  # A cut at a random time with the same mean is one linear solve, and differs little.
        visits, _ = LinearSystem(backward, 1 - 1 / length).solve(model.starts.copy(), _VISITS_TOLERANCE / len(chain))
    visits = np.maximum(visits, 0.0)
    return visits / float(visits.sum())
