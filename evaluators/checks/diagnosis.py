"""Put the verdict on an estimator into words."""

import numpy as np

from evaluators.checks import mistakes
from evaluators.checks.trend import Trend
from evaluators.checks.verdict import Verdict
from evaluators.numerics.arrays import rms


def diagnose(verdict: Verdict, suspects: tuple[str, ...], trend: Trend) -> str:
    """Return the verdict on one env in words, with its figures and any remedy."""
    error = rms(trend.errors[-1])
    if verdict == Verdict.CONVERGES:
        rate = trend.rate()
        ratio = trend.floor_ratio()
        speed = "" if np.isnan(rate) else f", falling as steps^{rate:.2f} (the best possible is -0.5)"
        floor = "" if np.isnan(ratio) else f" Its mean squared error is {ratio:,.1f}x the Cramer-Rao floor."
        return f"It converges to the truth: its RMS error is {error:.2g}{speed}.{floor}"
    if verdict == Verdict.STALLS:
        return (
            f"It stalls at a noise floor around the truth, with an RMS error of {error:.2g}. "
            "A constant step size does that; let the step shrink as visits grow."
        )
    if verdict == Verdict.INCONCLUSIVE and trend.jitters():
        return (
            f"It keeps jumping about, with an RMS error of {error:.2g} on values of size {trend.size:.2g}, and is not "
            "shown to be centred on the truth. Use a smaller step size, or one that shrinks as visits grow."
        )
    if verdict == Verdict.INCONCLUSIVE:
        return f"Its RMS error is still {error:.2g}, and it is not yet clear where it is heading. Use more steps."
    return f"It converges to something else, an RMS distance of {error:.2g} from the truth.\n{blame(suspects)}"


def blame(suspects: tuple[str, ...]) -> str:
    """Return the likeliest mistake, how to mend it, and the others that fit."""
    if not suspects:
        return "No classic mistake explains all of its errors."
    others = f" The same limit fits: {'; '.join(suspects[1:])}." if suspects[1:] else ""
    return f"Likely bug: {suspects[0]}. {mistakes.ADVICE[suspects[0]]}{others}"
