"""A stand-in for every value that a piece of memory could have.

What is computed from an unknown is unknown, and each yes-or-no question about one is answered both ways. So if a step
has the same outcomes under all answers, it has them whatever the memory holds. Any other use has the memory tracked.

`x is None` asks the object nothing. So an unknown never stands for None, a bool or any other thing with an identity.
"""

import dataclasses
import dis
import sys
import types
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from evaluators.discovery.branches import Branches
from evaluators.discovery.lessons import Lessons, MemoryPlace

_MAX_QUESTIONS = 10  # In one run. Each doubles the runs, and `while unknown:` would never stop asking.
LONGEST_TAIL = 8  # The most entries at the end of a history that are kept for their own sake.
_FIRST_MARK = 0xF0000  # Of Unicode's private characters.

_ARITHMETIC = ["add", "sub", "and", "or", "xor", "lshift", "rshift"]
_FALLIBLE = ["truediv", "floordiv", "mod", "pow"]
_COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]
NEEDING_THE_VALUE = ["len", "reversed", "index", "int", "float", "hash", "array", "call", "enter", "reduce_ex"]
_WRITING = {"add", "append", "appendleft", "clear", "discard", "extend", "fill", "flush", "insert", "update", "write"}
_SUMMARIES = {"astype", "copy", "count", "items", "keys", "max", "mean", "min", "sum", "tolist", "total", "values"}
_SUMMARIES |= {"all", "any", "argmax", "argmin", "most_common", "std"}
_CHANGING_ARRAYS = (np.copyto, np.fill_diagonal, np.place, np.put, np.put_along_axis, np.putmask)


@dataclasses.dataclass(eq=False)
class Unknowns:
    """What all the unknowns of a search share, and what the run under way has done with them."""

    branches: Branches
    lessons: Lessons
    absorbed: list[tuple[frozenset[MemoryPlace], Any]] = dataclasses.field(default_factory=list)  # Values put in them.
    marks: dict[str, Unknown] = dataclasses.field(default_factory=dict)  # What stands for them in unfinished text.

    def __rmatmul__(self, text: str) -> Any:
        """Finish an f-string: it is unknown if any part is. Rewritten code asks for this as `text @ unknowns`."""
        if not (self.marks and self.branches.is_running):
            return text
        parts = [self.marks.pop(mark) for mark in list(self.marks) if mark in text]
        return Unknown(self, frozenset().union(*(part.places for part in parts))) if parts else text


