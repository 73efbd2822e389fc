"""Turn a layout into the transition arrays that `step`, the vector env and `P` all read."""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridworld_env.layout import DIRECTIONS, Cell, Layout


class Dynamics:
    """The outcomes of every state and action, as read-only `(states, actions, outcomes)` arrays.

    Outcome k has `probability[k]` everywhere: the chosen direction, then the two slips. Walls and exits
    are states too, so that values stay row-major; each of their actions ends the episode and pays 0,
    except that a delayed exit pays its reward.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.n_states, self.n_actions = layout.shape[0] * layout.shape[1], len(layout.moves)
        exits = layout.exit_rewards
        self.is_wall, self._is_exit = self._mask(layout.walls), self._mask(exits)
        closed = self.is_wall | self._is_exit

        turns = [(p, turn) for p, turn in [(1 - 2 * layout.slip, 0), (layout.slip, 1), (layout.slip, -1)] if p]
        self.probability = np.array([p for p, _ in turns])
        shape = (self.n_states, self.n_actions, len(turns))
        self.next_state = np.empty(shape, np.int32)
        bumped = np.empty(shape, np.bool_)
        for action, move in enumerate(layout.moves):
            down, right = DIRECTIONS[move]
            for k, (_, turn) in enumerate(turns):
                direction = (-turn * right, turn * down) if turn else (down, right)
                self.next_state[:, action, k], bumped[:, action, k] = self._move(*direction)

        border = layout.step_reward if layout.border_reward is None else layout.border_reward
        self.reward = np.where(bumped, border, layout.step_reward)
        sources = self._states(jump.source for jump in layout.jumps)
        self.next_state[sources] = self._states(jump.target for jump in layout.jumps)[:, None, None]
        self.next_state[closed] = np.flatnonzero(closed)[:, None, None]
        exit_reward = np.zeros(self.n_states)
        exit_reward[self._states(exits)] = list(exits.values())
        if layout.delayed_exits or not exits:
            self.terminated = np.zeros(shape, np.bool_)
            self.terminated[closed] = True
            self.reward[closed] = exit_reward[closed][:, None, None]
        else:
            self.terminated = closed[self.next_state]
            self.reward[self.terminated] = exit_reward[self.next_state[self.terminated]]
            self.reward[closed] = 0.0
        self.reward[sources] = np.array([jump.reward for jump in layout.jumps])[:, None, None]

        is_start = ~closed if layout.starts is None else self._mask(layout.starts)
        self.starts = np.flatnonzero(is_start)
        self.start_probability = is_start / len(self.starts)
        for array in (
            self.probability,
            self.next_state,
            self.reward,
            self.terminated,
            self.start_probability,
        ):
            array.flags.writeable = False

    def __reduce__(self) -> tuple[type[Dynamics], tuple[Layout]]:
        return Dynamics, (self.layout,)  # The layout is small, and rebuilding keeps the arrays read-only.

    def __deepcopy__(self, memo: dict[int, Any]) -> Dynamics:
        return self

    def checked_start(self, state: Any) -> int:
        """Return a start state that the caller asked for, if the agent can stand there."""
        try:
            start = operator.index(state)
        except TypeError:
            start = -1
        if not 0 <= start < self.n_states:
            raise ValueError(f"the start state must be an integer from 0 to {self.n_states - 1}; got {state!r}")
        if self.is_wall[start]:
            raise ValueError(f"the start state {start} is a wall")
        return start

    def _states(self, cells: Iterable[Cell]) -> NDArray[np.int64]:
        columns = self.layout.shape[1]
        return np.array([row * columns + column for row, column in cells], np.int64)

    def _mask(self, cells: Iterable[Cell]) -> NDArray[np.bool_]:
        mask = np.zeros(self.n_states, np.bool_)
        mask[self._states(cells)] = True
        return mask

    def _neighbours(self, down: int, right: int) -> NDArray[np.int32]:
        """Return the state one cell away from each state, or the state itself where the way is blocked."""
        rows, columns = self.layout.shape
        row = np.clip(np.arange(rows, dtype=np.int32) + down, 0, rows - 1)
        column = np.clip(np.arange(columns, dtype=np.int32) + right, 0, columns - 1)
        reached: NDArray[np.int32] = (row[:, None] * columns + column).ravel()
        if self.layout.walls:
            blocked = np.flatnonzero(self.is_wall[reached])
            reached[blocked] = blocked
        return reached

    def _move(self, down: int, right: int) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
        """Return where a move leads from each state, and whether it points at the border or a wall."""
        reached = self._neighbours(down, right)
        bumped = reached == np.arange(self.n_states, dtype=np.int32)
        if any(self.layout.wind):
            # As in the book, wind and move add up first. The agent then travels until something stops it.
            rows = self.layout.shape[0]
            drop = np.tile([max(-rows, min(rows, down - wind)) for wind in self.layout.wind], rows)
            reached = self._neighbours(0, right)
            for sign in (-1, 1):
                neighbours = self._neighbours(sign, 0)
                for distance in range((sign * drop).max()):
                    reached = np.where(sign * drop > distance, neighbours[reached], reached)
        return reached, bumped
