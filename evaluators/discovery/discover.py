"""Discovery from start to finish: search until nothing more is learnt, test against real steps, number the states."""

from functools import cache
from typing import Any

import gymnasium as gym
import numpy as np

from evaluators.discovery.advice import Advice
from evaluators.discovery.branches import Refusal
from evaluators.discovery.keyed_model import KeyedModel
from evaluators.discovery.lessons import Restart
from evaluators.discovery.real_steps import check_real_steps
from evaluators.discovery.running_env import RunningEnv, StateFunction
from evaluators.discovery.search import BETWEEN_EPISODES, Limits, Search
from evaluators.discovery.variables import Variable
from evaluators.inputs import blackjack
from evaluators.inputs.tables import with_stand_ins
from evaluators.inputs.trust import wrappers
from evaluators.models.masked_spaces import MaskedSpaces
from evaluators.models.model import Model
from evaluators.models.naming import Listed
from evaluators.models.spaces import Spaces

# The limit on steps is STEPS_PER_PAIR for each state and action that the spaces declare, but at least MAX_STEPS, which
# takes seconds, and at most MOST_SEARCH_STEPS, which takes minutes.
MAX_STEPS = 200_000
STEPS_PER_PAIR = 50
MOST_SEARCH_STEPS = 20_000_000
_STEPS_IN_AN_ENDLESS_SPACE = 60_000  # Such a space often does have no end of states, and refusing should be quick.
# The limit on further steps for memory that is tracked: this many, and some for each step that the states took.
_RETESTS = (60_000, 2.0)
_RETESTS_OF_A_CLAIM = (20_000, 0.1)  # These can only find a counterexample, and are spent on every right claim.
_CONTAINERS_PER_STEP = 12  # The fixed number shrinks with the containers to compare. This many take a step's time.

_NO_MODEL = "Otherwise give a table to Model.from_table; estimators need no model"
_WRAPPED_BLACKJACK = "it has too many branches to search. Put any wrappers or state around ev.tabular(blackjack)"


class DiscoveryError(ValueError):
    """An env's exact model cannot be found by running it."""


def discover(
    env: gym.Env[Any, Any], state: StateFunction | None = None, seed: int | None = None, max_steps: int | None = None
) -> Model:
    """Return an env's exact model, or raise `DiscoveryError`. The env and all generators are left as they were."""
    running = RunningEnv(env, state, seed)
    spaces = running.spaces
    try:
        if state is None and seed is None and running.is_blackjack:
            table = KeyedModel(*blackjack.starts_and_outcomes(env))
            time_limit = running.borrow(
                lambda: check_real_steps(running, table, cache(blackjack.Hands(env).first_hand))
            )
        elif blackjack.is_blackjack(env.unwrapped) and seed is None:
            raise Refusal(_WRAPPED_BLACKJACK)
        else:
            table, time_limit = running.borrow(lambda: _searched(running, _limits(running, max_steps)))
    except Refusal as refusal:
        message = f"cannot find the exact model of {running.name}: {refusal}. {_NO_MODEL}"
        raise DiscoveryError(message) from refusal.__cause__
    if spaces is None:
        reached = {*table.starts, *table.successors()}
        names = [name for key, name in table.names.items() if key in reached]
        spaces = Spaces(Listed(names, None if state else env.observation_space), running.actions)
    limits = filter(None, [time_limit, running.time_limit])
    return _numbered(table, spaces, min(limits, default=None))


def _limits(running: RunningEnv, max_steps: int | None) -> Limits:
    pairs = running.spaces.n_states * running.spaces.n_actions if running.spaces else 0
    least = MAX_STEPS if running.spaces or running.state else _STEPS_IN_AN_ENDLESS_SPACE
    steps = max_steps or min(max(least, STEPS_PER_PAIR * pairs), MOST_SEARCH_STEPS)
    fixed, share = _RETESTS_OF_A_CLAIM if running.state else _RETESTS
    cost = 1 + len(running.reach.constants.inventory.containers) / _CONTAINERS_PER_STEP
    return Limits(steps, lambda taken: max_steps or fixed / cost + share * taken)