class Unknown:
    """A value that was computed from the memory at `places`. NumPy's are compared entry by entry, and not at once."""

    __slots__ = ("is_numpy", "places", "shared")

    def __init__(self, shared: Unknowns, places: frozenset[MemoryPlace], is_numpy: bool = False) -> None:
        self.shared = shared
        self.places = places
        self.is_numpy = is_numpy

    def derived(self, *operands: Any, **named: Any) -> Unknown:
        """Return the result of an operation on this and other values."""
        places, is_numpy = self.places, self.is_numpy
        for operand in (*operands, *named.values()):
            if issubclass(type(operand), Unknown):
                places |= operand.places
                is_numpy |= operand.is_numpy
            else:
                is_numpy |= isinstance(operand, np.ndarray)
        result = Unknown(self.shared, places, is_numpy)
        result.absorb(*operands)
        return result

    def __bool__(self) -> bool:
        branches = self.shared.branches
        if len(branches.answers) == _MAX_QUESTIONS:
            self.track()
        return branches.is_running and branches.ask(self.places)

    def __mul__(self, other: Any) -> Any:
        return other if type(other) in (int, float) and other == 0 and not self.is_numpy else self.derived(other)

    def __iter__(self) -> Iterator[Any]:
        """A generator expression asks for this at once, but may never be run."""
        yield self.track()

    def __deepcopy__(self, _: Any) -> Unknown:
        return self.derived()

    def _fallible(self, other: Any) -> Unknown:
        result = self.derived(other)
        return result.track() if is_guarded(sys._getframe(1)) else result

    def __contains__(self, _: Any) -> bool:
        return bool(self)

    def __getitem__(self, key: Any = 0) -> Unknown:
        if count := entries_from_end(key):
            tails = self.shared.lessons.tails
            tails |= {place: max(count, tails.get(place, 0)) for place in self.places}
        is_sealed = not self.shared.lessons.sealed.isdisjoint(self.places)
        if type(key) is not slice and (is_sealed or is_guarded(sys._getframe(1))):
            self.track()
        return self.derived()

    def __setitem__(self, key: Any, value: Any) -> None:
        self.absorb(value)

    def __format__(self, _: str = "") -> str:
        mark = chr(_FIRST_MARK + len(self.shared.marks))
        while mark in self.shared.marks:
            mark = chr(ord(mark) + 1)
        self.shared.marks[mark] = self
        return mark

    def __array_ufunc__(self, function: Any, method: str, *operands: Any, **named: Any) -> Unknown:
        changed = operands[:1] if method == "at" else named.get("out", ())
        if not all(issubclass(type(array), Unknown) for array in changed):
            self.track()
        return self.derived(*operands, np.empty(0))

    def __array_function__(self, function: Any, _: Any, operands: Any, named: Any) -> Unknown:
        if function in _CHANGING_ARRAYS or "out" in named:
            self.track()
        return self.derived(*operands, np.empty(0))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name in _WRITING:
            return self.absorb
        return self.derived if name in _SUMMARIES else self.track()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` asks for this. So does NumPy, only to choose whose `__array_function__` to call."""
        code = sys._getframe(1).f_code
        asks = {"isinstance", "__class__"} & set(code.co_names) or dis.opmap["MATCH_CLASS"] in code.co_code[::2]
        is_numpys_question = self.is_numpy and "np" in code.co_names and not asks
        return self.track() if self.shared.branches.is_running and not is_numpys_question else type(self)

    def get(self, key: Any, default: Any = None) -> Any:
        """As for a dictionary."""
        return self[key] if key in self else default

    def setdefault(self, key: Any, default: Any = None) -> Any:
        """As for a dictionary."""
        if key in self:
            return self[key]
        self[key] = default
        return default

    def pop(self, key: Any = 0, *default: Any) -> Any:
        """As for a list or a dictionary."""
        return self.get(key, *default) if default else self[key]

    def _compared(self, other: Any) -> Any:
        if not self.shared.branches.is_running:
            return self is other
        if other is None:
            return NotImplemented
        result = self.derived(other if issubclass(type(other), Unknown | np.ndarray) else 0)
        return result if result.is_numpy else bool(result)

    def absorb(self, *values: Any) -> None:
        """Note that these values have gone into this one."""
        for value in () if self.is_numpy else values:  # An array keeps only numbers.
            if type(value) not in (int, float, str):
                self.shared.absorbed.append((self.places, value))

    def track(self, *_: Any, **__: Any) -> NoReturn:
        """Give up on this unknown: the search starts again, and assumes less."""
        raise self.shared.lessons.track(self.places)

    __rmul__ = __mul__
    __next__ = popleft = __getitem__
    __repr__ = __str__ = __format__


for _name in [*_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC), "neg", "abs", "round", "invert", "copy"]:
    setattr(Unknown, f"__{_name}__", Unknown.derived)
for _name in [*_FALLIBLE, *(f"r{name}" for name in _FALLIBLE)]:
    setattr(Unknown, f"__{_name}__", Unknown._fallible)
for _name in _COMPARISONS:
    setattr(Unknown, f"__{_name}__", Unknown._compared)
for _name in NEEDING_THE_VALUE:
    setattr(Unknown, f"__{_name}__", Unknown.track)


Sequence.register(Unknown)  # So that `match` asks for its length, and does not just pass it by.


def entries_from_end(key: Any) -> int:
    """Return k for a key such as -k or `-k:`, and 0 for any other."""
    start = key.start if type(key) is slice and key.stop is key.step is None else key
    return -start if type(start) is int and -LONGEST_TAIL <= start < 0 else 0


def is_guarded(frame: types.FrameType | None) -> bool:
    """Whether the env may be about to catch an error, such as for a missing entry, which would tell it something."""
    while frame and frame.f_globals.get("__name__") != "evaluators.discovery.running_env":
        if frame.f_code.co_exceptiontable and dis.opmap["POP_EXCEPT"] in frame.f_code.co_code[::2]:
            return True
        frame = frame.f_back
    return False
