"""What a study found."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
lazy import pandas as pd

from evaluators import display
from evaluators.blocks import Table
from evaluators.checks.verdict import Verdict
from evaluators.files import studies, study_rows
from evaluators.files.writing import PathLike
from evaluators.numerics.arrays import Floats
from evaluators.studies.curve import Curve, SweepCurve
from evaluators.studies.grid import Variant, lines
lazy from evaluators.checks.agreement import Agreement
lazy from evaluators.exact.evaluation import Evaluation

ENV = "(the env)"
_ABOVE_ROUNDING = 10  # Times the error bound of the exact values.
_LARGE_RATIO = 1e7  # From here on, an exponent is easier to read.
_MOST_SHOWN = 10  # Of a grid's methods, in one figure or as maps.


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Study(display.Printable):
    """The outcome of `study`.

    Attributes:
        seeds: The seed of each finished run. An estimator called with it gives that run's numbers.
        steps, episodes: The checkpoints, under the unit of the budget. The other is None.
        policy: One row for each state, or a single row for all.
        floor: The RMS Cramer-Rao floor of TD and Monte Carlo at each checkpoint. Each curve has its own too.
        variants: The settings behind each curve, and what its errors are in.
        verdicts: The verdict of `check` on the first run, for each method; failed if any of its runs broke down.
        failures: What went wrong, for each method that raised or diverged, and for the env under `ENV`.
        exact, checks: The exact values and those checks in full. They are not stored in files.
    """

    settings: Mapping[str, Any]
    libraries: Mapping[str, str]
    seeds: list[int]
    steps: list[int] | None
    episodes: list[int] | None
    exact_values: Floats
    policy: Floats
    floor: Floats
    dp: SweepCurve
    curves: Mapping[str, Curve]
    variants: Mapping[str, Variant]
    verdicts: Mapping[str, Verdict]
    failures: Mapping[str, str] = frozendict()
    exact: Evaluation | None = None
    checks: Mapping[str, Agreement] = frozendict()

    @property
    def unit(self) -> str:
        """What the budget counts: "steps" or "episodes"."""
        return "steps" if self.steps else "episodes"

    @property
    def checkpoints(self) -> list[int]:
        """The budgets at which errors were measured, in that unit."""
        return self.steps or self.episodes or []

    @property
    def grid(self) -> list[str]:
        """The settings that the grid varied, with the step size first."""
        return sorted(self.settings.get("grid") or [], key=lambda name: name != "step_size")

    @property
    def has_every_episode(self) -> bool:
        """Whether each episode is a checkpoint, so that the mean over them is that over the first episodes."""
        return self.unit == "episodes" and len(self.checkpoints) == self.checkpoints[-1]

    def error(self, label: str, average: bool | None = None) -> float:
        """Return a method's RMS error, averaged over the runs: the last one, or its `average` over the checkpoints.

        By default it is the average if every episode is a checkpoint, as in the book's Figure 7.2.
        """
        errors = self.curves[label].errors
        is_averaged = self.has_every_episode if average is None else average
        return float(errors.mean() if is_averaged else errors[:, -1].mean())

    def highlights(self) -> list[str]:
        """Return the labels to show one by one: all, or of a large grid those with the best of its first setting."""
        if not self.grid or len(self.curves) <= _MOST_SHOWN:
            return list(self.curves)
        errors = {label: np.nan_to_num(self.error(label), nan=np.inf) for label in self.curves}
        best = [min(line, key=errors.__getitem__) for line in lines(self.variants, self.grid[0]).values()]
        kept = sorted(best, key=errors.__getitem__)[:_MOST_SHOWN]
        return [label for label in best if label in kept]

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C stopped the study before its last run."""
        return len(self.seeds) < int(self.settings["planned_runs"]) and ENV not in self.failures

    @property
    def verdict(self) -> Verdict:
        """The worst of the verdicts. A method with none, or an env that raised, rules out a pass."""
        return Verdict.worst(self.verdicts.get(label, Verdict.INCONCLUSIVE) for label in [*self.curves, *self.failures])

    def is_noise(self, floor: float) -> bool:
        """Whether a floor stands above the rounding in the exact values. In a deterministic world, it need not."""
        return bool(floor > _ABOVE_ROUNDING * self.dp.error_bound)

    def document(self) -> dict[str, Any]:
        """Return what is stored of the study, as plain data."""
        stored = {name: value for name, value in vars(self).items() if name not in ("exact", "checks")}
        return {"format": studies.FORMAT, "version": studies.VERSION, **studies.plain(stored)}

    def to_json(self, path: PathLike) -> None:
        """Store the study, for `Study.from_json`."""
        studies.write_json(self.document(), path)

    def to_csv(self, path: PathLike) -> None:
        """Write one row for each method, run and checkpoint."""
        study_rows.write_csv(self.document(), path)

    def to_frame(self) -> pd.DataFrame:
        """Return the rows of the CSV as a pandas DataFrame. Each setting has a column of its own type."""
        return study_rows.frame(self.document())

    @staticmethod
    def from_json(path: PathLike) -> Study:
        """Load a stored study."""
        fields = studies.read_json(path)
        fields["dp"] = SweepCurve(**fields["dp"])
        fields["curves"] = {label: Curve(**curve) for label, curve in fields["curves"].items()}
        fields["variants"] = {label: Variant(**variant) for label, variant in fields["variants"].items()}
        fields["verdicts"] = {label: Verdict(verdict) for label, verdict in fields["verdicts"].items()}
        return Study(**fields)

    def title(self) -> str:
        """Say what was run."""
        runs = f"{len(self.seeds)} run{'s' * (len(self.seeds) > 1)}"
        if self.interrupted or ENV in self.failures:
            how = "interrupted" if self.interrupted else "stopped"
            runs = f"{how} after {len(self.seeds)} of {self.settings['planned_runs']} runs"
        budget = f"{self.checkpoints[-1]:,} {self.unit}"
        if self.settings.get("off_policy"):
            budget += ", off policy"
        if states := self.settings.get("states"):
            budget += f", errors in {len(states):,} states" if len(states) > 1 else f", errors in state {states[0]}"
        return f"{self.settings['source']} at gamma {self.settings['gamma']:.12g}: {runs} of {budget}"

    def summary(self) -> list[list[str]]:
        """Return the table of final results, headings first."""
        dp = {"Method": "DP", "RMS error": f"<{self.dp.error_bound:.0e}", "Seconds": f"{self.dp.solver_seconds:.2g}"}
        rows = [dp, *map(self._results, self.curves)]
        used = [heading for heading in rows[-1] if any(row.get(heading) for row in rows)]
        return [used, *([row.get(heading, "") for heading in used] for row in rows)]

    def _results(self, label: str) -> dict[str, str]:
        curve = self.curves[label]
        is_all_v = all(variant.quantity == "V" for variant in self.variants.values())
        ratio = curve.mse[-1] / curve.floor[-1] ** 2 if self.is_noise(curve.floor[-1]) else np.nan
        diverged = f"{curve.diverged_runs} of {len(self.seeds)} diverged"
        return {
            "Method": label,
            "Of": "" if is_all_v else self.variants[label].quantity,
            "RMS error": diverged if curve.diverged_runs else _cell(np.sqrt(curve.mse[-1])),
            "Mean over episodes": _cell(self.error(label)) if self.grid and self.has_every_episode else "",
            "Bias": _cell(np.sqrt(curve.squared_bias[-1])),
            "Std dev": _cell(np.sqrt(curve.variance[-1])),
            "MSE / floor": _cell(ratio, ",.1f" if ratio < _LARGE_RATIO else ".1e"),
            "Seconds": _cell(curve.seconds[:, -1].mean()),
            "Check": self.verdicts.get(label, "unchecked"),
        }

    def _blocks(self) -> display.Blocks:
        return [self.title(), Table(self.summary()), *self.failures.values()]


def _cell(number: float, form: str = ".3g") -> str:
    return "" if np.isnan(number) else format(number, form)
