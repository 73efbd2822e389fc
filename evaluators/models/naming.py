"""The names that an env gives to its states, or to its actions, and their indices from 0. `Spaces` holds both."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping
from numbers import Integral
from typing import Any, Self

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from evaluators.models.geometry import Axis, Grid
from evaluators.numerics import arguments
from evaluators.numerics.arrays import Flags, Ints

_LONGEST_TEXT = 80  # An observation can be a whole picture.

_LARGEST_INDEX = 2**63
MAX_COMBINATIONS = 1_000_000  # Of a space's parts. Past that, as for a board, only the states that occur are numbered.
_MOST_BOX_ENTRIES = 64  # A picture is past that limit, which would take long to work out.


class Naming(ABC):
    """The names of `size` things. Where a method takes `what`, its errors call the names by that.

    States may also be arranged on a `grid` or along `axes`, by which people write them down and see them.
    """

    size: int
    has_space = True  # Whether the names are those of a Gymnasium space.
    grid: Grid | None = None
    axes: tuple[Axis, ...] = ()

    @abstractmethod
    def name(self, index: int) -> Any:
        """Return the env's own name."""

    @abstractmethod
    def index(self, name: Any, what: str = "names") -> int:
        """Return the index of a name, or raise `ValueError`."""

    @abstractmethod
    def space(self) -> gym.Space[Any]:
        """Return a new Gymnasium space that holds the names."""

    def names(self, indices: Ints) -> NDArray[Any]:
        """Return an array with the name of each index."""
        names = np.fromiter(map(self.name, np.ravel(indices).tolist()), object, np.size(indices))
        if all(type(name) is int and abs(name) < _LARGEST_INDEX for name in self):  # So that they can index arrays.
            names = names.astype(np.int64)
        return names.reshape(np.shape(indices))

    def indices(self, names: Any, what: str) -> Ints:
        """Return the index of each of a sequence of names, as a new int32 array."""
        return np.array([self.index(name, what) for name in names], np.int32)

    def text(self, index: int) -> str:
        """Return a name as people write it."""
        return text_of(self.name(index))

    def find(self, name: Any) -> int:
        """Return the index of a state as a person may name it, which can be in more ways than the env does."""
        return self.index(name, "states")

    def as_starts(self, indices: Any, is_first: Flags | bool = True) -> Any:
        """Return the states that observations stand for, where they are an episode's first.

        Usually those are the observations themselves. In Blackjack, a 21 that is dealt is not one that is drawn to.
        """
        return indices

    def as_seen(self, indices: Any) -> Any:
        """Return what an agent observes in these states. It is the inverse of `as_starts`."""
        return indices

    @property
    def original(self) -> Naming:
        """The names that people know these by."""
        return self

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape in which an array may hold them: their grid's or their axes'. It is empty if they have neither."""
        return self.grid.shape if self.grid else tuple(len(axis.numbers) for axis in self.axes)

    @property
    def order(self) -> str:
        """For an error about an array's shape: a sentence on the order of the names, if nothing else shows it."""
        listed = self.original
        if not isinstance(listed, Listed) or listed.shape:
            return ""
        firsts = ", ".join(map(listed.text, range(min(listed.size, 3))))
        return (
            f". The states are in an order of their own, which begins {firsts}. "
            "For a result or a Model, list(its.spaces.states.original) gives it all. "
            "A mapping or a function needs no order"
        )

    def arranged(self, grid: Grid | None = None, axes: tuple[Axis, ...] = ()) -> Self:
        """Return the same names, on a grid or along axes."""
        other = copy.copy(self)
        other.grid = grid
        other.axes = axes or self.axes
        return other

    def __iter__(self) -> Iterator[Any]:
        return map(self.name, range(self.size))


