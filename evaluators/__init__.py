"""Exact values, sampled estimates with honest error bars, and verdicts on whether the two agree.

Each name is imported on first use, so that NumPy, Numba, SciPy and Matplotlib load only when needed.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evaluators.checks.agreement import Agreement as Agreement
    from evaluators.checks.agreement import check as check
    from evaluators.checks.auditing import Audit as Audit
    from evaluators.checks.auditing import audit as audit
    from evaluators.checks.convergence import Convergence as Convergence
    from evaluators.checks.convergence import assert_converges as assert_converges
    from evaluators.checks.convergence import check_estimator as check_estimator
    from evaluators.checks.review.result import Review as Review
    from evaluators.checks.review.reviewing import assert_correct as assert_correct
    from evaluators.checks.review.reviewing import review as review
    from evaluators.estimators.batch import batch_td as batch_td
    from evaluators.estimators.certainty_equivalence import CountedEstimate as CountedEstimate
    from evaluators.estimators.certainty_equivalence import certainty_equivalence as certainty_equivalence
    from evaluators.estimators.divergence import DivergenceError as DivergenceError
    from evaluators.estimators.doubly_robust import doubly_robust as doubly_robust
    from evaluators.estimators.estimate import ActionEstimate as ActionEstimate
    from evaluators.estimators.estimate import ActionValues as ActionValues
    from evaluators.estimators.estimate import Estimate as Estimate
    from evaluators.estimators.expected_sarsa import expected_sarsa as expected_sarsa
    from evaluators.estimators.importance_sampling import importance_sampling as importance_sampling
    from evaluators.estimators.monte_carlo import monte_carlo as monte_carlo
    from evaluators.estimators.n_step import n_step_td as n_step_td
    from evaluators.estimators.q_learning import q_learning as q_learning
    from evaluators.estimators.sarsa import sarsa as sarsa
    from evaluators.estimators.start_estimate import StartEstimate as StartEstimate
    from evaluators.estimators.td0 import td0 as td0
    from evaluators.estimators.td_lambda import td_lambda as td_lambda
    from evaluators.exact.backup import lookahead as lookahead
    from evaluators.exact.certificate import PrecisionError as PrecisionError
    from evaluators.exact.control import Optimum as Optimum
    from evaluators.exact.control import optimal as optimal
    from evaluators.exact.evaluation import Evaluation as Evaluation
    from evaluators.exact.evaluation import dynamic_programming as dynamic_programming
    from evaluators.exact.explanation import Backup as Backup
    from evaluators.exact.explanation import explain as explain
    from evaluators.exact.iterative_evaluation import iterative_evaluation as iterative_evaluation
    from evaluators.exact.policy_iteration import policy_iteration as policy_iteration
    from evaluators.exact.returns import discounted_returns as discounted_returns
    from evaluators.exact.sweeps import Sweep as Sweep
    from evaluators.exact.value_iteration import value_iteration as value_iteration
    from evaluators.files.log_file import load_rollouts as load_rollouts
    from evaluators.files.policy_file import load_policy as load_policy
    from evaluators.grading.grading import grade as grade
    from evaluators.grading.result import Grade as Grade
    from evaluators.models.discovery.discover import DiscoveryError as DiscoveryError
    from evaluators.models.greedy import epsilon_greedy as epsilon_greedy
    from evaluators.models.greedy import greedy as greedy
    from evaluators.models.model import Model as Model
    from evaluators.models.model_env import tabular as tabular
    from evaluators.models.problem import NoFiniteValueError as NoFiniteValueError
    from evaluators.reports.curves import plot_bias_variance as plot_bias_variance
    from evaluators.reports.curves import plot_convergence as plot_convergence
    from evaluators.reports.curves import plot_dp_convergence as plot_dp_convergence
    from evaluators.reports.grade_maps import plot_grade as plot_grade
    from evaluators.reports.maps import plot_errors as plot_errors
    from evaluators.reports.maps import plot_sweeps as plot_sweeps
    from evaluators.reports.maps import plot_values as plot_values
    from evaluators.reports.page import write_report as write_report
    from evaluators.reports.sensitivity import plot_sensitivity as plot_sensitivity
    from evaluators.sampling.chunk import Chunk as Chunk
    from evaluators.sampling.collecting import collect as collect
    from evaluators.sampling.collecting import stream as stream
    from evaluators.sampling.rollouts import Rollouts as Rollouts
    from evaluators.statistics.floors import cramer_rao_floor as cramer_rao_floor
    from evaluators.studies.result import Study as Study
    from evaluators.studies.running import study as study

_NAMES = {
    "checks.agreement": "Agreement check",
    "checks.auditing": "Audit audit",
    "checks.convergence": "Convergence assert_converges check_estimator",
    "checks.review.result": "Review",
    "checks.review.reviewing": "assert_correct review",
    "estimators.batch": "batch_td",
    "estimators.divergence": "DivergenceError",
    "estimators.certainty_equivalence": "CountedEstimate certainty_equivalence",
    "estimators.doubly_robust": "doubly_robust",
    "estimators.importance_sampling": "importance_sampling",
    "estimators.start_estimate": "StartEstimate",
    "estimators.estimate": "ActionEstimate ActionValues Estimate",
    "estimators.expected_sarsa": "expected_sarsa",
    "estimators.monte_carlo": "monte_carlo",
    "estimators.n_step": "n_step_td",
    "estimators.q_learning": "q_learning",
    "estimators.sarsa": "sarsa",
    "estimators.td0": "td0",
    "estimators.td_lambda": "td_lambda",
    "exact.backup": "lookahead",
    "exact.certificate": "PrecisionError",
    "exact.control": "Optimum optimal",
    "exact.evaluation": "Evaluation dynamic_programming",
    "exact.explanation": "Backup explain",
    "statistics.floors": "cramer_rao_floor",
    "exact.returns": "discounted_returns",
    "exact.sweeps": "Sweep",
    "exact.iterative_evaluation": "iterative_evaluation",
    "exact.policy_iteration": "policy_iteration",
    "exact.value_iteration": "value_iteration",
    "models.discovery.discover": "DiscoveryError",
    "models.model": "Model",
    "models.model_env": "tabular",
    "models.greedy": "epsilon_greedy greedy",
    "files.log_file": "load_rollouts",
    "files.policy_file": "load_policy",
    "grading.grading": "grade",
    "grading.result": "Grade",
    "reports.grade_maps": "plot_grade",
    "models.problem": "NoFiniteValueError",
    "reports.curves": "plot_bias_variance plot_convergence plot_dp_convergence",
    "reports.maps": "plot_errors plot_sweeps plot_values",
    "reports.page": "write_report",
    "reports.sensitivity": "plot_sensitivity",
    "sampling.chunk": "Chunk",
    "sampling.rollouts": "Rollouts",
    "sampling.collecting": "collect stream",
    "studies.result": "Study",
    "studies.running": "study",
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return _installed_version()
    if name not in _MODULES:
        raise AttributeError(f"module 'evaluators' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"evaluators.{_MODULES[name]}"), name)
    return value


def _installed_version() -> str:
    """Return the version that pyproject.toml gave at installation."""
    from importlib.metadata import PackageNotFoundError, version  # Slow to import, so only when asked.

    try:
        return version("sutton-grid")
    except PackageNotFoundError:  # The folder was copied, not installed.
        return "unknown"


def __dir__() -> list[str]:
    return __all__
