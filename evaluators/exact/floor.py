"""The Cramer-Rao floor: the least error that an unbiased estimator can have on a budget of steps.

With N = (I - gamma P)^-1, d the variance of the TD error in each state and n its visits, the covariance
of the best estimate is N diag(d / n) N'.
"""

from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from evaluators import arguments
from evaluators.arrays import Flags, Floats, largest
from evaluators.exact.evaluation import Evaluation, dynamic_programming
from evaluators.exact.linear import LinearSystem, dense_matrix
from evaluators.models.model import Model
from evaluators.models.policy import Policy
from evaluators.models.process import Chain, RewardProcess

EXACT_STATES = 1500
PROBES = 16


def cramer_rao_floor(source: Any, policy: Policy = None, *, gamma: float, steps: int) -> Floats:
    """Return each state's least RMS error after `steps` steps of the policy; NaN where it never goes."""
    steps = arguments.count(steps, "steps")
    return floor_and_visits(dynamic_programming(source, policy, gamma=gamma), steps)[0]


def floor_and_visits(exact: Evaluation, steps: int) -> tuple[Floats, Floats]:
    """Return the floor and the expected number of visits, for each state."""
    model, variance = exact.model, td_error_variance(exact)
    process = RewardProcess.of(model, exact.policy)
    visits = steps * visit_shares(model, process.chain, steps)
    seen = visits > 1e-9
    noise = np.where(seen, variance / np.where(seen, visits, 1), 0.0)
    system = LinearSystem(process.solvable(model, exact.gamma).chain, exact.gamma)
    return np.where(seen, np.sqrt(propagated(system, [noise])[0]), np.nan), visits


def td_error_variance(exact: Evaluation) -> Floats:
    """Return the variance of one step's TD error in each state."""
    model, pairs = exact.model, exact.model.outcome_pairs()
    states, following = pairs // model.n_actions, exact.values[model.next_state] * ~model.terminated
    errors = model.reward + exact.gamma * following - exact.values[states]
    variance = np.bincount(states, exact.policy.ravel()[pairs] * model.probability * errors**2)
    return np.where(model.terminal, 0.0, variance)


def feels_noise(chain: Chain, gamma: float, td_errors: Floats, scale: float) -> Flags:
    """Return the states whose returns can vary: those that lead to a TD error that is more than rounding."""
    noisy = td_errors > 1e-9 * scale
    return noisy if gamma == 0 or noisy.all() else chain.leads_to(noisy)


def visit_shares(model: Model, chain: Chain, steps: int) -> Floats:
    """Return the expected share of steps spent in each state, restarts included."""
    backward, length = Chain.of_matrix(chain.matrix().T), min(model.time_limit or steps, steps)
    if length <= 1000 or (model.time_limit and length <= 20_000 and length * len(chain.targets) < 1e9):
        visits = np.zeros(len(chain))
        for _ in range(length):
            visits = backward.backup(model.starts.copy(), 1.0, visits)
    else:  # A cut at a random time with the same mean is one linear solve, and differs little.
        visits, _ = LinearSystem(backward, 1 - 1 / length).solve(model.starts.copy(), 1e-9 / len(chain))
    visits = np.maximum(visits, 0.0)
    return visits / float(visits.sum())


def propagated(system: LinearSystem, variances: list[Floats]) -> list[Floats]:
    """Return the diagonal of N diag(v) N' for each v: how independent noise in each state adds up.

    Past `EXACT_STATES`, it is the mean square of `PROBES` Gaussian draws, each pushed through N.
    """
    size = len(system.chain)
    if size <= EXACT_STATES:
        return list(_propagated_exactly(system, np.array(variances)))
    rng, results = np.random.default_rng(0), []
    for variance in variances:
        total, deviation = np.zeros(size), np.sqrt(variance)
        accuracy = 1e-2 * float(np.median(deviation[deviation > 0])) if largest(deviation) else 0.0
        for _ in range(PROBES):
            total += system.solve(deviation * rng.standard_normal(size), accuracy)[0] ** 2
        results.append(total / PROBES)
    return results


def _propagated_exactly(system: LinearSystem, variances: Floats) -> Floats:
    """Invert each island of states alone: the cost is cubic, and Taxi has one island for each destination."""
    matrix = dense_matrix(system.chain, system.gamma)
    results = variances / matrix.diagonal() ** 2  # Right for a state that is on no island.
    with _thread_pools().limit(limits=1):  # LAPACK's rounding depends on the number of threads.
        for states in system.chain.islands() if len(matrix) > 100 else [np.arange(len(matrix))]:
            results[:, states] = variances[:, states] @ np.linalg.inv(matrix[states][:, states]).T ** 2
    return results


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()
