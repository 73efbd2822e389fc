"""The draws that can be followed, with the arguments and result types of NumPy's and Python's own methods."""

import math
import random
from collections.abc import Callable
from typing import Any

import numpy as np

from evaluators.discovery.branches import NEGLIGIBLE_CHANCE, Branches, DrawRefusal
from evaluators.discovery.bytecode import use_of_draw
from evaluators.discovery.count_draw import ComparedDraw, CountChances, CountDraw, refuse_wide
from evaluators.discovery.uniform_draw import Uniform
from evaluators.numerics.arrays import Floats, Ints

_TAIL = -math.log(NEGLIGIBLE_CHANCE)
_MOST_COUNTS = 10**7
_FEW_VALUES = 3  # A comparison has this many branches anyway.
_log_factorial = np.vectorize(lambda k: math.lgamma(k + 1), [float])


class _Draws:
    """What every generator's methods are made of."""

    def __init__(self, branches: Branches) -> None:
        self._branches = branches
        self._counts: dict[tuple[Any, ...], CountChances] = {}

    def _uniform(self, low: Any, high: Any, size: Any, name: str, kind: type = float) -> Any:
        if size is None and (type(low) is type(high) is float or np.ndim(low) == np.ndim(high) == 0):
            return kind(low) if high == low else Uniform(self._branches, name, kind, float(low), float(high - low))
        return _filled(lambda a, b: self._uniform(a, b, None, name, np.dtype(kind).type), size, object, low, high)

    def _below(self, count: int) -> int:
        if count < 1:
            raise ValueError("a random draw has nothing to choose from")
        refuse_wide(count)
        return self._branches.choose(lambda: [1 / count] * count) if count > 1 else 0

    def _integer(self, values: range, kind: Callable[[int], Any] = int, is_single: bool = True) -> Any:
        count = values.index(values[-1]) + 1 if values else 0  # `len` stops short of 2**63.
        if is_single and _FEW_VALUES < count < 2**63 and values.step == 1 and use_of_draw() == "compared":
            return ComparedDraw(self._branches, values, kind)
        return kind(values[self._below(count)])

    def _weighted(self, weights: Any) -> int:
        weights = np.asarray(weights, np.float64)
        possible = np.flatnonzero(weights > 0)
        if len(possible) == 1:
            return int(possible[0])
        return int(possible[self._branches.choose(lambda: (weights[possible] / weights.sum()).tolist())])

    def _order(self, count: int, length: int) -> list[int]:
        left = list(range(count))
        return [left.pop(self._below(len(left))) for _ in range(length)]

    def _count(self, chances_of: Callable[..., Floats], *parameters: Any) -> CountDraw:
        """Return a count to be drawn, given a function that lists the chances of 0, 1, 2 and so on."""
        if (key := (chances_of, *parameters)) not in self._counts:
            self._counts[key] = CountChances(chances_of(*parameters))
        return CountDraw(self._branches, self._counts[key])

    def _endless_count(self, chances_of: Callable[..., Floats], parameter: Any, size: Any) -> Any:
        if size is None and not np.ndim(parameter) and use_of_draw() == "capped":
            return self._count(chances_of, float(parameter))
        return _filled(lambda each: self._count(chances_of, each).drawn(), size, np.int64, parameter)


def _binomial(n: int, p: float) -> Floats:
    if n < 0 or not 0 <= p <= 1:
        raise ValueError(f"a binomial draw needs n >= 0 and p from 0 to 1; got {n} and {p}")
    k = _counts_to(n)
    if p in (0, 1):
        return np.asarray(k == n * p, np.float64)
    log_ways = math.lgamma(n + 1) - _log_factorial(k) - _log_factorial(n - k)
    return np.asarray(np.exp(log_ways + k * math.log(p) + (n - k) * math.log1p(-p)))


def _poisson(mean: float) -> Floats:
    """By Bernstein's inequality, the chance of passing the mean by t is under exp(-t² / (2 mean + 2t/3))."""
    k = _counts_to(mean + math.sqrt(2 * mean * _TAIL) + _TAIL)
    return np.exp(k * math.log(mean) - mean - _log_factorial(k)) if mean else np.ones(1)


def _geometric(p: float) -> Floats:
    if not 0 < p <= 1:
        raise ValueError(f"a geometric draw needs p above 0 and up to 1; got {p}")
    return np.append(0, p * (1 - p) ** _counts_to(_TAIL / p))


def _counts_to(greatest: float) -> Ints:
    refuse_wide(math.ceil(greatest), _MOST_COUNTS)
    return np.arange(math.ceil(greatest) + 1)


def _filled(draw: Callable[..., Any], size: Any, dtype: Any, *parameters: Any) -> Any:
    """Make one draw or, for a `size` or for arrays of parameters, an array of them."""
    if size is None and not any(map(np.ndim, parameters)):
        return draw(*(np.asarray(parameter).item() for parameter in parameters))
    entries = np.empty(np.broadcast(*parameters).shape if size is None else size, dtype)
    columns = [np.full(entries.shape, parameter).ravel().tolist() for parameter in parameters]
    for index in range(entries.size):
        entries.flat[index] = draw(*[column[index] for column in columns])
    return entries


