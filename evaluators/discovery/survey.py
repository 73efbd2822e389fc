"""The spaces to sample an env in, where it does not declare them: its masks, and the states of a `Box`.

They are those of its model. If it has none that can be found, they are what a walk through the env meets.
"""

import contextlib
from collections.abc import Hashable
from typing import Any

import gymnasium as gym
import numpy as np

from evaluators.discovery.branches import Refusal
from evaluators.discovery.discover import DiscoveryError
from evaluators.discovery.running_env import RunningEnv, StepResult, detached
from evaluators.models.masked_spaces import MaskedSpaces
from evaluators.models.naming import Listed, text_of

_ACTIONS_TRIED = 4  # Some may end the episode, and so give no mask.
_FEWEST_WALKED = 10_000  # After these, the walk ends once its later half has met no new state.
_MOST_WALKED = 100_000
_LONGEST_WALKED_EPISODE = 1000


def gives_masks(env: gym.Env[Any, Any]) -> bool:
    """Whether an env's `reset`, or a first step, gives a mask in info. It is left as it was."""
    running = RunningEnv(env)

    masks: list[Any] = []  # They count even if the env is then refused.

    def look() -> None:
        for action in range(min(running.actions.size, _ACTIONS_TRIED)):
            masks.append(
                running.with_real_draws(running.reset).mask or running.with_real_draws(running.step, action).mask
            )

    with contextlib.suppress(Refusal):
        running.borrow(look)
    return any(masks)


def surveyed(env: gym.Env[Any, Any]) -> MaskedSpaces:
    """Return the spaces that a walk finds, or raise `DiscoveryError`."""
    running = RunningEnv(env)
    try:
        walk = running.borrow(lambda: _Walk(running))
    except Refusal as refusal:
        raise DiscoveryError(f"cannot sample {running.name}, which has no model: {refusal}") from refusal.__cause__
    states = running.spaces.states if running.spaces else Listed(walk.names.values(), env.observation_space)
    if not running.lessons.masks_are_rules:
        return MaskedSpaces(states, running.actions)
    available = np.ones((states.size, running.actions.size), np.bool_)
    for key, mask in walk.masks.items():
        available[states.index(walk.names[key])] = mask
    return MaskedSpaces(states, running.actions, available)


class _Walk:
    """Heads for the nearest untried action, as Korf's learning real-time A* does. A random walk misses deep states.

    Once all are tried, the distances go on rising, so that each action is tried again in its turn.
    """

    def __init__(self, running: RunningEnv) -> None:
        self.names: dict[Hashable, Any] = {}
        self.masks: dict[Hashable, tuple[bool, ...]] = {}
        self._running = running
        self._distances: dict[Hashable, dict[int, int]] = {}  # By state and action: the steps to an untried one.
        longest = running.time_limit or _LONGEST_WALKED_EPISODE
        last_new = age = 0
        here = self._meet(seen := running.with_real_draws(running.reset))
        for steps in range(_MOST_WALKED):
            known, before = len(self.names), here
            if before:
                action = min(before, key=before.__getitem__)
                here = self._meet(seen := running.with_real_draws(running.step, action, seen))
                age += 1
            if not here or seen.truncated or age == longest:
                here = self._meet(seen := running.with_real_draws(running.reset))
                age = 0
            if before and action in before:
                before[action] = max(before[action], 1 + min(here.values(), default=0))
            last_new = steps if len(self.names) > known else last_new
            if steps > max(_FEWEST_WALKED, 2 * last_new):
                return
        if not running.spaces:
            raise Refusal(
                f"after {_MOST_WALKED:,} steps it still has new states. Make its observations few, in a discrete space"
            )

    def _meet(self, seen: StepResult) -> dict[int, int]:
        """Note a state, and return the distances of the actions that it offers. It has none if the episode is over."""
        if seen.key not in self.names:
            self.names[seen.key] = detached(seen.name)
            self._distances[seen.key] = dict.fromkeys(range(self._running.actions.size), 0)
        distances = self._distances[seen.key]
        if seen.mask and self._running.lessons.masks_are_rules:
            if self.masks.setdefault(seen.key, seen.mask) != seen.mask:
                raise Refusal(
                    f"in state {text_of(seen.key)} its action mask varies. Put what decides it in the observation"
                )
            for action in [action for action in distances if not seen.mask[action]]:
                del distances[action]
        return {} if seen.terminated else distances
