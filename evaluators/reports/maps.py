"""Values and errors drawn on the states' grid or chart, or as dots where they have neither."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator

from evaluators.charts import chart_of, is_charted
from evaluators.estimators.estimate import ActionEstimate, Estimate
from evaluators.exact.control import Optimum
from evaluators.exact.evaluation import Evaluation
from evaluators.exact.sweeps import Sweep, thinned
from evaluators.models.policy import Policy, policy_table
from evaluators.models.spaces import Spaces
from evaluators.numerics.arrays import Floats
from evaluators.reports.chart_map import draw_chart
from evaluators.reports.dots import FEW_STATES, draw_dots, draw_intervals
from evaluators.reports.marks import NUMBERED_SIDE, draw_arrows, draw_jumps, write_cells
from evaluators.reports.style import axes_or_new, ink, literal

Result = Evaluation | Optimum | Estimate | ActionEstimate | Sweep  # Whatever has values to draw.

VALUE_COLOURS = "viridis"
ERROR_COLOURS = "PuOr_r"
NO_VALUE_COLOUR = "#d9d9d9"
MAX_SWEEPS = 6  # Two rows of panels.
_SWEEP_COLUMNS = 3

# Beyond these, marks would crowd each other out.
_ARROWED_SIDE = 40
_DRAWN_JUMPS = 12

_MAX_ASPECT = 8  # A large grid that is longer than this for its width is stretched, or it would be a sliver.
_MANY_CELLS = 2000  # With more, the colours span only these quantiles of the values:
_COLOUR_QUANTILES = [0.001, 0.999]


def plot_values(result: Result, ax: Axes | None = None, *, policy: Policy = None, title: str | None = None) -> Axes:
    """Draw the values of any result as a heat map, with the jumps and the policy's arrows.

    The arrows are those of `policy`; by default, the result's own, unless it is the same in every action.
    """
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
    ax = _draw(axes_or_new(ax), shown_values(result), spaces, VALUE_COLOURS, "value", arrows)
    has_few_dots = spaces.grid is None and not is_charted(spaces) and spaces.n_states <= FEW_STATES
    if has_few_dots and isinstance(result, Estimate) and result.has_intervals:
        draw_intervals(ax, result.values, spaces, *result.interval())
    ax.set_title(literal(_title(result) if title is None else title))
    return ax


def plot_errors(estimate: Result, exact: Result, ax: Axes | None = None) -> Axes:
    """Draw an estimate minus the exact values."""
    if estimate.values.shape != exact.values.shape:
        raise ValueError("the estimate and the exact values are for different numbers of states")
    errors = estimate.values - np.where(np.isfinite(exact.values), shown_values(exact), np.nan)
    reach = colour_scale(np.abs(errors)).vmax or 1.0
    scale = Normalize(-reach, reach)
    ax = _draw(axes_or_new(ax), errors, exact.spaces, ERROR_COLOURS, "error", arrows=None, scale=scale, digits=2)
    ax.set_title(literal(f"{_title(estimate)} minus exact"))
    return ax


def plot_sweeps(sweeps: Iterable[Sweep], axes: Sequence[Axes] | None = None) -> list[Axes]:
    """Draw sweeps side by side on one colour scale. If there are more than fit, the later ones thin out."""
    kept = thinned(sweeps, MAX_SWEEPS if axes is None else np.size(axes))  # type: ignore[arg-type]
    if not kept:
        raise ValueError("there are no sweeps to draw; an iterator of sweeps can be read only once")
    if axes is None:
        from matplotlib import pyplot

        rows, columns = math.ceil(len(kept) / _SWEEP_COLUMNS), min(len(kept), _SWEEP_COLUMNS)
        figure = pyplot.figure(figsize=(4.2 * columns, 3.6 * rows), layout="constrained")
        axes = [figure.add_subplot(rows, columns, k + 1) for k in range(len(kept))]
    finite = [sweep.values[np.isfinite(sweep.values)] for sweep in kept]
    scale = Normalize(min(values.min() for values in finite), max(values.max() for values in finite))
    drawn: list[Axes] = list(np.ravel(axes))  # type: ignore[arg-type]
    for ax, sweep in zip(drawn, kept, strict=False):
        arrows = None if sweep.policy is None else policy_table(sweep.policy, sweep.spaces)
        _draw(ax, shown_values(sweep), sweep.spaces, VALUE_COLOURS, "value", arrows, scale).set_title(_title(sweep))
    for ax in drawn[len(kept) :]:
        ax.set_axis_off()
    return drawn


def shown_values(result: Result) -> Floats:
    """Return a result's values. In a chart, the states where the episode is over are left blank."""
    model = getattr(result, "model", None)
    values = result.spaces.blanked(result.values, also_final=is_charted(result.spaces))
    return np.where(model.over, np.nan, values) if model and is_charted(result.spaces) else values


