"""Whether an env's `P` and start probabilities can be taken at their word, judged without running the env."""

import dis
import inspect
from typing import Any

import gymnasium as gym
import numpy as np

from evaluators.models.readers import wrappers

_START_NAMES = ("initial_state_distrib", "isd")  # Gymnasium's name, and Gym's, which many courses keep.
_USE_THE_TABLE = "Model.from_table(env.unwrapped.P, starts=...)"
_HARMLESS_WRAPPERS = {
    "Autoreset",
    "DictInfoToList",
    "HumanRendering",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "TimeLimit",
}


def refuse_stale_table(env: Any) -> None:
    """Raise if `step` may do something other than what `P` says."""
    for wrapper in wrappers(env):
        kind = type(wrapper)  # Exactly these classes: a subclass may do anything.
        is_harmless = kind.__module__.startswith("gymnasium.wrappers") and kind.__name__ in _HARMLESS_WRAPPERS
        if not is_harmless or "step" in vars(wrapper) or "reset" in vars(wrapper):
            raise ValueError(
                f"P may be stale: it describes the bare env, and the wrapper {kind.__name__} may change "
                "rewards, actions or observations. Pass env.unwrapped to evaluate the bare env, or a "
                "corrected table to Model.from_table; audit(env) tests whether step() follows P"
            )
    bare = env.unwrapped
    if getattr(bare, "fickle_passenger", False):
        raise ValueError("P is stale: it leaves out Taxi's fickle passenger. Use fickle_passenger=False")
    if _is_replaced(bare, "step", described_by="P"):
        raise ValueError(
            f"P may be stale: this {type(bare).__name__} replaces the step() that P was built for. audit(env) tests "
            f"whether it still follows P. If it does, pass {_USE_THE_TABLE}; if not, pass a corrected table there"
        )


def declared_starts(env: Any) -> Any:
    """Return the env's start probabilities. They decide which states are terminal, so they are never guessed."""
    bare = env.unwrapped
    names = [name for name in _START_NAMES if getattr(bare, name, None) is not None]
    if not names:
        raise ValueError(
            f"{type(bare).__name__} does not say where its episodes start. Set env.unwrapped.initial_state_distrib "
            f"to each state's probability of being the start, or pass {_USE_THE_TABLE}"
        )
    starts = getattr(bare, names[0])
    if not all(np.array_equal(getattr(bare, name), starts) for name in names[1:]):
        raise ValueError("the env's initial_state_distrib and isd give different starts; keep the one reset() uses")
    if _is_replaced(bare, "reset", described_by=names[0]):
        raise ValueError(
            f"the starts may be stale: this {type(bare).__name__} replaces the reset() that {names[0]} describes. "
            f"Set self.{names[0]} in the class that defines the new reset(), or pass {_USE_THE_TABLE}"
        )
    return starts


def _is_replaced(bare: Any, method: str, described_by: str) -> bool:
    """Whether the instance or a subclass has a new `method`, but no new attribute to describe it."""
    if method in vars(bare):
        return True
    lineage = [kind for kind in type(bare).__mro__ if kind not in (gym.Env, gym.vector.VectorEnv)]
    authors = [kind for kind in lineage if method in vars(kind)]
    return len(authors) > 1 and not _sets(authors[0], described_by)


def _sets(kind: type, attribute: str) -> bool:
    """Whether a class itself defines the attribute, or assigns to it in one of its methods."""
    methods = filter(inspect.isfunction, vars(kind).values())
    instructions = (instruction for method in methods for instruction in dis.get_instructions(method))
    assigned = {instruction.argval for instruction in instructions if instruction.opname == "STORE_ATTR"}
    return attribute in vars(kind) or attribute in assigned
