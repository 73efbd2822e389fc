"""What a study compares: our estimators with their settings, and users' own functions."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from evaluators import arguments
from evaluators.checks.foreign import UserEstimator
from evaluators.estimators.batch import BatchTD, batch_td
from evaluators.estimators.estimator import Estimator
from evaluators.estimators.monte_carlo import MonteCarlo, monte_carlo
from evaluators.estimators.n_step import NStepTD, n_step_td
from evaluators.estimators.q_learning import QLearning, q_learning
from evaluators.estimators.td0 import TD0, td0
from evaluators.estimators.td_lambda import TDLambda, td_lambda
from evaluators.sampling.budget import Budget
from evaluators.sampling.source import Source

MethodLike = str | Callable[..., Any]
Methods = Iterable[MethodLike] | Mapping[str, MethodLike]

_BUILT_IN: dict[Any, Callable[..., Estimator[Any]]] = {
    monte_carlo: MonteCarlo,
    td0: TD0,
    batch_td: BatchTD,
    n_step_td: NStepTD,
    td_lambda: TDLambda,
    q_learning: QLearning,
}
_BY_NAME: dict[str, Any] = {function.__name__: function for function in _BUILT_IN}
_BY_NAME.update(mc=monte_carlo, td=td0)


@dataclasses.dataclass(frozen=True)
class Method:
    """Either `make`, which starts one of our estimators, or a user's `function`."""

    label: str
    description: str
    make: Callable[[Source, float], Estimator[Any]] | None = None
    function: UserEstimator | None = None
    initial: Any = 0.0  # What a state counts as until it has an estimate.
    is_optimal: bool = False  # Whether it learns Q*, and not the policy's state values.


def resolve(methods: Methods, source: Source, gamma: float, steps: int) -> list[Method]:
    """Read a list of methods, or a mapping from labels to methods. Bad settings raise here, before any work."""
    if isinstance(methods, str) or callable(methods):
        methods = [methods]
    items = methods.items() if isinstance(methods, Mapping) else (("", method) for method in methods)
    resolved = [_resolve(str(label), method, source, gamma, steps) for label, method in items]
    labels = [method.label for method in resolved]
    if not labels or len(set(labels)) < len(labels):
        raise ValueError(f"a study needs one or more methods with distinct labels; got {labels}")
    return resolved


def _resolve(label: str, method: Any, source: Source, gamma: float, steps: int) -> Method:
    if isinstance(method, str):
        function, settings = _parse(method)
    else:
        function, settings = (method.func, method.keywords) if isinstance(method, partial) else (method, {})
    if not callable(function):
        raise TypeError(f"a method is a name such as 'td0:step_size=0.1', or a function; got {method!r}")
    name = getattr(function, "__name__", type(function).__name__)
    listed = ",".join(f"{key}={_show(value)}" for key, value in settings.items())
    description = f"{name}:{listed}" if listed else name
    if not any(function is ours for ours in _BUILT_IN):
        return Method(label or description, description, function=method)
    signature = inspect.signature(_BUILT_IN[function])
    try:
        signature.bind(source, gamma, **settings)
    except TypeError as error:
        known = ", ".join(list(signature.parameters)[2:]) or "none"
        raise ValueError(f"{name} {error}; its settings are: {known}") from None
    make = partial(_BUILT_IN[function], **settings)
    estimator = make(source, gamma)
    estimator.admit(source, gamma, Budget(steps))
    extras = [f"{k}={_show(v)}" for k, v in settings.items() if k not in ("n", "lam", "first_visit")]
    return Method(
        label or ", ".join([estimator.name, *extras]),
        description,
        make,
        None,
        settings.get("initial", 0.0),
        estimator.is_optimal,
    )


def _show(value: Any) -> str:
    return getattr(value, "__name__", None) or str(np.asarray(value).tolist())


def _parse(text: str) -> tuple[Callable[..., Any], dict[str, Any]]:
    name, _, settings = text.partition(":")
    if (function := _BY_NAME.get(name.strip().lower())) is None:
        raise ValueError(f"unknown method {name!r}; the choices are {', '.join(_BY_NAME)}")
    return function, dict(map(arguments.parse_setting, filter(None, settings.split(","))))
