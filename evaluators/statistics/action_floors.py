"""The Cramer-Rao floor of a policy's Q.

It is that of `floors` for the process whose states are the pairs (s, a). The policy is known, so the choice of the next
action adds no noise: a pair's is the variance of R + gamma * V(S').
"""

import numpy as np
lazy from scipy import sparse

from evaluators.exact.evaluation import Evaluation
from evaluators.numerics.arrays import Floats
from evaluators.numerics.chain import Chain
from evaluators.numerics.linear import LinearSystem
from evaluators.numerics.propagation import Propagation
from evaluators.statistics.td_errors import action_variances


def q_floor(exact: Evaluation, tries: Floats) -> Floats:
    """Return each pair's floor, as an RMS error, if it is tried this often; NaN where it never is."""
    model = exact.model
    size = exact.policy.size
    pairs = model.outcome_pairs()
    goes_on = ~model.terminated & ~exact.problem.stopped[model.next_state]
    is_tried = tries.ravel() > 0
    noise = np.divide(action_variances(exact).ravel(), tries.ravel(), out=np.zeros(size), where=is_tried)

    to_state = sparse.csr_array((model.probability * goes_on, (pairs, model.next_state)), (size, model.n_states))
    every_pair = np.arange(size)
    to_pair = sparse.csr_array((exact.policy.ravel(), (every_pair // model.n_actions, every_pair)))
    system = LinearSystem(Chain.of_matrix(to_state @ to_pair), exact.gamma)
    floor = np.sqrt(Propagation(system).variances(noise)[0])
    return np.where(is_tried, floor, np.nan).reshape(tries.shape)
