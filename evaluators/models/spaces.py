"""The states and actions of a source: how many, how they are numbered, and how they are drawn."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from evaluators.models.naming import Naming, Numbered, Product

AnyEnv = gym.Env[Any, Any] | gym.vector.VectorEnv[Any, Any, Any]

MAX_STATES = 50_000_000
ARROWS = {"N": "↑", "S": "↓", "W": "←", "E": "→"}
COMPASS = {"N": "north", "S": "south", "W": "west", "E": "east"}


@dataclasses.dataclass(frozen=True)
class Grid:
    """Geometry, for display only. `moves` has each action's compass letter, or is empty if unknown."""

    shape: tuple[int, int]
    moves: str = ""
    walls: Sequence[int] = ()
    jumps: Sequence[tuple[int, int]] = ()
    labels: Mapping[int, str] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Axis:
    """One side of a table of states, for display only: what it stands for, and the numbers along it."""

    title: str
    numbers: Numbered


@dataclasses.dataclass(frozen=True)
class Spaces:
    """The only translation between an env's observations and actions and our indices, which count from 0.

    For display, the states may form a `grid` that an agent moves on, or a row-major table with `axes`.
    """

    states: Naming
    actions: Naming
    grid: Grid | None = dataclasses.field(default=None, compare=False, repr=False)
    axes: tuple[Axis, ...] = dataclasses.field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.n_states > MAX_STATES:
            raise ValueError(f"{self.n_states:,} states are past the limit of {MAX_STATES:,}")

    @classmethod
    def numbered(cls, n_states: int, n_actions: int) -> Spaces:
        """Return spaces whose names are the indices."""
        return cls(Numbered(n_states), Numbered(n_actions))

    @classmethod
    def of_env(cls, env: AnyEnv) -> Spaces:
        """Read the spaces of an env or a vector env, which must be made of discrete parts."""
        if not isinstance(env, gym.Env | gym.vector.VectorEnv):
            hint = f"; use gym.make({env!r})" if isinstance(env, str) else ""
            raise TypeError(f"expected a Gymnasium env or a Model, not {type(env).__name__}{hint}")
        prefix = "single_" if isinstance(env, gym.vector.VectorEnv) else ""
        states = _naming(getattr(env, f"{prefix}observation_space"), "observation")
        actions = _naming(getattr(env, f"{prefix}action_space"), "action")
        axes = tuple(map(Axis, states.titles, states.parts)) if isinstance(states, Product) else ()
        return cls(states, actions, _grid(env.unwrapped, states.size, actions.size), axes)

    @property
    def n_states(self) -> int:
        """The number of states."""
        return self.states.size

    @property
    def n_actions(self) -> int:
        """The number of actions."""
        return self.actions.size

    def state_index(self, state: Any) -> int:
        """Return the index of a state as the env names it or, on a grid, of a (row, column) cell."""
        if self.grid is None or np.shape(state) != (2,):
            return self.states.index(state, "states")
        rows, columns = self.grid.shape
        return Numbered(rows).index(state[0], "rows") * columns + Numbered(columns).index(state[1], "columns")

    def state_name(self, index: int) -> str:
        """Name a state as the env does, with its cell and label on a grid."""
        name = self.states.text(index)
        if self.grid is None:
            return name
        row, column = divmod(index, self.grid.shape[1])
        return f"{name} ({row},{column}) {self.grid.labels.get(index, '')}".rstrip()

    def action_name(self, index: int) -> str:
        """Name an action by its direction, or else as the env does."""
        if self.grid and self.grid.moves:
            return COMPASS[self.grid.moves[index]]
        return f"action {self.actions.text(index)}"

    def action_symbol(self, index: int) -> str:
        """Return an action's arrow, or else its name."""
        return ARROWS[self.grid.moves[index]] if self.grid and self.grid.moves else self.actions.text(index)


def _naming(space: gym.Space[Any], kind: str) -> Naming:
    if isinstance(space, gym.spaces.Discrete):
        return Numbered(int(space.n), int(space.start))
    if Product.fits(space):
        return Product(space)
    raise ValueError(
        f"tabular methods need a Discrete {kind} space, not {type(space).__name__}; "
        f"wrap the env so that each {kind} is one integer"
    )


def _grid(env: Any, n_states: int, n_actions: int) -> Grid | None:
    geometry = env.describe_grid() if hasattr(env, "describe_grid") else None
    grid = Grid(**geometry) if geometry else _toy_text_grid(env)
    if grid is None:
        return None
    fits = grid.shape[0] * grid.shape[1] == n_states and len(grid.moves) in (0, n_actions)
    return grid if fits else None


def _toy_text_grid(env: Any) -> Grid | None:
    """Return the grid of Gymnasium's FrozenLake or CliffWalking, or of a subclass."""
    from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv

    # A subclass that builds its own world may lack its parent's attributes.
    if isinstance(env, FrozenLakeEnv):
        shape = np.shape(getattr(env, "desc", ()))
        moves = "WSEN"
    elif isinstance(env, CliffWalkingEnv):
        shape = getattr(env, "shape", ())
        moves = "NESW"
    else:
        return None
    return Grid((int(shape[0]), int(shape[1])), moves) if len(shape) == 2 else None
