"""The env under study: how to borrow it, how to run it, and how to read what it returns."""

import copy
import enum
import gc
import threading
import traceback
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.random import Generator

from evaluators.discovery.branches import Branches, Interrupt, Refusal
from evaluators.discovery.generators import Generators, StandIn
from evaluators.discovery.lessons import Lessons, MemoryPlace, Restart
from evaluators.discovery.loops import Loops
from evaluators.discovery.memory import Memory
from evaluators.discovery.reach import Reach
from evaluators.discovery.read_only import ReadOnly
from evaluators.discovery.unknown import Unknown, Unknowns
from evaluators.discovery.variables import SCALARS, Variable, is_transparent, parts_of
from evaluators.inputs import old_gym
from evaluators.inputs.action_masks import MASK_KEY, ActionMask, MaskReader
from evaluators.inputs.blackjack import is_blackjack
from evaluators.inputs.env_declarations import (
    action_giver,
    action_naming,
    declared_spaces,
    space_lists_states,
    time_limit,
)
from evaluators.inputs.trust import defined_in, is_harmless, wrappers
from evaluators.models.naming import key_of

type StateFunction = Callable[[Any, Any], Any]

_ONE_SEARCH_AT_A_TIME = threading.RLock()  # Stand-ins go into modules and classes, which all threads share.
_COUNTING_WRAPPERS = (gym.wrappers.TimeLimit, gym.wrappers.RecordEpisodeStatistics)
_THEIR_COUNTS = {"_elapsed_steps", "episode_count", "episode_lengths", "episode_returns"}
_MAX_RESTARTS = 500
_DEEPEST_STATE = 20  # A state that is nested deeper is taken to hold itself.
_OBJECTS_PER_COLLECTION = 1_000_000  # With Python's default, the collector keeps going through the snapshots.


class StepResult(NamedTuple):
    """What a reset or a step gives. `name` and `observation` are the env's own objects, which it may change later."""

    key: Hashable
    reward: float
    terminated: bool
    mask: ActionMask
    truncated: bool
    name: Any
    observation: Any


