"""What a study found."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from evaluators import display
from evaluators.checks.verdict import Verdict
from evaluators.files import studies
from evaluators.files.writing import PathLike
from evaluators.numerics.arrays import Floats

if TYPE_CHECKING:
    from evaluators.checks.agreement import Agreement
    from evaluators.exact.evaluation import Evaluation

ENV = "(the env)"
_ABOVE_ROUNDING = 10  # Times the error bound of the exact values.


@dataclasses.dataclass(frozen=True, eq=False)
class Curve:
    """One method's results. Errors are over the states where the policy acts, each at its initial value until visited.

    Attributes:
        errors, seconds: The RMS error and the time so far, sampling included, by run and checkpoint.
        mse, squared_bias, variance: By checkpoint. The last two add up to the first; one run cannot tell
            them apart, and then they are NaN.
        mean_values: Each state's final estimate, averaged over the runs.
    """

    errors: Floats
    seconds: Floats
    mse: Floats
    squared_bias: Floats
    variance: Floats
    mean_values: Floats


@dataclasses.dataclass(frozen=True, eq=False)
class SweepCurve:
    """The RMS error and the time of textbook DP after some of its sweeps; and how the solver did."""

    sweeps: Floats
    errors: Floats
    seconds: Floats
    solver_seconds: float
    error_bound: float


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Study(display.Printable):
    """The outcome of `study`.

    Attributes:
        seeds: The seed of each finished run. An estimator called with it gives that run's numbers.
        steps: The checkpoints.
        policy: One row for each state, or a single row for all.
        floor: The RMS Cramer-Rao floor at each checkpoint.
        verdicts: The verdict of `check` on the first run, for each method; failed if any of its runs broke down.
        failures: What went wrong, for each method that raised or diverged, and for the env under `ENV`.
        exact, checks: The exact values and those checks in full. They are not stored in files.
    """

    settings: Mapping[str, Any]
    libraries: Mapping[str, str]
    seeds: list[int]
    steps: list[int]
    exact_values: Floats
    policy: Floats
    floor: Floats
    dp: SweepCurve
    curves: Mapping[str, Curve]
    verdicts: Mapping[str, Verdict]
    failures: Mapping[str, str] = dataclasses.field(default_factory=dict)
    exact: Evaluation | None = None
    checks: Mapping[str, Agreement] = dataclasses.field(default_factory=dict)

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C stopped the study before its last run."""
        return len(self.seeds) < int(self.settings["planned_runs"]) and ENV not in self.failures

    @property
    def verdict(self) -> Verdict:
        """The worst of the verdicts. A method with none, or an env that raised, rules out a pass."""
        return Verdict.worst(self.verdicts.get(label, Verdict.INCONCLUSIVE) for label in [*self.curves, *self.failures])

    @property
    def has_floor(self) -> bool:
        """Whether the floor at the last budget is noise, and not just the rounding in the exact values."""
        return bool(self.floor[-1] > _ABOVE_ROUNDING * self.dp.error_bound)

    def document(self) -> dict[str, Any]:
        """Return what is stored of the study, as plain data."""
        stored = {name: value for name, value in vars(self).items() if name not in ("exact", "checks")}
        return {"format": studies.FORMAT, "version": studies.VERSION, **studies.plain(stored)}

    def to_json(self, path: PathLike) -> None:
        """Store the study, for `Study.from_json`."""
        studies.write_json(self.document(), path)

    def to_csv(self, path: PathLike) -> None:
        """Write one row for each method, run and checkpoint."""
        studies.write_csv(self.document(), path)

    @staticmethod
    def from_json(path: PathLike) -> Study:
        """Load a stored study."""
        fields = studies.read_json(path)
        fields["dp"] = SweepCurve(**fields["dp"])
        fields["curves"] = {label: Curve(**curve) for label, curve in fields["curves"].items()}
        fields["verdicts"] = {label: Verdict(verdict) for label, verdict in fields["verdicts"].items()}
        return Study(**fields)

    def title(self) -> str:
        """Say what was run."""
        runs = f"{len(self.seeds)} run{'s' * (len(self.seeds) > 1)}"
        if self.interrupted or ENV in self.failures:
            how = "interrupted" if self.interrupted else "stopped"
            runs = f"{how} after {len(self.seeds)} of {self.settings['planned_runs']} runs"
        return f"{self.settings['source']} at gamma {self.settings['gamma']:.12g}: {runs} of {self.steps[-1]:,} steps"

    def summary(self) -> list[list[str]]:
        """Return the table of final results, headings first."""
        rows = [["Method", "RMS error", "Bias", "Std dev", "MSE / floor", "Seconds", "Check"]]
        rows.append(["DP", f"<{self.dp.error_bound:.0e}", "", "", "", f"{self.dp.solver_seconds:.2g}", ""])
        for label, curve in self.curves.items():
            errors = np.sqrt([curve.mse[-1], curve.squared_bias[-1], curve.variance[-1]])
            noisy = self.has_floor and label not in self.settings.get("optimal", [])
            ratio = curve.mse[-1] / self.floor[-1] ** 2 if noisy else np.nan
            cells = [*map(_cell, errors), _cell(ratio, ",.1f"), _cell(curve.seconds[:, -1].mean())]
            rows.append([label, *cells, self.verdicts.get(label, "unchecked")])
        used = [k for k in range(len(rows[0])) if any(row[k] for row in rows[1:])]
        return [[row[k] for k in used] for row in rows]

    def __str__(self) -> str:
        return "\n".join([self.title(), display.table(self.summary()), *self.failures.values()])


def _cell(number: float, form: str = ".3g") -> str:
    return "" if np.isnan(number) else format(number, form)
