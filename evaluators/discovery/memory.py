"""Snapshots of the variables that change, with as little in them as the search can do with.

Memory that has had two values in one state would multiply the states to search. So it is withheld from the env
until the env reads it, and is then unknown until the env needs its value. Only after that is it tracked.
"""

import collections
import enum
import threading
from collections.abc import Hashable, Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from evaluators.discovery.findings import MemoryPlace, Restart
from evaluators.discovery.notes import DESCEND, Note, parts_in
from evaluators.discovery.reach import Reach
from evaluators.discovery.unknown import Cache, CacheEntries, Unknown, Unknowns
from evaluators.discovery.variables import MISSING, SCALARS, Variable, parts_of, with_part

_NUMBERS_AND_TEXT = (int, float, str, np.number, np.str_)
_COLLECTIONS = {tuple, list, set, frozenset, dict, frozendict, np.ndarray}
_COLLECTIONS |= {collections.deque, collections.defaultdict, collections.Counter}


class Snapshot(NamedTuple):
    """Each variable's value, a note of it if it has contents, and a fingerprint of it."""

    values: list[Any]
    notes: list[Note | None]
    fingerprints: tuple[Hashable, ...]
    aliases: tuple[int, ...] = ()  # Which containers the variables share, if any.


class Memory:
    """Takes and restores snapshots. `root` is the env as it was given."""

    def __init__(self, reach: Reach, unknowns: Unknowns, undo: ExitStack) -> None:
        self._reach = reach
        self._unknowns = unknowns
        self._findings = findings = unknowns.findings
        self._thread = threading.get_ident()
        self.variables: list[Variable] = list(findings.changing)
        self.work = 0  # The entries that have been noted.
        self._withheld: set[int] = set()
        self._is_resetting = False
        self._intact: list[Note | None] = []  # The notes that are known to hold now.
        self._optional = {k for k, variable in enumerate(self.variables) if self._watch_reads(variable, undo)}
        self.carried = [k for k, v in enumerate(self.variables) if k not in self._optional or v in findings.carried]
        self._sort()
        reach.note_owners()
        self._first = [variable.read() for variable in self.variables]
        undo.callback(reach.put_back)
        nothing = Snapshot([MISSING] * len(self._first), [None] * len(self._first), (MISSING,) * len(self._first))
        self.root = self._noted(self._first, nothing)

    def restore(self, snapshot: Snapshot, is_resetting: bool = False, withholds: bool = True) -> None:
        """Put the env as it was. `reset` is given only what is known to be carried from one episode to the next."""
        self._is_resetting = is_resetting
        self._withheld = (self._not_for_reset if is_resetting else self.dropped) if withholds else set()
        for k, variable in enumerate(self.variables):
            variable.write(MISSING if k in self._withheld else snapshot.values[k])
        for note in snapshot.notes:
            if note and note not in self._intact and not note.is_intact():
                note.put_back()
        self._intact = []
        self._unknowns.absorbed.clear()
        self._unknowns.marks.clear()

    def take(self, before: Snapshot) -> Snapshot:
        """Return the memory after a run, and verify all that was assumed about that run."""
        values = self._values()
        if self._is_resetting and (left := [k for k in self._withheld - self.dropped if values[k] is MISSING]):
            self._findings.carried.update(self.variables[k] for k in left)
            raise Restart
        if self._unknowns.marks:
            raise self._findings.track(place for part in self._unknowns.marks.values() for place in part.places)
        for k in self.dropped:
            values[k] = MISSING
        hidden: dict[int, tuple[Any, Unknown]] = {}
        for k in self._hidden:
            values[k] = self._hide(values[k], (self.variables[k],), hidden)
        snapshot = self._noted(values, before)
        self._intact = snapshot.notes
        if self._unknowns.absorbed:
            self._verify_unknowns(snapshot, hidden)
        return snapshot

    def fingerprint_with(self, others: list[Any]) -> Hashable:
        """Return one fingerprint for some values and the memory, in the middle of a run."""
        self._unknowns.branches.is_running = False
        values = self._values()
        for variable, value in zip(self.variables, values, strict=True):
            variable.write(value)

        def whole(value: Any) -> Any:  # An object of another library is taken to be different each time.
            fingerprint = self._reach.whole(value)
            return object() if fingerprint is DESCEND and self._reach.is_shut(value, None) else fingerprint

        fingerprint: Hashable = Note((values, others), whole).fingerprint
        self._unknowns.branches.is_running = True
        return fingerprint

    def identity(self, snapshot: Snapshot) -> Hashable:
        """Return what is equal for two snapshots only if the env cannot tell them apart."""
        return tuple(
            MISSING if k in self.dropped else each for k, each in enumerate(snapshot.fingerprints)
        ), snapshot.aliases

    def compare(self, first: Snapshot, second: Snapshot) -> None:
        """Learn what differs between two snapshots of one state."""
        known = len(self._findings.differing)
        for variable, one, other in zip(self.variables, first.fingerprints, second.fingerprints, strict=True):
            self._findings.differing.update(_differences(one, other, (variable,)))
        if len(self._findings.differing) > known:
            self._sort()

    @property
    def has_unknowns(self) -> bool:
        """Whether some memory is being made unknown."""
        return bool(self._hidden)

    def _sort(self) -> None:
        differing = {k for k, variable in enumerate(self.variables) if (variable,) in self._findings.differing}
        self.dropped = {k for k in differing & self._optional if self.variables[k] not in self._findings.read}
        self._hidden = differing - self.dropped if self._findings.uses_unknowns else set()
        self._not_for_reset = self.dropped | (self._optional - set(self.carried))

    def _values(self) -> list[Any]:
        """Return the variables' values. They get their first ones back, so that all else can be verified."""
        values = []
        for variable, first in zip(self.variables, self._first, strict=True):
            values.append(variable.read())
            variable.write(first)
        self._reach.verify()
        return values

    def _noted(self, values: list[Any], before: Snapshot) -> Snapshot:
        notes = list(before.notes)
        fingerprints = list(before.fingerprints)
        is_shared = bool(before.aliases)
        for k, value in enumerate(values):
            if type(value) in SCALARS:
                notes[k], fingerprints[k] = None, value
            elif value is not before.values[k] or ((note := notes[k]) and not note.is_intact()):
                note = self._note(value, self.variables[k])
                values[k], fingerprints[k], notes[k] = note.value, note.fingerprint, None
                self.work += note.size
                if note.ids:
                    is_shared |= any(other and not other.ids.keys().isdisjoint(note.ids.keys()) for other in notes)
                    notes[k] = note
        return Snapshot(values, notes, tuple(fingerprints), _aliases(notes) if is_shared else ())

    def _note(self, value: Any, variable: Variable) -> Note:
        """Note a value. Another library's object that has come to be in it is made unknown first."""
        shut = set()

        def whole(part: Any) -> Any:
            if (fingerprint := self._reach.whole(part)) is DESCEND and self._reach.is_shut(part, variable):
                return shut.add(id(part))
            return fingerprint

        def without(value: Any, seen: set[int]) -> Any:
            if id(value) in shut:
                return self._reach.shut(value, variable)
            if type(value) not in SCALARS and id(value) not in seen and self._reach.whole(value) is DESCEND:
                seen.add(id(value))
                for key, part in (parts_of(value) or {}).items():
                    value = value if (new := without(part, seen)) is part else with_part(value, key, new)
            return value

        note = Note(value, whole, variable)
        return Note(without(value, set()), self._reach.whole, variable) if shut else note

    def _hide(self, value: Any, place: MemoryPlace, hidden: dict[int, tuple[Any, Unknown]]) -> Any:
        """Return a value with unknowns in it, at the places that differ and are not tracked."""
        kind = type(value)
        if kind is Unknown or kind is Cache or id(value) in self._reach.known:
            return value
        if place not in self._findings.tracked and (kind in _COLLECTIONS or self._is_plain(value)):
            if kind not in _COLLECTIONS:
                return Unknown(self._unknowns, frozenset([place]), issubclass(kind, np.generic))
            if id(value) not in hidden:  # Two places that share a container share its unknown.
                hidden[id(value)] = (value, self._unknown(value, place))
            return hidden[id(value)][1]
        if kind not in SCALARS and self._reach.whole(value) is DESCEND:
            for key, part in (parts_of(value) or {}).items():
                if (inner := (*place, key)) in self._findings.differing:
                    value = value if (new := self._hide(part, inner, hidden)) is part else with_part(value, key, new)
        return value

    def _unknown(self, value: Any, place: MemoryPlace) -> Unknown:
        if type(value) is not np.ndarray or value.dtype == object:
            self._unknowns.absorbed.append((frozenset([place]), value))
        if type(value) is not dict or not self._findings.caches.setdefault(place, CacheEntries(value)):
            return Unknown(self._unknowns, frozenset([place]), type(value) is np.ndarray)
        return Cache(self._unknowns, place, value, lambda entry: Note(entry, self._reach.whole, place[0]))

    def _verify_unknowns(self, snapshot: Snapshot, hidden: dict[int, tuple[Any, Unknown]]) -> None:
        """A write to an unknown is lost, so nothing that is still in use may be inside one."""
        kept = {each for note in snapshot.notes if note for each in note.ids}
        for value, unknown in hidden.values():
            base = id(getattr(value, "base", None))  # Of an array that is a view.
            if id(value) in kept or base in kept or base in self._reach.known:
                raise self._findings.track(unknown.places)
        for places, value in self._unknowns.absorbed:
            if type(value) is Note:  # An entry of a cache.
                if not (value.is_intact() and kept.isdisjoint(value.ids)):
                    raise self._findings.track(places)
            elif not (places <= self._findings.sealed or self._is_data(value, kept)):
                self._findings.sealed |= places
                raise Restart

    def _is_plain(self, value: Any) -> bool:
        """Whether this is a number or text with no identity that the env could ask about."""
        kind = type(value)
        is_named = issubclass(kind, bool | enum.Enum) or id(value) in self._reach.identities
        return issubclass(kind, _NUMBERS_AND_TEXT) and not is_named

    def _is_data(self, value: Any, kept: set[int], depth: int = 0) -> bool:
        """Whether an unknown can stand for a value, and for every entry that is read from it."""
        kind = type(value)
        if issubclass(kind, Unknown):
            return self._findings.sealed.isdisjoint(value.places) and not value.is_numpy
        if kind not in _COLLECTIONS:
            return self._is_plain(value)
        if id(value) in kept or id(value) in self._reach.known or id(value) in self._reach.identities:
            return False
        if kind is np.ndarray:  # In a list, its comparisons would be taken for single answers.
            return False
        entries = value.values() if issubclass(kind, dict | frozendict) else value
        return depth < 8 and all(self._is_data(entry, kept, depth + 1) for entry in entries)

    def _watch_reads(self, variable: Variable, undo: ExitStack) -> bool:
        """Arrange to learn when a variable is read while it is withheld. Return whether that is possible."""
        kind, name = type(variable.owner), variable.name
        default = next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), MISSING)
        is_attribute = variable.is_attribute and not isinstance(variable.owner, type)
        if type(default) is _Absent:
            return True
        if not is_attribute or type(default) not in SCALARS or self._reach.looks_in_dicts:
            return False
        shared = Variable(kind, name, vars(kind))
        if any(Variable(base, name) in self._findings.changing for base in kind.__mro__) or kind.__flags__ & 256:
            return False
        undo.callback(shared.write, shared.read())
        shared.write(_Absent(self, name, default))
        return True

    def note_read(self, name: str) -> None:
        """Learn that the withheld variables of this name are read."""
        read = [self.variables[k] for k in self._withheld if self.variables[k].name == name]
        if read and threading.get_ident() == self._thread and self._unknowns.branches.is_running:
            self._findings.read.update(read)
            self._findings.carried.update(read if self._is_resetting else ())
            raise Restart


class _Absent:
    """A class attribute, which Python asks for an instance's variable only if the instance lacks it."""

    def __init__(self, memory: Memory, name: str, default: Any) -> None:
        self._memory = memory
        self._name = name
        self._default = default

    def __get__(self, instance: Any, kind: type) -> Any:
        if instance is not None:
            self._memory.note_read(self._name)
        if self._default is MISSING:
            raise AttributeError(f"{kind.__name__!r} object has no attribute {self._name!r}")
        return self._default


def _aliases(notes: list[Note | None]) -> tuple[int, ...]:
    """Number the containers in the order met, if any is in two variables."""
    ids = [each for note in notes if note for each in note.ids]
    numbers: dict[int, int] = {}
    return tuple(numbers.setdefault(each, len(numbers)) for each in ids) if len(set(ids)) < len(ids) else ()


def _differences(one: Any, other: Any, place: MemoryPlace) -> Iterator[MemoryPlace]:
    if one is not other and one != other:
        yield place
        parts = parts_in(other)
        for key, part in parts_in(one).items():
            yield from _differences(part, parts.get(key, part), (*place, key))
