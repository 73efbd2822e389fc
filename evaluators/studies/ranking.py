"""Rank methods only as far as their runs support it.

Two methods are compared run by run, with a sign test. If each were as likely as the other to have the smaller error,
it would win each run with probability at most 1/2. A tie is no win, so a method has to be better in most of the runs.
Bonferroni's correction makes the test hold for all pairs at once.
"""

import dataclasses
import math
from functools import cached_property

import numpy as np
lazy from scipy.special import bdtrc

from evaluators.numerics.arrays import Floats, Ints
from evaluators.studies.curve import LEVEL


@dataclasses.dataclass(frozen=True, eq=False)
class Ranking:
    """Two or more methods that learn the same thing.

    Attributes:
        errors: By method and run.
        scores: Each method's error over all the runs.
        guarded_scores: The same, or more if the runs may flatter it. To outrank another, this must be below its score.
        rounding: Errors that are closer than this tie.
    """

    labels: list[str]
    errors: Floats
    scores: Floats
    guarded_scores: Floats
    rounding: float

    @cached_property
    def ranks(self) -> dict[str, tuple[int, int]]:
        """Each method's best and worst possible rank: it is behind those that beat it, and ahead of those it beats."""
        ranks = {}
        for method, label in enumerate(self.labels):
            wins, losses = self._record(method)
            beats = (self._p_value(wins) <= 1 - LEVEL) & (self.guarded_scores[method] < self.scores)
            beaten_by = (self._p_value(losses) <= 1 - LEVEL) & (self.guarded_scores < self.scores[method])
            ranks[label] = (1 + int(beaten_by.sum()), len(self.labels) - int(beats.sum()))
        return ranks

    def sentence(self) -> str:
        """Say whether the method with the least score is the best, by how it did against its closest rival."""
        runs = self.errors.shape[1]
        if runs < self._fewest_runs:
            return (
                f"{'One run' if runs == 1 else f'{runs} runs'} cannot rank these methods, as luck could put any "
                f"first. That takes at least {self._fewest_runs} seeds, and usually several times as many."
            )
        best = int(self.scores.argmin())
        wins, losses = self._record(best)
        p_values = self._p_value(wins)
        rival = max(set(range(len(self.labels))) - {best}, key=lambda k: (p_values[k], losses[k] - wins[k]))
        name, other = self.labels[best], self.labels[rival]
        if not wins[rival] + losses[rival]:
            return f"{name} and {other} tie: in every run, rounding could explain the gap between their errors."
        record = f"beat {other} in {wins[rival]} of {runs} runs"
        if ties := runs - wins[rival] - losses[rival]:
            record += f" and tied in {ties}"
        if wins[rival] < losses[rival]:
            return f"These runs cannot say which method is best: {name} has the least error overall, but only {record}."
        test = f"sign test, p = {p_values[rival]:.2g}"
        if len(self.labels) > 2:
            test += f", corrected for {self._ordered_pairs // 2:,} pairs"
        if self.ranks[name] == (1, 1):
            return f"{name} did best: it {record} ({test})."
        doubt = "More steps may break the ties." if ties and 2 * wins[rival] <= runs else "More seeds may tell."
        if p_values[rival] <= 1 - LEVEL and self.guarded_scores[best] > self.scores[best]:
            doubt = "But it is below its floor: either it had a head start, or the runs missed a rare event."
        return f"These runs cannot say which method is best: {name} {record} ({test}). {doubt}"

    def _record(self, method: int) -> tuple[Ints, Ints]:
        """Return how many runs a method won, and how many it lost, against each."""
        lead = self.errors - self.errors[method]
        return (lead > self.rounding).sum(axis=1), (lead < -self.rounding).sum(axis=1)

    def _p_value(self, wins: Ints) -> Floats:
        """Return P(at least this many wins, by luck), times the number of ordered pairs that could have had it."""
        return np.asarray(np.minimum(self._ordered_pairs * bdtrc(wins - 1, self.errors.shape[1], 0.5), 1.0))

    @property
    def _ordered_pairs(self) -> int:
        return len(self.labels) * (len(self.labels) - 1)

    @property
    def _fewest_runs(self) -> int:
        """With fewer, even winning them all proves nothing: that has a chance of 2^-runs."""
        return math.ceil(math.log2(self._ordered_pairs / (1 - LEVEL)))
