"""How noise in each row spreads to the others, through N = (I - discount P)^-1."""

import dataclasses

import numpy as np
lazy from scipy.special import ndtri, stdtrit

from evaluators.numerics import blas
from evaluators.numerics.arrays import Floats
from evaluators.numerics.dense import dense_matrix
from evaluators.numerics.linear import LinearSystem
from evaluators.numerics.probes import PROBES, mean_squares

EXACT_STATES = 1500  # Inverting this many takes a quarter of a second. Past it, random probes are pushed through N.
_PROBE_ACCURACY = 0.01  # Of a typical row's noise: far below the error of so few probes.
_UNSPLIT_ROWS = 100  # Up to this many, finding the components takes longer than it saves.


@dataclasses.dataclass(frozen=True, eq=False)
class Propagation:
    """Each row's share of independent noises."""

    system: LinearSystem

    @property
    def is_exact(self) -> bool:
        """Whether N is computed. If not, results are unbiased but rough, with `PROBES` degrees of freedom."""
        return len(self.system.chain) <= EXACT_STATES

    def z(self, miss: float) -> float:
        """Return how many of the computed standard deviations a normal error exceeds with probability `miss`."""
        return -float(ndtri(miss / 2) if self.is_exact else stdtrit(PROBES, miss / 2))

    def variances(self, *noises: Floats) -> list[Floats]:
        """Return the diagonal of N diag(noise) N' for each vector of variances."""
        if self.is_exact:
            variances, _ = self._exactly(np.array(noises))
            return list(variances)
        return self._by_probes(noises)

    def variance_and_revisits(self, noise: Floats) -> tuple[Floats, Floats]:
        """Return one such diagonal, and N's own: the discounted visits from each node to itself, or a bound."""
        if self.is_exact:
            (variance,), revisits = self._exactly(noise[None])
            return variance, revisits
        variance, squared_rows = self._by_probes((noise, np.ones(len(noise))))
        return variance, np.sqrt(np.maximum(squared_rows, 1.0))

    def _exactly(self, noises: Floats) -> tuple[Floats, Floats]:
        """Invert each connected component alone: N has no entries between them, and the cost is cubic."""
        chain = self.system.chain
        matrix = dense_matrix(chain, self.system.discount)
        diagonal = 1 / matrix.diagonal()  # Right for a row that is connected to no other.
        variances = noises * diagonal**2
        with blas.one_thread():
            components = chain.components() if len(matrix) > _UNSPLIT_ROWS else [np.arange(len(matrix))]
            for rows in components:
                inverse = np.linalg.inv(matrix[rows][:, rows])
                variances[:, rows] = noises[:, rows] @ inverse.T**2
                diagonal[rows] = inverse.diagonal()
        return variances, diagonal

    def _by_probes(self, noises: tuple[Floats, ...]) -> list[Floats]:
        variances = []
        for deviations in map(np.sqrt, noises):
            swept = mean_squares(self.system.chain, self.system.discount, deviations)
            variances.append(self._by_solves(deviations) if swept is None else swept)
        return variances

    def _by_solves(self, deviations: Floats) -> Floats:
        """Over a long horizon, one good solve for each probe is quicker than sweeps for all."""
        rng = np.random.default_rng(0)
        accuracy = _PROBE_ACCURACY * float(np.median(deviations[deviations > 0]))
        squares = np.zeros(len(deviations))
        for _ in range(PROBES):
            squares += self.system.solve(deviations * rng.choice([-1.0, 1.0], len(deviations)), accuracy)[0] ** 2
        return squares / PROBES
