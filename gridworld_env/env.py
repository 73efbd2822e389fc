"""The Gymnasium environment."""

from bisect import bisect
from operator import index
from typing import Any

import gymnasium as gym
from gymnasium.error import ResetNeeded

from gridworld_env.base import RENDER_MODES, SUTTON_GRID, Gridworld, LayoutLike
from gridworld_env.layout import check_keys

_VIEWS = ("_next_state", "_reward", "_terminated")


class GridworldEnv(Gridworld, gym.Env[int, int]):
    """A gridworld, by default Sutton and Barto's Figure 3.2. docs/environment.md describes it.

    Args:
        layout: A `Layout`, a mapping of its fields, or the path of a layout file.
        render_mode: `"ansi"` or `"rgb_array"`.
        **changes: Fields of the layout to replace, such as `slip=0.1`.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": 4}  # noqa: RUF012

    def __init__(self, layout: LayoutLike = SUTTON_GRID, render_mode: str | None = None, **changes: Any) -> None:
        super().__init__(layout, render_mode, changes)
        dynamics = self._dynamics
        self.observation_space = gym.spaces.Discrete(dynamics.n_states)  # type: ignore[assignment]
        self.action_space = gym.spaces.Discrete(dynamics.n_actions)  # type: ignore[assignment]
        self._n_actions = dynamics.n_actions
        self._n_outcomes = len(dynamics.probability)
        self._thresholds: list[float] = dynamics.probability.cumsum()[:-1].tolist()
        self._state: int | None = None
        self._open_views()

    @property
    def s(self) -> int | None:
        """The agent's state, or None before the first reset. Assigning to it moves the agent."""
        return self._state

    @s.setter
    def s(self, state: int) -> None:
        self._state = self._dynamics.checked_start(state)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[int, dict[str, Any]]:
        """Start an episode in a random start cell, or in `options["state"]`."""
        super().reset(seed=seed)
        if options:
            check_keys(options, ["state"], "reset option")
            self._state = self._dynamics.checked_start(options["state"])
        else:
            starts = self._dynamics.starts
            self._state = int(starts[int(self.np_random.random() * len(starts))])
        return self._state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Take one action. The env itself never truncates; `gym.make` adds the time limit."""
        state = self._state
        if state is None:
            raise ResetNeeded("call reset() before step()")
        try:
            move = index(action)
        except TypeError:
            move = -1
        if move < 0 or move >= self._n_actions:
            raise ValueError(f"the action must be an integer from 0 to {self._n_actions - 1}; got {action!r}")
        outcome = state * self._n_actions + move
        if self._thresholds:
            outcome = outcome * self._n_outcomes + bisect(self._thresholds, self.np_random.random())
        self._state = state = self._next_state[outcome]
        return state, self._reward[outcome], self._terminated[outcome], False, {}

    def render(self) -> Any:
        """Return the grid as text or as an RGB image, according to `render_mode`."""
        if self.render_mode is None:
            gym.logger.warn("render() draws nothing unless the env was made with a render_mode")
            return None
        if self._state is None:
            raise ResetNeeded("call reset() before render()")
        return self._draw(self._state)

    def _open_views(self) -> None:
        # A memoryview hands out Python numbers at the speed of a list, without copying the arrays.
        self._next_state: Any = self._dynamics.next_state.ravel().data
        self._reward: Any = self._dynamics.reward.ravel().data
        self._terminated: Any = self._dynamics.terminated.ravel().data

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _VIEWS}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open_views()
