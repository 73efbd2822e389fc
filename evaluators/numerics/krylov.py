"""BiCGSTAB for `(I - discount P) x = b`, preconditioned by a modified incomplete factorisation.

With the strict triangles L and U of discount P, and pivots D, the preconditioner is (D - L) D^-1 (D - U).
Only D is computed, so Eisenstat's trick applies: a preconditioned product costs one pass over P. It is
exact on one-way and two-way chains. On grids, moving the dropped fill-in to the diagonal makes it nearly
exact on smooth errors, which are the slow ones. Nothing here is trusted: the caller checks the residual.
"""

import numpy as np

from evaluators.numerics.arrays import Floats, Ints, largest
from evaluators.numerics.chain import Chain
from evaluators.numerics.compiling import inline, vector_kernel

# Each row's entry next to the diagonal, then the others as offsets, columns and weights. Kept apart, the
# neighbour's result can stay in a register, and it is what each row of a sweep waits for.
Triangle = tuple[Floats, Ints, Ints, Floats]

_FILL_SHARE = 0.99  # All of it would make pivots vanish at discount 1.


class Krylov:
    """The factorisation of one system, ready for any right-hand side."""

    def __init__(self, chain: Chain, discount: float) -> None:
        size, entries = len(chain), len(chain.targets)
        # Made by NumPy, which asks for huge pages; small ones would take longer to map than to fill.
        self._lower, self._upper = (
            (np.zeros(size), np.zeros(size + 1, np.uint32), np.empty(entries, np.uint32), np.empty(entries))
            for _ in range(2)
        )
        self._diagonal, self._pivots = np.empty(size), np.empty(size)
        parts = (self._lower, self._upper, self._diagonal, self._pivots, np.empty(size))
        _factor(chain.offsets, chain.targets, chain.weights, discount, *parts)

    def solve(self, right: Floats, target: float, patience: int) -> Floats:
        """Iterate until the residual seems below `target`, or has not halved in `patience` iterations."""
        scale = largest(right)  # Working near 1 keeps the dot products from overflowing or vanishing.
        work = np.zeros((7, len(right)))
        scalars = np.array([_begin(self._lower, self._pivots, right, scale, work), 1.0, 1.0, 1.0])
        best, waited = np.inf, 0
        while waited < patience:
            size = _iterate(self._lower, self._upper, self._diagonal, work, scalars)
            if not size > target / scale:
                break
            best, waited = (size, 0) if size < best / 2 else (best, waited + 1)
        _solve_upper(self._upper, work[2], work[2])
        return np.asarray(work[2] * scale)


@vector_kernel
def _factor(
    offsets: Ints,
    targets: Ints,
    weights: Floats,
    discount: float,
    lower: Triangle,
    upper: Triangle,
    diagonal: Floats,
    pivots: Floats,
    up_sums: Floats,
) -> None:
    """Fill in the pivots; and L, U and the diagonal, each divided by them."""
    (before, low_at, low_to, low), (after, up_at, up_to, up) = lower, upper
    n_low = n_up = 0
    for row in range(len(pivots)):
        own, fill, up_sum = 1.0, 0.0, 0.0
        for k in range(np.uint32(offsets[row]), np.uint32(offsets[row + 1])):
            column, weight = np.uint32(targets[k]), discount * weights[k]
            if column == row:
                own -= weight
            elif column == row + 1:
                after[row], up_sum = after[row] + weight, up_sum + weight
            elif column == row - 1:  # What leads straight back here is no fill-in, and counts in full.
                before[row] += weight
                fill += weight * (after[column] + _FILL_SHARE * (up_sums[column] - after[column]))
            elif column > row:
                up_to[n_up], up[n_up] = column, weight
                n_up, up_sum = n_up + 1, up_sum + weight
            else:
                low_to[n_low], low[n_low] = column, weight
                n_low, fill = n_low + 1, fill + weight * _FILL_SHARE * up_sums[column]
        pivots[row] = own - fill if own > fill else own
        low_at[row + 1], up_at[row + 1], inverse = n_low, n_up, 1 / pivots[row]
        for k in range(low_at[row], low_at[row + 1]):
            low[k] *= inverse
        for k in range(up_at[row], up_at[row + 1]):
            up[k] *= inverse
        before[row], after[row] = before[row] * inverse, after[row] * inverse
        diagonal[row], up_sums[row] = own * inverse, up_sum * inverse