class _NumPyDraws(_Draws):
    """The methods that `Generator` and `RandomState` share."""

    def random(self, size: Any = None, dtype: Any = None) -> Any:
        return self._uniform(0.0, 1.0, size, "random()", float if size is None else np.dtype(dtype).type)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return self._uniform(low, high, size, "uniform()")

    def choice(
        self, a: Any, size: Any = None, replace: bool = True, p: Any = None, axis: int = 0, shuffle: bool = True
    ) -> Any:
        options = np.asarray(a)
        count = options.shape[axis] if options.ndim else int(a)
        weights = np.ones(count) if p is None else np.array(p, np.float64)
        if weights.shape != (count,) or (p is not None and (abs(weights.sum() - 1) > 1e-3 or weights.min() < 0)):
            raise ValueError("choice() needs one probability for each option, and they must sum to 1")
        if not (shuffle or replace):
            raise DrawRefusal("it calls choice() with shuffle=False, whose order NumPy leaves open")

        def draw() -> int:
            if not weights.any():
                raise ValueError("choice() has nothing left to choose from")
            chosen = self._below(count) if p is None and replace else self._weighted(weights)
            weights[chosen] *= replace
            return chosen

        chosen = _filled(draw, size, np.int64)
        return options.take(chosen, axis) if options.ndim else chosen

    def shuffle(self, x: Any, axis: int = 0) -> None:
        if isinstance(x, np.ndarray):
            x[...] = self.permutation(x, axis)
        else:
            for k, item in enumerate([x[k] for k in self._order(len(x), len(x))]):
                x[k] = item

    def permutation(self, x: Any, axis: int = 0) -> Any:
        items = np.arange(x) if isinstance(x, int | np.integer) else np.asarray(x)
        return items.take(self._order(items.shape[axis], items.shape[axis]), axis)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return _filled(lambda n, p: self._count(_binomial, n, p).drawn(), size, np.int64, n, p)

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        return self._endless_count(_poisson, lam, size)

    def geometric(self, p: Any, size: Any = None) -> Any:
        return self._endless_count(_geometric, p, size)

    def multinomial(self, n: int, pvals: Any, size: Any = None) -> Any:
        if np.ndim(n) or np.ndim(pvals) != 1:
            raise DrawRefusal("it calls multinomial() with arrays of parameters, which cannot be followed")
        chances = np.array(pvals, np.float64)
        chances[-1] = max(1 - chances[:-1].sum(), 0)  # NumPy gives the last outcome whatever is left.
        counts = np.zeros((*np.atleast_1d(() if size is None else size).astype(int), len(chances)), np.int64)
        for row in counts.reshape(-1, len(chances)):
            for k in np.flatnonzero(chances):
                row[k] = self.binomial(n - row.sum(), min(chances[k] / chances[k:].sum(), 1.0))
        return counts

    def _integers(self, low: Any, high: Any, size: Any, dtype: Any, endpoint: bool = False) -> Any:
        def draw(low: Any, high: Any) -> Any:
            return self._integer(range(int(low), int(high) + endpoint), kind, is_single)

        if high is None:
            low, high = 0, low
        kind: Any = dtype if dtype in (int, bool) else np.dtype(dtype).type
        is_single = size is None and (type(low) is type(high) is int or np.ndim(low) == np.ndim(high) == 0)
        return draw(low, high) if is_single else _filled(draw, size, dtype, low, high)


class GeneratorDraws(_NumPyDraws):
    """Those of `np.random.Generator`, such as `env.np_random`."""

    def integers(
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = np.int64, endpoint: bool = False
    ) -> Any:
        """Draw from `low` up to `high`."""
        return self._integers(low, high, size, dtype, endpoint)


class RandomStateDraws(_NumPyDraws):
    """Those of `np.random.RandomState`, and so the functions of `np.random`."""

    random_sample = _NumPyDraws.random

    def rand(self, *shape: Any) -> Any:
        """Draw from [0, 1)."""
        return self._uniform(0.0, 1.0, shape or None, "rand()")

    def randint(self, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
        """Draw from `low` up to `high`."""
        return self._integers(low, high, size, dtype)


class PythonDraws(_Draws):
    """Those of `random.Random`, and so the functions of `random`. Python's own code does some of them."""

    choice = random.Random.choice
    choices = random.Random.choices
    shuffle = random.Random.shuffle
    uniform = random.Random.uniform
    _randbelow = _Draws._below

    def random(self) -> Any:
        """Draw from [0, 1)."""
        return self._uniform(0.0, 1.0, None, "random.random()")

    def randint(self, a: int, b: int) -> Any:
        """Draw from `a` to `b`."""
        return self._integer(range(a, b + 1))

    def randrange(self, start: int, stop: int | None = None, step: int = 1) -> Any:
        """Draw from a range."""
        return self._integer(range(start) if stop is None else range(start, stop, step))

    def getrandbits(self, k: int, /) -> int:
        """Draw k bits."""
        return self._below(2**k)

    def binomialvariate(self, n: int = 1, p: float = 0.5) -> int:
        """Draw the number of successes in n trials."""
        return int(self._count(_binomial, n, p).drawn())

    def sample(self, population: Any, k: int, *, counts: Any = None) -> list[Any]:
        """Draw without replacement."""
        if counts is not None:
            population = [item for item, count in zip(population, counts, strict=True) for _ in range(count)]
        return [population[index] for index in self._order(len(population), k)]
