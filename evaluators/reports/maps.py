"""Values and errors drawn on the grid, or against the state's number where there is no grid."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, patheffects
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator

from evaluators import display
from evaluators.estimators.estimate import Estimate
from evaluators.exact.control import Optimum
from evaluators.exact.sweeps import Sweep, thinned
from evaluators.models.policy import Policy, policy_table
from evaluators.models.spaces import Grid, Spaces
from evaluators.numerics.arrays import Floats
from evaluators.reports.style import axes_or_new, literal, series_style

VALUE_COLOURS, ERROR_COLOURS = "viridis", "PuOr_r"
_NUMBERED_SIDE, _ARROWED_SIDE, _DRAWN_JUMPS = 12, 40, 12
_ARROW_STYLE: dict[str, Any] = dict.fromkeys(["angles", "scale_units", "units"], "xy")  # Measured in cells.
_ARROW_STYLE.update(scale=1, headwidth=4, headlength=3, headaxislength=3)
_STEPS = {"N": (0, -1), "S": (0, 1), "W": (-1, 0), "E": (1, 0)}


def plot_values(result: Any, ax: Axes | None = None, *, policy: Policy = None, title: str | None = None) -> Axes:
    """Draw the values of any result as a heat map, with the jumps and the policy's arrows.

    The arrows are those of `policy`; by default, the result's own, unless it is the same in every action.
    """
    spaces, own = result.spaces, getattr(result, "policy", None)
    if policy is not None or not isinstance(result, Optimum):
        table = policy_table(own if policy is None else policy, spaces)
    else:
        table = result.best_actions.astype(np.float64)
    arrows = None if (table == table[:, :1]).all() and policy is None else table
    if arrows is not None and hasattr(result, "model"):
        arrows = arrows * ~result.model.over[:, None]
    ax = _draw(axes_or_new(ax), result.values, spaces, VALUE_COLOURS, "value", arrows)
    if spaces.grid is None and isinstance(result, Estimate) and result.has_intervals and spaces.n_states <= 100:
        low, high = result.interval()
        bounded = np.flatnonzero(np.isfinite(low))
        ax.vlines(spaces.states.names(bounded), low[bounded], high[bounded], color=series_style(0)["color"])
    ax.set_title(literal(_title(result) if title is None else title))
    return ax


def plot_errors(estimate: Any, exact: Any, ax: Axes | None = None) -> Axes:
    """Draw an estimate minus the exact values."""
    if estimate.values.shape != exact.values.shape:
        raise ValueError("the estimate and the exact values are for different numbers of states")
    errors = estimate.values - np.where(np.isfinite(exact.values), exact.values, np.nan)
    reach = colour_scale(np.abs(errors)).vmax or 1.0
    ax = _draw(axes_or_new(ax), errors, exact.spaces, ERROR_COLOURS, "error", None, Normalize(-reach, reach), 2)
    ax.set_title(literal(f"{_title(estimate)} minus exact"))
    return ax


def plot_sweeps(sweeps: Iterable[Sweep], axes: Sequence[Axes] | None = None) -> list[Axes]:
    """Draw sweeps side by side on one colour scale. If there are more than fit, the later ones thin out."""
    kept = thinned(sweeps, 6 if axes is None else np.size(axes))  # type: ignore[arg-type]
    if not kept:
        raise ValueError("there are no sweeps to draw; an iterator of sweeps can be read only once")
    if axes is None:
        from matplotlib import pyplot

        rows, columns = -(-len(kept) // 3), min(len(kept), 3)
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
    low, high = np.quantile(known, [0.001, 0.999]) if len(known) > 2000 else (0.0, 0.0)
    return Normalize(low, high) if low < high else Normalize(known.min(), known.max())


def ink(colour: Sequence[float]) -> str:
    """Return black or white, whichever reads better on an RGB colour."""
    luminance = np.dot([0.2126, 0.7152, 0.0722], np.power(colour[:3], 2.2))
    return "black" if luminance > 0.179 else "white"


def _title(result: Any) -> str:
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
        size = 5 if len(values) <= 100 else 2
        states = spaces.states.names(np.arange(len(values)))
        ax.plot(
            states,
            values,
            "o",
            color=series_style(0)["color"],
            markersize=size,
            rasterized=len(values) > 5000,
        )
        ax.set(xlabel="state", ylabel=quantity)
        ax.grid(alpha=0.25)
        return ax
    shown, walls = np.array(values), list(grid.walls)
    shown[walls] = np.nan
    scale, side = scale or colour_scale(shown), max(grid.shape)
    palette = colormaps[colours].with_extremes(bad="#d9d9d9")
    aspect: Any = "equal" if side <= _ARROWED_SIDE or side <= 8 * min(grid.shape) else "auto"
    image = ax.imshow(shown.reshape(grid.shape), cmap=palette, norm=scale, aspect=aspect, interpolation="antialiased")
    ax.yaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    ax.tick_params(length=0, labelsize=8)
    inks = [ink(colour) for colour in palette(scale(np.ma.masked_invalid(shown)))] if side <= _ARROWED_SIDE else []
    if side <= _NUMBERED_SIDE:
        _write_cells(ax, shown, grid, inks, digits, arrows is not None)
    else:
        clipped = (np.clip(shown, scale.vmin, scale.vmax) != shown)[np.isfinite(shown)].any()
        ax.figure.colorbar(image, ax=ax, label=quantity, shrink=0.8, extend="both" if clipped else "neither")
    if arrows is not None and grid.moves and side <= _ARROWED_SIDE:
        _draw_arrows(ax, arrows * ~np.isnan(shown)[:, None], grid, inks)
    if len(grid.jumps) <= _DRAWN_JUMPS:
        _draw_jumps(ax, grid)
    return ax


def _write_cells(ax: Axes, values: Floats, grid: Grid, inks: list[str], digits: int, has_arrows: bool) -> None:
    form, walls = display.number_format(values, digits), set(grid.walls)
    texts = ["" if np.isnan(value) else format(value, form) for value in values]
    cell = min(ax.bbox.width / grid.shape[1], ax.bbox.height / grid.shape[0]) * 72 / ax.figure.dpi
    size = min(11.0, (1.0 if has_arrows else 1.45) * cell / max(4, *map(len, texts)))
    for state, text in enumerate(texts):
        row, column = divmod(state, grid.shape[1])
        ax.text(
            column,
            row,
            "#" if state in walls else text,
            ha="center",
            va="center",
            size=size,
            color=inks[state],
        )
        if label := grid.labels.get(state):
            place = (column - 0.46, row - 0.45)
            ax.text(*place, literal(label), va="top", size=0.9 * size, weight="bold", color=inks[state])


def _draw_arrows(ax: Axes, policy: Floats, grid: Grid, inks: list[str]) -> None:
    """Point at each action with at least half the likeliest one's probability or, in small cells, their mean way."""
    steps = np.array([_STEPS[move] for move in grid.moves])
    if max(grid.shape) <= _NUMBERED_SIDE:
        states, actions = np.nonzero((policy > 0) & (policy >= policy.max(axis=1, keepdims=True) / 2))
        (right, down), start, length, width = steps[actions].T, 0.33, 0.14, 0.035
    else:
        ways = policy @ steps
        states = np.flatnonzero(np.hypot(*ways.T) > 1e-9)
        (right, down), start, length, width = ways[states].T / np.hypot(*ways[states].T), -0.35, 0.7, 0.09
    rows, columns = np.divmod(states, grid.shape[1])
    ax.quiver(
        *(columns + start * right, rows + start * down, length * right, length * down),
        color=[inks[state] for state in states],
        width=width,
        **_ARROW_STYLE,
    )


def _draw_jumps(ax: Axes, grid: Grid) -> None:
    halo = [patheffects.withStroke(linewidth=2.6, foreground="white")]
    style = {"arrowstyle": "-|>", "color": "#D55E00", "linewidth": 1.3, "path_effects": halo}
    for jump in grid.jumps:
        # From corner to corner, which keeps the line off the numbers.
        start, end = ((state % grid.shape[1] + 0.36, state // grid.shape[1] + 0.3) for state in jump)
        ax.annotate("", end, start, arrowprops={**style, "connectionstyle": "arc3,rad=-0.08", "shrinkA": 0})
