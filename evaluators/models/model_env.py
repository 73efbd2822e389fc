"""A Gymnasium env that follows a `Model`, for code that can only step an env."""

from bisect import bisect
from itertools import accumulate
from typing import Any

import gymnasium as gym

from evaluators.models.model import Model


class ModelEnv(gym.Env[int, int]):
    """Steps through a model's outcomes in Python. `as_env` adds the model's time limit."""

    def __init__(self, model: Model) -> None:
        spaces = model.spaces
        self.model = model
        self.observation_space = gym.spaces.Discrete(spaces.n_states, start=spaces.first_state)  # type: ignore[assignment]
        self.action_space = gym.spaces.Discrete(spaces.n_actions, start=spaces.first_action)  # type: ignore[assignment]
        self._starts = model.starts.cumsum()
        self._rows: dict[tuple[int, int], tuple[list[float], list[tuple[int, float, bool]]]] = {}
        self._state: int | None = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[int, dict[str, Any]]:
        """Draw a start state."""
        super().reset(seed=seed)
        start = self._starts.searchsorted(self.np_random.random() * self._starts[-1], side="right")
        self._state = int(start) + self.model.spaces.first_state
        return self._state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Draw one outcome of the action."""
        if self._state is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        pair = (self._state, int(action))
        thresholds, outcomes = self._rows.get(pair) or self._read_row(*pair)
        self._state, reward, terminated = outcomes[bisect(thresholds, self.np_random.random())]
        return self._state, reward, terminated, False, {}

    def describe_grid(self) -> dict[str, Any] | None:
        """Return the model's geometry, if it has one."""
        grid = self.model.spaces.grid
        return vars(grid) if grid else None

    def _read_row(self, state: int, action: int) -> tuple[list[float], list[tuple[int, float, bool]]]:
        spaces = self.model.spaces
        if not 0 <= action - spaces.first_action < spaces.n_actions:
            raise ValueError(f"the action {action!r} is not in {self.action_space}")
        listed = self.model.outcomes(state - spaces.first_state, action - spaces.first_action)
        thresholds = list(accumulate(probability for probability, *_ in listed[:-1]))
        outcomes = [(target + spaces.first_state, reward, ended) for _, target, reward, ended in listed]
        return self._rows.setdefault((state, action), (thresholds, outcomes))


def as_env(source: Any) -> Any:
    """Return an env as it is, or an env that follows a model."""
    if not isinstance(source, Model):
        return source
    env = ModelEnv(source)
    return gym.wrappers.TimeLimit(env, source.time_limit) if source.time_limit else env