class RunningEnv:
    """An env, the function that gives its state, and the seed that fixes its level."""

    memory: Memory
    reach: Reach
    generators: Generators

    def __init__(self, env: gym.Env[Any, Any], state: StateFunction | None = None, seed: int | None = None) -> None:
        self.env = env
        self.state = state
        self.seed = seed
        with _ONE_SEARCH_AT_A_TIME:  # Another thread may have borrowed the same env.
            self.spaces = declared_spaces(env) if state is None and space_lists_states(env) else None
            self.is_blackjack = is_blackjack(env)
            self.actions = action_naming(env)
            self.masks = MaskReader(env, self.actions)
        self.time_limit = time_limit(env)
        self.branches = Branches()
        self.lessons = Lessons(masks_are_rules=self.masks.are_rules)
        self._given = old_gym.unadapted(env)
        self._bare = getattr(self._given, "unwrapped", self._given)
        self.name = type(self._bare).__name__
        self._tables: dict[int, ReadOnly] = {}
        self._action_of = action_giver(env, self.actions)

    def borrow[Result](self, work: Callable[[], Result]) -> Result:
        """Do some work with the env, again each time that something is learnt. Afterwards the env is as it was."""
        for _ in range(_MAX_RESTARTS):
            with suppress(Restart), self._borrowed():
                return work()
        raise Refusal(f"it changes over {_MAX_RESTARTS} separate variables. Keep its state in a few lists or arrays")

    def refuse_outside_space(self, name: Any) -> None:
        """Raise if the observation space lists the states, and lacks this one."""
        try:
            if self.spaces:
                self.spaces.states.index(name, "observed states")
        except ValueError as error:
            raise Refusal(str(error)) from error

    @contextmanager
    def _borrowed(self) -> Iterator[None]:
        with _ONE_SEARCH_AT_A_TIME, ExitStack() as undo:
            undo.callback(gc.set_threshold, *gc.get_threshold())
            gc.set_threshold(_OBJECTS_PER_COLLECTION)
            self.generators = Generators(self.branches, has_level=self.seed is not None)
            undo.enter_context(self.generators.in_modules())
            unknowns = Unknowns(self.branches, self.lessons)
            roots = [(self._given, "env"), *((w, "env" + ".env" * k) for k, w in enumerate(wrappers(self._given)))]
            roots.insert(0, (self._bare, "env" if self._bare is self._given else "env.unwrapped"))
            roots += [(self.state, "state")] if self.state else []
            self._unwatched = [] if self.lessons.keeps_time_limits else list(_outer_stock_wrappers(self.env))
            self.reach = Reach(
                roots, lambda owner: self._prepare(owner, undo), self.generators, unknowns, self._tables, undo
            )
            if self._unwatched and _THEIR_COUNTS & self.reach.used_names:
                self.lessons.keeps_time_limits = True
                raise Restart
            self._may_read_info = not self.reach.used_names.isdisjoint([MASK_KEY, old_gym.WAS_CUT])
            self.lessons.uses_unknowns &= not self.reach.matches_mappings  # `match` would ask an unknown nothing.
            self.memory = Memory(self.reach, unknowns, undo)
            loops = Loops(self.branches, self.memory.fingerprint_with)
            undo.enter_context(loops.watching())
            for original, code in self.reach.codes:
                loops.watch(original, code)
            yield

    def reset(self) -> StepResult:
        """Start an episode. A seed also fixes the global generators, which envs may use."""
        self.generators.level = self.seed
        try:
            return self._run(self._reset)
        finally:
            self.generators.level = None

    def step(self, action: int, before: Any = None) -> StepResult:
        """Take the action with this index, where `before` has the state's key and mask.

        A masked action that does anything but stay put, with no gain, shows that masks are rules.
        """
        if before is None or before.mask is None or before.mask[action]:
            return self._run(self._step, action)
        with suppress(Exception):
            seen = self._run(self._step, action)
            if seen.key == before.key and seen.reward <= 0 and not seen.terminated:
                return seen
        self.lessons.masks_are_rules = True
        raise Restart

    def with_real_draws(self, call: Callable[..., StepResult], *arguments: Any) -> StepResult:
        """Reset or step with real draws."""
        self.generators.is_real = True
        self.branches.rewind()
        try:
            return call(*arguments)
        except Exception as error:
            raise self.explained(error, "a real run") from error

    def explained(self, error: Exception, where: str, unknown: Iterable[MemoryPlace] = ()) -> Interrupt:
        """An error is the env's own only if nothing that the search made up can have caused it."""
        if "read-only" in str(error):
            self.reach.constants.allow_writing()
        suspects = {*unknown, *(self.reach.opaque_places if "Unknown" in str(error) else ())}
        made_up = suspects | self.reach.opaque_places
        for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
            if named := [place for place in made_up if place[0].name in frame.f_code.co_names]:
                return self.lessons.track(named)
        return self.lessons.track(suspects) if suspects else Refusal(f"{where} raised {type(error).__name__}: {error}")

    def _run(self, function: Callable[..., StepResult], *arguments: int) -> StepResult:
        self.branches.is_running = True
        try:
            return function(*arguments)
        finally:
            self.branches.is_running = False
            if Interrupt.latest:
                raise Interrupt.latest

    def _reset(self) -> StepResult:
        returned = self.env.reset() if self.seed is None else self.env.reset(seed=self.seed)
        observation, info = old_gym.read_reset(returned)
        seen = self._seen(observation, 0.0, False, False, info)
        if seen.mask is None and self.lessons.masks_are_rules:  # The old Gym's reset has no info to hold one.
            return seen._replace(mask=self.lessons.masks.setdefault(seen.key))
        return seen

    def _step(self, action: int) -> StepResult:
        returned = self.env.step(self._action_of(action))
        if issubclass(type(returned[-1]), Unknown) and len(returned) > 3 and not self._may_read_info:
            returned = (*returned[:-1], {})  # Such as `dict(self.counts)`. Looking in it would have it tracked.
        return self._seen(*(returned if len(returned) == 5 else old_gym.read_step(returned)))

    def _seen(self, observation: Any, reward: Any, terminated: Any, truncated: Any, info: Any) -> StepResult:
        name = observation if self.state is None else _plain(self.state(self._given, observation))
        key = key_of(name)
        try:
            hash(key)
        except TypeError:
            raise Refusal(f"a state must be made of numbers, text, tuples, arrays or dicts; got {name!r}") from None
        mask = None if (terminated := bool(terminated)) else self.masks.read(info)
        if mask and self.lessons.masks.get(key, mask) is None:
            self.lessons.masks[key] = mask
        reward = reward if type(reward) is float else old_gym.plain_reward(reward)
        return StepResult(key, reward, terminated, mask, bool(truncated), name, observation)

    def _prepare(self, owner: Any, undo: ExitStack) -> None:
        """Give an env or a space its generator, which it would make when first asked. Skip harmless wrappers."""
        changes = {}
        if isinstance(owner, gym.Space | gym.Env) and not isinstance(owner, gym.Wrapper):
            held = vars(owner).get("_np_random")
            changes["_np_random"] = own = (
                self.generators.new(Generator) if held is None else self.generators.replacing(held)
            )
            if type(own) is StandIn:
                own.is_private = isinstance(owner, gym.Env)
            if vars(owner).get("render_mode") == "human":
                changes["render_mode"] = None
        inner = owner
        while self._is_skipped(inner):
            inner = inner.env
            changes = {"step": inner.step, "reset": inner.reset}
        for name, value in changes.items():
            variable = Variable(owner, name, vars(owner))
            undo.callback(variable.write, variable.read())
            variable.write(value)

    def _is_skipped(self, layer: Any) -> bool:
        if not isinstance(layer, gym.Wrapper) or not is_harmless(layer):
            return False
        return not isinstance(layer, _COUNTING_WRAPPERS) or any(layer is other for other in self._unwatched)


def _outer_stock_wrappers(env: Any) -> Iterator[Any]:
    """Yield the wrappers that have only Gymnasium's own around them, none of which looks at `truncated` or `info`."""
    for layer in wrappers(env):
        yield layer
        is_stock = type(layer).__module__.startswith("gymnasium.") and defined_in(layer, "step") == "gymnasium.core"
        if not (is_stock or is_harmless(layer)):
            return


def detached(name: Any) -> Any:
    """Return a name that the env cannot change later."""
    return name if type(name) is int else copy.deepcopy(name)


def _plain(state: Any, depth: int = 0) -> Any:
    """Return a state with each object in it as its class's name and its attributes, so that equal ones are equal."""
    kind: Any = type(state)
    if kind in SCALARS or isinstance(state, (np.generic, np.ndarray, enum.Enum)):
        return state
    if depth == _DEEPEST_STATE:
        raise Refusal("the state holds objects that refer to each other. Give a name or a number for each")
    if kind in (tuple, list):
        return kind([_plain(part, depth + 1) for part in state])
    if isinstance(state, dict):
        return {key: _plain(part, depth + 1) for key, part in state.items()}
    if is_transparent(kind) and (kind.__hash__ is None or kind.__hash__ is object.__hash__):
        return (kind.__name__, *(_plain(part, depth + 1) for part in (parts_of(state) or {}).values()))
    return tuple(state) if kind.__name__ in ("deque", "bytearray") else state
