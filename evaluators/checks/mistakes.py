"""The values that an estimator converges to when it has one of the classic bugs, computed exactly.

Most bugs have several forms, as written into TD or into Monte Carlo. Tables are taken to start at zero.
"""

import dataclasses
import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from evaluators.exact.control import optimal
from evaluators.exact.evaluation import Evaluation, dynamic_programming
from evaluators.numerics.arrays import Flags, Floats

MAX_STATES = 1000
_MAX_EPISODE_WORK = 2e11

TRUNCATION = "truncation taken as termination"
TERMINATION = "termination ignored"
RESET = "bootstrapping from the reset state"
DROPPED = "the discount dropped"
TWICE = "the discount applied twice"
OFF_BY_ONE = "the reward off by one step"
LAST_VISIT = "last-visit for first-visit"
SWAPPED = "rows and columns swapped"
POLICY = "the wrong policy"

ADVICE = {
    TRUNCATION: "Zero the future only when `terminated`; after `truncated`, bootstrap from the last state.",
    TERMINATION: "When `terminated`, the target is the reward alone, and the env must be reset.",
    RESET: "Update with the observation that step() returned, before reset() replaces it.",
    DROPPED: "The target is reward + gamma * (what follows).",
    TWICE: "Multiply what follows by gamma once for each step, and the next reward not at all.",
    OFF_BY_ONE: "The reward that step() returns belongs to the state that the action was taken in.",
    LAST_VISIT: "Walking backwards, the first time you meet a state is its last visit.",
    SWAPPED: "State = columns * row + column, and P[s, t] leads from s to t.",
    POLICY: "Draw each action from policy[state], and do not maximise.",
}


@dataclasses.dataclass(frozen=True, eq=False)
class Limit:
    """Where one form of a mistake leads. If it `drifts`, only the differences between values settle."""

    mistake: str
    values: Floats
    usual: bool = False
    drifts: bool = False


def limits(exact: Evaluation, visits: Floats) -> list[Limit]:
    """Return the limit of each form of each mistake that has one here, given each state's share of visits."""
    task = _Task(exact, visits)
    with np.errstate(all="ignore"):  # Unvisited states get 0 / 0, and nobody looks at them.
        found = [*task.endings(), *task.discounts(), *task.rewards(), *task.last_visits(), *task.swaps()]
    return found + list(_policies(exact))


def _policies(exact: Evaluation) -> Iterator[Limit]:
    model, gamma = exact.model, exact.gamma
    likeliest = model.spaces.actions.names(exact.policy.argmax(axis=1))
    for policy in (None, likeliest):
        with suppress(ValueError):  # That policy may have no finite value.
            yield Limit(POLICY, dynamic_programming(model, policy, gamma=gamma).values, usual=policy is None)
    with suppress(ValueError):
        yield Limit(POLICY, optimal(model, gamma=gamma).values)


