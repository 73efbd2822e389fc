"""Unknown containers of which just enough is known for a common use: a memo, a hand of cards, a route."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from evaluators.discovery.lessons import MemoryPlace
from evaluators.discovery.unknown import NEEDING_THE_VALUE, Unknown, Unknowns, entries_from_end


class MemoEntries:
    """Each key that a dictionary has had, with a note of its one value, and the keys that it has always had.

    A search asks only about what was known as it began, so that its runs repeat.
    """

    def __init__(self, given: dict[Any, Any]) -> None:
        self.notes: dict[Any, Any] = {}
        self.always = set(given)
        self.assumed = (set(given), set(given))  # The keys that may be there, and those that are.

    def renew(self) -> bool:
        """Assume what is known now. Return whether that is anything new."""
        before, self.assumed = self.assumed, (set(self.notes), set(self.always))
        return self.assumed != before


class Memo(Unknown):
    """An unknown dictionary in which no key ever has two values. Only whether an entry is there yet is unknown."""

    __slots__ = ("_entries", "_is_there", "_note", "_run")

    def __init__(self, shared: Unknowns, place: MemoryPlace, given: dict[Any, Any], note: Callable[[Any], Any]) -> None:
        super().__init__(shared, frozenset([place]))
        self._entries: MemoEntries = shared.lessons.memos[place]
        self._note = note
        self._run = -1
        self._entries.always.intersection_update(given)
        for key, value in given.items():
            self._learn(key, value)

    def __contains__(self, key: Any) -> bool:
        if self._run != self.shared.branches.runs:
            self._run = self.shared.branches.runs
            self._is_there: dict[Any, bool] = {}
        if key not in self._is_there:
            possible, certain = self._entries.assumed
            self._is_there[key] = key in certain or (key in possible and bool(self))
        return self._is_there[key]

    def __getitem__(self, key: Any = 0) -> Any:
        if key not in self:
            raise KeyError(key)
        self.absorb(self._entries.notes[key])  # To be verified after the run.
        return self._entries.notes[key].value

    def __setitem__(self, key: Any, value: Any) -> None:
        self.__contains__(key)
        self._is_there[key] = True
        self._learn(key, value)

    def _learn(self, key: Any, value: Any) -> None:
        note = self._note(value)
        if self._entries.notes.setdefault(key, note).fingerprint != note.fingerprint:
            self.track()
        self.absorb(value, note)

    __getattr__ = __or__ = __ror__ = pop = Unknown.track


class ListSummary:
    """A list of which only the last `kept` entries are known, and the sum if `total` is not None.

    `rest` is the unknown that answers all other questions about it.
    """

    def __init__(self, rest: Unknown, entries: list[Any], kept: int, has_total: bool) -> None:
        self.rest = rest
        self.kept = kept
        self.tail: list[Any] = []
        self.total: Any = 0 if has_total else None
        for entry in entries:
            self.append(entry)

    def append(self, entry: Any) -> None:
        """As for a list."""
        self.rest.absorb(entry)
        self.tail = [*self.tail, entry][-self.kept :] if self.kept else []
        if self.total is not None:  # A sum of floats would depend on how it was rounded.
            self.total += entry if issubclass(type(entry), int | np.integer) else self.rest.track()

    def clear(self) -> None:
        """As for a list."""
        self.tail = []
        self.total = None if self.total is None else 0

    def copy(self) -> Unknown:
        """As for a list, but nothing is known of the copy."""
        return self.rest.derived()

    def __getitem__(self, key: Any) -> Any:
        return (self.tail if 0 < entries_from_end(key) <= self.kept else self.rest)[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.rest)

    def __eq__(self, other: object) -> Any:
        return self.rest.track() if self.rest.shared.branches.is_running else self is other

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        self.rest.track()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` asks for this."""
        return self.rest.track() if self.rest.shared.branches.is_running else ListSummary


for _name in [*NEEDING_THE_VALUE, "setitem", "delitem", "bool", "add", "radd", "repr", "format"]:
    setattr(ListSummary, f"__{_name}__", lambda self, *_, **__: self.rest.track())
Sequence.register(ListSummary)
