"""Solve `x = b + discount P x` without asking the caller for a method.

Methods are tried from the usually quickest to the surest. Each proposes corrections, and a correction
stands only if it shrinks the true residual, so a method that breaks down costs time and never accuracy.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from evaluators.numerics import blas
from evaluators.numerics.arrays import Floats, Ints, largest
from evaluators.numerics.chain import Chain
from evaluators.numerics.compiling import kernel, vector_kernel
from evaluators.numerics.graph import successors_first
from evaluators.numerics.krylov import Krylov

ROUNDOFF = 2.0**-53  # The largest relative error of one float64 operation.
_NOISE = 4 * ROUNDOFF  # Times the solution: a residual this small may be nothing but rounding.
_MOST_REDUCTION = 1e-13  # No one correction is asked to shrink the residual further: float64 has 16 digits.
_LEAST_PROGRESS = 4  # A method that divides the residual by less than this has stalled.

# These choose among the methods, so they decide the time taken and not the accuracy.
_DENSE_ROWS = 99  # Up to here LAPACK is quickest.
_SAMPLED_ENTRIES = 97  # At most this many are looked at to tell whether a chain is scattered.
_SCATTERED_SHARE = 0.1  # Fewer entries beside the diagonal than this: a random or shuffled chain, not a grid.
_MIXING_WIDTH = 1.5  # Mean entries in a row. Separates chains that branch, and so may mix, from single paths.
_PATH_WIDTH = 2  # Mean entries in a row. One-way and two-way paths have no more.
_MIXING_RATE = 0.75  # Plain sweeps go on while every two of them shrink the residual below this share.
# Iterations that BiCGSTAB may take to halve the residual.
_FIRST_PATIENCE = 12  # Short, because reordering is still to be tried.
_REORDERED_PATIENCE = 100  # Long, because only the direct solver is left.
_LAST_PATIENCE = 150  # The same, where reordering would not help.

Method = Callable[[Floats, float], Floats]


class LinearSystem:
    """The matrix `I - discount P`. It remembers which method worked, for further right-hand sides."""

    def __init__(self, chain: Chain, discount: float) -> None:
        self.chain = chain
        self.discount = discount
        self._untried = _methods(chain, discount)
        self._method: Method | None = None

    def solve(self, right: Floats, target: float = 0.0, start: Floats | None = None) -> tuple[Floats, float]:
        """Return a solution and its largest residual: at most `target`, unless rounding prevents that."""
        solution = np.zeros(len(right)) if start is None else start
        residual = right if start is None else self.chain.backup(right, self.discount, start) - start
        size = largest(residual)
        while size > target:
            self._method = self._method or next(self._untried)
            noise = _NOISE * max(largest(solution), size)
            with np.errstate(all="ignore"):
                proposal = solution + self._method(residual, max(target, noise, _MOST_REDUCTION * size))
                new_residual = self.chain.backup(right, self.discount, proposal) - proposal
            new_size = largest(new_residual)
            stalled = not new_size < size / _LEAST_PROGRESS
            if new_size < size:
                solution, residual, size = proposal, new_residual, new_size
            noise = _NOISE * largest(solution)
            if size <= max(target, noise) or (stalled and size <= noise * self._most_terms()):
                break
            if stalled:
                method = next(self._untried, None)
                if method is None:
                    break
                self._method = method
        return solution, size

    def _most_terms(self) -> int:
        """Return the most terms in one residual: a row's entries, its right-hand side and its own unknown."""
        return int(np.diff(self.chain.offsets).max()) + 2


def dense_matrix(chain: Chain, discount: float) -> Floats:
    """Return `I - discount P` as an array."""
    return _dense(chain.offsets, chain.targets, chain.weights, discount)


def _methods(chain: Chain, discount: float) -> Iterator[Method]:
    if len(chain) <= _DENSE_ROWS:
        yield partial(_solve_dense, dense_matrix(chain, discount))
        return
    scattered = _neighbour_share(chain) < _SCATTERED_SHARE
    if scattered and len(chain.targets) > _MIXING_WIDTH * len(chain):
        yield partial(_solve_mixing, chain, discount)
    # The factorisation is exact on a chain or a tree whose rows are in order, and finding one is cheap.
    must_reorder = scattered or len(chain.targets) <= _PATH_WIDTH * len(chain)
    if not must_reorder:
        krylov = Krylov(chain, discount)
        yield partial(krylov.solve, patience=_FIRST_PATIENCE)
    order = successors_first(chain.offsets, chain.targets)
    reordered = Chain(*_reorder(chain.offsets, chain.targets, chain.weights, order))
    if must_reorder or _disorder(reordered) < _disorder(chain) / 2:
        yield partial(_solve_reordered, Krylov(reordered, discount), order)
    else:
        del reordered
        yield partial(krylov.solve, patience=_LAST_PATIENCE)
    yield _direct(chain, discount)


