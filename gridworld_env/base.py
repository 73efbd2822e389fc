"""What the single env and the vector env share: their arguments, `P`, and how they are drawn."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from gridworld_env import rendering
from gridworld_env.dynamics import Dynamics
from gridworld_env.layout import FIELDS, Layout, check_keys
from gridworld_env.layout_file import load_layout
from gridworld_env.table import TransitionTable
from gridworld_env.worlds import WORLDS

type LayoutLike = Layout | Mapping[str, Any] | str | os.PathLike[str]
SUTTON_GRID = WORLDS["SuttonGrid-v0"]
RENDER_MODES = ["ansi", "rgb_array"]
ENTRY_POINT = "gridworld_env:GridworldEnv"


class Gridworld:
    """A layout's dynamics, under the names that users of Gymnasium's toy-text envs know."""

    render_mode: str | None
    _spec: EnvSpec | None = None

    def __init__(self, layout: LayoutLike, render_mode: str | None, changes: dict[str, Any]) -> None:
        if render_mode is not None and render_mode not in RENDER_MODES:
            raise ValueError(f"render_mode must be one of {RENDER_MODES}; got {render_mode!r}")
        self.render_mode = render_mode
        self._dynamics = Dynamics(_as_layout(layout).replace(**changes))

    @property
    def spec(self) -> EnvSpec | None:
        """How `gym.make` built the env, in a form that survives `to_json`. It holds the layout, and not its path."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        # The arguments of another entry point, such as a subclass, may mean something else.
        if spec is not None and spec.entry_point == ENTRY_POINT:
            arguments = {name: self._plain_argument(name, value) for name, value in spec.kwargs.items()}
            spec = dataclasses.replace(spec, kwargs=arguments)
        self._spec = spec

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
            "jump_rewards": {layout.state(jump.source): jump.reward for jump in layout.jumps},
            "starts": [layout.state(cell) for cell in layout.starts or ()],
            "ends": {layout.state(cell): reward for cell, reward in layout.exit_rewards.items()},
            "step_reward": layout.step_reward,
            "wind": list(layout.wind),
        }

    def _plain_argument(self, name: str, value: Any) -> Any:
        """Return an equal argument with no paths, arrays, enums or cells as keys, none of which JSON can hold."""
        if name == "layout":
            return self.layout  # `to_json` writes a dataclass as the mapping of its fields.
        if name in FIELDS:
            return getattr(self.layout, name)
        if isinstance(value, AutoresetMode):
            return value.value
        return value.item() if isinstance(value, np.generic) else value

    def _draw(self, agent: int) -> Any:
        draw = rendering.as_text if self.render_mode == "ansi" else rendering.as_image
        return draw(self.layout, agent)


def _as_layout(layout: LayoutLike) -> Layout:
    if isinstance(layout, Layout):
        return layout
    if isinstance(layout, str | os.PathLike):
        return load_layout(layout)
    if isinstance(layout, Mapping) and "shape" in layout:
        check_keys(layout, FIELDS, "layout setting")
        return Layout(**layout)
    raise ValueError(
        f"layout must be a Layout, a mapping of its fields with a shape, or the path of a layout file; got {layout!r}"
    )
