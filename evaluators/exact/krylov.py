"""BiCGSTAB for `(I - gamma P) x = b`, preconditioned by a modified incomplete factorisation.

With the strict triangles L and U of gamma P, and pivots D, the preconditioner is (D - L) D^-1 (D - U).
Only D is computed, so Eisenstat's trick applies: a preconditioned product costs one pass over P. It is
exact on one-way and two-way chains. On grids, moving the dropped fill-in to the diagonal makes it nearly
exact on smooth errors, which are the slow ones. Nothing here is trusted: the caller checks the residual.
"""

import numpy as np

from evaluators.arrays import Floats, Ints, largest
from evaluators.compiled import inline, vector_kernel
from evaluators.models.process import Chain

Triangle = tuple[Ints, Ints, Floats]

_FILL_SHARE = 0.97  # All of it would make pivots vanish at gamma 1.


class Krylov:
    """The factorisation of one system, ready for any right-hand side."""

    def __init__(self, chain: Chain, gamma: float) -> None:
        self._lower, self._upper, self._diagonal, self._pivots, self._gain = _factor(
            chain.offsets, chain.targets, chain.weights, gamma
        )

    def solve(self, right: Floats, target: float, patience: int) -> Floats:
        """Iterate until the residual seems below `target`, or has not halved in `patience` iterations."""
        scale = largest(right)  # Working near 1 keeps the dot products from overflowing or vanishing.
        work = np.zeros((7, len(right)))
        residual, shadow, solution = work[0], work[1], work[2]
        _solve_lower(self._lower, right / (scale * self._pivots), residual)
        # A sparse residual, such as one reward, would soon be orthogonal to itself: spread it out.
        _spread(residual, shadow)
        scalars = np.ones(3)
        best, waited = np.inf, 0
        while waited < patience:
            size = _iterate(self._lower, self._upper, self._diagonal, work, scalars)
            if not size * self._gain > target / scale:
                break
            best, waited = (size, 0) if size < best / 2 else (best, waited + 1)
        _solve_upper(self._upper, solution, solution)
        result: Floats = solution * scale
        return result


@vector_kernel
def _factor(
    offsets: Ints, targets: Ints, weights: Floats, gamma: float
) -> tuple[Triangle, Triangle, Floats, Floats, float]:
    """Return L, U and the diagonal, each divided by the pivots; the pivots; and the norm of D - L."""
    size, entries = len(offsets) - 1, len(targets)
    low_at, low_to, low = np.zeros(size + 1, np.uint32), np.empty(entries, np.uint32), np.empty(entries)
    up_at, up_to, up = np.zeros(size + 1, np.uint32), np.empty(entries, np.uint32), np.empty(entries)
    diagonal, pivots, up_sums = np.empty(size), np.empty(size), np.empty(size)
    n_low = n_up = 0
    gain = 0.0
    for row in range(size):
        own, fill, low_sum, up_sum = 1.0, 0.0, 0.0, 0.0
        for k in range(np.uint32(offsets[row]), np.uint32(offsets[row + 1])):
            column, weight = np.uint32(targets[k]), gamma * weights[k]
            if column > row:
                up_to[n_up], up[n_up] = column, weight
                n_up, up_sum = n_up + 1, up_sum + weight
            elif column == row:
                own -= weight
            else:
                low_to[n_low], low[n_low] = column, weight
                n_low, low_sum = n_low + 1, low_sum + weight
                # Where the earlier row leads only back here, nothing is dropped and the pivot is exact.
                first = up_at[column]
                exact = up_at[column + 1] == first + 1 and up_to[first] == row
                fill += weight * up_sums[column] * (1.0 if exact else _FILL_SHARE)
        pivot = own - fill if own > fill else own
        low_at[row + 1], up_at[row + 1], inverse = n_low, n_up, 1 / pivot
        for k in range(low_at[row], low_at[row + 1]):
            low[k] *= inverse
        for k in range(up_at[row], up_at[row + 1]):
            up[k] *= inverse
        diagonal[row], pivots[row], up_sums[row] = own * inverse, pivot, up_sum * inverse
        gain = max(gain, pivot + low_sum)
    return (low_at, low_to, low), (up_at, up_to, up), diagonal, pivots, gain


@inline
def _row_product(triangle: Triangle, row: int, vector: Floats) -> float:
    offsets, columns, weights = triangle
    total, k = 0.0, np.uint64(offsets[row])
    while k < offsets[row + 1]:
        total += weights[k] * vector[columns[k]]
        k += np.uint64(1)
    return total


@vector_kernel
def _solve_lower(lower: Triangle, right: Floats, result: Floats) -> None:
    for row in range(len(right)):
        result[row] = right[row] + _row_product(lower, row, result)


@vector_kernel
def _solve_upper(upper: Triangle, right: Floats, result: Floats) -> None:
    for back in range(len(right)):
        row = np.uint32(len(right) - 1 - back)
        result[row] = right[row] + _row_product(upper, row, result)  # type: ignore[arg-type]


@vector_kernel
def _spread(residual: Floats, shadow: Floats) -> None:
    for row in range(len(residual)):
        shadow[row] = residual[row] + 1e-3 * (row * 2654435761 & 1023) / 1024


@vector_kernel
def _product(
    lower: Triangle, upper: Triangle, diagonal: Floats, vector: Floats, result: Floats, scratch: Floats
) -> None:
    """Set `result` to (I - L)^-1 A (I - U)^-1 `vector`, using A = (I - L) + (I - U) + (diagonal - 2)."""
    _solve_upper(upper, vector, result)
    for row in range(len(vector)):
        scratch[row] = vector[row] + (diagonal[row] - 2) * result[row] + _row_product(lower, row, scratch)
        result[row] += scratch[row]


@vector_kernel
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0  # Not BLAS, whose sums depend on the number of threads.
    for row in range(len(left)):
        total += left[row] * right[row]
    return total


@vector_kernel
def _iterate(lower: Triangle, upper: Triangle, diagonal: Floats, work: Floats, scalars: Floats) -> float:
    """Make one BiCGSTAB iteration, in van der Vorst's letters. Return the residual's size, or 0 to stop."""
    r, shadow, x, p, v, t, scratch = work[0], work[1], work[2], work[3], work[4], work[5], work[6]
    rho, omega = _dot(shadow, r), scalars[2]
    beta = rho / scalars[0] * scalars[1] / omega
    for i in range(len(r)):
        p[i] = r[i] + beta * (p[i] - omega * v[i])
    _product(lower, upper, diagonal, p, v, scratch)
    alpha = rho / _dot(shadow, v)
    if not np.isfinite(alpha):
        return 0.0
    for i in range(len(r)):
        r[i] -= alpha * v[i]
    _product(lower, upper, diagonal, r, t, scratch)
    omega = _dot(t, r) / _dot(t, t)
    if not np.isfinite(omega):
        omega = 0.0
    size = 0.0
    for i in range(len(r)):
        x[i] += alpha * p[i] + omega * r[i]
        r[i] -= omega * t[i]
        size = max(size, abs(r[i]))
    scalars[0], scalars[1], scalars[2] = rho, alpha, omega
    return size
