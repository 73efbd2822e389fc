"""The spaces to sample an env in, where it does not declare them: its masks, and the states of a `Box`.

They are those of its model. If it has none that can be found, they are what a random walk meets.
"""

import contextlib
from collections.abc import Hashable
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.random import default_rng

from evaluators.discovery.branches import Refusal
from evaluators.discovery.running_env import RunningEnv, detached
from evaluators.inputs.action_masks import ActionMask
from evaluators.models.masked_spaces import MaskedSpaces
from evaluators.models.naming import Listed

_ACTIONS_TRIED = 4  # Some may end the episode, and so give no mask.
_FEWEST_WALKED = 10_000  # After these, the walk ends once its later half has met no new state.
_MOST_WALKED = 100_000
_LONGEST_WALKED_EPISODE = 1000


def gives_masks(env: gym.Env[Any, Any]) -> bool:
    """Whether an env's `reset`, or a first step, gives a mask in info. It is left as it was."""
    subject = RunningEnv(env)

    def look() -> bool:
        return any(
            subject.with_real_draws(subject.reset).mask or subject.with_real_draws(subject.step, action).mask
            for action in range(min(subject.actions.size, _ACTIONS_TRIED))
        )

    with contextlib.suppress(Refusal):
        return subject.borrow(look)
    return False


def surveyed(env: gym.Env[Any, Any]) -> MaskedSpaces | None:
    """Return the spaces that a random walk finds, or None if it finds no end of states."""
    subject = RunningEnv(env)
    try:
        names, masks = subject.borrow(lambda: _walk(subject))
    except Refusal:
        return None
    states = subject.spaces.states if subject.spaces else Listed(names.values(), env.observation_space)
    available = np.ones((states.size, subject.actions.size), np.bool_)
    for key, mask in masks.items() if subject.lessons.masks_are_rules else ():
        available[states.index(names[key])] = True if mask is None else mask
    return MaskedSpaces(states, subject.actions, available if subject.lessons.masks_are_rules else None)


def _walk(subject: RunningEnv) -> tuple[dict[Hashable, Any], dict[Hashable, ActionMask]]:
    rng = default_rng(_MOST_WALKED)
    names: dict[Hashable, Any] = {}
    masks: dict[Hashable, ActionMask] = {}
    last_new = age = 0
    seen = subject.with_real_draws(subject.reset)
    for steps in range(_MOST_WALKED):
        if seen.key not in names:
            names[seen.key], last_new = detached(seen.name), steps
        if (
            not seen.terminated
            and masks.setdefault(seen.key, seen.mask) != seen.mask
            and subject.lessons.masks_are_rules
        ):
            raise Refusal("its mask is no function of its observation")
        if steps > max(_FEWEST_WALKED, 2 * last_new):
            return names, masks
        offered = seen.mask if seen.mask and subject.lessons.masks_are_rules else [True] * subject.actions.size
        if (
            seen.terminated
            or seen.truncated
            or age == (subject.time_limit or _LONGEST_WALKED_EPISODE)
            or not any(offered)
        ):
            seen, age = subject.with_real_draws(subject.reset), 0
        else:
            action = int(rng.choice(np.flatnonzero(offered)))
            seen, age = subject.with_real_draws(subject.step, action, seen), age + 1
    if subject.spaces:
        return names, masks
    raise Refusal("it has no end of states")