class Numbered(Naming):
    """Whole numbers from `first` up, as in a `Discrete` space."""

    def __init__(self, size: int, first: int = 0) -> None:
        self.size = size
        self.first = first

    def name(self, index: int) -> int:
        """Return the number."""
        return int(index) + self.first

    def names(self, indices: Ints) -> Ints:
        """Return the numbers."""
        return np.asarray(indices, np.int64) + self.first

    def index(self, name: Any, what: str = "names") -> int:
        """Return the index of a number."""
        if isinstance(name, (int, np.integer)) and 0 <= (index := int(name) - self.first) < self.size:
            return index  # The usual case, without NumPy's overhead.
        if (indices := self.indices(name, what)).ndim:
            raise ValueError(f"{what} must be integers, not sequences; got {name!r}")
        return int(indices)

    def indices(self, names: Any, what: str) -> Ints:
        """Return the indices of numbers, in an array of any shape."""
        return arguments.indices(names, what, self.size, self.first)

    def space(self) -> gym.Space[Any]:
        """Return the `Discrete` space."""
        return gym.spaces.Discrete(self.size, start=self.first)

    def find(self, name: Any) -> int:
        """Return the index of a number or, on a grid, of a (row, column) cell."""
        if self.grid is None or np.shape(name) != (2,):
            return super().find(name)
        rows, columns = self.grid.shape
        return Numbered(rows).index(name[0], "rows") * columns + Numbered(columns).index(name[1], "columns")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Numbered) and (self.size, self.first) == (other.size, other.first)

    def __hash__(self) -> int:
        return hash((self.size, self.first))

    def __repr__(self) -> str:
        return f"Numbered(size={self.size}, first={self.first})"


class Renumbered(Numbered):
    """The numbers from 0 that `tabular` gives to other names. People still find a state by its old name."""

    def __init__(self, original: Naming) -> None:
        super().__init__(original.size)
        self._original = original
        self.grid = original.grid
        self.axes = original.axes

    @property
    def original(self) -> Naming:
        """The names that were numbered."""
        return self._original

    def find(self, name: Any) -> int:
        """Return the index of an old name. An integer is a new one, unless the old ones are integers too."""
        is_new = isinstance(name, Integral) and not isinstance(self._original.name(0), Integral)
        return super().find(name) if is_new else self._original.find(name)


class Product(Naming):
    """Every combination of the discrete parts of a space, in row-major order, with an axis for each part."""

    def __init__(self, space: gym.Space[Any]) -> None:
        self._space = space
        titled = _parts(space, "")
        self.parts = tuple(part for _, part in titled)
        self.axes = tuple(
            Axis(title or f"part {k}", range(part.first, part.first + part.size))
            for k, (title, part) in enumerate(titled)
        )
        self.size = math.prod(part.size for part in self.parts)

    @staticmethod
    def fits(space: gym.Space[Any]) -> bool:
        """Whether a space is made of discrete parts alone."""
        if isinstance(space, gym.spaces.Tuple | gym.spaces.Dict):
            return all(map(Product.fits, space.values() if isinstance(space, gym.spaces.Dict) else space))
        if isinstance(space, gym.spaces.Box):
            return space.dtype is not None and space.dtype.kind in "iub" and 0 < space.low.size <= _MOST_BOX_ENTRIES
        return isinstance(space, gym.spaces.Discrete | gym.spaces.MultiDiscrete | gym.spaces.MultiBinary)

    def name(self, index: int) -> Any:
        """Return a new member of the space."""
        numbers = []
        for part in reversed(self.parts):
            index, digit = divmod(index, part.size)
            numbers.append(part.name(digit))
        return _assembled(self._space, reversed(numbers))

    def index(self, name: Any, what: str = "names") -> int:
        """Return the index of a member of the space, which may also be written as a flat tuple."""
        try:
            index = 0
            for part, number in zip(self.parts, _numbers(self._space, name), strict=True):
                index = index * part.size + part.index(number, what)
        except ValueError, TypeError, LookupError:
            raise ValueError(f"{what} must be in {self._space}; got {name!r}") from None
        return index

    def space(self) -> gym.Space[Any]:
        """Return a copy of the space."""
        return copy.deepcopy(self._space)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Product) and self._space == other._space

    def __hash__(self) -> int:
        return hash(self.parts)

    def __repr__(self) -> str:
        return repr(self._space)


