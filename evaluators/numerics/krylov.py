"""BiCGSTAB for `(I - discount P) x = b`, preconditioned by a modified incomplete factorisation.

With the strict triangles L and U of discount P, and pivots D, the preconditioner is (D - L) D^-1 (D - U).
Only D is computed, so Eisenstat's trick applies: a preconditioned product costs one pass over P. It is
exact on one-way and two-way chains. On grids, moving the dropped fill-in to the diagonal makes it nearly
exact on smooth errors, which are the slow ones. Nothing here is trusted: the caller checks the residual.

On the 1000x1000 grid of docs/benchmarks.md, a whole solve is about 3 times as fast as with SciPy or PyAMG.
"""

import numpy as np

from evaluators.numerics.arrays import Floats, Ints, largest
from evaluators.numerics.chain import Chain
from evaluators.numerics.compiling import inline, vector_kernel

# Each row's entry next to the diagonal, then the others as offsets, columns and weights. Kept apart, the
# neighbour's result can stay in a register, and it is what each row of a sweep waits for.
type Triangle = tuple[Floats, Ints, Ints, Floats]

_FILL_SHARE = 0.99  # All of it would make pivots vanish at discount 1.
# A row with more than this weight on one move drifts, as a policy does on a slippery grid, and its slow errors are not
# smooth. A smaller share halves the iterations there. A random walk on a grid has 0.25.
_DRIFT_WEIGHT = 0.3
_DRIFT_FILL_SHARE = 0.85
# A sparse residual, such as a single entry, would soon be orthogonal to itself. So its shadow is spread out,
# by adding up to this much to each row: little beside a right-hand side that is scaled to 1.
_SHADOW_SPREAD = 1e-3
_HASH_MULTIPLIER = 2654435761  # Knuth's multiplicative hash, which varies the rows' shares without a generator.
_HASH_LEVELS = 1024  # A power of 2, so that a mask takes the remainder.


class Krylov:
    """The factorisation of one system, ready for any right-hand side."""

    def __init__(self, chain: Chain, discount: float) -> None:
        size = len(chain)
        entries = len(chain.targets)
        self._lower = _empty_triangle(size, entries)
        self._upper = _empty_triangle(size, entries)
        self._diagonal = np.empty(size)
        self._pivots = np.empty(size)
        parts = (self._lower, self._upper, self._diagonal, self._pivots, np.empty(size))
        _factor(chain.offsets, chain.targets, chain.weights, discount, *parts)

    def solve(self, right: Floats, target: float, patience: int) -> Floats:
        """Iterate until the residual seems below `target`, or has not halved in `patience` iterations."""
        scale = largest(right)  # Working near 1 keeps the dot products from overflowing or vanishing.
        work = np.zeros((7, len(right)))  # The vectors that `_iterate` names.
        rho = _begin(self._lower, self._pivots, right, scale, work)
        scalars = np.array([rho, 1.0, 1.0, 1.0])  # Its rho, old rho, alpha and omega.
        best = np.inf
        waited = 0
        while waited < patience:
            size = _iterate(self._lower, self._upper, self._diagonal, work, scalars)
            if not size > target / scale:
                break
            if size < best / 2:
                best = size
                waited = 0
            else:
                waited += 1
        solution = work[2]
        _solve_upper(self._upper, solution, solution)
        return np.asarray(solution * scale)


def _empty_triangle(size: int, entries: int) -> Triangle:
    # Made by NumPy, which asks for huge pages; small ones would take longer to map than to fill.
    return np.zeros(size), np.zeros(size + 1, np.uint32), np.empty(entries, np.uint32), np.empty(entries)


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
    before, low_offsets, low_columns, low = lower
    after, up_offsets, up_columns, up = upper
    n_low = n_up = 0
    for row in range(len(pivots)):
        own = 1.0
        returning = 0.0
        fill = 0.0
        heaviest = 0.0
        up_sum = 0.0
        for k in range(np.uint32(offsets[row]), np.uint32(offsets[row + 1])):
            column = np.uint32(targets[k])
            weight = discount * weights[k]
            heaviest = max(heaviest, 0.0 if column == row else weights[k])
            if column == row:
                own -= weight
            elif column == row + 1:
                after[row] += weight
                up_sum += weight
            elif column == row - 1:  # What leads straight back here is no fill-in, and counts in full.
                before[row] += weight
                returning += weight * after[column]
                fill += weight * (up_sums[column] - after[column])
            elif column > row:
                up_columns[n_up] = column
                up[n_up] = weight
                n_up += 1
                up_sum += weight
            else:
                low_columns[n_low] = column
                low[n_low] = weight
                n_low += 1
                first_up = up_offsets[column]  # On a tree, and in a grid's row above, it is the only one.
                leads_back = first_up < up_offsets[column + 1] and up_columns[first_up] == row
                straight_back = up[first_up] if leads_back else 0.0
                returning += weight * straight_back
                fill += weight * (up_sums[column] - straight_back)
        moved = returning + fill * (_DRIFT_FILL_SHARE if heaviest > _DRIFT_WEIGHT else _FILL_SHARE)
        pivots[row] = own - moved if own > moved else own
        low_offsets[row + 1] = n_low
        up_offsets[row + 1] = n_up
        inverse = 1 / pivots[row]
        for k in range(low_offsets[row], low_offsets[row + 1]):
            low[k] *= inverse
        for k in range(up_offsets[row], up_offsets[row + 1]):
            up[k] *= inverse
        before[row] *= inverse
        after[row] *= inverse
        diagonal[row] = own * inverse
        up_sums[row] = up_sum * inverse


@inline
def _far_terms(offsets: Ints, columns: Ints, weights: Floats, row: int, vector: Floats, total: float) -> float:
    """Add to `total` a row's product with `vector`, leaving out the entry next to the diagonal."""
    k = np.uint64(offsets[np.uint64(row)])
    while k < offsets[np.uint64(row + 1)]:
        total += weights[k] * vector[columns[k]]
        k += np.uint64(1)
    return total


@vector_kernel
def _begin(lower: Triangle, pivots: Floats, right: Floats, scale: float, work: Floats) -> float:
    """Set the first residual and its shadow, and return their product."""
    before, offsets, columns, weights = lower
    residual = work[0]
    shadow = work[1]
    last = product = 0.0
    for row in range(len(right)):
        own = right[row] / scale / pivots[row]
        last = _far_terms(offsets, columns, weights, row, residual, own) + before[row] * last
        residual[row] = last
        level = (row * _HASH_MULTIPLIER) & (_HASH_LEVELS - 1)
        shadow[row] = last + _SHADOW_SPREAD * level / _HASH_LEVELS
        product += last * shadow[row]
    return product


@vector_kernel
def _solve_upper(upper: Triangle, right: Floats, result: Floats) -> None:
    """Set `result` to (I - U)^-1 `right`, by back substitution. The two may be one array."""
    after, offsets, columns, weights = upper
    last = 0.0
    for back in range(len(right)):
        row = len(right) - 1 - back
        at = np.uint64(row)
        last = _far_terms(offsets, columns, weights, row, result, right[at]) + after[at] * last
        result[at] = last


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
        last = _far_terms(offsets, columns, weights, row, scratch, own) + before[row] * last
        scratch[row] = last
        entry = result[row] + last
        result[row] = entry
        with_other += entry * other[row]
        with_itself += entry * entry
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
        size = max(size, abs(r[i]))
        new_rho += shadow[i] * r[i]
    scalars[0], scalars[1], scalars[2], scalars[3] = new_rho, rho, alpha, omega
    return size
