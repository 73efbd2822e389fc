"""Snapshots of the variables that change, with as little in them as the search can do with.

Memory that has had two values in one state would multiply the states to search. So it is withheld from the env
until the env reads it, and is then unknown until the env needs its value. Only after that is it tracked.
"""

from collections.abc import Hashable, Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

from evaluators.discovery.abstraction import Abstraction
from evaluators.discovery.lessons import MemoryPlace, Restart
from evaluators.discovery.notes import DESCEND, Note, parts_in, replaced
from evaluators.discovery.reach import Reach
from evaluators.discovery.unknown import Unknowns
from evaluators.discovery.variables import MISSING, SCALARS, Variable
from evaluators.discovery.withholding import Withholding

_LONGEST_RECORD = 8  # A list up to this long may hold different things, as in [row, column, steps].


class Snapshot(NamedTuple):
    """Each variable's value, a note of it if it has contents, and a fingerprint of it."""

    values: list[Any]
    notes: list[Note | None]
    fingerprints: tuple[Hashable, ...]
    aliases: tuple[int, ...] = ()  # Which containers the variables share, if any.
    unread: int = 0  # How many are withheld. When one more is, every state is visited again, to hear if it is read.

    @property
    def identity(self) -> Hashable:
        """What is equal for two snapshots only if the env cannot tell them apart."""
        return self.fingerprints, self.aliases, self.unread


