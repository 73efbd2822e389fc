"""Integer draws that are put off until they are capped or compared. The values that act alike are then one branch."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from evaluators.discovery.branches import MAX_BRANCHES, NEGLIGIBLE_CHANCE, Branches, DrawRefusal
from evaluators.numerics.arrays import Floats

_REAL_KINDS = (int, float, np.integer, np.floating)


class CountChances:
    """The chances of k = 0, 1, 2 and so on."""

    def __init__(self, chances: Floats) -> None:
        self.size = len(chances)
        self._chances = chances / chances.sum()
        self._capped: dict[int, tuple[list[int], list[float]]] = {}

    def capped(self, cap: int) -> tuple[list[int], list[float]]:
        """Return the values of min(k, cap) that are not negligible, and their chances."""
        if cap not in self._capped:
            chances = np.append(self._chances[:cap], self._chances[cap:].sum())
            possible = np.flatnonzero(chances >= NEGLIGIBLE_CHANCE)
            refuse_wide(len(possible))
            self._capped[cap] = possible.tolist(), chances[possible].tolist()
        return self._capped[cap]


class CountDraw:
    """`offset + k` on its way into `min`, where k is a count that has not been drawn yet."""

    __array_ufunc__ = None  # NumPy then leaves `number + draw` to this class.

    def __init__(self, branches: Branches, chances: CountChances, offset: Any = 0) -> None:
        self._branches = branches
        self._chances = chances
        self._offset = offset

    def drawn(self, cap: Any = math.inf) -> Any:
        """Return `min(offset + k, cap)`."""
        below = math.ceil(min(max(float(cap) - int(self._offset), 0), self._chances.size))
        possible, chances = self._chances.capped(below)
        k = possible[self._branches.choose(lambda: chances)]
        return self._offset + k if k < below else cap

    def __add__(self, other: Any) -> Any:
        if issubclass(type(other), int | np.integer):
            return CountDraw(self._branches, self._chances, self._offset + other)
        return self.drawn() + other

    def __sub__(self, other: Any) -> Any:
        return self + -other if type(other) is int else self.drawn() - other

    def __rsub__(self, other: Any) -> Any:
        return other - self.drawn()

    __radd__ = __add__


class ComparedDraw:
    """One of some equally likely integers, as in `randint(1, 100) <= 55`. It is below the other, equal, or above."""

    def __init__(self, branches: Branches, values: range, kind: Callable[[int], Any]) -> None:
        self._branches = branches
        self._values = values
        self._kind = kind

    def _compared(self, compare: Callable[[Any, Any], Any], other: Any) -> Any:
        values = self._values
        if issubclass(type(other), _REAL_KINDS) and values[0] <= other <= values[-1]:
            k = math.floor(other) - values[0]
            pieces = [piece for piece in (values[:k], values[k : k + 1], values[k + 1 :]) if piece]
        elif issubclass(type(other), _REAL_KINDS):
            pieces = [values]
        else:
            refuse_wide(len(values))
            pieces = [range(value, value + 1) for value in values]
        piece = pieces[self._branches.choose(lambda: [len(piece) / len(values) for piece in pieces])]
        return compare(self._kind(piece[0]), other)


for _name in ("lt", "le", "eq", "ne", "ge", "gt"):
    setattr(ComparedDraw, f"__{_name}__", functools.partialmethod(ComparedDraw._compared, getattr(operator, _name)))


def least(*values: Any, **named: Any) -> Any:
    """`min`, for values of which some may be such draws."""
    if len(values) == 2 and not named:
        for draw, cap in (values, values[::-1]):
            if type(draw) is CountDraw and issubclass(type(cap), _REAL_KINDS):
                return draw.drawn(cap)
    return min(*[value.drawn() if type(value) is CountDraw else value for value in values], **named)


def refuse_wide(count: int, limit: int = MAX_BRANCHES) -> None:
    """Raise if a draw has too many outcomes."""
    if count > limit:
        raise DrawRefusal(f"it draws an integer that can come out in {count:,} ways, past the limit of {limit:,}")
