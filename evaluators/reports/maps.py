"""The values and errors of results, or of plain arrays, as maps."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeGuard

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from evaluators.charts import is_charted
from evaluators.estimators.estimate import ActionEstimate, Estimate
from evaluators.exact.control import Optimum
from evaluators.exact.evaluation import Evaluation
from evaluators.exact.sweeps import Sweep, thinned
from evaluators.models.model import World, spaces_of
from evaluators.models.policy import Policy, policy_table
from evaluators.models.spaces import Spaces
from evaluators.models.tabulating import Learned
from evaluators.numerics.arrays import Floats
from evaluators.reports.dots import FEW_STATES, draw_intervals
from evaluators.reports.heat_map import VALUE_COLOURS, draw_errors, draw_map
from evaluators.reports.plain import Plain, plain
from evaluators.reports.style import axes_or_new, literal

Result = Plain | Evaluation | Optimum | Estimate | ActionEstimate | Sweep  # Whatever has values to draw.

MAX_SWEEPS = 6  # Two rows of panels.
_SWEEP_COLUMNS = 3


def plot_values(
    result: Result | Learned,
    ax: Axes | None = None,
    *,
    policy: Policy = None,
    title: str | None = None,
    env: World | None = None,
) -> Axes:
    """Draw the values of any result as a heat map, with the jumps and the policy's arrows.

    The arrows are those of `policy`; by default, the result's own, unless it is the same in every action.
    Plain values are laid out as the states of `env` are or, with none, as the array is.
    """
    result = _as_result(result, _spaces(env))
    spaces = result.spaces
    own = getattr(result, "policy", None)
    if policy is not None or not isinstance(result, Optimum):
        table = policy_table(own if policy is None else policy, spaces)
    else:
        table = result.best_actions.astype(np.float64)
    uniform = (table == table[:, :1]).all()
    arrows = None if uniform and policy is None else table
    if arrows is not None and hasattr(result, "model"):
        arrows = arrows * ~result.model.over[:, None]
    ax = draw_map(axes_or_new(ax), shown_values(result), spaces, VALUE_COLOURS, "value", arrows)
    has_few_dots = spaces.grid is None and not is_charted(spaces) and spaces.n_states <= FEW_STATES
    if has_few_dots and isinstance(result, Estimate) and result.has_intervals:
        draw_intervals(ax, result.values, spaces, *result.interval())
    ax.set_title(literal(_title(result) if title is None else title))
    return ax


def plot_errors(
    estimate: Result | Learned, exact: Result | Learned, ax: Axes | None = None, *, env: World | None = None
) -> Axes:
    """Draw an estimate minus the exact values. Plain values take their layout from the other, or from `env`."""
    spaces = _spaces(env) or getattr(exact, "spaces", None) or getattr(estimate, "spaces", None)
    exact = _as_result(exact, spaces)
    estimate = estimate if _is_result(estimate) else _as_result(estimate, exact.spaces)
    if estimate.values.shape != exact.values.shape:
        raise ValueError("the estimate and the exact values are for different numbers of states")
    errors = estimate.values - np.where(np.isfinite(exact.values), shown_values(exact), np.nan)
    ax = draw_errors(axes_or_new(ax), errors, exact.spaces)
    ax.set_title(literal(f"{_title(estimate)} minus exact"))
    return ax


def plot_sweeps(
    sweeps: Iterable[Sweep | Learned], axes: Sequence[Axes] | None = None, *, env: World | None = None
) -> list[Axes]:
    """Draw sweeps, or plain values, side by side on one colour scale. If more than fit, the later ones thin out."""
    kept = thinned(_as_sweeps(sweeps, _spaces(env)), MAX_SWEEPS if axes is None else np.size(axes))  # type: ignore[arg-type]
    if not kept:
        raise ValueError("there are no sweeps to draw; an iterator of sweeps can be read only once")
    if axes is None:
        from matplotlib import pyplot

        rows, columns = math.ceil(len(kept) / _SWEEP_COLUMNS), min(len(kept), _SWEEP_COLUMNS)
        figure = pyplot.figure(figsize=(4.2 * columns, 3.6 * rows), layout="constrained")
        axes = [figure.add_subplot(rows, columns, k + 1) for k in range(len(kept))]
    finite = np.concatenate([sweep.values[np.isfinite(sweep.values)] for sweep in kept])
    scale = Normalize(finite.min(), finite.max()) if len(finite) else Normalize(0, 1)
    drawn: list[Axes] = list(np.ravel(axes))  # type: ignore[arg-type]
    for ax, sweep in zip(drawn, kept, strict=False):
        arrows = None if sweep.policy is None else policy_table(sweep.policy, sweep.spaces)
        draw_map(ax, shown_values(sweep), sweep.spaces, VALUE_COLOURS, "value", arrows, scale).set_title(_title(sweep))
    for ax in drawn[len(kept) :]:
        ax.set_axis_off()
    return drawn


def shown_values(result: Result) -> Floats:
    """Return a result's values. In a chart, the states where the episode is over are left blank."""
    model = getattr(result, "model", None)
    values = result.spaces.blanked(result.values, also_final=is_charted(result.spaces))
    return np.where(model.over, np.nan, values) if model and is_charted(result.spaces) else values


def _is_result(given: object) -> TypeGuard[Result]:
    """Whether this holds its values in an attribute. Those of a pandas object are values themselves."""
    return isinstance(getattr(given, "values", None), np.ndarray) and not hasattr(given, "iloc")


def _spaces(env: World | None) -> Spaces | None:
    return None if env is None else spaces_of(env)


def _as_result(given: Any, spaces: Spaces | None) -> Result:
    if not _is_result(given):
        return plain(given, spaces)
    if spaces is not None and spaces != given.spaces:
        raise ValueError("this result is of other states or actions than the env's; leave env out")
    return given


def _as_sweeps(sweeps: Iterable[Sweep | Learned], spaces: Spaces | None) -> Iterator[Sweep]:
    for number, given in enumerate(sweeps, 1):
        result = _as_result(given, spaces)
        yield result if isinstance(result, Sweep) else Sweep(number, shown_values(result), math.nan, result.spaces)


def _title(result: Result) -> str:
    if isinstance(result, Plain):
        return "Values"
    if isinstance(result, Sweep):
        return f"Sweep {result.number}"
    return str(getattr(result, "method", "Optimal values" if isinstance(result, Optimum) else "Exact values"))