class Listed(Naming):
    """Any names, in the order given. `space`, if there is one, is the env's own, of which these are all that occur."""

    def __init__(self, names: Iterable[Any], space: gym.Space[Any] | None = None) -> None:
        self._names = list(names)
        self._indices = {key_of(name): index for index, name in enumerate(self._names)}
        self._space = space
        self.has_space = space is not None
        self.size = len(self._names)

    def name(self, index: int) -> Any:
        """Return a name. One that could be changed is copied."""
        name = self._names[index]
        return name if isinstance(name, str | int) else copy.deepcopy(name)

    def index(self, name: Any, what: str = "names") -> int:
        """Return the index of a name. An array may be written as a flat tuple."""
        try:
            return self._indices[key_of(name)]
        except KeyError, TypeError:
            raise ValueError(
                f"{what} must be among the {self.size:,} known, such as {self.text(0)}; got {name!r}"
            ) from None

    def space(self) -> gym.Space[Any]:
        """Return a copy of the env's space. Names that came with none are offered as their indices."""
        return gym.spaces.Discrete(self.size) if self._space is None else copy.deepcopy(self._space)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Listed) and self._indices == other._indices

    def __hash__(self) -> int:
        return self.size

    def __repr__(self) -> str:
        return f"Listed({self.size:,} names)"


def naming_of(space: Any) -> Naming | None:
    """Return the names of the members of a space, or None if they cannot be counted."""
    if isinstance(space, gym.spaces.Discrete):
        return Numbered(int(space.n), int(space.start))
    return product if Product.fits(space) and (product := Product(space)).size <= MAX_COMBINATIONS else None


def key_of(name: Any) -> Hashable:
    """Return something hashable that is equal for equal names, and that no later change to the name can reach."""
    if type(name) is int or type(name) is str:
        return name
    if isinstance(name, np.ndarray):
        return tuple(name.ravel().tolist()) if name.ndim else key_of(name.item())
    if isinstance(name, tuple | list):
        return tuple([part if type(part) is int else key_of(part) for part in name])
    if isinstance(name, Mapping):
        return tuple(sorted(((key, key_of(part)) for key, part in name.items()), key=lambda item: str(item[0])))
    key: Hashable = name.item() if isinstance(name, np.generic) else frozenset(name) if isinstance(name, set) else name
    return key


def text_of(name: Any) -> str:
    """Write a name without NumPy's wrappings, and cut a long one short."""
    if isinstance(name, Mapping):
        text = "{" + ", ".join(f"{key}: {text_of(part)}" for key, part in name.items()) + "}"
    else:
        text = str(key_of(name))
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 3] + "..."


def _parts(space: Any, title: str) -> list[tuple[str, Numbered]]:
    if isinstance(space, gym.spaces.Discrete):
        return [(title, Numbered(int(space.n), int(space.start)))]
    if isinstance(space, gym.spaces.Dict):
        return [part for key, inner in space.items() for part in _parts(inner, f"{title} {key}".strip())]
    if isinstance(space, gym.spaces.Tuple):
        parts = [part for inner in space for _, part in _parts(inner, "")]
    elif isinstance(space, gym.spaces.MultiDiscrete):
        parts = list(map(Numbered, space.nvec.ravel().tolist(), space.start.ravel().tolist(), strict=True))
    elif isinstance(space, gym.spaces.Box):
        bounds = zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True)
        parts = [Numbered(high - low + 1, int(low)) for low, high in bounds]
    else:
        parts = [Numbered(2)] * math.prod(space.shape)
    return [(f"{title} {k}" if title else "", part) for k, part in enumerate(parts)]


def _numbers(space: Any, name: Any) -> Iterator[Any]:
    if isinstance(space, gym.spaces.Dict) and isinstance(name, Mapping):
        if len(name) != len(space):
            raise ValueError
        for key, inner in space.items():
            yield from _numbers(inner, name[key])
    elif isinstance(space, gym.spaces.Tuple) and len(name) == len(space):
        for inner, part in zip(space, name, strict=True):
            yield from _numbers(inner, part)
    elif type(name) is int:
        yield name
    else:
        yield from np.ravel(name).tolist()


def _assembled(space: Any, numbers: Iterator[int]) -> Any:
    if isinstance(space, gym.spaces.Discrete):
        return next(numbers)
    if isinstance(space, gym.spaces.Dict):
        return {key: _assembled(inner, numbers) for key, inner in space.items()}
    if isinstance(space, gym.spaces.Tuple):
        return tuple(_assembled(inner, numbers) for inner in space)
    return np.array([next(numbers) for _ in range(math.prod(space.shape))], space.dtype).reshape(space.shape)
