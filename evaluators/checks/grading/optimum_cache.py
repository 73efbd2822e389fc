"""Keep an env's model and optimum from one grade to the next, for just as long as they are sure to be right."""

import copy
import dataclasses
import weakref
from contextlib import suppress
from typing import Any

import numpy as np

from evaluators.exact.optimal import Optimum, optimal
from evaluators.inputs import env_declarations, trust
from evaluators.inputs.env_declarations import action_naming, declared_spaces, declared_starts
from evaluators.inputs.envs import as_model, followed_model
from evaluators.inputs.old_gym import adapted
from evaluators.models.model import Model, World
from evaluators.models.spaces import AnyEnv

_KEPT_GAMMAS = 4  # For each env. A sweep over gamma must not fill the memory.


@dataclasses.dataclass(frozen=True)
class Truth:
    """A model, with the optima that have been asked of it."""

    model: Model
    _optima: dict[float, Optimum] = dataclasses.field(default_factory=dict)

    def optimum(self, gamma: float) -> Optimum:
        """Return the optimum at this discount."""
        if (best := self._optima.get(gamma)) is None:
            if len(self._optima) >= _KEPT_GAMMAS:
                self._optima.clear()
            best = self._optima[gamma] = optimal(self.model, gamma=gamma)
        return best


@dataclasses.dataclass(frozen=True)
class _Kept:
    """A truth, with what its model was read from. None of it refers to the env."""

    truth: Truth
    settings: Any = None
    table: Any = None  # A copy of the env's `P`, if that is plain data.


_kept: dict[int, _Kept] = {}  # By the id of the env or model. An entry goes when its owner does.


def truth_of(source: World) -> Truth:
    """Return the truth of a model or an env. The last one is used again only if nothing that decides it has changed."""
    if isinstance(source, Model):
        # The copy shares the arrays, and lets the caller's model be freed.
        return (_kept.get(id(source)) or _keep(source, _Kept(Truth(copy.copy(source))))).truth
    source = adapted(source)
    action_naming(source)  # Raises for what is no env.
    if not trust.is_trusted(source):
        # Its `step` could depend on anything, even on a global, so only running it again can tell.
        return Truth(as_model(source))
    if model := followed_model(source):  # A time limit around it changes no value.
        return truth_of(model)
    return _of_tables(source)


def _of_tables(env: AnyEnv) -> Truth:
    spaces = declared_spaces(env)
    starts = np.asarray(declared_starts(env)).tobytes()
    settings = (spaces, spaces.states.grid, env_declarations.time_limit(env), starts)
    table = getattr(env.unwrapped, "P", None)
    kept = _kept.get(id(env))
    if kept is not None and kept.settings != settings:
        kept = None
    with suppress(ValueError):  # An entry has become an array.
        if kept is not None and kept.table is not None and kept.table == table:
            return kept.truth  # For Taxi, comparing is many times faster than reading.

    model = as_model(env)
    truth = kept.truth if kept is not None and _same_dynamics(kept.truth.model, model) else Truth(model)
    try:
        return _keep(env, _Kept(truth, settings, _plain_copy(table))).truth
    except TypeError:
        return _keep(env, _Kept(truth, settings)).truth


def _plain_copy(data: Any) -> Any:
    """Copy dicts and lists of numbers. Any other object might work its entries out, or hold on to the env."""
    if type(data) is dict:
        return {key: _plain_copy(entry) for key, entry in data.items()}
    if type(data) is list:
        return list(map(_plain_copy, data))
    if all(isinstance(part, int | float | np.generic) for part in (data if type(data) is tuple else [data])):
        return data
    raise TypeError


def _same_dynamics(first: Model, second: Model) -> bool:
    return all(map(np.array_equal, (*first.arrays, first.starts), (*second.arrays, second.starts), strict=True))


def _keep(owner: World, kept: _Kept) -> _Kept:
    if id(owner) not in _kept:
        weakref.finalize(owner, _kept.pop, id(owner), None)
    _kept[id(owner)] = kept
    return kept
