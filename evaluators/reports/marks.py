"""What is drawn over a grid's colours: numbers, a policy's arrows and the jumps."""

from typing import Any

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes

from evaluators import display
from evaluators.models.spaces import Grid
from evaluators.numerics.arrays import Flags, Floats
from evaluators.reports.style import literal

NUMBERED_SIDE = 12  # On a larger grid, the cells are too small for numbers.
POINTS_PER_INCH = 72
LARGEST_FONT = 11.0
_NO_DIRECTION = 1e-9  # A shorter mean move is rounding error: the actions cancel.
_STEPS = {"N": (0, -1), "S": (0, 1), "W": (-1, 0), "E": (1, 0)}

# An arrow's start from the cell's centre, its length and its width, all in cells.
_EDGE_ARROW = (0.33, 0.14, 0.035)  # Clear of the number.
_CENTRED_ARROW = (-0.35, 0.7, 0.09)
_ARROW_STYLE: dict[str, Any] = dict.fromkeys(["angles", "scale_units", "units"], "xy")
_ARROW_STYLE.update(scale=1, headwidth=4, headlength=3, headaxislength=3)


def write_cells(ax: Axes, values: Floats, grid: Grid, inks: list[str], digits: int, has_arrows: bool) -> None:
    """Write each cell's value and label, in a font that fits the cell."""
    form = display.number_format(values, digits)
    walls = set(grid.walls)
    texts = ["" if np.isnan(value) else format(value, form) for value in values]
    cell = min(ax.bbox.width / grid.shape[1], ax.bbox.height / grid.shape[0]) * POINTS_PER_INCH / ax.figure.dpi
    characters = max(4, *map(len, texts))
    enlargement = 1.0 if has_arrows else 1.45  # Arrows take up the cell's edges.
    size = min(LARGEST_FONT, enlargement * cell / characters)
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


def likely_actions(policy: Floats) -> Flags:
    """Return the actions that have at least half the probability of their state's likeliest."""
    likely: Flags = (policy > 0) & (policy >= policy.max(axis=1, keepdims=True) / 2)
    return likely


def draw_arrows(ax: Axes, policy: Floats, grid: Grid, inks: list[str]) -> None:
    """Point at each likely action or, in small cells, the policy's mean way."""
    steps = np.array([_STEPS[move] for move in grid.moves])
    if max(grid.shape) <= NUMBERED_SIDE:
        states, actions = np.nonzero(likely_actions(policy))
        right, down = steps[actions].T
        start, length, width = _EDGE_ARROW
    else:
        ways = policy @ steps
        distances = np.hypot(*ways.T)
        states = np.flatnonzero(distances > _NO_DIRECTION)
        right, down = ways[states].T / distances[states]
        start, length, width = _CENTRED_ARROW
    rows, columns = np.divmod(states, grid.shape[1])
    ax.quiver(
        *(columns + start * right, rows + start * down, length * right, length * down),
        color=[inks[state] for state in states],
        width=width,
        **_ARROW_STYLE,
    )


def draw_jumps(ax: Axes, grid: Grid) -> None:
    """Draw an arrow from each jump's cell to where it lands."""
    halo = [patheffects.withStroke(linewidth=2.6, foreground="white")]
    style = {"arrowstyle": "-|>", "color": "#D55E00", "linewidth": 1.3, "path_effects": halo}
    for jump in grid.jumps:
        # From corner to corner, which keeps the line off the numbers.
        start, end = ((state % grid.shape[1] + 0.36, state // grid.shape[1] + 0.3) for state in jump)
        ax.annotate("", end, start, arrowprops={**style, "connectionstyle": "arc3,rad=-0.08", "shrinkA": 0})
