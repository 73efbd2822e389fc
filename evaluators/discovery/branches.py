"""Run a function once for every way that its random draws, and its questions about unknowns, can come out."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
lazy from scipy.sparse import csc_array, eye_array, linalg

MAX_BRANCHES = 100_000  # For one reset, or one action in one state.
MAX_DRAWS = 10_000  # In one run.
_MAX_POINTS = 5000  # Of loops, from which there are further draws.
_MAX_DRAWS_IN_ALL = 20 * MAX_BRANCHES  # Each run repeats the draws before its own, which in a long loop are many.
NEGLIGIBLE_CHANCE = 1e-18  # A count of tries has no last value. It is followed until its chance is below this,
MAX_NEGLECTED = 1e-14  # as long as all the chances left out add up to no more than rounding does.
_BOTH_WAYS = (1.0, 1.0)  # The weights of a question's answers. Each must lead to the whole distribution.

type DrawPath = tuple[int, ...]  # The outcome of each draw and question so far.
type Answer = tuple[DrawPath, Any, bool]  # Where a question was asked, what it was about, and the answer.


class Interrupt(BaseException):
    """Ends a run. It is no `Exception`, and is raised again if a bare `except` in the env has swallowed it."""

    latest: ClassVar[Interrupt | None] = None

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        Interrupt.latest = self


class Refusal(Interrupt):
    """Why an env cannot be followed."""


class DrawRefusal(Refusal):
    """Why a draw cannot be followed."""


class _Negligible(Interrupt):
    """The branch under way is too unlikely to matter."""


class _AtPoint(Interrupt):
    """The branch under way has come to a point of a loop, from which other branches go on."""


class _Excluded(Interrupt):
    """The last answer leads to no outcome, so only the other one counts."""


class RunBranch[Result](NamedTuple):
    """One way that a run can go. Its chance is conditional on its answers."""

    chance: float
    answers: tuple[Answer, ...]
    result: Result


class Branches:
    """Decides each draw of a run, and moves on to the next combination for the next run.

    That goes depth first, but breadth first among the points of loops.
    """

    def __init__(self) -> None:
        self.runs = 0
        self.is_running = False  # Whether the env's own code has control.
        self.answers: tuple[Answer, ...] = ()
        self._depth = 0
        self._point = 0  # The last point that this run passed in a loop. The start is 0.
        self._chance = 1.0  # Of this run, since that point.
        self._whole_chance = 1.0
        self._is_at_new_point = False
        self._forget_branches()

    def _forget_branches(self) -> None:
        self._path: list[int] = []  # For each draw so far, the outcome that this run takes,
        self._chances: list[Sequence[float]] = []  # and the chances of all its outcomes.
        self._settled: set[DrawPath] = set()  # Where a question has only one answer left.
        self._points: dict[Hashable, int] = {}  # Each one's number.
        self._reached: dict[int, float] = {}  # The chance of each, by the ways there that are known so far.
        # By the loop and the path: the move to a point, from a point, and its chance.
        self._moves: dict[tuple[Hashable, DrawPath], tuple[int, int, float]] = {}
        self._waiting: list[tuple[list[int], list[Sequence[float]]]] = []  # The way to each point still to go on from.
        self._resumed = 0  # How many have been gone on from.
        self._fixed = 0  # How much of the path is the way to the latest.

    @property
    def path(self) -> DrawPath:
        """How this run has gone so far."""
        return tuple(self._path[: self._depth])

    def choose(self, chances: Callable[[], Sequence[float]]) -> int:
        """Return which outcome a draw has. The chances, all above 0, are asked for only when the draw is first met."""
        if self._depth == len(self._path):
            if Interrupt.latest:
                raise Interrupt.latest
            if self._is_at_new_point:
                if self._resumed + len(self._waiting) == _MAX_POINTS:
                    raise DrawRefusal(f"a loop draws with over {_MAX_POINTS:,} different values in its variables")
                self._waiting.append((self._path.copy(), self._chances.copy()))
                raise _AtPoint
            if self._depth == MAX_DRAWS:
                raise DrawRefusal(f"it makes over {MAX_DRAWS:,} random draws")
            self._chances.append(chances())
            self._path.append(0)
        outcome = self._path[self._depth]
        chance = self._chances[self._depth][outcome]
        self._chance *= chance
        self._whole_chance *= chance
        self._depth += 1
        if self._whole_chance < NEGLIGIBLE_CHANCE and self._depth > 1:
            raise _Negligible
        return outcome

    def ask(self, about: Any) -> bool:
        """Answer no in this run, and yes in a later one."""
        where = self.path
        answer = self.choose(lambda: _BOTH_WAYS) == 1
        self.answers += ((where, about, answer),)
        return answer

    def exclude_answer(self) -> None:
        """End the run, if the last thing in it was a question whose other answer still stands."""
        if self.answers and len(where := self.answers[-1][0]) + 1 == self._depth and where not in self._settled:
            self._settled.add(where)
            raise _Excluded

    def pass_point(self, loop: Hashable, fingerprint: Callable[[], Hashable]) -> None:
        """Note a point of a loop, whose fingerprint fixes all that follows. Only the first path to it goes on.

        Its draws wait for those of the points found before it, so that each point is reached by a short path.
        """
        path = self.path
        if (loop, path) not in self._moves:
            number = self._points.setdefault((loop, fingerprint(), self.answers), len(self._points) + 1)
            self._is_at_new_point = number not in self._reached
            self._reached[number] = self._reached.get(number, 0.0) + self._whole_chance
            self._moves[loop, path] = (number, self._point, self._chance)
            if not self._is_at_new_point:
                raise _AtPoint
        self._point = self._moves[loop, path][0]
        self._chance = 1.0
        self._whole_chance = self._reached[self._point]

    def rewind(self) -> None:
        """Begin the run under way, or begin it again."""
        if Interrupt.latest:  # Setting a class attribute is slow.
            Interrupt.latest = None
        self.runs += 1
        self.answers = ()
        self._depth = self._point = 0
        self._is_at_new_point = False
        self._chance = self._whole_chance = 1.0

    def each[Result](self, run: Callable[[], Result]) -> list[RunBranch[Result]]:
        """Return every branch. `run` must start from the same state each time."""
        self._forget_branches()
        draws = runs_from_points = 0
        ends: list[tuple[int, RunBranch[Result]]] = []
        neglected: list[tuple[int, float]] = []
        for runs in range(1, MAX_BRANCHES + 1):
            self.rewind()
            try:
                result = run()
                ends.append((self._point, RunBranch(self._chance, self.answers, result)))
            except _Negligible:
                neglected.append((self._point, self._chance))
            except _AtPoint, _Excluded:
                pass
            if self._depth < len(self._path):
                raise DrawRefusal("it does not repeat itself from the same state and the same draws")
            if not self._advance():
                return self._weighted(ends, neglected)
            draws += self._depth
            runs_from_points += bool(self._fixed)
            if draws > _MAX_DRAWS_IN_ALL or (runs % 1000 == 0 and self._will_pass_the_limit(runs, runs_from_points)):
                break
        raise DrawRefusal(f"its random draws can come out in over {MAX_BRANCHES:,} ways")

    def _advance(self) -> bool:
        while len(self._path) > self._fixed and self._path[-1] + 1 == len(self._chances[-1]):
            self._path.pop()
            self._chances.pop()
        if len(self._path) > self._fixed:
            self._path[-1] += 1
        elif self._waiting:
            self._path, self._chances = self._waiting.pop(0)
            self._fixed = len(self._path)
            self._resumed += 1
        else:
            return False
        return True

    def _will_pass_the_limit(self, runs: int, runs_from_points: int) -> bool:
        """Suppose that each point takes as many runs as those so far, or that each outcome of a draw does."""
        if self._fixed:
            return runs_from_points / self._resumed * len(self._waiting) > MAX_BRANCHES
        share_done = 0.0
        for outcome, chances in zip(reversed(self._path), reversed(self._chances), strict=True):
            share_done = (outcome + share_done) / len(chances)
        return runs > share_done * MAX_BRANCHES * 1000  # That is a rough guide, so it must be far past.

    def _weighted[R](
        self, ends: list[tuple[int, RunBranch[R]]], neglected: list[tuple[int, float]]
    ) -> list[RunBranch[R]]:
        visits = self._visits() if self._points else [1.0]
        if neglected and math.fsum(visits[point] * chance for point, chance in neglected) > MAX_NEGLECTED:
            raise DrawRefusal(f"its random draws can come out in over {MAX_BRANCHES:,} ways")
        if not (self._points or self._settled):
            return [branch for _, branch in ends]
        return [
            RunBranch(visits[point] * chance, tuple(each for each in answers if each[0] not in self._settled), result)
            for point, (chance, answers, result) in ends
        ]

    def _visits(self) -> list[float]:
        """The points form a Markov chain, so the expected visits to them solve v = start + Q v."""
        size = len(self._points) + 1
        to, origin, chance = zip(*self._moves.values(), strict=True)
        moves = csc_array((chance, (to, origin)), shape=(size, size))
        try:
            visits = linalg.splu(csc_array(eye_array(size) - moves)).solve(np.eye(1, size)[0])
        except RuntimeError:  # It is singular.
            visits = np.array([np.inf])
        if not abs(visits).max() < 1 / MAX_NEGLECTED:
            raise DrawRefusal("it has a loop that can draw for ever")
        return list(visits.tolist())
