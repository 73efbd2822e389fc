"""Values and errors drawn on the grid, or against the state's number where there is no grid."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator

from evaluators.estimators.estimate import ActionEstimate, Estimate
from evaluators.exact.control import Optimum
from evaluators.exact.evaluation import Evaluation
from evaluators.exact.sweeps import Sweep, thinned
from evaluators.models.policy import Policy, policy_table
from evaluators.models.spaces import Spaces
from evaluators.numerics.arrays import Floats
from evaluators.reports.marks import NUMBERED_SIDE, draw_arrows, draw_jumps, write_cells
from evaluators.reports.style import axes_or_new, literal, series_style

Result = Evaluation | Optimum | Estimate | ActionEstimate | Sweep  # Whatever has values to draw.

VALUE_COLOURS = "viridis"
ERROR_COLOURS = "PuOr_r"
NO_VALUE_COLOUR = "#d9d9d9"
MAX_SWEEPS = 6  # Two rows of panels.
_SWEEP_COLUMNS = 3

# Beyond these, marks would crowd each other out.
_ARROWED_SIDE = 40
_DRAWN_JUMPS = 12
_FEW_STATES = 100  # With no grid, this many get large dots and error bars.

_VECTOR_DOTS = 5000  # More are drawn as one image, to keep an SVG small.
_MAX_ASPECT = 8  # A large grid that is longer than this for its width is stretched, or it would be a sliver.
_MANY_CELLS = 2000  # With more, the colours span only these quantiles of the values:
_COLOUR_QUANTILES = [0.001, 0.999]

_LUMINANCE_WEIGHTS = [0.2126, 0.7152, 0.0722]  # Of red, green and blue, in sRGB.
_SCREEN_GAMMA = 2.2  # Approximates sRGB's curve.
_EQUAL_CONTRAST = 0.179  # The luminance on which black and white have the same contrast ratio.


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
    ax = _draw(axes_or_new(ax), result.values, spaces, VALUE_COLOURS, "value", arrows)
    if spaces.grid is None and isinstance(result, Estimate) and result.has_intervals and spaces.n_states <= _FEW_STATES:
        low, high = result.interval()
        bounded = np.flatnonzero(np.isfinite(low))
        ax.vlines(spaces.states.names(bounded), low[bounded], high[bounded], color=series_style(0)["color"])
    ax.set_title(literal(_title(result) if title is None else title))
    return ax


def plot_errors(estimate: Result, exact: Result, ax: Axes | None = None) -> Axes:
    """Draw an estimate minus the exact values."""
    if estimate.values.shape != exact.values.shape:
        raise ValueError("the estimate and the exact values are for different numbers of states")
    errors = estimate.values - np.where(np.isfinite(exact.values), exact.values, np.nan)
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
        _draw(ax, sweep.values, sweep.spaces, VALUE_COLOURS, "value", arrows, scale).set_title(_title(sweep))
    for ax in drawn[len(kept) :]:
        ax.set_axis_off()
    return drawn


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


def ink(colour: Sequence[float]) -> str:
    """Return black or white, whichever reads better on an RGB colour."""
    luminance = np.dot(_LUMINANCE_WEIGHTS, np.power(colour[:3], _SCREEN_GAMMA))
    return "black" if luminance > _EQUAL_CONTRAST else "white"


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
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    if grid is None:
        size = 5 if len(values) <= _FEW_STATES else 2
        states = spaces.states.names(np.arange(len(values)))
        ax.plot(
            states,
            values,
            "o",
            color=series_style(0)["color"],
            markersize=size,
            rasterized=len(values) > _VECTOR_DOTS,
        )
        ax.set(xlabel="state", ylabel=quantity)
        ax.grid(alpha=0.25)
        return ax
    shown = np.array(values)
    shown[list(grid.walls)] = np.nan
    scale = scale or colour_scale(shown)
    side = max(grid.shape)
    palette = colormaps[colours].with_extremes(bad=NO_VALUE_COLOUR)
    square_cells = side <= _ARROWED_SIDE or side <= _MAX_ASPECT * min(grid.shape)
    aspect: Literal["equal", "auto"] = "equal" if square_cells else "auto"
    image = ax.imshow(shown.reshape(grid.shape), cmap=palette, norm=scale, aspect=aspect, interpolation="antialiased")
    ax.yaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    ax.tick_params(length=0, labelsize=8)
    inks = [ink(colour) for colour in palette(scale(np.ma.masked_invalid(shown)))] if side <= _ARROWED_SIDE else []
    if side <= NUMBERED_SIDE:
        write_cells(ax, shown, grid, inks, digits, arrows is not None)
    else:
        clipped = (np.clip(shown, scale.vmin, scale.vmax) != shown)[np.isfinite(shown)].any()
        ax.figure.colorbar(image, ax=ax, label=quantity, shrink=0.8, extend="both" if clipped else "neither")
    if arrows is not None and grid.moves and side <= _ARROWED_SIDE:
        draw_arrows(ax, arrows * ~np.isnan(shown)[:, None], grid, inks)
    if len(grid.jumps) <= _DRAWN_JUMPS:
        draw_jumps(ax, grid)
    return ax
