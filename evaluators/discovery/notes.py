"""Note a value with all that can change inside it, compare it with other notes, and put it back in place.

Nothing is copied in the usual sense: a copy can forget its position, as `EzPickle`'s do, and other references would
still lead to the original. Comparing the containers runs at C speed, so what a step left alone costs little.
"""

import copy
import functools
import operator
import pickle
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np

from evaluators.discovery.branches import Refusal
from evaluators.discovery.lessons import MemoryPlace
from evaluators.discovery.unknown import Unknown
from evaluators.discovery.variables import (
    CONTAINERS,
    SCALARS,
    SEQUENCES,
    STATELESS,
    Variable,
    is_transparent,
    parts_of,
    with_part,
)

DESCEND = sentinel("DESCEND")  # Says that a value is to be taken apart.
# A scalar is its own fingerprint, and a tuple's is the tuple of its parts'. Any other begins with one of these.
PARTS = sentinel("PARTS")  # As in `(PARTS, kind, keys, parts)`.
LEAF = sentinel("LEAF")

_FEW_PARTS = 8  # With more, it pays to ask at C speed whether all are scalars.


class Inventory:
    """Containers, arrays and variables, with what they held."""

    def __init__(self) -> None:
        self.containers: list[Any] = []
        self._copies: list[Any] = []
        # The entries that `==` could confuse with others, each after its container and its key.
        self._checks: list[tuple[Any, Any, Any]] = []
        self._variables: list[tuple[Variable, Any]] = []
        self._others: list[tuple[Callable[[], Any], Any, Callable[[], None]]] = []  # A reader, its answer, a mender.
        self._pickles: list[tuple[Callable[[], Any], Any, Callable[[], None]]] = []  # Their menders refuse.

    def add_container(self, container: Any, entries: Iterable[tuple[Any, Any]] = ()) -> None:
        """Note a container, given those of its keys and entries that are no scalars."""
        self.containers.append(container)
        self._copies.append(_shallow_copy(container))
        self._checks += [(container, key, entry) for key, entry in entries if _may_equal_another(entry)]

    def add_variable(self, variable: Variable) -> None:
        """Note which value a variable has."""
        self._variables.append((variable, variable.read()))

    def include(self, other: Inventory) -> None:
        """Note all that another has."""
        for name in ("containers", "_copies", "_checks", "_variables", "_others", "_pickles"):
            getattr(self, name).extend(getattr(other, name))

    def is_intact(self) -> bool:
        """Whether everything is as it was."""
        try:
            if self.containers != self._copies:
                return False
        except Exception:  # A new array among the entries has no truth value.
            return False
        for container, key, entry in self._checks:
            if container[key] is not entry:
                return False
        for variable, value in self._variables:
            if variable.read() is not value:
                return False
        for read, answer, _ in self._others + self._pickles:  # noqa: SIM110
            if read() != answer:
                return False
        return True

    def put_back(self) -> None:
        """Make everything as it was."""
        for container, contents in zip(self.containers, self._copies, strict=True):
            if isinstance(container, bytearray):  # A view of one forbids clearing it.
                container[:] = contents
            elif not _has_same_entries(container, contents):
                container.clear()
                (container.extend if isinstance(container, SEQUENCES) else container.update)(contents)
        for variable, value in self._variables:
            variable.write(value)
        for read, answer, mend in self._others + self._pickles:
            if read() != answer:
                mend()


