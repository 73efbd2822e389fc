"""QuantEcon and Storm, set up to find a model's optimal values. Building their models is left out of the time."""

from functools import partial

import numpy as np
from scipy import sparse
lazy import stormpy
lazy from quantecon.markov import DiscreteDP
lazy from stormpy.environments import MinMaxMethod

MOST_ITERATIONS = 100_000
DENSE_STATES = 300  # Up to here QuantEcon also gets dense arrays, which save it SciPy's overhead.


def by_pair(model):
    """Return the transitions with a row for each state and action, and the `(S, A)` rewards."""
    transitions, rewards = model.to_arrays()
    rows = np.arange(rewards.size).reshape(model.n_actions, -1).T.ravel()
    matrix = sparse.vstack(transitions, format="csr")[rows]
    indices = (matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32))
    return sparse.csr_matrix((matrix.data, *indices), matrix.shape), rewards


def quantecon_problem(model, gamma):
    matrix, rewards = by_pair(model)
    return DiscreteDP(rewards.ravel(), matrix, gamma, *np.divmod(np.arange(rewards.size), model.n_actions))


def quantecon_methods(model, gamma, tolerance):
    """Return functions that give the values. QuantEcon has none for gamma 1."""
    if gamma == 1:
        return {}

    def solve(problem, method, **options):
        return problem.solve(method, epsilon=2 * tolerance, max_iter=MOST_ITERATIONS, **options).v

    problem = quantecon_problem(model, gamma)
    methods = {f"modified, k={k}": partial(solve, problem, "mpi", k=k) for k in (5, 20, 80)}
    if model.n_states <= DENSE_STATES:
        matrix, rewards = by_pair(model)
        dense = DiscreteDP(rewards, matrix.toarray().reshape(*rewards.shape, -1), gamma)
        methods["dense policy iteration"] = lambda: dense.solve("pi").v
        methods["dense modified"] = partial(solve, dense, "mpi")
    return methods


def storm_model(matrix, rewards):
    """The last state is labelled as the end."""
    size, n_actions = rewards.shape
    matrix.sort_indices()
    entries = matrix.tocoo()
    builder = stormpy.datastructures.SparseMatrixBuilder(
        rows=rewards.size, columns=size, entries=matrix.nnz, has_custom_row_grouping=True, row_groups=size
    )
    groups = list(range(0, rewards.size, n_actions))
    builder.add_next_values(entries.row.tolist(), entries.col.tolist(), entries.data.tolist(), groups)
    labels = stormpy.models.StateLabeling(size)
    for label, state in [("init", 0), ("end", size - 1)]:
        labels.add_label(label)
        labels.add_label_to_state(label, state)
    paid = {"": stormpy.models.SparseRewardModel(optional_state_action_reward_vector=rewards.ravel().tolist())}
    parts = stormpy.models.SparseModelComponents(builder.build(), labels, paid)
    return stormpy.models.SparseMdp(parts)


def storm_methods(model, gamma, tolerance):
    """Return functions that give the values, lazily. Storm is asked for a policy too, as the others give one."""
    matrix, rewards = by_pair(model)
    is_cost = gamma == 1 and rewards.max() <= 0  # Without a discount, Storm is at its best on positive rewards.
    sign = -1 if is_cost else 1
    built = storm_model(matrix, sign * rewards)
    formula = f"Rmax=? [Cdiscount={gamma}]" if gamma < 1 else f'R{"min" if is_cost else "max"}=? [F "end"]'
    question = stormpy.parse_properties(formula)[0]

    def solve(environment):
        result = stormpy.model_checking(built, question, extract_scheduler=True, environment=environment)
        return (sign * float(result.get_value(state)) for state in range(len(rewards)))

    def method(kind):
        environment = stormpy.Environment()
        settings = environment.solver().min_max()
        settings.method = kind
        settings.precision = stormpy.Rational(tolerance)
        settings.relative_termination_criterion = False
        settings.maximal_number_of_iterations = MOST_ITERATIONS
        return partial(solve, environment)

    # With a discount, Storm runs value iteration whatever it is asked for.
    kinds = ["VALUE_ITERATION", *["POLICY_ITERATION", "OPTIMISTIC_VALUE_ITERATION"] * (gamma == 1)]
    return {kind.lower().replace("_", " "): method(getattr(MinMaxMethod, kind)) for kind in kinds}
