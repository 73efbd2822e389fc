"""Visit every state that an agent can reach, and list every outcome of every action there.

The env is put back, for each branch, as it was when the state was first reached. Then comes the question of whether
the state is all that matters. Whenever it is reached again with some attribute at a new value, that variant is kept,
and must turn out to have the same outcomes. Variants lead on to further variants, so a difference that shows only
later, as a fickle passenger's does, is found too.
"""

import dataclasses
import sys
import time
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from numbers import Real
from typing import Any

from evaluators.models.discovery import counts
from evaluators.models.discovery.branches import Branches, Refusal
from evaluators.models.discovery.interception import StandIns
from evaluators.models.discovery.memory import Attribute, Memory, Note, Snapshot
from evaluators.models.discovery.reads import Reads
from evaluators.models.discovery.subject import Subject, kept
from evaluators.models.discovery.table import Outcome, Row, Table, describe, row_of, same_row
from evaluators.models.naming import text_of

# An attribute with few values, such as a flag, is tried at each of them in every state. One with many, such as a
# count of steps, is tried at each value in some state, and afterwards wherever `counts` says.
FEW_VALUES = 16
MAX_VALUES = 2000
_STATES_TO_FORESEE = 16
_QUIET_SECONDS = 3.0  # Between lines of progress.


class HiddenState(Refusal):
    """The state hides something that changes what happens next."""


@dataclasses.dataclass(frozen=True, eq=False)
class _Variant:
    key: Hashable
    snapshot: Snapshot
    novelties: list[Attribute]
    is_first_anywhere: bool


