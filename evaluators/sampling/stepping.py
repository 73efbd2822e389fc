"""Sample a real env or vector env by stepping it, wrappers included."""

from bisect import bisect
from collections.abc import Iterator
from operator import index
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from evaluators.models.spaces import Spaces
from evaluators.numerics.arrays import Floats
from evaluators.sampling.autoreset import autoreset_mode, reached_states
from evaluators.sampling.chunk import Chunk, checked_chunk, empty_chunk, sealed, thresholds

_ENV_CHUNK_STEPS = 2**13  # A real env is slow enough that progress needs smaller chunks.
_BLOCK_STEPS = 2**21
_OBSERVED = "observed states"


def _streams(seed: np.random.SeedSequence) -> tuple[int, np.random.Generator]:
    """Return the env's seed and the policy's generator. From one seed, both would draw the same numbers."""
    env_seed, policy_seed = seed.spawn(2)
    return int(env_seed.generate_state(1)[0] >> 1), np.random.default_rng(policy_seed)


class _Choices(dict[Any, list[float]]):
    """The policy's thresholds by observation. Each observation is checked when it is first seen."""

    def __init__(self, policy: Floats, spaces: Spaces) -> None:
        self._rows, self._spaces = thresholds(policy), spaces

    def __missing__(self, state: Any) -> list[float]:
        return self.setdefault(state, self._rows[self._spaces.states.index(state, _OBSERVED)].tolist())


def step_env(env: Any, spaces: Spaces, rows: Floats, steps: int, seed: np.random.SeedSequence) -> Iterator[Chunk]:
    """Yield exactly `steps` transitions of one env. The policy has a row for each state, or one for all."""
    env_seed, rng = _streams(seed)
    choices = _Choices(rows, spaces) if len(rows) > 1 else None
    step = env.step
    # Each action as the space's own `sample` gives it. Making these scalars once keeps the loop quick.
    offered = [env.action_space.dtype.type(action) for action in spaces.actions]
    state = _plain_state(env.reset(seed=env_seed)[0])
    for done in range(0, steps, _ENV_CHUNK_STEPS):
        size = min(_ENV_CHUNK_STEPS, steps - done)
        draws = rng.random(size)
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
                state = _plain_state(state)
            if type(reward) is not float:
                reward = _plain_reward(reward)
            rewards.append(reward)
            next_states.append(state)
            if terminated or truncated:
                ends += (len(rewards), bool(terminated), bool(truncated))  # Before reset can overwrite the flags.
                state = _plain_state(env.reset()[0])
                ends.append(state)
        after, *ended, starts = np.array(ends, np.int64).reshape(-1, 4).T
        states = spaces.states.indices(np.fromiter([first_state, *next_states], np.int64), _OBSERVED)
        reached = states[1:].copy()
        states[after] = spaces.states.indices(starts, _OBSERVED)
        flags = np.zeros((2, size), np.bool_)
        flags[:, after - 1] = ended
        taken = np.fromiter(actions, np.int64) if actions else draws
        yield checked_chunk(spaces, states[:-1], taken, np.fromiter(rewards, np.float64), reached, *flags)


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


def step_vector_env(
    env: Any, spaces: Spaces, rows: Floats, steps: int, seed: np.random.SeedSequence
) -> Iterator[Chunk]:
    """Yield exactly `steps` transitions of a vector env.

    The copies run side by side for a block of steps. Then each copy's steps are handed on in one piece,
    the last marked as truncated, which biases no estimator.
    """
    env_seed, rng = _streams(seed)
    mode = autoreset_mode(env)
    copies = env.num_envs
    choices = thresholds(rows)
    offered = spaces.actions.names(np.arange(spaces.n_actions)).astype(env.single_action_space.dtype)
    length = min(max(_BLOCK_STEPS // copies, 16), 2**13)
    states = spaces.states.indices(env.reset(seed=env_seed)[0], _OBSERVED)
    restarting = np.zeros(copies, np.bool_)
    while steps:
        block = Chunk._make(column.reshape(length, copies) for column in empty_chunk(length * copies))
        real, used = np.zeros((length, copies), np.bool_), 0
        while steps and used < length:
            passed = rng.random(copies) >= (choices[states] if len(choices) > 1 else choices).T
            actions = passed.sum(axis=0)
            # The env gets a copy, because wrappers overwrite the actions that they are given.
            observed, rewards, terminated, truncated, info = env.step(offered[actions])
            ended = np.logical_or(terminated, truncated)
            reached = reached_states(env, observed, ended, info) if mode is AutoresetMode.SAME_STEP else observed
            next_states = spaces.states.indices(reached, _OBSERVED)
            row = checked_chunk(spaces, states, actions, rewards, next_states, terminated, truncated)
            for column, entries in zip(block, row, strict=True):
                column[used] = entries
            kept = np.flatnonzero(~restarting)[:steps]  # In NEXT_STEP mode, a restart is no transition.
            real[used, kept] = True
            steps, used = steps - len(kept), used + 1
            if mode is AutoresetMode.NEXT_STEP:
                restarting = ended
            elif mode is AutoresetMode.DISABLED and ended.any():
                observed, _ = env.reset(options={"reset_mask": ended})
            states = spaces.states.indices(observed, _OBSERVED)
        by_copy = real[:used].T
        chunk = sealed(column[:used].T[by_copy] for column in block)
        yield from chunk.cut_at(by_copy.sum(axis=1).cumsum() - 1).pieces()