class _Task:
    """The policy's process as dense matrices, and where its episodes are cut."""

    def __init__(self, exact: Evaluation, visits: Floats) -> None:
        model, pairs, size = exact.model, exact.model.outcome_pairs(), exact.model.n_states
        self.exact, self.gamma, self.starts, self.visits = exact, exact.gamma, model.starts, visits
        self.seen: Flags = visits > 1e-12 * visits.max()
        chance, cells = exact.policy.ravel()[pairs] * model.probability, pairs // model.n_actions * size
        ends = model.terminated

        def matrix(weights: Floats) -> Floats:
            return np.asarray(np.bincount(cells + model.next_state, weights, size**2), float).reshape(size, size)

        self.goes, self.stops = matrix(chance * ~ends), matrix(chance * ends)
        self.paid_going = matrix(chance * ~ends * model.reward)
        self.paid_stopping = matrix(chance * ends * model.reward).sum(axis=1)
        self.reward = self.paid_going.sum(axis=1) + self.paid_stopping
        # The chance of being in each state at each step of an episode; empty if no episode is ever cut.
        self.occupancy: list[Floats] = []
        if model.time_limit and model.time_limit * size**3 <= _MAX_EPISODE_WORK:
            self.occupancy = [self.starts]
            while len(self.occupancy) < model.time_limit and self.occupancy[-1].sum() > 1e-9:
                self.occupancy.append(self.occupancy[-1] @ self.goes)
            if self.occupancy[-1].sum() <= 1e-9:
                self.occupancy = []
        total = np.maximum(np.sum(self.occupancy, axis=0), 1e-300)
        self.cut = self.occupancy[-1] / total if self.occupancy else np.zeros(size)

    def endings(self) -> Iterator[Limit]:
        uncut = (1 - self.cut)[:, None] * self.goes
        yield self._solved(TRUNCATION, uncut, usual=True)
        if self.occupancy:
            every, first = self._cut_returns(self.gamma)
            yield from (Limit(TRUNCATION, every, usual=True), Limit(TRUNCATION, first))
        yield self._solved(TERMINATION, self.goes + self.stops, usual=True)
        # Stepping on after the end also visits the terminal states, and learns their rows of P.
        yield self._solved(TERMINATION, self.goes + self.stops, seen=np.ones_like(self.seen))
        after_cut = np.outer(self.cut * self.goes.sum(axis=1), self.starts)
        after_stop = np.outer(self.stops.sum(axis=1), self.starts)
        yield self._solved(RESET, uncut + after_cut + after_stop, usual=True)
        yield self._solved(RESET, uncut + after_cut)
        yield self._solved(RESET, self.goes + after_stop)

    def discounts(self) -> Iterator[Limit]:
        yield self._solved(DROPPED, self.goes, gamma=1.0, usual=True)
        if self.occupancy:
            yield from (Limit(DROPPED, values) for values in self._cut_returns(1.0))
        yield self._solved(TWICE, self.goes, gamma=self.gamma**2, usual=True)
        yield Limit(TWICE, self.gamma * self.exact.values)

    def rewards(self) -> Iterator[Limit]:
        yield Limit(OFF_BY_ONE, self.goes @ self.exact.values, usual=True)
        earlier = (self.visits * (1 - self.cut)) @ self.paid_going / self.visits
        carried = self.visits @ (self.paid_stopping + self.cut * self.paid_going.sum(axis=1))
        yield self._solved(OFF_BY_ONE, self.goes, earlier, usual=True)
        yield self._solved(OFF_BY_ONE, self.goes, earlier + carried * self.starts / self.visits)
        all_but_last = self._solved(OFF_BY_ONE, self.goes, self.paid_going.sum(axis=1)).values
        for later in (all_but_last, self.exact.values):
            yield Limit(OFF_BY_ONE, earlier + self.gamma * later)
        if self.occupancy:  # Monte Carlo on rewards moved up by one, so that a cut episode lacks its last.
            earned, reach, total = np.zeros_like(self.reward), np.eye(len(self.reward)), np.sum(self.occupancy, axis=0)
            means, weights = np.zeros_like(earned), np.zeros_like(reach)
            for occupancy in reversed(self.occupancy):
                reach = self.gamma * self.goes @ reach
                means, weights = means + occupancy / total * earned, weights + (occupancy / total)[:, None] * reach
                earned = self.goes @ (self.reward + self.gamma * earned)
            yield self._solved(OFF_BY_ONE, weights, means, gamma=1.0)

    def last_visits(self) -> Iterator[Limit]:
        """The mean return, given that the state is not visited again."""
        if self.occupancy:
            yield from self._last_visits_before_cut()
        elif not self._solved(LAST_VISIT, self.goes, gamma=1.0).drifts:
            visits, discounted = (self._fundamental(self.goes, g, self.seen) for g in (1.0, self.gamma))
            escapes = 1 - visits / visits.diagonal()  # From each state (row), never to reach each (column).
            paid = self.paid_stopping[:, None] + self.paid_going @ np.nan_to_num(escapes)
            until_return = (discounted * paid.T).sum(axis=1) / discounted.diagonal()
            yield Limit(LAST_VISIT, until_return * visits.diagonal(), usual=True)

    def swaps(self) -> Iterator[Limit]:
        values, grid = self.exact.values, self.exact.spaces.grid
        side = math.isqrt(len(values))
        shape = grid.shape if grid else (side, side) if side**2 == len(values) else None
        if shape:
            yield from (Limit(SWAPPED, values.reshape(s).T.ravel(), usual=True) for s in (shape, shape[::-1]))
        yield self._solved(SWAPPED, self.goes.T, usual=not shape)
        backward = (self.visits[:, None] * self.goes).T
        yield self._solved(SWAPPED, backward / self.visits[:, None])

    def _fundamental(self, matrix: Floats, gamma: float, seen: Flags) -> Floats:
        kept = np.where(np.outer(seen, seen), matrix, 0.0)
        inverse = np.linalg.inv(np.eye(len(seen)) - min(gamma, 1 - 1e-10) * kept)
        return np.asarray(inverse * np.outer(seen, seen), np.float64)

    def _solved(
        self,
        mistake: str,
        matrix: Floats,
        reward: Floats | None = None,
        gamma: float | None = None,
        seen: Flags | None = None,
        usual: bool = False,
    ) -> Limit:
        """Return TD's fixed point when it believes in these transitions, rewards and discount."""
        seen = self.seen if seen is None else seen
        fundamental = self._fundamental(matrix, self.gamma if gamma is None else gamma, seen)
        values = fundamental @ np.where(seen, self.reward if reward is None else reward, 0.0)
        return Limit(mistake, values, usual, drifts=bool(fundamental.sum(axis=1).max() > 1e8))

    def _cut_returns(self, gamma: float) -> tuple[Floats, Floats]:
        """Return the mean of returns that stop at the time limit, over every visit and over first visits."""
        to_go = [self.reward]
        for _ in self.occupancy[1:]:
            to_go.append(self.reward + gamma * self.goes @ to_go[-1])
        firsts, unmet = [], np.tile(self.starts, (len(self.starts), 1))  # Row s has not met s yet.
        for _ in self.occupancy:
            firsts.append(unmet.diagonal().copy())
            np.fill_diagonal(unmet, 0.0)
            unmet = unmet @ self.goes
        every, first = ((w * to_go[::-1]).sum(0) / w.sum(0) for w in map(np.array, (self.occupancy, firsts)))
        return every, first

    def _last_visits_before_cut(self) -> Iterator[Limit]:
        # Column s of each matrix follows the paths that stay out of s until the episode ends.
        size, stopping = len(self.starts), self.stops.sum(axis=1)[:, None]
        escapes, earned = np.ones((size, size)), np.zeros((size, size))
        total, weight = np.zeros(size), np.zeros(size)
        for occupancy in reversed(self.occupancy):
            earned = self.paid_stopping[:, None] + self.paid_going @ escapes + self.gamma * self.goes @ earned
            escapes = stopping + self.goes @ escapes
            total, weight = total + occupancy * earned.diagonal(), weight + occupancy * escapes.diagonal()
            np.fill_diagonal(escapes, 0.0)
            np.fill_diagonal(earned, 0.0)
        yield Limit(LAST_VISIT, total / weight)
        since = np.zeros((size, size))  # Row s: where the agent is, discounted since it last left s.
        for occupancy in self.occupancy:
            np.fill_diagonal(since, occupancy)
            since = self.gamma * since @ self.goes
        completed = self._solved(LAST_VISIT, since / weight[:, None], total / weight, gamma=1.0)
        yield Limit(LAST_VISIT, completed.values, usual=True)