def colour_scale(values: Floats) -> Normalize:
    """Return the range of the colours. On a large grid, a few extreme cells do not get to set it."""
    known = values[np.isfinite(values)]
    if not len(known):
        return Normalize(0, 1)
    if len(known) > _MANY_CELLS:
        low, high = np.quantile(known, _COLOUR_QUANTILES)
        if low < high:
            return Normalize(low, high)
    return Normalize(known.min(), known.max())


def _title(result: Result) -> str:
    if isinstance(result, Sweep):
        return f"Sweep {result.number}"
    return str(getattr(result, "method", "Optimal values" if isinstance(result, Optimum) else "Exact values"))


def _draw(
    ax: Axes,
    values: Floats,
    spaces: Spaces,
    colours: str,
    quantity: str,
    arrows: Floats | None,
    scale: Normalize | None = None,
    digits: int = 3,
) -> Axes:
    grid = spaces.grid
    palette = colormaps[colours].with_extremes(bad=NO_VALUE_COLOUR)
    if is_charted(spaces):
        scale = scale or colour_scale(values)
        chart = chart_of(spaces, ~np.isnan(values))
        has_numbers = draw_chart(ax, chart, values, spaces, arrows, palette, scale, digits)
        if not has_numbers:
            _add_colour_bar(ax, values, scale, quantity)
        return ax
    if grid is None:
        draw_dots(ax, values, spaces, quantity)
        return ax
    shown = np.array(values)
    shown[list(grid.walls)] = np.nan
    scale = scale or colour_scale(shown)
    side = max(grid.shape)
    square_cells = side <= _ARROWED_SIDE or side <= _MAX_ASPECT * min(grid.shape)
    aspect: Literal["equal", "auto"] = "equal" if square_cells else "auto"
    ax.imshow(shown.reshape(grid.shape), cmap=palette, norm=scale, aspect=aspect, interpolation="antialiased")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    ax.yaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    ax.tick_params(length=0, labelsize=8)
    inks = [ink(colour) for colour in palette(scale(np.ma.masked_invalid(shown)))] if side <= _ARROWED_SIDE else []
    if side <= NUMBERED_SIDE:
        write_cells(ax, shown, grid, inks, digits, arrows is not None)
    else:
        _add_colour_bar(ax, shown, scale, quantity)
    if arrows is not None and grid.moves and side <= _ARROWED_SIDE:
        draw_arrows(ax, arrows * ~np.isnan(shown)[:, None], grid, inks)
    if len(grid.jumps) <= _DRAWN_JUMPS:
        draw_jumps(ax, grid)
    return ax


def _add_colour_bar(ax: Axes, values: Floats, scale: Normalize, quantity: str) -> None:
    clipped = (np.clip(values, scale.vmin, scale.vmax) != values)[np.isfinite(values)].any()
    ax.figure.colorbar(ax.images[-1], ax=ax, label=quantity, shrink=0.8, extend="both" if clipped else "neither")
