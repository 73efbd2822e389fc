"""A Gymnasium env that follows a `Model`, for code that can only step an env or read a `P`."""

from bisect import bisect
from functools import cached_property
from itertools import accumulate
from typing import Any

import gymnasium as gym
import numpy as np

from evaluators.models.model import Model
from evaluators.models.naming import Naming, Numbered
from evaluators.models.spaces import Spaces
from evaluators.numerics.arrays import Flags, Floats

type _IndexedTable = dict[int, dict[int, list[tuple[float, int, float, bool]]]]
# Where a uniform draw passes each outcome, and the outcomes.
type _DrawnRow = tuple[list[float], list[tuple[int, float, bool]]]


class ModelEnv(gym.Env[Any, Any]):
    """Steps through a model's outcomes in Python, and truncates at its time limit.

    Attributes:
        states, actions: In an env from `tabular`, what each number stands for. `states.name(3)` gives the state
            that is numbered 3, and `states.index(state)` its number.
        action_masks: If some actions are unavailable, a function that marks those that the present state has.
    """

    def __init__(self, model: Model, named: Spaces | None = None) -> None:
        spaces = model.spaces
        self.model = model
        self.states = (named or spaces).states
        self.actions = (named or spaces).actions
        self.observation_space = spaces.states.space()
        self.action_space = spaces.actions.space()
        self._observations = _offered(spaces.states)
        self._moves = _offered(spaces.actions)
        # Where states and actions are their own indices, step() need not translate them.
        self._plain = (self._observations, self._moves) == (Numbered(model.n_states), Numbered(model.n_actions))
        self._starts: list[int] = model.starts.nonzero()[0].tolist()
        self._start_thresholds = model.starts[self._starts].cumsum()[:-1].tolist()
        self._rows: dict[tuple[int, int], _DrawnRow] = {}
        self._state: int | None = None
        self._age = 0
        if spaces.available is not None:
            self.action_masks = self._available

    @property
    def P(self) -> _IndexedTable:
        """`P[state][action]` lists `(probability, next_state, reward, terminated)`, by indices from 0."""
        return self._table

    @cached_property
    def _table(self) -> _IndexedTable:
        actions = range(self.model.n_actions)
        return {s: {a: self.model.outcomes(s, a) for a in actions} for s in range(self.model.n_states)}

    @property
    def initial_state_distrib(self) -> Floats:
        """The probability of starting in each state."""
        return self.model.starts

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Draw a start state."""
        super().reset(seed=seed)
        self._state = self._starts[bisect(self._start_thresholds, self.np_random.random())]
        self._age = 0
        return self._observations.name(int(self.model.spaces.states.as_seen(self._state))), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Draw one outcome of the action."""
        if self._state is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        row = self._rows.get((self._state, action)) if self._plain and type(action) is int else None
        if row is None:
            pair = (self._state, self._moves.index(action, "actions"))
            row = self._rows.get(pair) or self._read_row(pair)
        thresholds, outcomes = row
        self._state, reward, terminated = outcomes[bisect(thresholds, self.np_random.random())]
        self._age += 1
        observation = self._state if self._plain else self._observations.name(self._state)
        return observation, reward, terminated, self._age == self.model.time_limit, {}

    def describe_grid(self) -> dict[str, Any] | None:
        """Return the model's geometry, if it has one."""
        grid = self.model.spaces.states.grid
        return vars(grid) if grid else None

    def _available(self) -> Flags:
        return np.array(self.model.spaces.allowed[self._state])

    def _read_row(self, pair: tuple[int, int]) -> _DrawnRow:
        spaces = self.model.spaces
        if spaces.available is not None and not spaces.allowed[pair]:
            raise ValueError(f"{spaces.action_name(pair[1])} is unavailable in state {spaces.state_name(pair[0])}")
        listed = self.model.outcomes(*pair)
        thresholds = list(accumulate(probability for probability, *_ in listed[:-1]))
        return self._rows.setdefault(pair, (thresholds, [outcome[1:] for outcome in listed]))


def _offered(naming: Naming) -> Naming:
    """Names that belong to no Gymnasium space, such as a table's words, are offered as their indices."""
    return naming if naming.has_space else Numbered(naming.size)
