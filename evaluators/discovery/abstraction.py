"""Put unknowns in place of the memory that differs within a state, where that loses nothing."""

import collections
import enum
import types
from typing import Any

import numpy as np

from evaluators.discovery.lessons import MemoryPlace, Restart
from evaluators.discovery.notes import DESCEND, Note
from evaluators.discovery.partly_known import ListSummary, Memo, MemoEntries
from evaluators.discovery.reach import Reach
from evaluators.discovery.unknown import Unknown, Unknowns
from evaluators.discovery.variables import SCALARS, parts_of, with_part

_DEEPEST = 8  # A container may hold itself.
_NUMBERS_AND_TEXT = (int, float, str, np.number, np.str_)
_COLLECTIONS = {tuple, list, set, frozenset, dict, frozendict, np.ndarray}
_COLLECTIONS |= {collections.deque, collections.defaultdict, collections.Counter}


class Abstraction:
    """Makes the unknowns of one run, and then verifies that they could stand for all that they were given."""

    def __init__(self, reach: Reach, unknowns: Unknowns) -> None:
        self._reach = reach
        self._unknowns = unknowns
        self._lessons = unknowns.lessons
        # By id: each container that has been replaced, its unknown, and its place.
        self._replaced: dict[int, tuple[Any, Any, MemoryPlace]] = {}

    def begin(self) -> None:
        """Forget the last run."""
        self._replaced.clear()
        self._unknowns.absorbed.clear()
        self._unknowns.marks.clear()

    def abstracted(self, value: Any, place: MemoryPlace) -> Any:
        """Return a value with unknowns in it, at the places that differ and are not tracked."""
        kind = type(value)
        if kind in (Unknown, Memo, ListSummary) or id(value) in self._reach.constant_ids:
            return value
        is_fixed_kind = len(place) == 1 and type(place[0].owner) is types.FunctionType  # Python checks its defaults.
        if place not in self._lessons.tracked and not is_fixed_kind and (kind in _COLLECTIONS or self._is_plain(value)):
            if kind not in _COLLECTIONS:
                return Unknown(self._unknowns, frozenset([place]), issubclass(kind, np.generic))
            if id(value) not in self._replaced:  # Two places that share a container share its unknown.
                self._replaced[id(value)] = (value, self._unknown(value, place), place)
            return self._replaced[id(value)][1]
        if kind not in SCALARS and self._reach.leaf(value) is DESCEND:
            for key, part in (parts_of(value) or {}).items():
                if (inner := (*place, key)) in self._lessons.differing:
                    value = value if (new := self.abstracted(part, inner)) is part else with_part(value, key, new)
        return value

    def _unknown(self, value: Any, place: MemoryPlace) -> Any:
        if place in self._lessons.summarised:
            if type(value) is not list:
                raise self._lessons.track([place])
            return ListSummary(Unknown(self._unknowns, frozenset([place])), value, *self._lessons.summarised[place])
        if type(value) is not np.ndarray or value.dtype.hasobject:
            self._unknowns.absorbed.append((frozenset([place]), value))
        if type(value) is collections.defaultdict and value.default_factory:
            self._unknowns.absorbed.append((frozenset([place]), value.default_factory()))
        if type(value) is not dict or not self._lessons.memos.setdefault(place, MemoEntries(value)):
            return Unknown(self._unknowns, frozenset([place]), type(value) is np.ndarray)
        return Memo(self._unknowns, place, value, lambda entry: Note(entry, self._reach.leaf, place[0]))

    def verify(self, notes: list[Note | None]) -> None:
        """A write to an unknown is lost, so nothing that is still in use may be inside one."""
        if self._unknowns.marks:  # Some text was made in a way that hands no unknown on.
            raise self._lessons.track(place for part in self._unknowns.marks.values() for place in part.places)
        if not (self._replaced or self._unknowns.absorbed):
            return
        kept = {each for note in notes if note for each in note.ids}
        for value, _, place in self._replaced.values():
            base = id(getattr(value, "base", None))  # Of an array that is a view.
            if id(value) in kept or base in kept or base in self._reach.constant_ids:
                raise self._lessons.track([place])
        for places, value in self._unknowns.absorbed:
            if type(value) is Note:  # An entry of a memo.
                if not (value.is_intact() and kept.isdisjoint(value.ids)) or self._is_in_another(value, places):
                    raise self._lessons.track(places)
            elif not (places <= self._lessons.sealed or self._is_data(value, kept)):
                self._lessons.sealed |= places
                raise Restart

    def _is_in_another(self, entry: Note, places: frozenset[MemoryPlace]) -> bool:
        """Whether a memo's entry, which is real, could be written to through another unknown."""
        if not entry.ids:
            return False
        others = [value for value, _, place in self._replaced.values() if place not in places]
        others += [value for origin, value in self._unknowns.absorbed if origin != places and type(value) is not Note]
        return not entry.ids.keys().isdisjoint(Note(others, self._reach.leaf_or_none).ids)

    def _is_plain(self, value: Any) -> bool:
        """Whether this is a number or text with no identity that the env could ask about."""
        kind = type(value)
        is_named = issubclass(kind, bool | enum.Enum) or id(value) in self._reach.identities
        return issubclass(kind, _NUMBERS_AND_TEXT) and not is_named

    def _is_data(self, value: Any, kept: set[int], depth: int = 0) -> bool:
        """Whether an unknown can stand for a value, and for every entry that is read from it."""
        kind = type(value)
        if issubclass(kind, Unknown):
            return self._lessons.sealed.isdisjoint(value.places) and not value.is_numpy
        if kind not in _COLLECTIONS:
            return self._is_plain(value)
        if id(value) in kept or id(value) in self._reach.constant_ids or id(value) in self._reach.identities:
            return False
        if kind is np.ndarray:  # In a list, its comparisons would be taken for single answers.
            return False
        entries = value.values() if issubclass(kind, dict | frozendict) else value
        return depth < _DEEPEST and all(self._is_data(entry, kept, depth + 1) for entry in entries)
