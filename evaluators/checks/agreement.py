"""Does an estimate agree with the exact values, in every visited state at once?"""

import dataclasses
from typing import Literal

import numpy as np

from evaluators import arguments, display
from evaluators.arrays import Floats, frozen, largest, rms
from evaluators.estimators.estimate import Estimate
from evaluators.exact.evaluation import Evaluation
from evaluators.exact.floor import feels_noise, td_error_variance
from evaluators.models.policy import same_policy
from evaluators.models.process import RewardProcess

Verdict = Literal["passed", "failed", "inconclusive"]

_MIN_JUDGED_SHARE = 0.9  # Of the visits.
_WORST_SHOWN = 3


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Agreement(display.Printable):
    """The outcome of `check`. It is true only if it passed.

    Attributes:
        errors: The estimate minus the exact value, for each state.
        tolerances: The largest error that each state was allowed; infinite where it was not judged.
        resolution: The median tolerance: a typical state's error would have shown above this.
    """

    verdict: Verdict
    reason: str
    errors: Floats
    tolerances: Floats
    resolution: float
    false_alarm_rate: float
    estimate: Estimate
    exact: Evaluation

    @property
    def passed(self) -> bool:
        """Whether there were enough data, and no state disagreed."""
        return self.verdict == "passed"

    def __bool__(self) -> bool:
        return self.passed

    @property
    def worst_states(self) -> list[int]:
        """The indices of the judged states that used up the most of their tolerance."""
        judged = np.flatnonzero(np.isfinite(self.tolerances))
        used = np.abs(self.errors[judged]) / np.maximum(self.tolerances[judged], np.finfo(float).tiny)
        return [int(state) for state in judged[np.argsort(-used)[:_WORST_SHOWN]]]

    def __str__(self) -> str:
        lines = [f"{self.estimate.method}: {self.verdict.upper()}. {self.reason}"]
        if worst := self.worst_states:
            widest = self.tolerances[np.isfinite(self.tolerances)].max()
            lines.append(
                f"It could have seen an error above {self.resolution:.2g} in a typical state, and above "
                f"{widest:.2g} in any judged state (false alarms: at most {100 * self.false_alarm_rate:g}%)."
            )
            rows = [["Worst states", "estimate", "exact", "error", "tolerance"]]
            for state in worst:
                values = [f"{result.values[state]:.5g}" for result in (self.estimate, self.exact)]
                margins = [f"{self.errors[state]:+.2g}", f"{self.tolerances[state]:.2g}"]
                rows.append([self.exact.spaces.state_name(state), *values, *margins])
            lines.append(display.table(rows))
        return "\n".join(lines)


def check(estimate: Estimate, exact: Evaluation, *, false_alarm_rate: float = 0.01) -> Agreement:
    """Test an estimate against exact values, with intervals that hold for all states at once.

    It fails if any state lies outside its interval. It is inconclusive if the states with an interval
    hold under 90% of the visits, if the estimator's own error dwarfs the sampling error, or if the typical
    interval is wider than half the values' RMS size.
    """
    rate = arguments.open_fraction(false_alarm_rate, "false_alarm_rate")
    _refuse_mismatch(estimate, exact)
    bars, visited = estimate.error_bars, estimate.visits > 0
    errors = estimate.values - exact.values
    tolerances = estimate.radius(rate / max(visited.sum(), 1)) + exact.error_bound
    if bars.noiseless.any():
        # The data alone cannot rule out a rare event there. If the model does, no allowance is due for one.
        scale, chain = (
            exact.model.reward_size + largest(exact.values),
            RewardProcess.of(exact.model, exact.policy).chain,
        )
        certain = bars.noiseless & ~feels_noise(chain, exact.gamma, np.sqrt(td_error_variance(exact)), scale)
        tolerances[certain] = estimate.lag[certain] + exact.error_bound + 1e-8 * scale
    judged = np.isfinite(tolerances)
    resolution = float(np.median(tolerances[judged])) if judged.any() else np.inf
    size = exact.size(judged) if judged.any() else 0.0
    outside = int((~(np.abs(errors[judged]) <= tolerances[judged])).sum())
    share = bars.counted.visits[judged].sum() / estimate.steps
    scope = f"{judged.sum():,} judged states"
    if unjudged := int((visited & ~judged).sum()):
        scope += f" ({unjudged:,} more have too little data)"

    verdict: Verdict = "inconclusive"
    if outside:
        verdict, reason = "failed", f"It disagrees with the exact values in {outside:,} of {scope}."
    elif share < _MIN_JUDGED_SHARE:
        reason = f"States with enough data hold only {share:.0%} of the visits; use more steps."
    elif (lag := rms(estimate.lag[judged])) > 2 * rms(tolerances[judged] - estimate.lag[judged]) + size / 200:
        # The intervals stretch to cover the estimator's own error. That is honest, but it earns no pass.
        reason = (
            f"Its rollouts agree with the exact values, but it lies {lag:.2g} (RMS) from the best fit to them: "
            "it has not converged. Check its step size."
        )
    elif resolution > size / 2:
        reason = "The error bars are too wide to tell, at over half the size of the values; use more steps."
    else:
        verdict, reason = "passed", f"It agrees with the exact values in all {scope}."
    return Agreement(verdict, reason, frozen(errors), frozen(tolerances), resolution, rate, estimate, exact)


def _refuse_mismatch(estimate: Estimate, exact: Evaluation) -> None:
    if not isinstance(estimate, Estimate):
        raise TypeError(
            f"check needs an Estimate, which carries error bars, not {type(estimate).__name__}; "
            "to judge your own code, use check_estimator"
        )
    if not isinstance(exact, Evaluation):
        raise TypeError(f"check needs the result of dynamic_programming, not {type(exact).__name__}")
    if estimate.spaces != exact.spaces and (estimate.policy is not None or len(estimate.values) != len(exact.values)):
        raise ValueError(f"the results are for different spaces: {estimate.spaces} and {exact.spaces}")
    if estimate.gamma != exact.gamma:
        raise ValueError(f"the estimate is for gamma {estimate.gamma}, and the exact values for {exact.gamma}")
    if exact.horizon is not None:
        raise ValueError("estimates have no horizon; compute the exact values without one")
    if estimate.policy is not None and not same_policy(estimate.policy, exact.policy):
        raise ValueError("the estimate and the exact values are for different policies")
