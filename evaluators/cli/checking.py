"""The check and audit commands."""

from typing import Any

import evaluators as ev
from evaluators.cli import inputs, output


def estimator(function: str, task: inputs.Task | None, gamma: float | None, json: bool, **budget: Any) -> int:
    """Judge a user's estimator, and return the exit status."""
    with output.progress("Checking") as progress:
        env, policy, gamma = (task.env, task.policy, task.gamma) if task else (None, None, gamma)
        loaded = inputs.load_function(function)
        outcome = ev.check_estimator(loaded, env, policy, gamma=gamma, progress=progress, **budget)
    return _report(outcome, json)


def audit(env: Any, json: bool, **budget: Any) -> int:
    """Audit an env, and return the exit status."""
    with output.progress("Auditing") as progress:
        outcome = ev.audit(env, progress=progress, **budget)
    return _report(outcome, json)


def _report(outcome: Any, json: bool) -> int:
    if json:
        output.print_json({"verdict": outcome.verdict, "passed": outcome.passed, **vars(outcome)})
    else:
        print(outcome)
    return output.status(outcome.verdict)
