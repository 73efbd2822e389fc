"""Sample a real env or vector env by stepping it, wrappers included."""

from bisect import bisect
from collections.abc import Callable, Hashable, Iterator
from itertools import pairwise
from operator import index
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from evaluators.models.naming import Numbered, key_of
from evaluators.models.spaces import Spaces
from evaluators.numerics.arrays import Flags, Floats, Ints
from evaluators.sampling.autoreset import autoreset_mode, final_observations
from evaluators.sampling.budget import Budget, refuse_endless_episode
from evaluators.sampling.chunk import Chunk, checked_chunk, empty_chunk, joined, sealed, thresholds

_ENV_CHUNK_STEPS = 2**13  # A real env is slow enough that progress needs smaller chunks.
_BLOCK_STEPS = 2**21
_FEW_COPIES = 16  # However many copies there are, they hold back no more than this many of the longest episodes.
_OBSERVED = "observed states"


def _streams(seed: np.random.SeedSequence) -> tuple[int, np.random.Generator]:
    """Return the env's seed and the policy's generator. From one seed, both would draw the same numbers."""
    env_seed, policy_seed = seed.spawn(2)
    return int(env_seed.generate_state(1)[0] >> 1), np.random.default_rng(policy_seed)


class _Choices(dict[int, list[float]]):
    """The policy's thresholds by the state's number. Each number is checked when it is first seen."""

    def __init__(self, policy: Floats, numbers: Numbered) -> None:
        self._rows = thresholds(policy)
        self._numbers = numbers

    def __missing__(self, state: int) -> list[float]:
        return self.setdefault(state, self._rows[self._numbers.index(state, _OBSERVED)].tolist())


def _numbering(spaces: Spaces) -> tuple[Numbered, Callable[[Any], int]]:
    """Return the numbers that the loop keeps states by, and what makes one of an observation that is no int.

    A `Discrete` env's own numbers are kept, and are checked later, all at once.
    """
    if isinstance(spaces.states, Numbered):
        return spaces.states, _plain_state
    indices: dict[Hashable, int] = {}

    def number(observation: Any) -> int:
        if (key := key_of(observation)) not in indices:
            indices[key] = spaces.states.index(observation, _OBSERVED)
        return indices[key]

    return Numbered(spaces.n_states), number


def _stepper(env: Any, spaces: Spaces) -> tuple[Callable[[Any], Any], list[Any]]:
    """Return a step function, and what to give it for each action."""
    if isinstance(spaces.actions, Numbered):
        # Each action as the space's own `sample` gives it. Making these scalars once keeps the loop quick.
        return env.step, [env.action_space.dtype.type(action) for action in spaces.actions]
    # An array is made afresh, as the env may overwrite it.
    return lambda action: env.step(spaces.actions.name(action)), list(range(spaces.n_actions))


def step_env(env: Any, spaces: Spaces, rows: Floats, budget: Budget, seed: np.random.SeedSequence) -> Iterator[Chunk]:
    """Step one env, no further than the budget. The policy has a row for each state, or one for all."""
    env_seed, rng = _streams(seed)
    numbers, number = _numbering(spaces)
    choices = _Choices(rows, numbers) if len(rows) > 1 else None
    step, offered = _stepper(env, spaces)

    def start(observation: Any) -> int:
        state = number(observation)
        return spaces.hidden_starts.get(state, state)

    state = start(env.reset(seed=env_seed)[0])
    episodes_left = budget.episodes
    for done in range(0, budget.steps, _ENV_CHUNK_STEPS):
        draws = rng.random(min(_ENV_CHUNK_STEPS, budget.steps - done))
        if choices is None:  # The policy ignores the state, so all its choices can be made now.
            draws = thresholds(rows)[0].searchsorted(draws, side="right")
        first_state = state
        actions: list[int] = []
        rewards: list[float] = []
        next_states: list[int] = []
        ends: list[int] = []
        # This loop is all that stands between the env's own speed and ours, so it records only what it must.
        for action in draws.tolist():
            if choices is not None:
                action = bisect(choices[state], action)
                actions.append(action)
            state, reward, terminated, truncated, _ = step(offered[action])
            if type(state) is not int:
                state = number(state)
            if type(reward) is not float:
                reward = _plain_reward(reward)
            rewards.append(reward)
            next_states.append(state)
            if terminated or truncated:
                ends += (len(rewards), bool(terminated), bool(truncated))  # Before reset can overwrite the flags.
                state = start(env.reset()[0])
                ends.append(state)
                if not (episodes_left := episodes_left - 1):
                    break
        size = len(rewards)
        after, *ended, starts = np.array(ends, np.int64).reshape(-1, 4).T
        states = numbers.indices(np.fromiter([first_state, *next_states], np.int64), _OBSERVED)
        reached = states[1:].copy()
        states[after] = numbers.indices(starts, _OBSERVED)
        flags = np.zeros((2, size), np.bool_)
        flags[:, after - 1] = ended
        taken = np.fromiter(actions, np.int64) if actions else draws[:size]
        yield checked_chunk(spaces, states[:-1], taken, np.fromiter(rewards, np.float64), reached, *flags)
        if not episodes_left:
            return


def _plain_state(observation: Any) -> int:
    """Return an observation as an int, detached from any array that the env may go on changing."""
    try:
        return index(observation)
    except TypeError:
        raise ValueError(f"observed states must be integers; the env returned {observation!r}") from None


