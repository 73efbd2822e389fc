"""The spaces to sample an env in, where it does not declare them: its masks, and the states of a `Box`.

They are those of its model. If it has none that can be found, they are what a walk through the env meets.
"""

import contextlib
from collections.abc import Hashable
from typing import Any

import gymnasium as gym
import numpy as np

from evaluators.discovery.branches import Refusal
from evaluators.discovery.running_env import RunningEnv, StepResult, detached
from evaluators.inputs.action_masks import ActionMask
from evaluators.models.masked_spaces import MaskedSpaces
from evaluators.models.naming import Listed

_ACTIONS_TRIED = 4  # Some may end the episode, and so give no mask.
_FEWEST_WALKED = 10_000  # After these, the walk ends once its later half has met no new state.
_MOST_WALKED = 100_000
_LONGEST_WALKED_EPISODE = 1000


def gives_masks(env: gym.Env[Any, Any]) -> bool:
    """Whether an env's `reset`, or a first step, gives a mask in info. It is left as it was."""
    running = RunningEnv(env)

    def look() -> bool:
        return any(
            running.with_real_draws(running.reset).mask or running.with_real_draws(running.step, action).mask
            for action in range(min(running.actions.size, _ACTIONS_TRIED))
        )

    with contextlib.suppress(Refusal):
        return running.borrow(look)
    return False


def surveyed(env: gym.Env[Any, Any]) -> MaskedSpaces | None:
    """Return the spaces that a walk finds, or None if it finds no end of states."""
    running = RunningEnv(env)
    try:
        names, masks = running.borrow(lambda: _walk(running))
    except Refusal:
        return None
    states = running.spaces.states if running.spaces else Listed(names.values(), env.observation_space)
    available = np.ones((states.size, running.actions.size), np.bool_)
    for key, mask in masks.items() if running.lessons.masks_are_rules else ():
        available[states.index(names[key])] = True if mask is None else mask
    return MaskedSpaces(states, running.actions, available if running.lessons.masks_are_rules else None)


def _walk(running: RunningEnv) -> tuple[dict[Hashable, Any], dict[Hashable, ActionMask]]:
    """Head for the nearest untried action, which a random walk would miss in a deep state.

    The distances are learnt as in Korf's learning real-time A*, but rise at each use, so that every action is retried.
    """
    names: dict[Hashable, Any] = {}
    masks: dict[Hashable, ActionMask] = {}
    distances: dict[Hashable, dict[int, int]] = {}  # For each state's actions, the steps from there to an untried one.
    last_new = age = 0

    def note(seen: StepResult) -> dict[int, int]:
        """Note a state, and return the distances of its actions. It has none if the episode is over."""
        are_rules = running.lessons.masks_are_rules
        if seen.key not in names:
            names[seen.key] = detached(seen.name)
        if seen.terminated:
            return {}
        if masks.setdefault(seen.key, seen.mask) != seen.mask and are_rules:
            raise Refusal("its mask is no function of its observation")
        if seen.key not in distances:
            actions = range(running.actions.size)
            distances[seen.key] = {
                action: 0 for action in actions if not (are_rules and seen.mask) or seen.mask[action]
            }
        return distances[seen.key]

    here = note(seen := running.with_real_draws(running.reset))
    for steps in range(_MOST_WALKED):
        known, before = len(names), here
        if before:
            action = min(before, key=before.__getitem__)
            here = note(seen := running.with_real_draws(running.step, action, seen))
            age += 1
        if not here or seen.truncated or age == (running.time_limit or _LONGEST_WALKED_EPISODE):
            here, age = note(seen := running.with_real_draws(running.reset)), 0
        if before:
            before[action] = 1 + max(before[action], min(here.values(), default=0))
        last_new = steps if len(names) > known else last_new
        if steps > max(_FEWEST_WALKED, 2 * last_new):
            return names, masks
    if running.spaces:
        return names, masks
    raise Refusal("it has no end of states")