class Search:
    """One search. `root` is the env before a reset or, if a seed fixes its level, just after."""

    def __init__(
        self, subject: Subject, memory: Memory, branches: Branches, stand_ins: StandIns, reads: Reads, max_steps: int
    ) -> None:
        self._subject = subject
        self._memory = memory
        self._branches = branches
        self._stand_ins = stand_ins
        self._reads = reads
        self._max_steps = max_steps
        self._table = Table()
        self._first: dict[Hashable, Snapshot] = {}  # The env as it was when each state was first reached.
        self._waiting: deque[Hashable] = deque()
        self._variants: deque[_Variant] = deque()
        self._values_here: dict[tuple[Hashable, Attribute], set[Hashable]] = defaultdict(set)
        self._values_anywhere: dict[Attribute, dict[Hashable, None]] = defaultdict(dict)  # In the order met.
        self._episode_counts: dict[Attribute, int] = {}
        self._has_truncated = False
        self._next_report = time.monotonic() + _QUIET_SECONDS

    def starts(self, root: Snapshot, reset: Callable[[], tuple[Hashable, Any]]) -> None:
        """Find the start states, which must not change with a count of episodes."""
        self._table.starts = starts = self._starts(root, reset)
        for attribute, note in root.items():
            if type(note.value) is not int:
                continue
            if any(first.get(attribute, note).fingerprint != note.value + 1 for first in self._first.values()):
                continue
            self._episode_counts[attribute] = note.value
            for more in counts.BEYOND:
                later = self._starts(root | {attribute: Note(note.value + more, ())}, reset, arrive=False)
                if not same_row(*({(key, 0.0, False): p for key, p in each.items()} for each in (starts, later))):
                    raise HiddenState(f"its starts change with {self._name(attribute)}")

    def _starts(
        self, root: Snapshot, reset: Callable[[], tuple[Hashable, Any]], arrive: bool = True
    ) -> dict[Hashable, float]:
        def run() -> Hashable:
            self._memory.restore(root)
            key, name = reset()
            if arrive:
                self._arrive(key, name, root)
            return key

        starts: dict[Hashable, float] = defaultdict(float)
        for probability, key in self._branches.each(run):
            starts[key] += probability
        return dict(starts)

    def finish(self) -> Table:
        """Follow the starts to every state, and test the variants."""
        self._refuse_if_hopeless()
        unread: list[_Variant] = []
        while self._waiting or self._variants:
            self._keep_within_limits()
            if self._waiting:
                key = self._waiting.popleft()
                actions = range(self._subject.actions.size)
                self._table.rows[key] = [self._row(self._first[key], action) for action in actions]
            elif self._reads.unread.issuperset((variant := self._variants.popleft()).novelties):
                unread.append(variant)
            else:
                self._test(variant)
            if not (self._waiting or self._variants):  # Those steps may have read more.
                self._variants.extend(v for v in unread if not self._reads.unread.issuperset(v.novelties))
                unread = [v for v in unread if self._reads.unread.issuperset(v.novelties)]
        self._test_counts()
        self._memory.verify_resting()
        return self._table

    def _row(self, snapshot: Snapshot, action: int, arrive: bool = True) -> Row:
        def run() -> Outcome:
            self._memory.restore(snapshot)
            self._reads.written.clear()
            outcome, name, truncated = self._subject.step(action)
            key, _, terminated = outcome
            self._has_truncated |= truncated
            if not arrive:
                return outcome
            if terminated:
                if key not in self._table.names:
                    self._table.names[key] = kept(name)
            elif not truncated or key not in self._first:
                self._arrive(key, name, snapshot)
            return outcome

        return row_of((probability, *outcome) for probability, outcome in self._branches.each(run))

    def _arrive(self, key: Hashable, name: Any, before: Snapshot) -> None:
        snapshot, changed = self._memory.take_since(before)
        for note in changed:
            if note.generators:
                self._stand_ins.refuse_real(note.generators)
        first = self._first.setdefault(key, snapshot)
        if first is snapshot:
            self._table.names.setdefault(key, kept(name))
            self._waiting.append(key)
            return
        novelties = []
        is_first_anywhere = False
        for attribute, note in snapshot.items():
            usual = first.get(attribute)
            if note is usual or (usual is not None and note.fingerprint == usual.fingerprint):
                continue
            here = self._values_here[key, attribute]
            anywhere = self._values_anywhere[attribute]
            is_new = note.fingerprint not in anywhere and len(anywhere) < MAX_VALUES
            if is_new or (note.fingerprint not in here and len(here) < FEW_VALUES):
                here.add(note.fingerprint)
                if is_new:
                    anywhere[note.fingerprint] = None
                novelties.append(attribute)
                is_first_anywhere |= is_new and attribute not in self._reads.unread
        if novelties:  # New values go first, so that a count is soon known for one.
            variant = _Variant(key, snapshot, novelties, is_first_anywhere)
            self._variants.insert(0 if is_first_anywhere else len(self._variants), variant)

    def _test(self, variant: _Variant) -> None:
        """Try every action, unless all that is new is a count at a value that has been tried elsewhere."""
        read = [attribute for attribute in variant.novelties if attribute not in self._reads.unread]
        if variant.is_first_anywhere or any(len(self._values_anywhere[name]) <= FEW_VALUES for name in read):
            for action, usual in enumerate(self._table.rows[variant.key]):
                if not same_row(usual, row := self._row(variant.snapshot, action)):
                    raise HiddenState(self._difference(variant.key, variant.snapshot, action, row))

    def _test_counts(self) -> None:
        """Set each number that has many values to some of them, in the states where that is likeliest to show."""
        for attribute, seen in list(self._values_anywhere.items()):
            if len(seen) > FEW_VALUES and all(isinstance(value, Real) for value in seen):
                values: list[Any] = list(seen)
                self._test_count(attribute, values, len(values) >= MAX_VALUES and type(values[-1]) is int)
        for attribute, value in self._episode_counts.items():
            self._test_count(attribute, [value + 1], is_endless=True)

    def _test_count(self, attribute: Attribute, values: list[Any], is_endless: bool) -> None:
        if attribute in self._reads.unread:
            return
        is_episode_count = attribute in self._episode_counts
        for value, pairs in counts.trials(self._table, values, is_endless):
            for key, action in pairs:
                snapshot = self._first[key] | {attribute: Note(value, ())}
                self._has_truncated = False
                row = self._row(snapshot, action, arrive=False)
                if self._has_truncated and not is_episode_count and value not in self._values_anywhere[attribute]:
                    return  # It is past the env's own time limit.
                if not same_row(self._table.rows[key][action], row):
                    raise HiddenState(self._difference(key, snapshot, action, row))

    def _name(self, attribute: Attribute) -> str:
        return f"{type(self._subject.layers[attribute[0]]).__name__}.{attribute[1]}"

    def _difference(self, key: Hashable, snapshot: Snapshot, action: int, row: Row) -> str:
        first = self._first[key]
        differences = []
        for attribute, note in snapshot.items():
            usual = first.get(attribute)
            if attribute not in self._reads.unread and (usual is None or usual.fingerprint != note.fingerprint):
                name = self._name(attribute)
                is_simple = usual is not None and usual.is_fixed and note.is_fixed
                differences.append(
                    f"{name} ({text_of(usual.value)} or {text_of(note.value)})" if usual and is_simple else name
                )
        return (
            f"in state {text_of(key)}, action {self._subject.actions.text(action)} gives "
            f"{describe(self._table.rows[key][action])} one time, and {describe(row)} another. "
            f"What differs is {', '.join(differences)}"
        )

    def _refuse_if_hopeless(self) -> None:
        """Try one action in each of two states. If even the cheaper has too many branches, do not go on."""
        n_actions = self._subject.actions.size
        costs = []
        for action in (0, n_actions - 1):
            before = self._branches.runs
            self._row(self._first[self._waiting[-1]], action)
            costs.append(self._branches.runs - before)
        self._refuse_past_limit(min(costs) * len(self._first) * n_actions)

    def _refuse_past_limit(self, foreseen: float) -> None:
        if foreseen > self._max_steps:
            raise Refusal(
                f"it has found {len(self._first):,} states, and following them takes about {foreseen:,.0f} steps or "
                f"more, past the limit of {self._max_steps:,}. "
                "If they do have an end, raise it with ev.tabular(env, max_steps=...)"
            )

    def _keep_within_limits(self) -> None:
        runs = self._branches.runs
        done = len(self._table.rows)
        # The states that wait will take about as many steps as those before them.
        self._refuse_past_limit(runs * len(self._first) / done if done > _STATES_TO_FORESEE else runs)
        if time.monotonic() > self._next_report:
            self._next_report = time.monotonic() + _QUIET_SECONDS
            print(f"Discovering the model: {done:,} of {len(self._first):,} states found so far", file=sys.stderr)
