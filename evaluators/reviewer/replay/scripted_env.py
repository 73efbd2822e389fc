"""The env that a function under review is given. It speaks any of the usual APIs, and records what happens."""

import random
import sys
from collections.abc import Sequence
from operator import index
from types import FrameType
from typing import Any, NamedTuple, Protocol

import gymnasium as gym

from evaluators.inputs.old_gym import Api
from evaluators.reviewer.calling.function import Function
from evaluators.reviewer.calling.isolation import Stopped

# FrozenLake's sizes, which some code takes for granted.
N_STATES = 16
N_ACTIONS = 4
TERMINAL = 15
SPARE_STATE = 14  # Where the episodes after a script take place: one step, with no reward and nothing to learn.
_MOST_STEPS_AFTER_THE_END = 20_000

type ListedOutcome = tuple[float, int, float, bool]
type ListedTable = dict[int, dict[int, list[ListedOutcome]]]


class Step(NamedTuple):
    """One transition."""

    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool
    truncated: bool


class Episode(NamedTuple):
    """A path that is followed whatever the actions are. A reward is a number, or a row with one for each action."""

    states: Sequence[int]  # One more than the rewards.
    rewards: Sequence[Any]
    is_cut: bool = False


class StageDynamics(Protocol):
    """What happens on the stage."""

    table: ListedTable

    def start(self, episode: int) -> int:
        """Return the first state of an episode."""

    def move(self, episode: int, t: int, state: int, action: int) -> Step:
        """Return what an action leads to."""


def table_of(rows: dict[int, list[list[ListedOutcome]]]) -> ListedTable:
    """Return a full `P`. States that are left out are terminal, and a state's last action stands for any others."""
    return {
        state: {
            action: list(rows[state][min(action, len(rows[state]) - 1)]) if state in rows else [(1.0, state, 0.0, True)]
            for action in range(N_ACTIONS)
        }
        for state in range(N_STATES)
    }


class Script:
    """Episodes that we chose, and then as many parked ones as the function cares to run."""

    table = table_of({})
    _SPARE_EPISODE = Episode((SPARE_STATE, TERMINAL), (0.0,))

    def __init__(self, episodes: Sequence[Episode]) -> None:
        self.episodes = episodes

    def start(self, episode: int) -> int:
        """Return the first state of an episode."""
        return self._episode(episode).states[0]

    def move(self, episode: int, t: int, state: int, action: int) -> Step:
        """Return the script's next transition."""
        states, rewards, is_cut = self._episode(episode)
        reward = rewards[t][action] if isinstance(rewards[t], Sequence) else rewards[t]
        is_last = t == len(rewards) - 1
        return Step(state, action, reward, states[t + 1], is_last and not is_cut, is_last and is_cut)

    def _episode(self, episode: int) -> Episode:
        return self.episodes[episode] if episode < len(self.episodes) else self._SPARE_EPISODE


class Drawn:
    """Transitions drawn from a table."""

    def __init__(self, table: ListedTable, starts: Sequence[int], seed: int = 0, time_limit: int | None = None) -> None:
        self.table = table
        self._starts = starts
        self._draws = random.Random(f"the env's own stream {seed}")
        self._time_limit = time_limit

    def start(self, episode: int) -> int:
        """Return the first state of an episode."""
        return self._draws.choice(self._starts)

    def move(self, episode: int, t: int, state: int, action: int) -> Step:
        """Draw what an action leads to."""
        draw = self._draws.random()
        for chance, next_state, reward, terminated in self.table[state][action]:  # noqa: B007
            if (draw := draw - chance) < 0:
                break
        is_cut = self._time_limit is not None and t + 1 >= self._time_limit
        return Step(state, action, reward, next_state, terminated, is_cut and not terminated)


class Stage(gym.Env[Any, Any]):
    """A `Discrete` env with a `P`, and with the other attributes that course code expects.

    Attributes:
        episodes: The steps of each episode, up to its end.
        steps_after_the_end: Those that were taken after termination or a cut, with no reset.
        callers: The frames that took the first step, whose variables may hold a table that is not returned.
    """

    def __init__(self, world: StageDynamics, api: Api, seed: int) -> None:
        self.observation_space = gym.spaces.Discrete(N_STATES, seed=seed)
        self.action_space = gym.spaces.Discrete(N_ACTIONS, seed=seed)
        self.P = {state: {action: list(row) for action, row in rows.items()} for state, rows in world.table.items()}
        self.nS = self.n_states = self.num_states = N_STATES
        self.nA = self.n_actions = self.num_actions = N_ACTIONS
        self.episodes: list[list[Step]] = []
        self.steps_after_the_end = 0
        self.callers: list[FrameType] = []
        self._world = world
        self._api = api
        self._steps: list[Step] | None = None  # Of the episode under way.
        self._is_over = False
        self.s = 0

    @property
    def env(self) -> Stage:
        """Old code writes `env.env.P` to get past the time limit's wrapper."""
        return self

    def get_wrapper_attr(self, name: str) -> Any:
        """Return an attribute, as a wrapper would."""
        return getattr(self, name)

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Accept a seed in the old way. What happens is fixed already."""
        return [seed]

    def render(self, *_: Any, **__: Any) -> None:
        """Draw nothing."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        """Begin the next episode. One in which no step is taken does not count."""
        self._steps = []
        self._is_over = False
        self.s = self._world.start(len(self.episodes))
        return self._api.write_reset(self.s)

    def step(self, action: Any) -> Any:
        """Take an action."""
        if self._steps is None:
            raise gym.error.ResetNeeded("step() was called before reset()")
        if not 0 <= (action := index(action)) < N_ACTIONS:
            raise ValueError(f"the actions are 0 to {N_ACTIONS - 1}; got {action}")
        if not self.episodes:
            self._note_callers()
        if not self._steps:
            self.episodes.append(self._steps)
        step = self._after_the_end(self._steps[-1], action) if self._is_over else self._next(self._steps, action)
        self.s = step.next_state
        return self._api.write_step(step.next_state, step.reward, step.terminated, step.truncated)

    def _next(self, steps: list[Step], action: int) -> Step:
        steps.append(step := self._world.move(len(self.episodes) - 1, len(steps), self.s, action))
        self._is_over = step.terminated or step.truncated
        return step

    def _after_the_end(self, last: Step, action: int) -> Step:
        self.steps_after_the_end += 1
        if self.steps_after_the_end > len(self.episodes) * _MOST_STEPS_AFTER_THE_END:
            raise Stopped("never ended: it kept stepping after the episode was over, and did not reset the env")
        return Step(self.s, action, 0.0, TERMINAL, True, last.truncated)

    def _note_callers(self) -> None:
        frame: FrameType | None = sys._getframe(2)
        while frame is not None and frame.f_code is not Function.call.__code__:  # Frames beyond it are not its own.
            self.callers.append(frame)
            frame = frame.f_back
