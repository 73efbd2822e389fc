"""How fast are exact and optimal values, beside other solvers, at an equal certified error of 1e-6?

Each side starts from the model in its own format. The time includes averaging over the policy, any
preconditioner, the solve, and the residual that certifies it. A peer that misses the bound does not count.

Usage: python benchmarks/solvers.py [control] [grids] [families]

`control` is optimal values beside QuantEcon and Storm, in under four minutes. The others are policy evaluation.
"""

import sys
import time
import warnings
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import scipy.linalg
from optimal_peers import quantecon_methods, quantecon_problem, storm_methods
from scipy import sparse
from scipy.sparse import linalg
lazy import pyamg

import evaluators as ev
from gridworld_env import Layout

from timing import columns, header, installed, large_model, race, row

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import zoo

TOLERANCE = 1e-6
SEED = 400  # No constant of the solvers was chosen on it.
EVALUATION_COLUMNS = ("Model", "Gamma", "Peers, s", "Ours, s", "Ratio to the best")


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


def rounded(number):
    return np.format_float_positional(number, 3, fractional=False, trim="-")


def report(name, gamma, best):
    ours = best.pop("ours")
    peers = ", ".join(f"{label} {rounded(seconds)}" for label, seconds in best.items())
    row(name, gamma, peers, rounded(ours), f"{min(best.values()) / ours:.2f}x" if best else "no peer")


def with_int32(matrix):
    return sparse.csr_array(
        (matrix.data, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)), matrix.shape
    )


def grids():
    columns(*EVALUATION_COLUMNS)
    model = large_model(1000)
    transitions, rewards = model.to_arrays()
    arrays = (list(map(with_int32, transitions)), rewards)
    solvers = {"BiCGSTAB": BICGSTAB} | ({"PyAMG": multigrid} if installed("pyamg") else {})
    for gamma in (0.9, 0.99, 0.999):
        contest("Grid, 1000x1000", model, arrays, gamma, solvers, repeats=2)


def families(size=200_000):
    columns(*EVALUATION_COLUMNS)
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


def random_model(size, n_actions, successors):
    rng = np.random.default_rng(SEED)
    rows = np.arange(size).repeat(successors)
    transitions = [
        sparse.csr_array(
            (rng.dirichlet(np.ones(successors), size).ravel(), (rows, rng.integers(size, size=len(rows)))), (size, size)
        )
        for _ in range(n_actions)
    ]
    return ev.Model.from_arrays(transitions, rng.normal(size=(size, n_actions)))


def one_exit(side, walls=(), slip=0.1):
    corner = (side - 1, side - 1)
    return zoo._grid(Layout((side, side), walls=walls, exits={corner: -1}, step_reward=-1, slip=slip), None)


def fastest_method(methods, truth):
    """Return the name and function of a peer's quickest method that is as accurate as ours, if it has one."""
    seconds = {}
    for name, solve in methods.items():
        repeats = 5 if len(truth) < 10_000 else 1
        for _ in range(repeats):
            start = time.perf_counter()
            values = solve()
            seconds[name] = min(seconds.get(name, np.inf), time.perf_counter() - start)
        if not np.abs(np.fromiter(values, float, len(truth)) - truth).max() <= 2 * TOLERANCE:
            del seconds[name]
    return {name: methods[name] for name in sorted(seconds, key=seconds.get)[:1]}


def optimal_contest(name, model, gamma, repeats=3):
    ours = partial(ev.optimal, model, gamma=gamma, tolerance=TOLERANCE)
    truth = ours().values
    contenders = {"ours": ours}
    for peer, library, methods in [("QuantEcon", "quantecon", quantecon_methods), ("Storm", "stormpy", storm_methods)]:
        offered = methods(model, gamma, TOLERANCE) if installed(library) else {}
        for method, solve in fastest_method(offered, truth).items():
            contenders[f"{peer} ({method})"] = solve
    best = {label: 1000 * seconds for label, seconds in race(contenders, repeats)[0].items()}
    report(f"{name} ({model.n_states:,})", gamma, best)


def control():
    titles = ("Optimal values (states)", "Gamma", "Peers, ms", "Ours, ms", "Ratio to the best")
    columns(*titles)
    for family in zoo.FAMILIES:
        task = zoo.task(family, SEED)
        optimal_contest(family + "*" * (family in zoo.HELD_OUT), task.model, float(task.gamma), repeats=30)
    columns(*titles)
    optimal_contest("Random, 4 actions, 5 successors", random_model(100_000, 4, 5), 0.99)
    optimal_contest("Random, 6 actions, 8 successors", random_model(30_000, 6, 8), 0.9)
    optimal_contest("Random, 2 actions, 3 successors", random_model(200_000, 2, 3), 0.95)
    optimal_contest("Random, 20 actions, 4 successors", random_model(3000, 20, 4), 0.999)
    optimal_contest("Grid", large_model(300), 0.99)
    optimal_contest("Grid, slip 0.1", large_model(300, slip=0.1), 0.99)
    optimal_contest("Grid, slip 0.2", large_model(400, SEED, slip=0.2), 0.995)
    optimal_contest("Grid, slip 0.3", large_model(100, SEED, slip=0.3), 0.95)
    optimal_contest("One exit, slip 0.1", one_exit(300), 0.99)
    undiscounted()
    if installed("quantecon"):
        textbook_sweeps()


def undiscounted():
    columns("Slip 0.1 and one exit", "Gamma 0.999, s", "Gamma 1, s", "Times as long")
    models = {
        "No walls, 300x300": one_exit(300),
        "Maze, 301x301": one_exit(301, zoo._maze_walls(np.random.default_rng(SEED), 301)),
        "Pillars, 250x250": one_exit(250, [(r, c) for r in range(1, 248, 3) for c in range(1 + r % 2, 248, 4)]),
    }
    for name, model in models.items():
        best = race({gamma: partial(ev.optimal, model, gamma=gamma) for gamma in (0.999, 1)}, repeats=3)[0]
        row(name, f"{best[0.999]:.3g}", f"{best[1]:.3g}", f"{best[1] / best[0.999]:.1f}x")


def textbook_sweeps(gamma=0.99, sweeps=500):
    columns(f"`value_iteration`, {sweeps} sweeps", "Gamma", "Peers, s", "Ours, s", "Ratio")
    for name, slip in [("Grid, 300x300", 0.0), ("Grid, 300x300, slip 0.1", 0.1)]:
        model = large_model(300, slip=slip)
        problem = quantecon_problem(model, gamma)

        def ours(model=model):
            return next(islice(ev.value_iteration(model, gamma=gamma), sweeps - 1, None)).values

        def quantecon(problem=problem):
            return problem.solve("vi", v_init=np.zeros(problem.num_states), epsilon=1e-12, max_iter=sweeps).v

        assert np.abs(ours() - quantecon()).max() < 1e-9
        report(name, gamma, race({"ours": ours, "QuantEcon": quantecon}, repeats=2)[0])


if __name__ == "__main__":
    header("pyamg", "quantecon", "stormpy")
    start = time.perf_counter()
    ev.optimal(large_model(20), gamma=0.9)
    print(f"Loading or compiling our kernels, once in a process: {time.perf_counter() - start:.1f} s")
    for part in sys.argv[1:] or ["control", "grids", "families"]:
        {"control": control, "grids": grids, "families": families}[part]()