def _plain_reward(reward: Any) -> float:
    """Return a reward as a float, detached in the same way."""
    try:
        return float(reward)
    except (TypeError, ValueError):
        raise ValueError(f"rewards must be real numbers; the env returned {reward!r}") from None


class _Batches:
    """Translates a vector env's observations and actions, which come one for each copy."""

    def __init__(self, env: Any, spaces: Spaces) -> None:
        self._env = env
        self._spaces = spaces
        if isinstance(spaces.actions, Numbered):
            self._numbers = spaces.actions.names(np.arange(spaces.n_actions)).astype(env.single_action_space.dtype)

    def states(self, observed: Any, has_started: Flags | None = None) -> Ints:
        if not isinstance(self._spaces.states, Numbered):
            observed = iterate(self._env.observation_space, observed)
        states = self._spaces.states.indices(observed, _OBSERVED)
        for seen, state in self._spaces.hidden_starts.items() if has_started is not None else ():
            states[has_started & (states == seen)] = state
        return states

    def actions(self, actions: Ints) -> Any:
        if isinstance(self._spaces.actions, Numbered):
            return self._numbers[actions]
        space = self._env.single_action_space
        batch: Any = create_empty_array(space, len(actions))
        return concatenate(space, list(self._spaces.actions.names(actions)), batch)


def first_states(env: Any, spaces: Spaces, resets: int, seed: np.random.SeedSequence) -> Ints:
    """Reset an env, or all the copies in a vector env, until there are this many start states."""
    env.reset(seed=_streams(seed)[0])
    if isinstance(env, VectorEnv):
        batches = _Batches(env, spaces)
        everywhere = np.ones(env.num_envs, np.bool_)
        return np.concatenate([batches.states(env.reset()[0], everywhere) for _ in range(0, resets, env.num_envs)])
    seen = (spaces.states.index(env.reset()[0], _OBSERVED) for _ in range(resets))
    return np.array([spaces.hidden_starts.get(state, state) for state in seen])


def step_vector_env(
    env: Any, spaces: Spaces, rows: Floats, budget: Budget, seed: np.random.SeedSequence
) -> Iterator[Chunk]:
    """Yield a budget's transitions from a vector env.

    The copies run side by side for a block of steps. Then each copy's steps are handed on in one piece,
    the last marked as truncated, which biases no estimator. A budget of episodes is shared out among the copies
    beforehand, since the first episodes to end would be the short ones, and only whole episodes are handed on.
    """
    env_seed, rng = _streams(seed)
    mode = autoreset_mode(env)
    copies = env.num_envs
    choices = thresholds(rows)
    batches = _Batches(env, spaces)
    length = min(max(_BLOCK_STEPS // copies, 16), 2**13)
    states = batches.states(env.reset(seed=env_seed)[0], np.ones(copies, np.bool_))
    restarting = np.zeros(copies, np.bool_)
    steps = budget.steps
    episodes = budget.episodes // copies + (np.arange(copies) < budget.episodes % copies)
    unfinished = [empty_chunk(0)] * copies
    while steps and episodes.any():
        block = Chunk._make(column.reshape(length, copies) for column in empty_chunk(length * copies))
        real, used = np.zeros((length, copies), np.bool_), 0
        while steps and episodes.any() and used < length:
            passed = rng.random(copies) >= (choices[states] if len(choices) > 1 else choices).T
            actions = passed.sum(axis=0)
            # The env gets a copy, because wrappers overwrite the actions that they are given.
            observed, rewards, terminated, truncated, info = env.step(batches.actions(actions))
            ended = np.logical_or(terminated, truncated)
            next_states = batches.states(observed)
            if mode is AutoresetMode.SAME_STEP and ended.any():
                next_states[ended] = spaces.states.indices(final_observations(env, ended, info), _OBSERVED)
            row = checked_chunk(spaces, states, actions, rewards, next_states, terminated, truncated)
            for column, entries in zip(block, row, strict=True):
                column[used] = entries
            kept = np.flatnonzero(~restarting & (episodes > 0))[:steps]  # In NEXT_STEP mode, a restart is no step.
            episodes[kept] -= ended[kept]
            real[used, kept] = True
            steps, used = steps - len(kept), used + 1
            has_started = restarting if mode is AutoresetMode.NEXT_STEP else ended
            if mode is AutoresetMode.NEXT_STEP:
                restarting = ended
            elif mode is AutoresetMode.DISABLED and ended.any():
                observed, _ = env.reset(options={"reset_mask": ended})
            states = batches.states(observed, has_started)
        by_copy = real[:used].T
        chunk = sealed(column[:used].T[by_copy] for column in block)
        stops = by_copy.sum(axis=1).cumsum()
        is_cut = budget.unit == "steps"
        yield from (chunk.cut_at(stops - 1) if is_cut else _whole_episodes(chunk, stops, unfinished)).pieces()


def _whole_episodes(chunk: Chunk, stops: Ints, unfinished: list[Chunk]) -> Chunk:
    """Return the episodes that are complete. Each copy's steps end at its stop; what is left waits in `unfinished`."""
    complete = []
    for copy, (start, stop) in enumerate(pairwise([0, *stops.tolist()])):
        steps = joined([unfinished[copy], chunk.part(start, stop)])
        last_end = int(np.flatnonzero(steps.ends).max(initial=-1))
        complete.append(steps.part(0, last_end + 1))
        unfinished[copy] = steps.part(last_end + 1)
    refuse_endless_episode(sum(steps.steps for steps in unfinished) // min(len(unfinished), _FEW_COPIES))
    return joined(complete)
