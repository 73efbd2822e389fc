"""Say which memory matters, and write a `state=` that includes it."""

import bisect
import functools
import types
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator
from typing import Any

import numpy as np

from evaluators.discovery.keyed_model import describe, row_of, same_row
from evaluators.discovery.lessons import MemoryPlace
from evaluators.discovery.notes import LEAF, PARTS, is_unknown, numbers_in, parts_in, unknown_places
from evaluators.discovery.partly_known import ListSummary
from evaluators.discovery.running_env import RunningEnv
from evaluators.discovery.search import BETWEEN_EPISODES, Search, WholeState
from evaluators.discovery.unknown import LONGEST_TAIL
from evaluators.discovery.variables import MISSING, is_transparent
from evaluators.models.naming import text_of

_LONGEST_PERIOD = 100  # That is tried for a count.
_CAPPED_COUNTS: dict[type, str] = {
    np.ndarray: "{}.clip(max={})",
    list: "[min(n, {1}) for n in {0}]",
    **dict.fromkeys([dict, defaultdict, Counter], "{{key: min(n, {1}) for key, n in {0}.items()}}"),
}

type _StateParts = dict[MemoryPlace, Callable[[Any], Hashable]]  # Each place, and what the state keeps of its value.


class Advice:
    """The least memory that, with the observation, tells apart the whole states that the search found to differ."""

    def __init__(self, running: RunningEnv, search: Search) -> None:
        self._running = running
        self._search = search
        self._positions = {variable: k for k, variable in enumerate(running.memory.variables)}
        self._visited = [whole for whole in search.wholes.values() if whole.moves]
        self._parts: _StateParts = dict.fromkeys(self._differing(), lambda value: value)
        unsettled = () if search.is_complete else running.lessons.decisive
        for place in list(self._parts) if search.counterexample else ():
            fewer = {other: part for other, part in self._parts.items() if other != place}
            if not any(_overlap(place, other) for other in unsettled) and self._suffices(fewer):
                self._parts = fewer
        self.is_enough = self._suffices(self._parts)

    def unknown_differences(self) -> set[MemoryPlace]:
        """Return the places that are unknown in only one whole state of the counterexample. The other may be None."""
        assert self._search.counterexample
        first, second, *_ = self._search.counterexample
        if first.key is BETWEEN_EPISODES:  # No `state` mends starts that change.
            return set()
        one, other = ({*unknown_places(whole.snapshot.fingerprints)} for whole in (first, second))
        return (one ^ other) - self._running.reach.opaque_places

    def __str__(self) -> str:
        running = self._running
        what = f"{'The state that you gave for' if running.state else 'The observation of'} {running.name}"
        names = ", ".join(dict.fromkeys(str(place[0]) + self._steps(place) for place in self._parts))
        if not self._search.counterexample:
            return (
                f"{what} may hide something that matters: the env looks at {names}, which has too many values to try. "
                f"If it changes no reward or move, say so with {self._call([])}. "
                f"Otherwise put it in the state, with {self._call(self._parts)}"
            )
        first, _, action, usual, other = self._search.counterexample
        where = f"in state {text_of(first.key)}, action {running.actions.text(action)}"
        where = "reset()" if first.key is BETWEEN_EPISODES else where
        example = f"{where} gives {describe(usual)} one time, and {describe(other)} another"
        if self.is_enough:
            return (
                f"{what} hides something that matters: {example}. What matters is {names}. "
                f"Put it in the state, with {self._call(self._parts)}"
            )
        if names:
            return (
                f"{running.name} has no one model, since its episodes differ: {example}. What lasts from one to the "
                f"next is in {names}. Keep that fixed, or set it afresh in reset()"
            )
        return (
            f"{what} hides something that matters: {example}. No variable holds it, so it lies in a mask that is "
            "drawn at random, or in which variables share an object"
        )

    def _call(self, places: Collection[MemoryPlace]) -> str:
        texts = {place: self._expression(place) for place in places}
        state = f"({', '.join(['observation', *texts.values()])})" if places else "observation"
        seed = "" if self._running.seed is None else f", seed={self._running.seed}"
        call = f"ev.tabular(env, state=lambda env, observation: {state}{seed})"
        whole = [place for place, text in texts.items() if text == self._route(place)]
        if not self._search.is_complete and any(type(self._at(self._visited[-1], place)) is tuple for place in whole):
            return f"{call}\nIf that has too many values, keep only the part that the env uses"
        return call

    def _differing(self) -> list[MemoryPlace]:
        """Return the places that have had two values beside one observation, and have never been made unknown."""
        firsts: dict[Hashable, WholeState] = {}
        places: dict[MemoryPlace, None] = {}
        for whole in self._search.wholes.values():
            first = firsts.setdefault(whole.observation, whole)
            pairs = zip(first.snapshot.fingerprints, whole.snapshot.fingerprints, strict=True)
            for (variable, k), (one, other) in zip(self._positions.items(), pairs, strict=True):
                if whole.key is not BETWEEN_EPISODES and k not in self._running.memory.unread:
                    places |= dict.fromkeys(_fields(one, other, (variable,)))
        wholes = self._search.wholes.values()
        places = {place: None for place in places if not any(place[:k] in places for k in range(1, len(place)))}
        return [place for place in places if not any(is_unknown(self._at(whole, place)) for whole in wholes)]

    def _at(self, whole: WholeState, place: MemoryPlace) -> Any:
        value = whole.snapshot.fingerprints[self._positions[place[0]]]
        for key in place[1:]:
            value = parts_in(value).get(key, MISSING)
        return value

    def _suffices(self, parts: _StateParts) -> bool:
        """Whether whole states that agree in the observation and in these parts all have the same outcomes."""
        states: dict[Any, Hashable] = {}

        def state(whole: Any) -> Hashable:
            if type(whole) is not WholeState or whole.key is BETWEEN_EPISODES:
                return getattr(whole, "key", None) is BETWEEN_EPISODES
            if whole not in states:
                states[whole] = (whole.observation, *[keep(self._at(whole, place)) for place, keep in parts.items()])
            return states[whole]

        usual: dict[Hashable, Any] = {}
        for whole in self._visited:
            rows = [row_of((p, state(to), reward, ends) for p, to, reward, ends in move) for move in whole.moves or ()]
            first = usual.setdefault(state(whole), rows)
            if first != rows and not all(map(same_row, first, rows, strict=True)):
                return False
        return True

    def _steps(self, place: MemoryPlace) -> str:
        """Return the Python that leads from a place's variable to it."""
        whole = next(whole for whole in self._visited[::-1] if self._at(whole, place) is not MISSING or len(place) == 1)
        holders = (self._at(whole, place[:k]) for k in range(1, len(place)))
        return "".join(
            f".{key}" if _is_object(holder) else f"[{key!r}]" for holder, key in zip(holders, place[1:], strict=True)
        )

    def _route(self, place: MemoryPlace) -> str:
        return self._running.reach.route(place[0]) + self._steps(place)

    def _expression(self, place: MemoryPlace) -> str:
        """Return the Python for as little of a place as is enough, where all of it would have too many values."""
        text = self._route(place)
        values = {self._at(whole, place) for whole in self._visited if whole.key is not BETWEEN_EPISODES}
        is_number = all(type(value) in (int, float) or value is MISSING for value in values)
        if MISSING in values and not text.endswith("]"):
            text = "getattr({}, {!r}, {})".format(*text.rsplit(".", 1), 0 if is_number else None)
        if self._search.is_complete:
            return text
        if place in self._running.lessons.summed and self._sum_suffices(place, values):
            return f"sum({text})"
        if not self._search.counterexample:
            return text
        if is_number:
            is_stopped = self._search.has_truncated or self._running.time_limit
            return text if is_stopped else self._bounded(text, place, sorted(values - {MISSING}))
        return self._history(text, place, values) or self._capped_counts(text, place, values) or text

    def _sum_suffices(self, place: MemoryPlace, values: set[Any]) -> bool:
        are_numbers = all(_kind(value) is list and {*map(type, value[-1])} <= {int, bool} for value in values)
        return are_numbers and self._suffices_as(place, lambda value: sum(value[-1]))

    def _history(self, text: str, place: MemoryPlace, values: set[Any]) -> str | None:
        """A history may matter only by which entries it has, or by its last ones, if the search went well past them."""
        if not all(_kind(value) in (list, tuple) for value in values):
            return None
        histories = [tuple(parts_in(value).values()) for value in values]
        longest = max(map(len, histories))
        can_be_set = all(_kind(entry) in (int, str, tuple) for history in histories for entry in history)
        has_repeats = any(2 * len({*history}) <= len(history) for history in histories if history)
        if can_be_set and has_repeats and self._suffices_as(place, lambda value: frozenset(parts_in(value).values())):
            return f"set({text})"
        for k in range(1, min(LONGEST_TAIL, longest // 2) + 1):
            if self._suffices_as(place, lambda value, k=k: tuple(parts_in(value).values())[-k:]):
                return f"{text}[-{k}:]"
        return None

    def _bounded(self, text: str, place: MemoryPlace, counts: list[Any]) -> str:
        """A count that nothing stops would give no end of states. It may matter only up to a cap, or in a cycle."""

        def known(count: Any) -> Any:
            return 0 if count is MISSING else count

        for bound, ordered in ((min, counts), (max, counts[::-1])):  # It may count up or down.
            cap = self._least_cap(place, ordered, lambda cap, count, bound=bound: bound(known(count), cap))
            if cap is not None:
                return text if cap == ordered[0] else f"{bound.__name__}({text}, {cap})"
        for period in range(2, min(_LONGEST_PERIOD, len(counts) // 2)):
            if type(counts[-1]) is int and self._suffices_as(place, lambda count, n=period: known(count) % n):
                return f"{text} % {period}"
        return text

    def _capped_counts(self, text: str, place: MemoryPlace, values: set[Any]) -> str | None:
        """A table of counts, such as of visits, may matter only up to a cap too."""
        forms = {_CAPPED_COUNTS.get(_kind(value)) for value in values}
        counts = {count for value in values for count in numbers_in(value).values()}
        if len(forms) > 1 or not (form := forms.pop()) or not {*map(type, counts)} <= {int, float}:
            return None
        cap = self._least_cap(
            place, sorted(counts), lambda cap, value: frozenset((k, min(n, cap)) for k, n in numbers_in(value).items())
        )
        return form.format(text, cap) if cap else None

    def _least_cap(self, place: MemoryPlace, counts: list[Any], capped: Callable[..., Hashable]) -> Any:
        """Return the first count that will do as a cap, if the search has gone well past it."""
        caps = counts[: len(counts) // 2]
        k = bisect.bisect(caps, False, key=lambda cap: self._suffices_as(place, functools.partial(capped, cap)))
        return caps[k] if k < len(caps) else None

    def _suffices_as(self, place: MemoryPlace, keep: Callable[..., Hashable]) -> bool:
        return self._suffices(self._parts | {place: keep})


def _fields(one: Any, other: Any, place: MemoryPlace) -> Iterator[MemoryPlace]:
    """Yield where two values differ. An object is taken apart, as is anything that holds an unknown."""
    if one is other or one == other:
        return
    parts, others = ({}, {}) if _kind(one) is ListSummary else (parts_in(one), parts_in(other))
    is_closure = any(_kind(part) is types.CellType for part in parts.values())
    if parts and parts.keys() == others.keys() and (is_closure or _is_object(one) or any(unknown_places((one, other)))):
        for key in parts:
            yield from _fields(parts[key], others[key], (*place, key))
    else:
        yield place


def _kind(fingerprint: Any) -> Any:
    is_tagged = type(fingerprint) is tuple and fingerprint and (fingerprint[0] is PARTS or fingerprint[0] is LEAF)
    return fingerprint[1] if is_tagged else type(fingerprint)


def _is_object(fingerprint: Any) -> bool:
    kind = _kind(fingerprint)
    return not isinstance(kind, type) or is_transparent(kind) or kind in (types.MethodType, functools.partial)


def _overlap(place: MemoryPlace, other: MemoryPlace) -> bool:
    return place[: len(other)] == other[: len(place)]
