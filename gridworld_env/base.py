"""What the single env and the vector env share: their arguments, `P`, and how they are drawn."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridworld_env import rendering
from gridworld_env.dynamics import Dynamics
from gridworld_env.layout import Layout
from gridworld_env.layout_file import load_layout
from gridworld_env.table import TransitionTable
from gridworld_env.worlds import WORLDS

LayoutLike = Layout | str | os.PathLike[str]
SUTTON_GRID = WORLDS["SuttonGrid-v0"]
RENDER_MODES = ["ansi", "rgb_array"]


class Gridworld:
    """A layout's dynamics, under the names that users of Gymnasium's toy-text envs know."""

    render_mode: str | None

    def __init__(self, layout: LayoutLike, render_mode: str | None, changes: dict[str, Any]) -> None:
        if render_mode is not None and render_mode not in RENDER_MODES:
            raise ValueError(f"render_mode must be one of {RENDER_MODES}; got {render_mode!r}")
        if not isinstance(layout, Layout | str | os.PathLike):
            raise ValueError(f"layout must be a Layout or the path of a layout file; got {layout!r}")
        self.render_mode = render_mode
        layout = layout if isinstance(layout, Layout) else load_layout(layout)
        self._dynamics = Dynamics(layout.replace(**changes))

    @property
    def layout(self) -> Layout:
        """The record that the dynamics were built from."""
        return self._dynamics.layout

    @property
    def P(self) -> TransitionTable:
        """`P[state][action]` lists `(probability, next_state, reward, terminated)`."""
        return TransitionTable(self._dynamics)

    @property
    def initial_state_distrib(self) -> NDArray[np.float64]:
        """The probability of starting in each state."""
        return self._dynamics.start_probability

    def describe_grid(self) -> dict[str, Any]:
        """Return the geometry as plain data, by state number, for tools that draw values on the grid."""
        layout = self.layout
        exits = {layout.state(cell): f"exit {reward:+g}" for cell, reward in layout.exit_rewards.items()}
        return {
            "shape": layout.shape,
            "moves": layout.moves,
            "walls": np.flatnonzero(self._dynamics.is_wall).tolist(),
            "jumps": [(layout.state(jump.source), layout.state(jump.target)) for jump in layout.jumps],
            "labels": layout.labels() | exits,
        }

    def _draw(self, agent: int) -> Any:
        draw = rendering.as_text if self.render_mode == "ansi" else rendering.as_image
        return draw(self.layout, agent)
