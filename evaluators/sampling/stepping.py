"""Sample a real env by stepping it, wrappers included."""

from bisect import bisect
from collections.abc import Callable, Hashable, Iterator
from operator import index
from typing import Any

import numpy as np

from evaluators.inputs.action_masks import MaskedSteps
from evaluators.inputs.env_declarations import action_giver
from evaluators.inputs.old_gym import plain_reward, read_reset, read_step
from evaluators.models.masked_spaces import MaskedSpaces
from evaluators.models.naming import Numbered, key_of
from evaluators.models.spaces import Spaces
from evaluators.numerics.arrays import Floats, Ints
from evaluators.sampling.budget import Budget
from evaluators.sampling.chunk import Chunk, checked_chunk, thresholds

_ENV_CHUNK_STEPS = 2**13  # A real env is slow enough that progress needs smaller chunks.
OBSERVED = "observed states"


def streams(seed: np.random.SeedSequence) -> tuple[int, np.random.Generator]:
    """Return the env's seed and the policy's generator. From one seed, both would draw the same numbers."""
    env_seed, policy_seed = seed.spawn(2)
    return int(env_seed.generate_state(1)[0] >> 1), np.random.default_rng(policy_seed)


class _ThresholdsByState(dict[int, list[float]]):
    """The policy's thresholds by the state's number. Each number is checked when it is first seen."""

    def __init__(self, policy: Floats, numbers: Numbered) -> None:
        self._rows = thresholds(policy)
        self._numbers = numbers

    def __missing__(self, state: int) -> list[float]:
        return self.setdefault(state, self._rows[self._numbers.index(state, OBSERVED)].tolist())


def _numbering(spaces: Spaces) -> tuple[Numbered, Callable[[Any], int]]:
    """Return the numbers that the loop keeps states by, and what makes one of an observation that is no int.

    A `Discrete` env's own numbers are kept, and are checked later, all at once.
    """
    if isinstance(spaces.states, Numbered):
        return spaces.states, _plain_state
    indices: dict[Hashable, int] = {}

    def number(observation: Any) -> int:
        if (key := key_of(observation)) not in indices:
            indices[key] = spaces.states.index(observation, OBSERVED)
        return indices[key]

    return Numbered(spaces.n_states), number


def step_env(env: Any, spaces: Spaces, rows: Floats, budget: Budget, seed: np.random.SeedSequence) -> Iterator[Chunk]:
    """Step one env, no further than the budget. The policy has a row for each state, or one for all."""
    env_seed, rng = streams(seed)
    numbers, number = _numbering(spaces)
    choices = _ThresholdsByState(rows, numbers) if len(rows) > 1 else None
    action_of = action_giver(env, spaces.actions)
    if MaskedSpaces.of(spaces).available is not None:
        env = MaskedSteps(env, spaces.actions)
    step = env.step

    def start(returned: Any) -> int:
        return int(spaces.states.as_starts(number(read_reset(returned)[0])))

    state = start(env.reset(seed=env_seed))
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
            returned = step(action_of(action))
            state, reward, terminated, truncated, _ = returned if len(returned) == 5 else read_step(returned)
            if type(state) is not int:
                state = number(state)
            if type(reward) is not float:
                reward = plain_reward(reward)
            rewards.append(reward)
            next_states.append(state)
            if terminated or truncated:
                ends += (len(rewards), bool(terminated), bool(truncated))  # Before reset can overwrite the flags.
                state = start(env.reset())
                ends.append(state)
                if not (episodes_left := episodes_left - 1):
                    break
        size = len(rewards)
        after, *ended, starts = np.array(ends, np.int64).reshape(-1, 4).T
        states = numbers.indices(np.fromiter([first_state, *next_states], np.int64), OBSERVED)
        reached = states[1:].copy()
        states[after] = numbers.indices(starts, OBSERVED)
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


def first_states(env: Any, spaces: Spaces, resets: int, seed: np.random.SeedSequence) -> Ints:
    """Reset an env this many times, and return its start states."""
    env.reset(seed=streams(seed)[0])
    seen = (spaces.states.index(read_reset(env.reset())[0], OBSERVED) for _ in range(resets))
    return np.asarray(spaces.states.as_starts(np.fromiter(seen, np.int64)))
