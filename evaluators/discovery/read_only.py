"""Read-only copies of large tables. Comparing a table after every step would make the search quadratic."""

import functools
import operator
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from evaluators.discovery.variables import SCALARS

LARGE = 500  # Comparing more entries than this takes as long as a step.
_BYTES_PER_ENTRY = 128  # An array's bytes are compared this much faster than a list's entries.
_CHANGES = [
    *("__setitem__", "__delitem__", "__iadd__", "__imul__", "__ior__", "__iand__", "__isub__", "__ixor__"),
    *("add", "append", "clear", "discard", "extend", "insert", "pop", "popitem", "remove", "reverse", "setdefault"),
    *("sort", "update", "difference_update", "intersection_update", "symmetric_difference_update"),
]


class ReadOnly:
    """A copy of nested lists, dicts, sets, tuples and arrays, which calls `on_change` if anything writes to it.

    An array raises NumPy's own error instead. `size` is 0 if the table holds anything else.
    """

    on_change: Callable[[], NoReturn]

    def __init__(self, table: Any) -> None:
        self._original = table  # So that no other object gets its id.
        self.size = 0
        self.copies: dict[int, Any] = {}  # By the ids of the originals.
        self.bases: set[int] = set()  # The ids of the arrays that hold its arrays' data.
        self._lists: list[tuple[list[Any], list[Any]]] = []
        self._kind = functools.cache(self._subclass)
        try:
            self.table = self._copy(table)
        except TypeError, RecursionError:
            self.size = 0

    @property
    def ids(self) -> list[int]:
        """Those of all that the original holds."""
        return [*self.copies, *self.bases]

    def is_intact(self) -> bool:
        """Whether its lists are as they were."""
        return all(len(now) == len(was) and all(map(operator.is_, now, was, strict=True)) for now, was in self._lists)

    def _copy(self, value: Any) -> Any:
        kind = type(value)
        if kind in SCALARS or issubclass(kind, np.generic):
            return value
        if id(value) in self.copies:
            return self.copies[id(value)]
        if kind is np.ndarray and not value.dtype.hasobject:
            self.size += 1 + value.nbytes // _BYTES_PER_ENTRY
            self.bases.add(id(value if value.base is None else value.base))
            copied = value.view()
            copied.flags.writeable = False
        elif kind in (list, set, dict, defaultdict) or issubclass(kind, tuple):
            self.size += len(value)
            is_mapping = issubclass(kind, dict)
            parts = [
                part if type(part) in SCALARS else self._copy(part)
                for part in (value.values() if is_mapping else value)
            ]
            if issubclass(kind, tuple):
                return tuple.__new__(kind, parts)
            factory = (value.default_factory,) if kind is defaultdict else ()
            copied = self._kind(kind)(*factory, zip(value, parts, strict=True) if is_mapping else parts)
            if kind is list:
                self._lists.append((copied, parts))
        else:
            raise TypeError
        self.copies[id(value)] = copied
        return copied

    def _subclass(self, kind: Any) -> Any:
        def plain(table: Any, _: int) -> Any:
            """`copy` and `deepcopy` give plain containers again."""
            factory = (table.default_factory,) if kind is defaultdict else ()
            return kind, (*factory, dict(table) if issubclass(kind, dict) else list(table))

        changes = {name: lambda *_, **__: self.on_change() for name in _CHANGES if hasattr(kind, name)}
        return type(kind.__name__, (kind,), {**changes, "__reduce_ex__": plain, "__slots__": ()})
