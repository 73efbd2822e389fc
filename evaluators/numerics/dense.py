"""Gaussian elimination on `I - discount P`, for small chains.

The rows of P sum to at most 1, so the diagonal dominates and no rows need to be swapped. Zeros are skipped, which makes
this quicker than LAPACK on a sparse chain, and its rounding does not depend on a number of threads.
"""

import numpy as np

from evaluators.numerics.arrays import Floats, Ints
from evaluators.numerics.chain import Chain
from evaluators.numerics.compiling import kernel, vector_kernel


class Elimination:
    """The LU factors of one system, ready for any right-hand side."""

    def __init__(self, chain: Chain, discount: float) -> None:
        self._factors = dense_matrix(chain, discount)
        _eliminate(self._factors)

    def solve(self, right: Floats, _target: float) -> Floats:
        """Return the solution. It is not finite if rounding has made the matrix singular."""
        solution = right.astype(np.float64)
        _substitute(self._factors, solution)
        return solution


def dense_matrix(chain: Chain, discount: float) -> Floats:
    """Return `I - discount P` as an array."""
    matrix = np.zeros((len(chain), len(chain)))
    _fill(chain.offsets, chain.targets, chain.weights, discount, matrix)
    return matrix


@kernel
def _fill(offsets: Ints, targets: Ints, weights: Floats, discount: float, matrix: Floats) -> None:
    for row in range(len(matrix)):
        matrix[row, row] = 1.0
        for k in range(offsets[row], offsets[row + 1]):
            matrix[row, targets[k]] -= discount * weights[k]


@vector_kernel
def _eliminate(matrix: Floats) -> None:
    """Replace the matrix by U and, below the diagonal, the multipliers that make up L."""
    size = np.uint64(len(matrix))
    for pivot in range(size):
        after = np.uint64(pivot + 1)
        for row in range(after, size):
            if matrix[row, pivot] != 0:
                multiplier = matrix[row, pivot] / matrix[pivot, pivot]
                matrix[row, pivot] = multiplier
                for column in range(after, size):
                    matrix[row, column] -= multiplier * matrix[pivot, column]


@vector_kernel
def _substitute(factors: Floats, vector: Floats) -> None:
    """Solve with L forwards, and then with U backwards, in place."""
    size = len(vector)
    for row in range(size):
        known = 0.0
        for column in range(row):
            known += factors[row, column] * vector[column]
        vector[row] -= known
    for row in range(size - 1, -1, -1):
        known = 0.0
        for column in range(np.uint64(row + 1), np.uint64(size)):
            known += factors[row, column] * vector[column]
        vector[row] = (vector[row] - known) / factors[row, row]
