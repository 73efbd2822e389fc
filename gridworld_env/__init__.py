"""Gridworlds for Gymnasium. Importing this package registers `SuttonGrid-v0` and its relatives."""

from contextlib import suppress
from importlib import metadata

import gymnasium as gym

from gridworld_env.base import ENTRY_POINT
from gridworld_env.env import GridworldEnv
from gridworld_env.layout import MAX_CELLS, Jump, Layout
from gridworld_env.layout_file import load_layout
from gridworld_env.vector import GridworldVectorEnv
from gridworld_env.worlds import WORLDS, default_time_limit, random_layout

__all__ = [
    "MAX_CELLS",
    "WORLDS",
    "GridworldEnv",
    "GridworldVectorEnv",
    "Jump",
    "Layout",
    "default_time_limit",
    "load_layout",
    "random_layout",
]

with suppress(metadata.PackageNotFoundError):  # A folder that was copied, not installed, has no version.
    __version__ = metadata.version("sutton-grid")

for _id, _layout in WORLDS.items():
    gym.register(
        _id,
        entry_point=ENTRY_POINT,
        vector_entry_point="gridworld_env:GridworldVectorEnv",
        kwargs={"layout": _layout},
        max_episode_steps=default_time_limit(_layout),
        # The env checks its own arguments and call order; each of these wrappers would slow every step.
        order_enforce=False,
        disable_env_checker=True,
    )