class Memory:
    """Takes and restores snapshots.

    Attributes:
        root: The env as it was given.
        carried: The positions of the variables that `reset` reads or leaves, or that cannot be withheld from it.
        unread: The variables that differ within a state and are never read, by position.
    """

    def __init__(self, reach: Reach, unknowns: Unknowns, undo: ExitStack) -> None:
        self._reach = reach
        self._unknowns = unknowns
        self._lessons = lessons = unknowns.lessons
        self.variables: list[Variable] = list(lessons.changing)
        self.work = 0  # The entries that have been noted.
        self._abstraction = Abstraction(reach, unknowns)
        self._withholding = Withholding(unknowns.branches, lessons)
        self._intact: list[Note | None] = []  # The notes that are known to hold now.
        can_watch = not reach.looks_in_dicts
        self._withholdable = {k for k, v in enumerate(self.variables) if can_watch and self._withholding.watch(v, undo)}
        self.carried = [k for k, v in enumerate(self.variables) if k not in self._withholdable or v in lessons.carried]
        self._classify()
        reach.constants.add_attributes(reach.owners)
        self._initial = [variable.read() for variable in self.variables]
        undo.callback(reach.constants.put_in_order)
        undo.callback(reach.constants.put_back)
        nothing = Snapshot([MISSING] * len(self._initial), [None] * len(self._initial), (MISSING,) * len(self._initial))
        self.root = self._noted(self._initial, nothing)

    def restore(self, snapshot: Snapshot, is_resetting: bool = False, withholds: bool = True) -> None:
        """Put the env as it was. `reset` is given only what is known to be carried from one episode to the next."""
        withheld = (self._not_for_reset if is_resetting else self.unread) if withholds else {}
        self._withholding.begin(withheld.values(), is_resetting)
        for k, variable in enumerate(self.variables):
            variable.write(MISSING if k in withheld else snapshot.values[k])
        for note in snapshot.notes:
            if note and note not in self._intact and not note.is_intact():
                note.put_back()
        self._intact = []
        self._abstraction.begin()

    def take(self, before: Snapshot) -> Snapshot:
        """Return the memory after a run, and verify all that was assumed about that run."""
        taken = self._taken_out()
        if self._withholding.is_resetting and (
            left := [k for k in self._withholdable - {*self.unread, *self.carried} if taken[k] is MISSING]
        ):
            self._lessons.carried.update(self.variables[k] for k in left)
            raise Restart
        values = taken.copy()  # All stay alive for now, since a weak reference may lead to one.
        for k in self.unread:
            values[k] = MISSING
        for k in self._made_unknown:
            values[k] = self._abstraction.abstracted(values[k], (self.variables[k],))
        snapshot = self._noted(values, before)
        self._intact = snapshot.notes
        self._abstraction.verify(snapshot.notes)
        return snapshot

    def fingerprint_with(self, others: list[Any]) -> Hashable:
        """Return one fingerprint for some values and the memory, in the middle of a run."""
        self._unknowns.branches.is_running = False
        values = self._taken_out()
        for variable, value in zip(self.variables, values, strict=True):
            variable.write(value)

        def leaf(value: Any) -> Any:  # An object of another library is taken to be different each time.
            fingerprint = self._reach.leaf(value)
            return object() if fingerprint is DESCEND and self._reach.is_opaque(value, None) else fingerprint

        fingerprint: Hashable = Note((values, others), leaf).fingerprint
        self._unknowns.branches.is_running = True
        return fingerprint

    def without_unread(self, snapshot: Snapshot) -> Snapshot:
        """Return an earlier snapshot, with the fingerprints that it would have now."""
        fingerprints = [MISSING if k in self.unread else each for k, each in enumerate(snapshot.fingerprints)]
        return snapshot._replace(fingerprints=tuple(fingerprints), unread=len(self.unread))

    def compare(self, first: Snapshot, second: Snapshot) -> None:
        """Learn what differs between two snapshots of one state."""
        known = len(self._lessons.differing)
        for variable, one, other in zip(self.variables, first.fingerprints, second.fingerprints, strict=True):
            self._lessons.differing.update(_differences(one, other, (variable,)))
        if len(self._lessons.differing) > known:
            self._classify()

    @property
    def has_unknowns(self) -> bool:
        """Whether some memory is being made unknown."""
        return bool(self._made_unknown)

    def _classify(self) -> None:
        differing = {k for k, variable in enumerate(self.variables) if (variable,) in self._lessons.differing}
        withholdable = {k: self.variables[k] for k in self._withholdable}
        self.unread = {k: v for k, v in withholdable.items() if k in differing and v not in self._lessons.read}
        self._not_for_reset = {k: v for k, v in withholdable.items() if k in self.unread or k not in self.carried}
        self._made_unknown = differing - self.unread.keys() if self._lessons.uses_unknowns else set()

    def _taken_out(self) -> list[Any]:
        """Return the variables' values. They get their first ones back, so that all else can be verified."""
        values = []
        for variable, first in zip(self.variables, self._initial, strict=True):
            values.append(variable.read())
            variable.write(first)
        for cached in self._reach.cached_functions:
            cached.verify()
        self._reach.constants.verify()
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
        return Snapshot(values, notes, tuple(fingerprints), _aliases(notes) if is_shared else (), len(self.unread))

    def _note(self, value: Any, variable: Variable) -> Note:
        """Note a value. Another library's object that has come to be in it is made unknown first."""
        opaque = set()

        def leaf(part: Any) -> Any:
            if (fingerprint := self._reach.leaf(part)) is DESCEND and self._reach.is_opaque(part, variable):
                return opaque.add(id(part))
            return fingerprint

        def replacement(part: Any) -> Any:
            if id(part) in opaque:
                return self._reach.unknown_for(part, variable)
            return DESCEND if self._reach.leaf(part) is DESCEND else part

        note = Note(value, leaf, variable)
        return Note(replaced(value, replacement), self._reach.leaf, variable) if opaque else note


def _aliases(notes: list[Note | None]) -> tuple[int, ...]:
    """Number the containers in the order met, if any is in two variables."""
    ids = [each for note in notes if note for each in note.ids]
    numbers: dict[int, int] = {}
    return tuple(numbers.setdefault(each, len(numbers)) for each in ids) if len(set(ids)) < len(ids) else ()


def _differences(one: Any, other: Any, place: MemoryPlace) -> Iterator[MemoryPlace]:
    """Yield the places where two values differ. The numbers in a long list are not told apart: they would be many."""
    if one is not other and one != other:
        yield place
        parts, others = parts_in(one), parts_in(other)
        for key, part in parts.items():
            if len(parts) <= _LONGEST_RECORD or type(key) is str or type(part) is tuple:
                yield from _differences(part, others.get(key, part), (*place, key))