def _searched(running: RunningEnv, limits: Limits) -> tuple[KeyedModel, int | None]:
    if running.reach.sets_class:
        raise Refusal("it sets an object's __class__, which cannot be put back. Use an attribute")
    lessons = running.lessons
    masks = sum(map(bool, lessons.masks.values()))
    search = Search(running, limits)
    with running.generators.none_missed(lessons):
        search.run()
    running.reach.constants.verify_tables()
    if sum(map(bool, lessons.masks.values())) > masks:  # A start has been searched without its mask.
        raise Restart
    if search.counterexample:
        if lists := lessons.summarised.keys() - lessons.tracked:  # Advice needs the lists themselves.
            raise lessons.track(lists)
        if not (advice := Advice(running, search)).is_enough and (places := advice.unknown_differences()):
            raise lessons.track(places)
        raise DiscoveryError(str(advice))
    if not (search.is_complete or running.state):
        _try_another_way(running, search)
        raise DiscoveryError(str(Advice(running, search)))
    renewed = [entries.renew() for entries in lessons.memos.values() if entries]
    if any(renewed):  # A memo has had keys that this search did not ask about.
        raise Restart
    for whole in search.wholes.values():
        whole.moves = None  # They refer to each other, and would wait for the collector.
    del search.table.rows[BETWEEN_EPISODES]
    return search.table, check_real_steps(running, search.table)


def _try_another_way(running: RunningEnv, search: Search) -> None:
    """Start again, if that could leave fewer whole states to visit. They are fewer if episodes are cut on time."""
    lessons = running.lessons
    if lessons.forget_early_tracking():
        raise Restart
    if search.clocks:
        raise lessons.track(search.clocks)
    if running.time_limit and not lessons.keeps_time_limits:
        lessons.keeps_time_limits = True
        limits = [layer for layer in wrappers(running.env) if isinstance(layer, gym.wrappers.TimeLimit)]
        raise lessons.track((Variable(limit, "_elapsed_steps", vars(limit)),) for limit in limits)


def _numbered(table: KeyedModel, spaces: Spaces, time_limit: int | None) -> Model:
    """A state that no agent acts in ends the episode. Its own rows end at once, and pay nothing."""
    keys = {*table.rows, *table.successors()}
    index = {key: spaces.states.index(table.names.get(key, key), "observed states") for key in keys}
    states = np.arange(spaces.n_states)
    acts = np.isin(states, [index[key] for key in table.rows])
    entries = [
        (index[origin] * spaces.n_actions + action, chance, index[key], reward, ends or key not in table.rows)
        for origin, rows in table.rows.items()
        for action, row in enumerate(rows)
        for (key, reward, ends), chance in row.items()
    ]
    idle = np.flatnonzero((~acts).repeat(spaces.n_actions))
    fillers = np.column_stack(np.broadcast_arrays(idle, 1, idle // spaces.n_actions, 0, 1))
    listed = np.concatenate([np.reshape(entries, (-1, 5)), fillers])
    pairs, probability, next_state, reward, terminated = listed[listed[:, 0].argsort(stable=True)].T
    widths = np.bincount(pairs.astype(np.int64), minlength=spaces.n_states * spaces.n_actions)
    outcomes = (np.append(0, widths.cumsum()), probability, next_state.astype(np.int32), reward, terminated > 0)

    starts = np.zeros(spaces.n_states)
    starts[[index[key] for key in table.starts]] = list(table.starts.values())
    occurs = np.isin(states, list(index.values()))
    masked = MaskedSpaces(spaces.states, spaces.actions, unreached=~occurs, only_final=occurs & ~acts)
    masked, outcomes = with_stand_ins(masked, outcomes, widths.reshape(spaces.n_states, -1) > 0)
    return Model(masked, *outcomes, starts, time_limit)
