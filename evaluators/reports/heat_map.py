"""One number for each state, drawn on the states' grid or chart, or as dots where they have neither."""

from typing import Literal

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator

from evaluators.charts import chart_of, is_charted
from evaluators.models.spaces import Spaces
from evaluators.numerics.arrays import Floats
from evaluators.reports.chart_map import draw_chart
from evaluators.reports.dots import draw_dots
from evaluators.reports.marks import NUMBERED_SIDE, draw_arrows, draw_jumps, write_cells
from evaluators.reports.style import ink

VALUE_COLOURS = "viridis"
ERROR_COLOURS = "PuOr_r"
NO_VALUE_COLOUR = "#d9d9d9"

# Beyond these, marks would crowd each other out.
_ARROWED_SIDE = 40
_DRAWN_JUMPS = 12

_MAX_ASPECT = 8  # A large grid that is longer than this for its width is stretched, or it would be a sliver.
_MANY_CELLS = 2000  # With more, the colours span only these quantiles of the values:
_COLOUR_QUANTILES = [0.001, 0.999]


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


def draw_errors(ax: Axes, errors: Floats, spaces: Spaces) -> Axes:
    """Draw signed errors, on a colour scale whose middle is 0."""
    reach = colour_scale(np.abs(errors)).vmax or 1.0
    return draw_map(ax, errors, spaces, ERROR_COLOURS, "error", arrows=None, scale=Normalize(-reach, reach), digits=2)


def draw_map(
    ax: Axes,
    values: Floats,
    spaces: Spaces,
    colours: str,
    quantity: str,
    arrows: Floats | None,
    scale: Normalize | None = None,
    digits: int = 3,
    colours_infinity: bool = False,
) -> Axes:
    """Draw values, with a policy's arrows. An infinite one is grey or, on a grid if asked, at the end of the scale."""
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
    coloured = np.clip(shown, scale.vmin, scale.vmax) if colours_infinity else shown
    ax.imshow(coloured.reshape(grid.shape), cmap=palette, norm=scale, aspect=aspect, interpolation="antialiased")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    ax.yaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    ax.tick_params(length=0, labelsize=8)
    inks = [ink(colour) for colour in palette(scale(np.ma.masked_invalid(coloured)))] if side <= _ARROWED_SIDE else []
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
