"""Run a function once for every way that its random draws can come out."""

import random
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

_Result = TypeVar("_Result")

MAX_BRANCHES = 100_000  # For one reset, or one action in one state.
MAX_DRAWS = 1000  # In one run. Each must have had more than one outcome.
# A loop that draws until it likes the result has no last branch. It is followed until its chance is below this,
NEGLIGIBLE = 1e-18
MAX_NEGLECTED = 1e-14  # as long as all the chances left out add up to no more than rounding does.


class Refusal(BaseException):
    """Why an env cannot be followed. It is no `Exception`, so that the env's own handlers cannot swallow it."""


class _Negligible(BaseException):
    """The branch under way is too unlikely to matter."""


class Branches:
    """Decides each draw of a run, and moves on to the next combination for the next run, depth first."""

    def __init__(self) -> None:
        self.runs = 0
        # Set when the search is over, for any stand-in that the env has put out of reach.
        self.real: random.Random | None = None
        self._path: list[int] = []  # For each draw so far, the outcome that this run takes,
        self._chances: list[Sequence[float]] = []  # and the chances of all its outcomes.
        self._depth = 0
        self._probability = 1.0

    def choose(self, chances: Callable[[], Sequence[float]]) -> int:
        """Return which outcome a draw has. The chances, all above 0, are asked for only when the draw is first met."""
        if self.real:
            return self.real.choices(range(len(weights := chances())), weights)[0]
        if self._depth == len(self._path):
            if self._depth == MAX_DRAWS:
                raise Refusal(f"it makes over {MAX_DRAWS:,} random draws")
            self._path.append(0)
            self._chances.append(chances())
        outcome = self._path[self._depth]
        self._probability *= self._chances[self._depth][outcome]
        self._depth += 1
        if self._probability < NEGLIGIBLE and self._depth > 1:
            raise _Negligible
        return outcome

    def each(self, run: Callable[[], _Result]) -> Iterator[tuple[float, _Result]]:
        """Yield the probability and the result of every branch. `run` must start from the same state each time."""
        self._path = []
        self._chances = []
        neglected = 0.0
        for _ in range(MAX_BRANCHES):
            self.runs += 1
            self._depth = 0
            self._probability = 1.0
            try:
                result = run()
            except _Negligible:
                neglected += self._probability
                if neglected > MAX_NEGLECTED:
                    break
            else:
                if self._depth < len(self._path):
                    raise Refusal("it does not repeat itself from the same state and the same draws")
                yield self._probability, result
            if not self._advance():
                return
        raise Refusal(f"its random draws can come out in over {MAX_BRANCHES:,} ways")

    def _advance(self) -> bool:
        while self._path and self._path[-1] + 1 == len(self._chances[-1]):
            self._path.pop()
            self._chances.pop()
        if self._path:
            self._path[-1] += 1
        return bool(self._path)
