"""A uniform draw whose value is never fixed. It is an interval, which each comparison splits in two."""

import functools
import itertools
import math
from collections.abc import Callable
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from evaluators.discovery.branches import MAX_BRANCHES, Branches, DrawRefusal

_SLIVER = 2e-15  # Chances that add up to 1 can fall this far short by rounding. No draw lands in that gap.
_OPERATORS: dict[Any, str] = {np.add: "add", np.subtract: "sub", np.multiply: "mul", np.true_divide: "truediv"}
_IS_LESS = {np.less: True, np.less_equal: True, np.greater: False, np.greater_equal: False}
_ROUNDING: dict[Any, Callable[[Any], Any]] = {np.floor: math.floor, np.ceil: math.ceil, np.trunc: int, np.rint: round}


class Uniform:
    """`offset + scale * u`, where u is a draw from [0, 1) that is known so far to lie in `interval`.

    It is no subclass of float, since compiled code would then read a number from it, and take that for certain.
    """

    __slots__ = ("_branches", "_interval", "_kind", "_name", "_offset", "_run", "_scale")

    def __init__(self, branches: Branches, name: str, kind: type, offset: float, scale: float) -> None:
        self._branches = branches
        self._name = name
        self._kind = kind
        self._run = branches.runs
        self._offset = offset
        self._scale = scale
        self._interval = [0.0, 1.0]  # Shared with every number that is computed from the same draw.

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` asks for this, and so answers as it would for the real draw."""
        return self._kind

    @property
    def ends(self) -> list[float]:
        """The least and the greatest value that this can still have."""
        return sorted(self._offset + self._scale * end for end in self._interval)

    def as_kind(self, kind: Any) -> Uniform:
        """Return the same number, as another type of float."""
        same = self._mapped(self._offset, self._scale)
        same._kind = kind
        return same

    def item(self) -> Uniform:
        """As for NumPy's numbers."""
        return self.as_kind(float)

    def __lt__(self, other: Any) -> Any:
        return self._compared(other, is_less=True)

    def __gt__(self, other: Any) -> Any:
        return self._compared(other, is_less=False)

    __le__ = __lt__  # Equality has no chance.
    __ge__ = __gt__

    def __eq__(self, other: object) -> bool:
        return self._refuse() if self._branches.is_running else self is other

    def __add__(self, other: Any) -> Uniform:
        return self._mapped(self._offset + self._number(other), self._scale, other)

    def __sub__(self, other: Any) -> Uniform:
        return self._mapped(self._offset - self._number(other), self._scale, other)

    def __rsub__(self, other: Any) -> Uniform:
        return (-self).__add__(other)

    def __mul__(self, other: Any) -> Any:
        factor = self._number(other)
        return self._mapped(self._offset * factor, self._scale * factor, other) if factor else 0.0

    def __truediv__(self, other: Any) -> Any:
        return self._mapped(self._offset / self._number(other), self._scale / self._number(other), other)

    def __floordiv__(self, other: Any) -> Any:
        quotient = self / other
        return quotient._kind(math.floor(quotient))

    def __abs__(self) -> Uniform:
        return -self if self < 0 else self

    def __neg__(self) -> Uniform:
        return self._mapped(-self._offset, -self._scale)

    __radd__ = __add__
    __rmul__ = __mul__

    def __floor__(self) -> int:
        low, high = self.ends
        if not high - low < MAX_BRANCHES:
            self._refuse()
        return math.floor(low) + int(np.count_nonzero(self > np.arange(math.floor(low) + 1, math.ceil(high))))

    def __ceil__(self) -> int:
        return math.floor(self) + 1

    def __int__(self) -> int:
        floor = math.floor(self)
        return floor + (floor < 0)

    __trunc__ = __int__

    def __round__(self, digits: int | None = None) -> Any:
        return math.floor(self + 0.5) if digits is None else self._kind(round(self * 10**digits) / 10**digits)

    def __array_ufunc__(self, function: Any, method: str, *operands: Any, **named: Any) -> Any:
        is_first = operands[0] is self
        other = operands[is_first] if len(operands) == 2 else None
        if method != "__call__" or named:
            self._refuse()
        if function in _IS_LESS:
            answer = self._compared(other, is_less=_IS_LESS[function] == is_first)
            return np.bool_(answer) if type(answer) is bool else answer
        as_numpy = self.as_kind(np.result_type(self._kind).type)
        if function in _ROUNDING:
            return as_numpy._kind(_ROUNDING[function](self))
        if function in _OPERATORS:
            return getattr(as_numpy, f"__{'' if is_first else 'r'}{_OPERATORS[function]}__")(other)
        return abs(as_numpy) if function is np.absolute else self._refuse()

    def __array_function__(self, function: Any, _: Any, arguments: Any, named: Any) -> Any:
        if function is np.searchsorted and arguments[-1] is self and "sorter" not in named:
            return np.intp(np.count_nonzero(self > np.asarray(arguments[0])))
        if function is np.digitize and arguments[0] is self:
            bins = np.asarray(named["bins"] if "bins" in named else arguments[1])
            return np.intp(np.count_nonzero(self > bins if bins[0] <= bins[-1] else self < bins))
        if function in (np.round, np.around) and "out" not in named:
            return np.float64(round(self, named.get("decimals", (*arguments, 0)[1])))
        return self._refuse()

    def _refuse(self, *_: Any) -> NoReturn:
        raise DrawRefusal(
            f"it uses the number from {self._name} itself, which has no end of values. "
            "It can be compared with numbers, scaled, rounded, and looked up by searchsorted or digitize"
        )

    __float__ = __bool__ = __hash__ = __index__ = __format__ = __str__ = _refuse
    __pow__ = __rpow__ = __mod__ = __rmod__ = __divmod__ = __rtruediv__ = __rfloordiv__ = _refuse

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()

    def _number(self, other: Any) -> float:
        return float(other) if isinstance(other, Real) else self._refuse()

    def _mapped(self, offset: float, scale: float, operand: Any = 0) -> Uniform:
        self._refuse_if_kept()
        kind = type(self._kind(0) + operand)  # With one of NumPy's numbers, a float becomes one too.
        mapped = Uniform(self._branches, self._name, kind, offset, scale)
        mapped._interval = self._interval
        return mapped

    def _refuse_if_kept(self) -> None:
        if self._run != self._branches.runs:
            raise DrawRefusal(f"it keeps a draw from {self._name} for a later step. Draw each in the step that uses it")

    def _compared(self, other: Any, is_less: bool) -> Any:
        """Answer in the type that the real draw would: True + True is 2 for Python's bools, and True for NumPy's."""
        if type(other) is Uniform:
            return False if other is self else self._refuse()  # An array's searchsorted compares it with itself.
        self._refuse_if_kept()
        is_array = isinstance(other, np.ndarray)
        cut: Any = other.astype(np.float64, copy=False) if is_array else float(other)
        if self._offset or self._scale != 1:
            cut = (cut - self._offset) / self._scale
        edges, chances = _pieces(*self._interval, cut.tobytes() if is_array else cut)
        if len(chances) > 1:
            piece = self._branches.choose(lambda: chances)
            self._interval[:] = edges[piece : piece + 2]
        middle = sum(self._interval) / 2
        answer = middle < cut if is_less == (self._scale > 0) else middle > cut
        return np.bool_(answer) if self._kind is not float or isinstance(other, np.generic) else answer


@functools.lru_cache(64)  # Every branch of a draw asks again.
def _pieces(low: float, high: float, cuts: float | bytes) -> tuple[list[float], list[float]]:
    """Split an interval at one cut, or at those in an array's bytes. Return the edges, and the chance of each piece."""
    points = np.frombuffer(cuts).tolist() if isinstance(cuts, bytes) else [cuts]
    edges = [low, *sorted({point for point in points if low + _SLIVER < point < high - _SLIVER}), high]
    return edges, [(b - a) / (high - low) for a, b in itertools.pairwise(edges)]