@inline
def _far_terms(offsets: Ints, columns: Ints, weights: Floats, row: int, vector: Floats, total: float) -> float:
    k = np.uint64(offsets[np.uint64(row)])
    while k < offsets[np.uint64(row + 1)]:
        total += weights[k] * vector[columns[k]]
        k += np.uint64(1)
    return total


@vector_kernel
def _begin(lower: Triangle, pivots: Floats, right: Floats, scale: float, work: Floats) -> float:
    """Set the first residual and its shadow, and return their product."""
    (before, offsets, columns, weights), residual, shadow = lower, work[0], work[1]
    last = product = 0.0
    for row in range(len(right)):
        own = right[row] / scale / pivots[row]
        residual[row] = last = _far_terms(offsets, columns, weights, row, residual, own) + before[row] * last
        # A sparse residual, such as one reward, would soon be orthogonal to itself: spread it out.
        shadow[row] = last + 1e-3 * (row * 2654435761 & 1023) / 1024
        product += last * shadow[row]
    return product


@vector_kernel
def _solve_upper(upper: Triangle, right: Floats, result: Floats) -> None:
    (after, offsets, columns, weights), last = upper, 0.0
    for back in range(len(right)):
        row = len(right) - 1 - back
        at = np.uint64(row)
        result[at] = last = _far_terms(offsets, columns, weights, row, result, right[at]) + after[at] * last


@vector_kernel
def _product(
    lower: Triangle, upper: Triangle, diagonal: Floats, vector: Floats, result: Floats, other: Floats, scratch: Floats
) -> tuple[float, float]:
    """Set `result` to (I - L)^-1 A (I - U)^-1 `vector`, using A = (I - L) + (I - U) + (diagonal - 2).

    Returns its products with `other` and with itself. They are not BLAS's, which vary with the threads.
    """
    _solve_upper(upper, vector, result)
    before, offsets, columns, weights = lower
    last = with_other = with_itself = 0.0
    for row in range(len(vector)):
        own = vector[row] + (diagonal[row] - 2) * result[row]
        scratch[row] = last = _far_terms(offsets, columns, weights, row, scratch, own) + before[row] * last
        result[row] = entry = result[row] + last
        with_other, with_itself = with_other + entry * other[row], with_itself + entry * entry
    return with_other, with_itself


@vector_kernel
def _iterate(lower: Triangle, upper: Triangle, diagonal: Floats, work: Floats, scalars: Floats) -> float:
    """Make one BiCGSTAB iteration, in van der Vorst's letters. Return the residual's size, or 0 to stop."""
    r, shadow, x, p, v, t, scratch = work[0], work[1], work[2], work[3], work[4], work[5], work[6]
    rho, old_rho, alpha, omega = scalars[0], scalars[1], scalars[2], scalars[3]
    beta = rho / old_rho * alpha / omega
    for i in range(len(r)):
        p[i] = r[i] + beta * (p[i] - omega * v[i])
    alpha = rho / _product(lower, upper, diagonal, p, v, shadow, scratch)[0]
    if not np.isfinite(alpha):
        return 0.0
    for i in range(len(r)):
        r[i] -= alpha * v[i]
    with_r, with_itself = _product(lower, upper, diagonal, r, t, r, scratch)
    omega = with_r / with_itself if with_itself > 0 else 0.0
    size = new_rho = 0.0
    for i in range(len(r)):
        x[i] += alpha * p[i] + omega * r[i]
        r[i] -= omega * t[i]
        size, new_rho = max(size, abs(r[i])), new_rho + shadow[i] * r[i]
    scalars[0], scalars[1], scalars[2], scalars[3] = new_rho, rho, alpha, omega
    return size
