"""How fast are exact and optimal values, beside other solvers, at an equal certified error of 1e-6?

Each side starts from the model in its own format. The time includes averaging over the policy, any
preconditioner, the solve, and the residual that certifies it. A peer that misses the bound does not count.
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
import scipy.linalg
from scipy import sparse
from scipy.sparse import linalg

import evaluators as ev

from timing import columns, header, large_model, race, row

TOLERANCE = 1e-6


class Missed(Exception):
    """A peer did not reach the tolerance."""


def krylov(method, matrix, rewards, target, **options):
    """Stop on the largest residual, as we do. SciPy's own test, on the 2-norm, would make it work longer."""
    solution, guess = None, target * np.sqrt(len(rewards)) / 8
    for _ in range(6):
        solution, status = method(matrix, rewards, x0=solution, rtol=0, atol=guess, **options)
        residual = np.abs(rewards - matrix @ solution).max()
        if residual <= target or status > 0:
            break
        guess = np.linalg.norm(rewards - matrix @ solution) * target / residual / 2
    return solution


def multigrid(matrix, rewards, target):
    import pyamg

    hierarchy = pyamg.ruge_stuben_solver(sparse.csr_matrix(matrix))
    return krylov(linalg.bicgstab, matrix, rewards, target, M=hierarchy.aspreconditioner(), maxiter=100)


def direct(matrix, rewards, _):
    return linalg.spsolve(matrix, rewards) if sparse.issparse(matrix) else scipy.linalg.solve(matrix, rewards)


BICGSTAB = partial(krylov, linalg.bicgstab, maxiter=3000)
ITERATIVE = {
    "BiCGSTAB": partial(krylov, linalg.bicgstab, maxiter=400),
    "GMRES": partial(krylov, linalg.gmres, maxiter=20),
}


def peer(solve, transitions, rewards, gamma):
    if sparse.issparse(transitions[0]):
        matrix = sparse.eye_array(len(rewards), format="csr") - gamma / len(transitions) * sum(
            transitions[1:], transitions[0]
        )
    else:
        matrix = np.eye(len(rewards)) - gamma * transitions.mean(axis=0)
    mean, target = rewards.mean(axis=1), TOLERANCE * (1 - gamma)
    values = solve(matrix, mean, target)
    if not np.abs(mean - matrix @ values).max() <= target:
        raise Missed
    return values


def contest(name, model, arrays, gamma, solvers, repeats=3):
    ours = partial(ev.dynamic_programming, model, gamma=gamma, tolerance=TOLERANCE)
    contenders = {"ours": ours}
    for label, solve in solvers.items():
        run = partial(peer, solve, *arrays, gamma)
        try:
            with warnings.catch_warnings(action="ignore"):
                assert np.abs(run() - ours().values).max() <= 2 * TOLERANCE
            contenders[label] = run
        except Missed:
            pass
    report(name, gamma, race(contenders, repeats)[0])


def report(name, gamma, best):
    ours = best.pop("ours")
    peers = ", ".join(f"{label} {seconds:.3g}" for label, seconds in best.items())
    row(name, gamma, peers, f"{ours:.3g}", f"{min(best.values()) / ours:.1f}x")


def with_int32(matrix):
    return sparse.csr_array(
        (matrix.data, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)), matrix.shape
    )


def grids():
    model = large_model(1000)
    transitions, rewards = model.to_arrays()
    arrays = (list(map(with_int32, transitions)), rewards)
    for gamma in (0.9, 0.99, 0.999):
        contest("Grid, 1000x1000", model, arrays, gamma, {"BiCGSTAB": BICGSTAB, "PyAMG": multigrid}, repeats=2)


def families(size=200_000):
    rng = np.random.default_rng(0)

    def moves(targets, shuffled=False):
        """One action, which goes to each of a row of targets with equal probability."""
        order = rng.permutation(size) if shuffled else np.arange(size)
        rows, weights = np.repeat(order, targets.shape[1]), np.full(targets.size, 1 / targets.shape[1])
        return with_int32(sparse.csr_array((weights, (rows, order[targets.ravel()])), shape=(size, size)))

    states, both = np.arange(size)[:, None], {"direct": direct, **ITERATIVE}
    cases = [
        # A direct solver fills a random matrix in, and does not finish.
        ("Random, 2 x 5 successors", [moves(rng.integers(size, size=(size, 5))) for _ in range(2)], ITERATIVE),
        ("Random, 2 successors", [moves(rng.integers(size, size=(size, 2)))], ITERATIVE),
        ("One-way chain", [moves(np.minimum(states + 1, size - 1))], both),
        ("One-way chain, 3 strides, shuffled", [moves(np.minimum(states + np.array([1, 2, 3]), size - 1), True)], both),
        ("Cycle", [moves((states + 1) % size)], both),
        ("Cycle, shuffled", [moves((states + 1) % size, True)], both),
        *((f"Dense, {n} states", rng.dirichlet(np.ones(n), (4, n)), both) for n in (20, 100, 500)),
    ]
    for name, transitions, solvers in cases:
        rewards = rng.normal(size=(transitions[0].shape[0], len(transitions)))
        model = ev.Model.from_arrays(transitions, rewards)
        for gamma in (0.9, 0.999):
            contest(name, model, (transitions, rewards), gamma, solvers, 2 if len(rewards) == size else 100)


def control(gamma=0.99):
    import mdpsolver
    from quantecon.markov import DiscreteDP

    for name, slip in [("Optimal, 300x300", 0.0), ("Optimal, 300x300, slip 0.1", 0.1)]:
        model = large_model(300, slip=slip)
        (transitions, rewards), (n_states, n_actions) = model.to_arrays(), (model.n_states, model.n_actions)
        by_state = sparse.vstack(transitions, format="csr")[np.arange(rewards.size).reshape(n_actions, -1).T.ravel()]
        pairs = np.divmod(np.arange(rewards.size), n_actions)
        rows = by_state.tolil()
        lists = [part.reshape(n_states, n_actions).tolist() for part in (rows.data, rows.rows)]

        def quantecon(matrix=by_state, rewards=rewards, pairs=pairs):
            problem = DiscreteDP(rewards.ravel(), matrix, gamma, *pairs)
            return problem.solve("modified_policy_iteration", epsilon=2 * TOLERANCE, max_iter=10_000).v

        def mdp(lists=lists, rewards=rewards.tolist()):  # noqa: B008
            problem = mdpsolver.model()
            problem.mdp(discount=gamma, rewards=rewards, tranMatProbs=lists[0], tranMatColumns=lists[1])
            problem.solve(tolerance=TOLERANCE)
            return problem.getValueVector()

        ours = partial(ev.optimal, model, gamma=gamma, tolerance=TOLERANCE)
        assert np.abs(quantecon() - ours().values).max() <= 2 * TOLERANCE
        report(name, gamma, race({"ours": ours, "QuantEcon": quantecon, "mdpsolver": mdp}, repeats=2)[0])


if __name__ == "__main__":
    header("pyamg", "quantecon", "mdpsolver")
    start = time.perf_counter()
    ev.optimal(large_model(20), gamma=0.9)
    print(f"Loading or compiling our kernels, once in a process: {time.perf_counter() - start:.1f} s")
    columns("Model", "Gamma", "Peers, s", "Ours, s", "Ratio to the best")
    for part in sys.argv[1:] or ["grids", "families", "control"]:
        {"grids": grids, "families": families, "control": control}[part]()
