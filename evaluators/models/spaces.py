"""The states and actions of a source: how many, how they are numbered, and how they are drawn."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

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
class Spaces:
    """Arrays index states and actions from 0; the env itself counts from `first_state` and `first_action`."""

    n_states: int
    n_actions: int
    first_state: int = 0
    first_action: int = 0
    grid: Grid | None = dataclasses.field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.n_states > MAX_STATES:
            raise ValueError(f"{self.n_states:,} states are past the limit of {MAX_STATES:,}")

    @classmethod
    def of_env(cls, env: Any) -> Spaces:
        """Read the spaces of an env or a vector env, which must be `Discrete`."""
        if not isinstance(env, gym.Env | gym.vector.VectorEnv):
            hint = f"; use gym.make({env!r})" if isinstance(env, str) else ""
            raise TypeError(f"expected a Gymnasium env or a Model, not {type(env).__name__}{hint}")
        prefix = "single_" if isinstance(env, gym.vector.VectorEnv) else ""
        states, actions = (_discrete(getattr(env, f"{prefix}{k}_space"), k) for k in ("observation", "action"))
        grid = _grid(env.unwrapped, int(states.n), int(actions.n))
        return cls(int(states.n), int(actions.n), int(states.start), int(actions.start), grid)

    def state_name(self, index: int) -> str:
        """Name a state as the env numbers it, with its cell and label on a grid."""
        number = str(index + self.first_state)
        if self.grid is None:
            return number
        row, column = divmod(index, self.grid.shape[1])
        return f"{number} ({row},{column}) {self.grid.labels.get(index, '')}".rstrip()

    def action_name(self, index: int) -> str:
        """Name an action by its direction, or else by its number."""
        if self.grid and self.grid.moves:
            return COMPASS[self.grid.moves[index]]
        return f"action {index + self.first_action}"

    def action_symbol(self, index: int) -> str:
        """Return an action's arrow, or else its number."""
        return ARROWS[self.grid.moves[index]] if self.grid and self.grid.moves else str(index + self.first_action)


def _discrete(space: Any, kind: str) -> Any:
    if not isinstance(space, gym.spaces.Discrete):
        raise ValueError(
            f"tabular methods need a Discrete {kind} space, not {type(space).__name__}; "
            f"wrap the env so that each {kind} is one integer"
        )
    return space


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
