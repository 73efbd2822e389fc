"""Visit every whole state: a state together with all the memory that `reset` and `step` can read.

The model stands only if all the whole states of a state have the same outcomes. A user can reset the env at any
time, so a reset is treated as the one action of a further state, whose memory is what lasts between episodes.
"""

import dataclasses
import heapq
import math
import sys
import time
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from typing import Any

from evaluators.discovery.branches import DrawRefusal, Refusal, RunBranch
from evaluators.discovery.bytecode import is_deliberate
from evaluators.discovery.keyed_model import KeyedModel, KeyedRow, same_row
from evaluators.discovery.lessons import MemoryPlace, Restart
from evaluators.discovery.memory import Snapshot
from evaluators.discovery.notes import unknown_places
from evaluators.discovery.running_env import RunningEnv, StepResult, detached
from evaluators.inputs.action_masks import ActionMask
from evaluators.models.naming import key_of, text_of

BETWEEN_EPISODES = sentinel("BETWEEN_EPISODES")  # The key of the state whose action is to reset.

_STEPS_TO_FORESEE = 5000  # Before this many, too little is known of the usual action.
_ENTRIES_PER_STEP = 40  # Noting this many entries of memory takes about as long as a step, and counts as one.
_SECONDS_FOR_ADVICE = 1.0  # After a counterexample, the search goes on only to find all that matters.
_QUIET_SECONDS = 3.0  # Between lines of progress.


@dataclasses.dataclass(eq=False, slots=True)
class WholeState:
    """`assumed` has the unknowns whose answers led here. `moves` has each action's branches, once they are known."""

    key: Hashable
    mask: ActionMask
    snapshot: Snapshot
    observation: Hashable = None
    age: int = -1
    assumed: frozenset[MemoryPlace] = frozenset()
    distance: float = math.inf  # The steps since a sensitive state.
    moves: list[list[tuple[float, WholeState | Hashable, float, bool]]] | None = None


@dataclasses.dataclass(frozen=True)
class Limits:
    """The most steps for the states, and for their further whole states given how many the states have taken."""

    steps: int
    retests: Callable[[float], float]


