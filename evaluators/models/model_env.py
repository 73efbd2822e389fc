"""A Gymnasium env that follows a `Model`, for code that can only step an env."""

from bisect import bisect
from itertools import accumulate
from typing import Any

import gymnasium as gym

from evaluators.models.model import Model


class ModelEnv(gym.Env[Any, Any]):
    """Steps through a model's outcomes in Python. `env_of` adds the model's time limit."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.observation_space = model.spaces.states.space()
        self.action_space = model.spaces.actions.space()
        self._starts = model.starts.cumsum()
        self._rows: dict[tuple[Any, Any], tuple[list[float], list[tuple[Any, float, bool]]]] = {}
        self._state: Any = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Draw a start state."""
        super().reset(seed=seed)
        start = self._starts.searchsorted(self.np_random.random() * self._starts[-1], side="right")
        self._state = self.model.spaces.states.name(int(start))
        return self._state, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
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

    def _read_row(self, state: Any, action: Any) -> tuple[list[float], list[tuple[Any, float, bool]]]:
        states, actions = self.model.spaces.states, self.model.spaces.actions
        listed = self.model.outcomes(states.index(state, "states"), actions.index(action, "actions"))
        thresholds = list(accumulate(probability for probability, *_ in listed[:-1]))
        outcomes = [(states.name(target), reward, ended) for _, target, reward, ended in listed]
        return self._rows.setdefault((state, action), (thresholds, outcomes))


def env_of(model: Model) -> gym.Env[Any, Any]:
    """Return an env that follows a model, time limit included."""
    env = ModelEnv(model)
    return gym.wrappers.TimeLimit(env, model.time_limit) if model.time_limit else env
