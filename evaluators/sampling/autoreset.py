"""How a vector env restarts its copies, and where their episodes ended when it does so in the same step."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from evaluators.models.trust import wrappers
from evaluators.numerics.arrays import Flags


def autoreset_mode(env: Any) -> AutoresetMode:
    """Return the mode in the outermost `metadata` that has one, or else Gymnasium's default."""
    for layer in [*wrappers(env), env.unwrapped]:
        if "autoreset_mode" in layer.metadata:
            return AutoresetMode(layer.metadata["autoreset_mode"])
    return AutoresetMode.NEXT_STEP


def final_observations(env: Any, ended: Flags, info: Any) -> list[Any]:
    """Return what the ended copies' steps led to, in same-step mode, where they show their new starts instead."""
    copies = np.flatnonzero(ended)
    try:
        if isinstance(info, list | tuple):  # As DictInfoToList gives it.
            final = [info[copy]["final_obs"] for copy in copies]
        else:
            final = list(np.asarray(info["final_obs"], object)[copies])
    except KeyError:
        raise ValueError(
            "the vector env's metadata says that it resets in the same step, but an episode ended with no "
            "info['final_obs']. Give the last observation there, or correct metadata['autoreset_mode']"
        ) from None
    if isinstance(final[0], np.ndarray):
        _refuse_overwritten(final[0], env.unwrapped)
    return final


def _refuse_overwritten(final: Any, bare: Any) -> None:
    """SyncVectorEnv resets a copy before it hands over the last observation, and does not copy that first."""
    current = getattr(bare, "_env_obs", ())  # It has no public name.
    if any(np.shares_memory(final, observation) for observation in current):
        raise ValueError(
            "the env reuses its observation array, so in same-step mode reset() overwrites info['final_obs']. "
            "Return int(observation) from the env, or use another autoreset mode"
        )