def _neighbour_share(chain: Chain) -> float:
    """Return the share of a sample of entries that lead to the next or the previous row."""
    stride = len(chain.targets) // _SAMPLED_ENTRIES + 1
    sample = np.arange(0, len(chain.targets), stride, dtype=np.int32)
    rows = chain.offsets.searchsorted(sample, side="right") - 1
    distances = chain.targets[sample] - rows
    return np.count_nonzero(np.abs(distances) == 1) / max(len(sample), 1)


def _solve_mixing(chain: Chain, discount: float, right: Floats, target: float) -> Floats:
    """Plain sweeps, each followed by the shift that makes the mean residual zero, while they converge fast.

    Where the chain forgets its start quickly, as random and dense ones do, that shift removes the only
    slow error, and no Krylov method does better. On the random chains of docs/benchmarks.md, a whole solve is
    1.6 to 2.8 times as fast as with the BiCGSTAB of SciPy.
    """
    solution = np.zeros(len(right))
    residual = right.copy()
    zeros = np.zeros(len(right))
    row_sums = 1 - chain.backup(zeros, discount, np.ones(len(right)))  # Of I - discount P.
    norms = [np.inf, np.inf]
    while True:
        size, norm = _shift(solution, residual, row_sums)
        if size <= target or not norm < _MIXING_RATE * norms[-2]:
            return solution
        norms.append(norm)
        solution += residual
        residual = chain.backup(zeros, discount, residual)


def _disorder(chain: Chain) -> float:
    """Return the weight that one sweep, in the better direction, cannot carry beyond the next row."""
    distance = chain.targets - chain.sources()
    return float(min(chain.weights[distance > 1].sum(), chain.weights[distance < -1].sum()))


def _solve_dense(matrix: Floats, right: Floats, _: float) -> Floats:
    try:
        with blas.one_thread():
            return np.asarray(np.linalg.solve(matrix, right), np.float64)
    except np.linalg.LinAlgError:  # Singular after rounding. The residual will show it.
        return np.zeros_like(right)


def _solve_reordered(krylov: Krylov, order: Ints, right: Floats, target: float) -> Floats:
    solution = np.empty_like(right)
    solution[order] = krylov.solve(right[order], target, patience=_REORDERED_PATIENCE)
    return solution


def _direct(chain: Chain, discount: float) -> Method:
    from scipy import sparse
    from scipy.sparse.linalg import splu

    try:
        factors = splu((sparse.eye_array(len(chain)) - discount * chain.matrix()).tocsc())
    except RuntimeError:  # Singular after rounding.
        return lambda right, _: np.zeros_like(right)
    return lambda right, _: np.asarray(factors.solve(right), np.float64)


@vector_kernel
def _shift(solution: Floats, residual: Floats, row_sums: Floats) -> tuple[float, float]:
    """Shift the solution so that its residual sums to zero. Return the residual's largest and summed size."""
    residual_sum = matrix_sum = size = norm = 0.0
    for row in range(len(row_sums)):
        residual_sum += residual[row]
        matrix_sum += row_sums[row]
    shift = residual_sum / matrix_sum
    for row in range(len(row_sums)):
        solution[row] += shift
        residual[row] -= shift * row_sums[row]
        size = max(size, abs(residual[row]))
        norm += abs(residual[row])
    return size, norm


@kernel
def _dense(offsets: Ints, targets: Ints, weights: Floats, discount: float) -> Floats:
    matrix = np.zeros((len(offsets) - 1, len(offsets) - 1))
    for row in range(len(matrix)):
        matrix[row, row] = 1.0
        for k in range(offsets[row], offsets[row + 1]):
            matrix[row, targets[k]] -= discount * weights[k]
    return matrix


@kernel
def _reorder(offsets: Ints, targets: Ints, weights: Floats, order: Ints) -> tuple[Ints, Ints, Floats]:
    position = np.empty(len(order), np.int32)
    for row in range(len(order)):
        position[order[row]] = row
    new_offsets = np.zeros_like(offsets)
    new_targets = np.empty_like(targets)
    new_weights = np.empty_like(weights)
    used = 0
    for row in range(len(order)):
        for k in range(offsets[order[row]], offsets[order[row] + 1]):
            new_targets[used] = position[targets[k]]
            new_weights[used] = weights[k]
            used += 1
        new_offsets[row + 1] = used
    return new_offsets, new_targets, new_weights


def solve_sparse_rows(chain: Chain, right: Floats, target: float) -> Floats:
    """Solve `x = right + P x`, at a cost that follows the rows that have entries, however many have none."""
    is_open = np.diff(chain.offsets) > 0
    inner = is_open[chain.targets]
    place = np.cumsum(is_open) - 1
    rows = int(is_open.sum())
    sources = place[chain.sources()[inner]]
    targets = place[chain.targets[inner]]
    small = Chain.of_entries(sources, targets, chain.weights[inner], rows)
    solution = chain.backup(right, 1.0, right * ~is_open)
    solution[is_open] = LinearSystem(small, 1.0).solve(solution[is_open], target)[0]
    return solution