class Note(Inventory):
    """A value and its contents. Two values with equal fingerprints behave alike.

    `leaf` gives the fingerprint of a value that is not to be taken apart, or else `DESCEND`.
    """

    def __init__(self, value: Any, leaf: Callable[[Any], Any], name: Any = "") -> None:
        super().__init__()
        self.value = value
        self.ids: dict[int, int] = {}  # The order in which its containers and objects were met.
        self.size = 0
        self._alive: list[Any] = []  # What a weak reference leads to must last as long as the note.
        self._leaf = leaf
        self._name = name
        self.fingerprint = self._walk(value)

    def _walk(self, value: Any) -> Any:
        kind = type(value)
        if kind in SCALARS:
            return value
        if kind is tuple:
            return self._each(value)
        if kind in (np.void, np.record) and value.base is not None:  # A view of one row of an array.
            return LEAF, value.tobytes(), self._walk(value.base)
        if (fingerprint := self._leaf(value)) is not DESCEND:
            return fingerprint
        if id(value) in self.ids:
            return LEAF, self.ids[id(value)]
        if kind is np.ndarray and not value.dtype.hasobject:
            return self._array(value)
        parts = parts_of(value)
        self._alive.append(parts)
        if parts is None or isinstance(value, (np.ndarray, *CONTAINERS)) or is_transparent(kind):
            self.ids[id(value)] = len(self.ids)
        if parts is None:
            return self._compiled(value)
        if isinstance(value, np.ndarray):  # It holds objects, or is of a subclass that can have attributes.
            return (
                LEAF,
                self._array(value.view(np.ndarray)),
                self._each([*parts.values(), getattr(value, "__dict__", 0)]),
            )
        return self._with_parts(value, parts)

    def _with_parts(self, value: Any, parts: dict[Any, Any]) -> Any:
        names = getattr(value, "__dict__", None) if id(value) in self.ids else None
        if isinstance(value, CONTAINERS):
            self.add_container(value, () if isinstance(value, set) else parts.items())
        if isinstance(value, dict) and len(value) > 1:
            self._others.append((lambda: [*value.keys()], list(parts), lambda: None))  # `==` ignores the order.
        if names is not None:
            self.add_container(names, names.items())
        if is_transparent(type(value)):
            for name in parts.keys() - (names or {}).keys():
                self.add_variable(Variable(value, name))
        elif names:  # A container's subclass has attributes too.
            return LEAF, type(value), self._each([*parts, *parts.values(), names])
        if isinstance(value, set | frozenset):
            return frozenset(self._each(parts.values()))
        keys = None if isinstance(value, (tuple, *SEQUENCES)) else self._each(parts)
        return (
            PARTS,
            getattr(value, "__code__", type(value)) if callable(value) else type(value),
            keys,
            self._each(parts.values()),
        )

    def _each(self, values: Iterable[Any]) -> tuple[Any, ...]:
        values = tuple(values)
        self.size += len(values)
        if len(values) > _FEW_PARTS and SCALARS.issuperset(map(type, values)):
            return values
        return tuple([value if type(value) in SCALARS else self._walk(value) for value in values])

    def _array(self, array: Any) -> Hashable:
        self.ids.setdefault(id(array), len(self.ids))
        position = 0
        if isinstance(array.base, np.ndarray):  # Writing to a view changes the array that it is a view of.
            position = array.ctypes.data - array.base.ctypes.data if array.flags.writeable else 0
        if array.base is not None:
            self.ids.setdefault(id(array.base), len(self.ids))
        data = array.tobytes()
        if array.flags.writeable:
            self._others.append((array.tobytes, data, functools.partial(np.copyto, array, array.copy())))
        return LEAF, np.ndarray, array.shape, array.dtype.str, None if array.dtype.hasobject else data, position

    def _compiled(self, value: Any) -> Hashable:
        """Compiled code's state can be compared if it can be pickled. It cannot be put back."""

        def refuse() -> None:
            raise Refusal(
                f"it uses {self._name}, whose {type(value).__name__} cannot be copied and put back. "
                "Keep that memory in numbers, arrays, lists, dicts or plain objects"
            )

        try:
            data = pickle.dumps(value)
        except Exception:
            refuse()
        self._pickles.append((lambda: pickle.dumps(value), data, refuse))
        return data


def replaced(value: Any, replacement: Callable[[Any], Any], undo: ExitStack | None = None) -> Any:
    """Replace a value, or else its parts where `replacement` gives `DESCEND`. That is done in place where possible."""
    done: dict[int, tuple[Any, Any]] = {}  # By id: each value that is taken apart, and what it has become.

    def walk(value: Any) -> Any:
        if id(value) in done:
            return done[id(value)][1]
        if (new := value if type(value) in SCALARS else replacement(value)) is not DESCEND:
            return new
        done[id(value)] = (value, new := value)
        for key, part in (parts_of(value) or {}).items():
            if (new_part := walk(part)) is not part:
                if undo:
                    undo.callback(with_part, new, key, part)
                new = with_part(new, key, new_part)
        done[id(value)] = (value, new)
        return new

    return walk(value)


def parts_in(fingerprint: Any) -> dict[Any, Any]:
    """Return the fingerprints of a value's parts, by their keys."""
    if type(fingerprint) is not tuple or not fingerprint or fingerprint[0] is LEAF:
        return {}
    keys, parts = fingerprint[2:] if fingerprint[0] is PARTS else (None, fingerprint)
    return dict(zip(keys or range(len(parts)), parts, strict=True))


def numbers_in(fingerprint: Any) -> dict[Any, Any]:
    """As `parts_in`, but an array of numbers has parts too."""
    if type(fingerprint) is tuple and fingerprint[:2] == (LEAF, np.ndarray):
        return dict(enumerate(np.frombuffer(fingerprint[4], fingerprint[3]).tolist()))
    return parts_in(fingerprint)


def is_unknown(fingerprint: Any) -> bool:
    """Whether this is the fingerprint of an unknown."""
    return type(fingerprint) is tuple and len(fingerprint) > 2 and fingerprint[1] is Unknown


def unknown_places(fingerprint: Any) -> Iterator[MemoryPlace]:
    """Yield the places that the unknowns in a value come from."""
    if is_unknown(fingerprint):
        yield from fingerprint[2]
    for part in parts_in(fingerprint).values():
        yield from unknown_places(part)


def _may_equal_another(entry: Any) -> bool:
    kind = type(entry)
    if kind is tuple:
        return any(map(_may_equal_another, entry))
    return kind not in SCALARS and kind.__eq__ is not object.__eq__ and not issubclass(kind, STATELESS)  # type: ignore[comparison-overlap]


def _shallow_copy(container: Any) -> Any:
    if isinstance(container, SEQUENCES):
        return list(container) if isinstance(container, list) else copy.copy(container)
    return set(container) if isinstance(container, set) else dict(container)


def _has_same_entries(container: Any, contents: Any) -> bool:
    if len(container) != len(contents) or not all(map(operator.is_, container, contents, strict=True)):
        return False
    return not isinstance(contents, dict) or all(map(operator.is_, container.values(), contents.values(), strict=True))
