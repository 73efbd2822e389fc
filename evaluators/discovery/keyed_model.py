"""A model as discovery finds it: outcomes by the keys of states, before the states have indices."""

import dataclasses
from collections.abc import Hashable, Iterable
from typing import Any

from evaluators.models.naming import text_of

# The next state's key, the reward, and whether the episode terminates.
type KeyedOutcome = tuple[Hashable, float, bool]
type KeyedRow = dict[KeyedOutcome, float]  # The probability of each outcome of one action.

_SAME = 1e-9  # Probabilities and rewards that are summed in another order differ by less than this share.
_SHOWN = 3


@dataclasses.dataclass
class KeyedModel:
    """`rows` has one row for each action, for each state where an agent acts. An unavailable action's is empty.

    `names` also has the states where episodes end.
    """

    starts: dict[Hashable, float] = dataclasses.field(default_factory=dict)
    rows: dict[Hashable, list[KeyedRow]] = dataclasses.field(default_factory=dict)
    names: dict[Hashable, Any] = dataclasses.field(default_factory=dict)

    def successors(self) -> set[Hashable]:
        """Return the states that some action leads to."""
        return {key for rows in self.rows.values() for row in rows for key, _, _ in row}


def row_of(outcomes: Iterable[tuple[float, Hashable, float, bool]]) -> KeyedRow:
    """Add up a list of `(probability, next_state, reward, terminated)`."""
    row: KeyedRow = {}
    for probability, key, reward, terminated in outcomes:
        row[key, reward, terminated] = row.get((key, reward, terminated), 0.0) + probability
    return row


def listed(row: KeyedRow, outcome: KeyedOutcome) -> KeyedOutcome:
    """Return the row's own outcome that equals this one up to rounding, or else this one."""
    if outcome not in row:
        for key, reward, terminated in row:
            if (key, terminated) == (outcome[0], outcome[2]) and abs(reward - outcome[1]) <= _SAME * abs(reward):
                return key, reward, terminated
    return outcome


def same_row(first: KeyedRow, second: KeyedRow) -> bool:
    """Return whether two rows are equal up to rounding."""
    gaps = dict(first)
    for outcome, probability in second.items():
        own = listed(gaps, outcome)
        gaps[own] = gaps.get(own, 0.0) - probability
    return all(abs(gap) <= _SAME * first.get(outcome, _SAME) for outcome, gap in gaps.items())


def describe(row: KeyedRow) -> str:
    """Write a row's likeliest outcomes."""
    likeliest = sorted(row, key=row.__getitem__, reverse=True)[:_SHOWN]
    texts = [
        describe_outcome(outcome) + f" with probability {row[outcome]:.4g}" * (len(row) > 1) for outcome in likeliest
    ]
    if not row:
        return "nothing (it is masked)"
    return " or ".join(texts) + " or others" * (len(row) > _SHOWN)


def describe_outcome(outcome: KeyedOutcome) -> str:
    """Write one outcome."""
    key, reward, terminated = outcome
    return f"(state {text_of(key)}, reward {reward:.7g}{', terminated' * terminated})"
