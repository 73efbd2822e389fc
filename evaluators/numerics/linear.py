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

ROUNDOFF = 2.0**-53
_DENSE_STATES = 99  # Up to here LAPACK is quickest.

Method = Callable[[Floats, float], Floats]


class LinearSystem:
    """The matrix `I - discount P`. It remembers which method worked, for further right-hand sides."""

    def __init__(self, chain: Chain, discount: float) -> None:
        self.chain, self.discount = chain, discount
        self._untried = _methods(chain, discount)
        self._method: Method | None = None

    def solve(self, right: Floats, target: float = 0.0, start: Floats | None = None) -> tuple[Floats, float]:
        """Return a solution and its largest residual: at most `target`, unless rounding prevents that."""
        solution = np.zeros(len(right)) if start is None else start
        residual = right if start is None else self.chain.backup(right, self.discount, start) - start
        size = largest(residual)
        while size > target:
            self._method = self._method or next(self._untried)
            noise = 4 * ROUNDOFF * max(largest(solution), size)
            with np.errstate(all="ignore"):
                proposal = solution + self._method(residual, max(target, noise, 1e-13 * size))
                new_residual = self.chain.backup(right, self.discount, proposal) - proposal
            new_size = largest(new_residual)
            stalled = not new_size < size / 4
            if new_size < size:
                solution, residual, size = proposal, new_residual, new_size
            noise = 4 * ROUNDOFF * largest(solution)
            if size <= max(target, noise) or (stalled and size <= noise * self._widest_row()):
                break
            if stalled:
                if (method := next(self._untried, None)) is None:
                    break
                self._method = method
        return solution, size

    def _widest_row(self) -> int:
        return int(np.diff(self.chain.offsets).max()) + 2


def dense_matrix(chain: Chain, discount: float) -> Floats:
    """Return `I - discount P` as an array."""
    return _dense(chain.offsets, chain.targets, chain.weights, discount)


def _methods(chain: Chain, discount: float) -> Iterator[Method]:
    if len(chain) <= _DENSE_STATES:
        yield partial(_solve_dense, dense_matrix(chain, discount))
        return
    scattered = _neighbour_share(chain) < 0.1
    if scattered and len(chain.targets) > 1.5 * len(chain):
        yield partial(_solve_mixing, chain, discount)
    # The factorisation is exact on a chain or a tree whose states are in order, and finding one is cheap.
    must_reorder = scattered or len(chain.targets) <= 2 * len(chain)
    if not must_reorder:
        krylov = Krylov(chain, discount)
        yield partial(krylov.solve, patience=12)
    order = successors_first(chain.offsets, chain.targets)
    reordered = Chain(*_reorder(chain.offsets, chain.targets, chain.weights, order))
    if must_reorder or _disorder(reordered) < _disorder(chain) / 2:
        yield partial(_solve_reordered, Krylov(reordered, discount), order)
    else:
        del reordered
        yield partial(krylov.solve, patience=150)
    yield _direct(chain, discount)


def _neighbour_share(chain: Chain) -> float:
    """Return the share of a sample of entries that lead to the next or the previous state."""
    sample = np.arange(0, len(chain.targets), len(chain.targets) // 97 + 1, dtype=np.int32)
    distances = chain.targets[sample] - (chain.offsets.searchsorted(sample, side="right") - 1)
    return np.count_nonzero(np.abs(distances) == 1) / max(len(sample), 1)


def _solve_mixing(chain: Chain, discount: float, right: Floats, target: float) -> Floats:
    """Plain sweeps, each followed by the shift that makes the mean residual zero, while they converge fast.

    Where the chain forgets its state quickly, as random and dense ones do, that shift removes the only
    slow error, and no Krylov method does better.
    """
    solution, residual, zeros = np.zeros(len(right)), right.copy(), np.zeros(len(right))
    leak = 1 - chain.backup(zeros, discount, np.ones(len(right)))
    sizes = [np.inf, np.inf]
    while True:
        size, norm = _shift(solution, residual, leak)
        if size <= target or not norm < 0.75 * sizes[-2]:
            return solution
        sizes.append(norm)
        solution += residual
        residual = chain.backup(zeros, discount, residual)


def _disorder(chain: Chain) -> float:
    """Return the weight that one sweep, in the better direction, cannot carry beyond the next state."""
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
    solution[order] = krylov.solve(right[order], target, patience=100)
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
def _shift(solution: Floats, residual: Floats, leak: Floats) -> tuple[float, float]:
    """Shift the solution so that its residual sums to zero. Return the residual's largest and summed size."""
    residual_sum = leak_sum = size = norm = 0.0
    for row in range(len(leak)):
        residual_sum, leak_sum = residual_sum + residual[row], leak_sum + leak[row]
    shift = residual_sum / leak_sum
    for row in range(len(leak)):
        solution[row] += shift
        residual[row] -= shift * leak[row]
        size, norm = max(size, abs(residual[row])), norm + abs(residual[row])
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
    new_offsets, new_targets, new_weights = (
        np.zeros_like(offsets),
        np.empty_like(targets),
        np.empty_like(weights),
    )
    used = 0
    for row in range(len(order)):
        for k in range(offsets[order[row]], offsets[order[row] + 1]):
            new_targets[used], new_weights[used] = position[targets[k]], weights[k]
            used += 1
        new_offsets[row + 1] = used
    return new_offsets, new_targets, new_weights


def solve_sparse_rows(chain: Chain, right: Floats, target: float) -> Floats:
    """Solve `x = right + P x`, at a cost that follows the rows that have entries, however many have none."""
    is_open = np.diff(chain.offsets) > 0
    inner = is_open[chain.targets]
    place = np.cumsum(is_open) - 1
    rows = int(is_open.sum())
    small = Chain.of_entries(place[chain.sources()[inner]], place[chain.targets[inner]], chain.weights[inner], rows)
    solution = chain.backup(right, 1.0, right * ~is_open)
    solution[is_open] = LinearSystem(small, 1.0).solve(solution[is_open], target)[0]
    return solution
