"""The counted model: how often each transition was seen, and the mean and spread of its rewards."""

from __future__ import annotations

import dataclasses
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluators.arrays import Flags, Floats, Ints, largest
from evaluators.compiled import LOOKAHEAD, inline, kernel, prefetch
from evaluators.exact.linear import LinearSystem
from evaluators.models.process import Chain, NoFiniteValueError
from evaluators.models.spaces import Spaces
from evaluators.sampling.chunk import Chunk

# A key is (state + 1) << 32 | (next state + 1), with 0 for the next state if the episode terminated.
# Rewards are summed as deviations from the entry's first, so a large offset in them costs no precision.
_ENTRY = np.dtype([("key", np.int64), *((name, np.float64) for name in ("count", "first", "total", "squares"))])
_ENDLESS_VISITS = 1000


class Counts:
    """A hash table with one entry for each distinct transition, so memory follows those and not the steps."""

    def __init__(self, spaces: Spaces) -> None:
        self.spaces = spaces
        self._table, self._used = np.zeros(2**12, _ENTRY), 0

    def update(self, chunk: Chunk) -> None:
        """Count more transitions."""
        while chunk.steps:
            # A small table is kept emptier: it costs nothing, and collisions are what slows counting.
            room = len(self._table) // (16 if len(self._table) < 2**16 else 2) - self._used
            done, added = _count(self._table, room, chunk)
            chunk, self._used = chunk.part(done), self._used + added
            if chunk.steps:
                old, self._table = self._table, np.zeros(4 * len(self._table), _ENTRY)
                _rehash(old, self._table)

    def model(self, gamma: float) -> CountedModel:
        """Return the transitions counted so far."""
        offsets, entries = _by_state(self._table, self.spaces.n_states)
        sources = np.repeat(np.arange(self.spaces.n_states), np.diff(offsets))
        targets = ((entries["key"] & 0xFFFFFFFF) - 1).astype(np.int32)
        count, drift = entries["count"], entries["total"] / entries["count"]
        scatter = np.maximum(entries["squares"] - count * drift**2, 0.0)
        return CountedModel(self.spaces, gamma, sources, targets, count, entries["first"] + drift, scatter)


@dataclasses.dataclass(frozen=True, eq=False)
class CountedModel:
    """Distinct transitions, ordered by source. A target of -1 is termination.

    `scatter` is the sum of squared deviations of a transition's rewards from their `mean`.
    """

    spaces: Spaces
    gamma: float
    sources: Ints
    targets: Ints
    count: Floats
    mean: Floats
    scatter: Floats

    def total(self, amounts: Any) -> Floats:
        """Sum a number for each transition over each source state."""
        return np.asarray(np.bincount(self.sources, amounts, self.spaces.n_states), np.float64)

    @cached_property
    def visits(self) -> Floats:
        """How many transitions left each state."""
        return self.total(self.count)

    @cached_property
    def pays(self) -> Flags:
        """Whether each state was ever seen to pay."""
        return self.total((self.mean != 0) | (self.scatter > 0)) > 0

    @cached_property
    def unknown(self) -> Flags:
        """The states whose value the data leave open: never left or, at gamma 1, paying without end."""
        classes = self._classes
        endless = (classes >= 0) & np.isin(classes, classes[self.pays]) if self.gamma == 1 else False
        return np.asarray((self.visits == 0) | endless)

    @cached_property
    def system(self) -> LinearSystem:
        """The counted Bellman equation, in which unknown states and closed classes are worth 0."""
        closed = self._classes >= 0
        return LinearSystem(self._chain.without_rows(closed) if closed.any() else self._chain, self.gamma)

    @cached_property
    def values(self) -> Floats:
        """The values of the counted model."""
        rewards = self.total(self.count * self.mean) / np.maximum(self.visits, 1) * ~self.unknown
        return self.system.solve(rewards, 1e-12 * largest(rewards))[0]

    def refuse_endless(self) -> None:
        """Raise if the rollouts spent long in a paying loop with no way out. A brief stay proves nothing."""
        if self.gamma < 1 or not (endless := self.unknown & (self.visits > 0)).any():
            return
        stays = np.bincount(self._classes[endless], self.visits[endless])
        if stays.max() >= min(_ENDLESS_VISITS, self.visits.sum() / 2):
            state = self.spaces.state_name(int(np.argmax(self._classes == stays.argmax())))
            raise NoFiniteValueError(
                f"no finite value at gamma 1: from state {state}, rewards kept coming for {stays.max():,.0f} "
                "steps and no episode terminated. Use gamma < 1 or, if episodes are just long, more steps"
            )

    @cached_property
    def _chain(self) -> Chain:
        goes_on = self.targets >= 0
        offsets = np.concatenate([[0], self.total(goes_on).cumsum()]).astype(np.int32)
        return Chain(offsets, self.targets[goes_on], (self.count / self.visits[self.sources])[goes_on])

    @cached_property
    def _classes(self) -> Ints:
        if self.gamma < 1:
            return np.full(self.spaces.n_states, -1)
        return self._chain.closed_classes((self.total(self.targets < 0) > 0) | (self.visits == 0))


@inline
def _hash(key: int) -> Any:
    mixed = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(32)


@inline
def _slot(table: NDArray[Any], key: Any, hashed: Any) -> Any:
    """Return where a key is, or where it belongs."""
    mask = np.uint64(len(table) - 1)
    slot = hashed & mask
    while table[slot].key != key and table[slot].key != 0:
        slot = slot + np.uint64(1) & mask
    return slot


@kernel
def _count(table: NDArray[Any], room: int, chunk: Chunk) -> tuple[int, int]:
    """Count until `room` new entries are used up. Return how many steps and entries that took."""
    states, _, rewards, next_states, terminated, _ = chunk
    keys, hashes, added = np.empty(len(states), np.int64), np.zeros(len(states) + LOOKAHEAD, np.uint32), 0
    for t in range(len(states)):
        keys[t] = (states[t] + 1) << 32 | (next_states[t] + 1) * (1 - terminated[t])
        hashes[t] = _hash(keys[t]) & np.uint64(len(table) - 1)
    for t, key in enumerate(keys):
        prefetch(table, hashes[t + LOOKAHEAD])
        entry: Any = table[_slot(table, key, hashes[t])]
        if entry.key == 0:
            if added >= room:
                return t, added
            entry.key, entry.first, added = key, rewards[t], added + 1
        deviation = rewards[t] - entry.first
        entry.count += 1
        entry.total += deviation
        entry.squares += deviation**2
    return len(states), added


@kernel
def _rehash(old: NDArray[Any], new: NDArray[Any]) -> None:
    for k in range(len(old)):
        if old[k].key:
            new[_slot(new, old[k].key, _hash(old[k].key))] = old[k]


@kernel
def _by_state(table: NDArray[Any], n_states: int) -> tuple[Ints, NDArray[Any]]:
    offsets = np.zeros(n_states + 2, np.int64)
    for k in range(len(table)):
        if table[k].key:
            offsets[(table[k].key >> 32) + 1] += 1
    for state in range(n_states + 1):
        offsets[state + 1] += offsets[state]
    entries = np.empty(offsets[-1], table.dtype)
    for k in range(len(table)):
        if table[k].key:
            entries[offsets[table[k].key >> 32]] = table[k]
            offsets[table[k].key >> 32] += 1
    return offsets[:-1], entries
