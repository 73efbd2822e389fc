"""The actions that an env offers now: by sb3-contrib's `action_masks()`, or else by `info["action_mask"]`."""

import functools
from typing import Any

import numpy as np

from evaluators.inputs.old_gym import read_reset, read_step, unadapted
from evaluators.inputs.trust import defined_in, wrappers
from evaluators.models.naming import Naming, Product

type ActionMask = tuple[bool, ...] | None  # For each action, whether it is offered. None offers all.

MASK_KEY = "action_mask"


def mask_owner(env: Any) -> Any:
    """Return the outermost layer that has `action_masks()`, or None."""
    given = unadapted(env)
    layers = [*wrappers(given), getattr(given, "unwrapped", given)]
    return next((layer for layer in layers if callable(getattr(layer, "action_masks", None))), None)


class MaskReader:
    """Reads an env's masks.

    Attributes:
        are_rules: Whether they come from `action_masks()`. A mask in info may be only advice.
    """

    def __init__(self, env: Any, actions: Naming) -> None:
        self._owner = mask_owner(env)
        self.are_rules = self._owner is not None
        self._is_taxi = defined_in(env.unwrapped, "step") == "gymnasium.envs.toy_text.taxi"  # Its docs say: advice.
        self._actions = actions

    def read(self, info: Any) -> ActionMask:
        """Return the mask after the reset or step that gave this info."""
        if self._owner is not None:
            mask = self._owner.action_masks()
        elif self._is_taxi or not isinstance(info, dict) or (mask := info.get(MASK_KEY)) is None:
            return None
        flags = np.hstack(mask) if isinstance(mask, tuple | list) and np.ndim(mask[0]) else np.ravel(mask)
        sizes = [part.size for part in self._actions.parts] if isinstance(self._actions, Product) else []
        if len(sizes) > 1 and len(flags) == sum(sizes):  # The masks of an action's parts, one after another.
            flags = functools.reduce(np.logical_and.outer, np.split(flags, np.cumsum(sizes[:-1]))).ravel()
        if len(flags) != self._actions.size or not set(offered := flags.tolist()) <= {0, 1}:
            raise ValueError(f"an action mask needs a 0 or a 1 for each of {self._actions.size} actions; got {mask!r}")
        return tuple(map(bool, offered))


class MaskedSteps:
    """Steps an env whose masks are rules. An episode ends where no action is offered."""

    def __init__(self, env: Any, actions: Naming) -> None:
        self._env = env
        self._actions = actions
        self._reader = MaskReader(env, actions)
        self._mask: ActionMask = None

    def reset(self, **named: Any) -> tuple[Any, Any]:
        """As the env's."""
        observation, info = read_reset(self._env.reset(**named))
        self._mask = self._reader.read(info)
        return observation, info

    def step(self, action: Any) -> tuple[Any, ...]:
        """As the env's, but a masked action is refused."""
        if self._mask and not self._mask[index := self._actions.index(action)]:
            raise ValueError(
                f"the policy took action {self._actions.text(index)}, which the env masks. With no model, masks are "
                "known only in the states that a first walk has met. Give a policy that takes only offered actions"
            )
        observation, reward, terminated, truncated, info = read_step(self._env.step(action))
        self._mask = None if terminated else self._reader.read(info)
        return observation, reward, terminated or not any(self._mask or [True]), truncated, info
