"""How an env names its states, or its actions. Our arrays index both from 0, and only this translates."""

from __future__ import annotations

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from evaluators import arguments
from evaluators.numerics.arrays import Ints


class Naming(ABC):
    """The names of `size` things. Where a method takes `what`, its errors call the names by that."""

    size: int

    @abstractmethod
    def name(self, index: int) -> Any:
        """Return the env's own name."""

    @abstractmethod
    def names(self, indices: Ints) -> NDArray[Any]:
        """Return an array with the name of each index."""

    @abstractmethod
    def index(self, name: Any, what: str) -> int:
        """Return the index of a name, or raise `ValueError`."""

    @abstractmethod
    def indices(self, names: Any, what: str) -> Ints:
        """Return the index of each of a sequence of names, as a new int32 array."""

    @abstractmethod
    def space(self) -> gym.Space[Any]:
        """Return a new Gymnasium space that holds the names."""

    def __iter__(self) -> Iterator[Any]:
        return map(self.name, range(self.size))


@dataclasses.dataclass(frozen=True)
class Numbered(Naming):
    """Whole numbers from `first` up, as in a `Discrete` space."""

    size: int
    first: int = 0

    def name(self, index: int) -> int:
        """Return the number."""
        return int(index) + self.first

    def names(self, indices: Ints) -> Ints:
        """Return the numbers."""
        return np.asarray(indices, np.int64) + self.first

    def index(self, name: Any, what: str) -> int:
        """Return the index of a number."""
        if type(name) is int and 0 <= name - self.first < self.size:  # The usual case, without NumPy's overhead.
            return name - self.first
        if (index := self.indices(name, what)).ndim:
            raise ValueError(f"{what} must be integers, not sequences; got {name!r}")
        return int(index)

    def indices(self, names: Any, what: str) -> Ints:
        """Return the indices of numbers, in an array of any shape."""
        return arguments.indices(names, what, self.size, self.first)

    def space(self) -> gym.Space[Any]:
        """Return the `Discrete` space."""
        return gym.spaces.Discrete(self.size, start=self.first)