class Search:
    """One search, under the lessons so far.

    Attributes:
        counterexample: Two whole states of one state, an action, and its two different rows.
        clocks: The unknowns that decide truncation. While they are unknown, no episode is sure to be cut.
        is_complete: Whether every whole state was visited.
    """

    def __init__(self, running: RunningEnv, limits: Limits) -> None:
        self.table = KeyedModel()
        self.counterexample: tuple[WholeState, WholeState, int, KeyedRow, KeyedRow] | None = None
        self.is_complete = True
        self.wholes: dict[Hashable, WholeState] = {}
        self.has_truncated = False
        self.clocks: set[MemoryPlace] = set()
        self._running = running
        self._memory = running.memory
        self._lessons = running.lessons
        self._limits = limits
        self._first: dict[Hashable, WholeState] = {}
        self._new: deque[WholeState] = deque()
        self._again: deque[WholeState] = deque()
        self._nearest: list[tuple[float, int, int, WholeState]] = []  # The same whole states, as a heap.
        self._is_turn_of_nearest = False
        self._cut: dict[Hashable, WholeState] = {}  # By key: whole states that a truncating step has led to.
        self._surely_cut: set[Hashable] = set()  # Those keys, where the truncation depended on no unknown.
        self._has_one_age_each = True  # Whether each state has had only one age, as with a clock in it.
        self._goes_past_cuts = False
        self._steps = self._retests = 0.0
        self._pairs = 0  # The states and actions that have taken those steps.
        self._deadline = float("inf")
        self._next_report = time.monotonic() + _QUIET_SECONDS

    def run(self) -> None:
        """Fill in the table, as far as the limits allow."""
        self._note_ending(self._memory.root, frozenset())
        self._visit_all()
        if not self.counterexample and self._cut.keys() - self._first.keys():
            self._go_past_truncations()

    def _go_past_truncations(self) -> None:
        """Visit the states that lie only past a truncation, since values ignore a time limit.

        But if a state tells when the truncation comes, it holds a clock. Episodes then end at the truncation where:
        - the caller gave that state, as in `(cell, time)`;
        - the clock would go on without end, or out of its space;
        - the clock is held at its last value, as by `min(time, limit)`.
        """
        has_clock = self._surely_cut.isdisjoint(self._first)
        if has_clock and self._running.state:
            return
        is_envs_own_limit = all(whole.age != self._running.time_limit for whole in self._cut.values())
        within = dataclasses.replace(self.table, rows=dict(self.table.rows))
        self._goes_past_cuts = True
        try:
            for whole in [whole for key, whole in self._cut.items() if key not in self._first]:
                self._queue(whole)
            self._visit_all()
        except Refusal:
            if not has_clock:
                raise
            self.table = within
            return
        later = [row for key, rows in self.table.rows.items() if key not in within.rows for row in rows]
        comes_back = any(key in within.rows for row in later for key, _, _ in row)
        is_held = not (self._has_one_age_each or comes_back)
        if has_clock and is_envs_own_limit and is_held:
            self.table = within

    def _visit_all(self) -> None:
        while time.monotonic() < self._deadline and (whole := self._next()):
            tracked = len(self._lessons.tracked)
            try:
                self._visit(whole)
            except Restart:
                if len(self._lessons.tracked) > tracked:
                    self._lessons.sensitive.add(whole.key)
                raise
            if time.monotonic() > self._next_report:
                self._next_report = time.monotonic() + _QUIET_SECONDS
                done, found = len(self.table.rows) - 1, len(self._first) - 1
                print(f"Discovering the model: {done:,} of {found:,} states found so far", file=sys.stderr)
        self.is_complete &= self._next() is None

    def _next(self) -> WholeState | None:
        """New states go first. The others take turns: the oldest, and the latest that is nearest a sensitive state."""
        if self._new:
            return self._new.popleft()
        while self._again:
            self._is_turn_of_nearest ^= bool(self._nearest)
            is_nearest = self._is_turn_of_nearest and self._nearest
            if (whole := heapq.heappop(self._nearest)[-1] if is_nearest else self._again.popleft()).moves is None:
                return whole
        return None

    def _visit(self, whole: WholeState) -> None:
        rows, whole.moves = [], []
        for action in range(1 if whole.key is BETWEEN_EPISODES else self._running.actions.size):
            is_offered = whole.mask is None or whole.mask[action] or not self._lessons.masks_are_rules
            before = self._work()
            rows.append(self._row(whole, self._branches(whole, action) if is_offered else []))
            self._keep_within_limits(whole, self._work() - before)
        usual = self.table.rows.setdefault(whole.key, rows)
        if whole.key is BETWEEN_EPISODES:
            self.table.starts = {key: chance for (key, *_), chance in usual[0].items()}
        for action in range(len(rows)) if usual is not rows else ():
            if not same_row(usual[action], rows[action]):
                first = self._first[whole.key]
                if assumed := first.assumed | whole.assumed:  # Those answers may be impossible.
                    raise self._lessons.track(assumed)
                if self._running.state and not self._lessons.needs_observations:  # Advice starts from them.
                    self._lessons.needs_observations = True
                    raise Restart
                self.counterexample = self.counterexample or (first, whole, action, usual[action], rows[action])
                self._deadline = min(self._deadline, time.monotonic() + _SECONDS_FOR_ADVICE)

    def _branches(self, whole: WholeState, action: int) -> list[RunBranch[tuple[StepResult, Snapshot]]]:
        running, memory, names = self._running, self._memory, self.table.names
        is_reset = whole.key is BETWEEN_EPISODES

        def run() -> tuple[StepResult, Snapshot]:
            memory.restore(whole.snapshot, is_reset)
            try:
                seen = running.reset() if is_reset else running.step(action, whole)
            except Exception as error:
                raise self._explained(error, whole, action) from error
            if seen.key not in names:
                names[seen.key] = detached(seen.name)
            if self._lessons.needs_observations:
                seen = seen._replace(observation=key_of(seen.observation))
            return seen, memory.take(whole.snapshot)

        try:
            return running.branches.each(running.generators.watched(run, self._lessons))
        except DrawRefusal as refusal:
            if is_reset and running.seed is None:
                advice = "If it makes a random level, fix one with ev.tabular(env, seed=0)"
                raise Refusal(f"in reset(), {refusal}. {advice}") from None
            raise

    def _explained(self, error: Exception, whole: WholeState, action: int) -> BaseException:
        """Suspect first the answers that led to an error, and then any unknown."""
        if is_deliberate(error):  # As by `assert steps < limit`. There is then no outcome to get wrong.
            self._running.branches.exclude_answer()
        asked = {place for _, places, _ in self._running.branches.answers for place in places}
        if "Unknown" not in str(error) and (asked or whole.assumed):
            return self._lessons.track(asked or whole.assumed)
        where = f"action {self._running.actions.text(action)} in state {text_of(whole.key)}"
        where = "reset()" if whole.key is BETWEEN_EPISODES else where
        return self._running.explained(error, where, unknown_places(whole.snapshot.fingerprints))

    def _row(self, whole: WholeState, branches: list[RunBranch[tuple[StepResult, Snapshot]]]) -> KeyedRow:
        """Return the outcomes of an action, which must be the same under all answers, and queue what they lead to."""
        assumed = whole.assumed | self._verify_answers(branches) if any(b.answers for b in branches) else whole.assumed
        row: KeyedRow = {}
        moves = []
        for chance, answers, (seen, snapshot) in branches:
            if self._memory.carried:
                self._note_ending(snapshot, assumed)
            if seen.terminated and whole.key is not BETWEEN_EPISODES and not self._lessons.uses_unknowns:
                self._lessons.sensitive.add(whole.key)
            reached = seen.key if seen.terminated else self._arrive(whole, seen, snapshot, assumed, bool(answers))
            # All answers give the same row, so it is taken from the branches whose answers are all no.
            if not (answers and any(answer for _, _, answer in answers)):
                row[seen[:3]] = row.get(seen[:3], 0.0) + chance
                moves.append((chance, reached, seen.reward, seen.terminated))
        whole.moves.append(moves)  # type: ignore[union-attr]
        return row

    def _verify_answers(self, branches: list[RunBranch[tuple[StepResult, Snapshot]]]) -> frozenset[MemoryPlace]:
        """Verify that no answer changes the outcomes. Return the unknowns whose answers change the memory.

        By induction from the last question, it is enough to compare each one's two answers with all later ones no.
        """
        rows: dict[Any, tuple[KeyedRow, KeyedRow]] = defaultdict(lambda: ({}, {}))
        memories: dict[Any, tuple[set[Any], set[Any]]] = defaultdict(lambda: (set(), set()))
        for chance, answers, (seen, snapshot) in branches:
            outcome = ((seen.key, seen.mask), seen.reward, seen.terminated)
            for where, places, answer in reversed(answers):
                row = rows[where, places][answer]
                row[outcome] = row.get(outcome, 0.0) + chance
                self.clocks |= places if seen.truncated else set()
                if self._memory.carried or not (seen.terminated or seen.truncated):
                    memories[where, places][answer].add(snapshot.fingerprints)
                if answer:
                    break
        for (_, places), (no, yes) in rows.items():
            if no != yes and not same_row(no, yes):
                self._lessons.decisive |= places
                raise self._lessons.track(places)
        return frozenset().union(*(places for (_, places), (no, yes) in memories.items() if no and yes and no != yes))

    def _arrive(
        self, origin: WholeState, seen: StepResult, snapshot: Snapshot, assumed: frozenset[Any], has_asked: bool
    ) -> WholeState:
        age = origin.age + 1
        first = self._first.get(seen.key)
        self._has_one_age_each &= first is None or first.age == age
        is_cut = seen.truncated or (self._has_one_age_each and age == self._running.time_limit)
        identity = (seen.key, seen.mask, snapshot.identity)
        whole = self.wholes.get(identity)
        is_followed = not is_cut or (self._goes_past_cuts and first is None)
        if is_cut and not has_asked and (whole or not is_followed):
            self._surely_cut.add(seen.key)
        if whole:
            return whole
        observation = seen.observation if self._lessons.needs_observations else seen.key
        distance = 0 if seen.key in self._lessons.sensitive else origin.distance + 1
        whole = WholeState(seen.key, seen.mask, snapshot, observation, age, assumed, distance)
        self.has_truncated |= is_cut
        if is_followed:
            self.wholes[identity] = whole
            self._queue(whole)
        else:
            self._cut.setdefault(seen.key, whole)
        return whole

    def _note_ending(self, snapshot: Snapshot, assumed: frozenset[MemoryPlace]) -> None:
        """Queue a reset from this memory, unless one has been that reads the same."""
        carried = [snapshot.fingerprints[k] for k in self._memory.carried]
        identity = (BETWEEN_EPISODES, snapshot.aliases, snapshot.unread, *carried)
        if identity not in self.wholes:
            self.wholes[identity] = whole = WholeState(BETWEEN_EPISODES, None, snapshot, BETWEEN_EPISODES, -1, assumed)
            self._queue(whole)

    def _queue(self, whole: WholeState) -> None:
        first = self._first.setdefault(whole.key, whole)
        if first is whole:
            if whole.key is not BETWEEN_EPISODES:
                self._running.refuse_outside_space(self.table.names[whole.key])
            self._new.append(whole)
            return
        if whole.key is not BETWEEN_EPISODES:
            unread = len(self._memory.unread)
            self._memory.compare(first.snapshot, whole.snapshot)
            if len(self._memory.unread) > unread:  # Those not yet visited will go without it, so they need no repeat.
                waiting = [w for w in self.wholes.values() if w.moves is None and w.key is not BETWEEN_EPISODES]
                self.wholes |= {(w.key, w.mask, self._memory.without_unread(w.snapshot).identity): w for w in waiting}
        self._again.append(whole)
        heapq.heappush(self._nearest, (whole.distance, -whole.age, len(self.wholes), whole))

    def _work(self) -> float:
        return self._running.branches.runs + self._memory.work / _ENTRIES_PER_STEP

    def _keep_within_limits(self, whole: WholeState, steps: float) -> None:
        """Count the steps of one action. The states that wait will take about as many as those before them."""
        if whole is not self._first[whole.key]:
            self._retests += steps
            if self._again and self._retests > self._limits.retests(self._steps):
                self.is_complete = False
                self._again.clear()
        elif whole.key is not BETWEEN_EPISODES:
            self._steps += steps
            self._pairs += 1
            found = len(self._first) - 1
            foreseen = self._steps / self._pairs * found * self._running.actions.size
            is_sure = self._steps > min(_STEPS_TO_FORESEE, self._limits.steps) and not self.counterexample
            # Questions double the steps, and a state that the caller gives needs no proof.
            if self._running.state and self._memory.has_unknowns and self._steps > self._limits.retests(0) / 2:
                self._lessons.uses_unknowns = False
                raise Restart
            if is_sure and foreseen > self._limits.steps:
                raise Refusal(
                    f"it has found {found:,} states, and following them takes about {foreseen:,.0f} steps or more, "
                    f"past the limit of {self._limits.steps:,}. "
                    "If they do have an end, raise it with ev.tabular(env, max_steps=...)"
                )
