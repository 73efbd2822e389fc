"""The old Gym interface: a `reset` that takes no seed or gives a bare observation, and four values from `step`.

Discovery and sampling read it, and the reviewer offers it to code that expects it.
"""

import inspect
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

WAS_CUT = "TimeLimit.truncated"  # The entry of info by which Gym told a time limit from an end.


class Api(NamedTuple):
    """Whether `reset` returns info beside the state, and how many values `step` returns."""

    has_info: bool
    step_values: int

    def write_reset(self, observation: Any) -> Any:
        """Return what `reset` gives in this interface."""
        return (observation, {}) if self.has_info else observation

    def write_step(self, observation: Any, reward: float, terminated: bool, truncated: bool) -> tuple[Any, ...]:
        """Return what `step` gives in this interface."""
        if self.step_values == 5:
            return observation, reward, terminated, truncated, {}
        info = {WAS_CUT: not terminated} if truncated else {}
        return (observation, reward, terminated or truncated, info)[: self.step_values]

    def __str__(self) -> str:
        return (
            f"reset() giving {'(state, info)' if self.has_info else 'the state'} and step() {self.step_values} values"
        )


def read_reset(returned: Any) -> tuple[Any, Any]:
    """Return the observation and the info, from what `reset` gave in any interface."""
    has_info = type(returned) is tuple and len(returned) == 2 and isinstance(returned[1], dict | None)
    return returned if has_info else (returned, {})


def read_step(returned: Any) -> tuple[Any, ...]:
    """Return Gymnasium's five values, from what `step` gave in any interface."""
    if len(returned) == 5:
        return tuple(returned)
    if len(returned) not in (3, 4):
        raise ValueError(f"step() must return five values, or the four of the old Gym; got {len(returned)}")
    observation, reward, done = returned[:3]
    info = returned[3] if len(returned) == 4 else {}
    is_cut = isinstance(info, dict) and info.get(WAS_CUT, False)
    return observation, reward, done and not is_cut, done and is_cut, info


def plain_reward(reward: Any) -> float:
    """Return a reward as a float, detached from any array that the env may go on changing."""
    try:
        return float(reward.item() if isinstance(reward, np.ndarray) else reward)
    except TypeError, ValueError:
        is_vector = isinstance(reward, np.ndarray)
        advice = ". Make a vector one number first, as with mo_gymnasium's LinearReward" if is_vector else ""
        raise ValueError(f"rewards must be real numbers; the env returned {reward!r}{advice}") from None


class OldGymEnv(gym.Env[Any, Any]):
    """Gives Gymnasium's interface to an env that has no Gymnasium base class, or whose `reset` takes no seed."""

    def __init__(self, given: Any) -> None:
        self.given = given
        self.observation_space = _space(given.observation_space)
        self.action_space = _space(given.action_space)
        self._takes_seed = _takes_seed(given)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        """Seed the env in the way that it offers, if any, and reset it."""
        if seed is not None and self._takes_seed:
            return read_reset(self.given.reset(seed=seed))
        if seed is not None and callable(getattr(self.given, "seed", None)):
            self.given.seed(seed)
        elif seed is not None and isinstance(self.given, gym.Env):
            gym.Env.reset(self.given.unwrapped, seed=seed)
        return read_reset(self.given.reset())

    def step(self, action: Any) -> Any:
        """Take an action."""
        return read_step(self.given.step(action))


def adapted(source: Any) -> Any:
    """Return an env of the old kind in its adapter, and anything else as it is."""
    parts = ("reset", "step", "observation_space", "action_space")
    is_env = not isinstance(source, type | gym.vector.VectorEnv) and all(hasattr(source, name) for name in parts)
    return OldGymEnv(source) if is_env and not (isinstance(source, gym.Env) and _takes_seed(source)) else source


def unadapted(env: Any) -> Any:
    """Return the env that the caller gave."""
    return env.given if isinstance(env, OldGymEnv) else env


def _takes_seed(env: Any) -> bool:
    if str(getattr(env.reset, "__module__", "")).startswith(("gymnasium.", "gridworld_env.")):
        return True
    parameters = inspect.signature(env.reset).parameters.values()
    return any(each.name == "seed" or each.kind is each.VAR_KEYWORD for each in parameters)


def _space(space: Any) -> Any:
    """Return Gymnasium's equal of one of Gym's spaces, which have the same names and attributes."""
    match "" if isinstance(space, gym.Space) else type(space).__name__:
        case "Discrete":
            return gym.spaces.Discrete(space.n, start=getattr(space, "start", 0))
        case "MultiDiscrete":
            return gym.spaces.MultiDiscrete(space.nvec)
        case "MultiBinary":
            return gym.spaces.MultiBinary(space.n)
        case "Box":
            return gym.spaces.Box(space.low, space.high, space.shape, space.dtype)
        case "Tuple":
            return gym.spaces.Tuple(map(_space, space.spaces))
        case "Dict":
            return gym.spaces.Dict([(key, _space(part)) for key, part in space.spaces.items()])
    return space
