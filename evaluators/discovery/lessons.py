"""What a search learns about an env's memory. It assumes the least work, and starts again when that proves wrong."""

import dataclasses
import math
from collections.abc import Hashable, Iterable
from typing import Any

from evaluators.discovery.branches import Interrupt
from evaluators.inputs.action_masks import ActionMask

type MemoryPlace = tuple[Any, ...]  # A variable, and then the keys that lead to a part of its value.


class Restart(Interrupt):
    """Something that the search assumed has proved wrong."""


@dataclasses.dataclass
class Lessons:
    """Each set only grows, but for one fresh start, so the restarts come to an end.

    Attributes:
        changing: The variables that `reset` or `step` changes. All others are verified to be constant.
        differing: The places that have had two values in one state.
        read: The variables that may not be withheld, since `reset` or `step` reads them.
        carried: The variables that last from one episode into the next.
        tracked: The places that may not be made unknown, since more is done with them than an unknown allows.
        decisive: Those of them about which a question's answer has changed an outcome.
        sealed: The unknown containers whose entries may not be read, since `is` could tell them from an unknown.
        summed, tails: The unknowns that `sum` is called on, and how many entries are read from the end of each.
        summarised: The lists of which that much is kept.
        memos: For a dictionary, what is known of its entries. It is None once a key has had two values.
        cached_calls: For a function under `functools.cache`, what running its body has shown.
        sensitive: The states in which a place came to be tracked, or episodes end. Memory is likeliest to matter there.
        masks: For each state that `reset` gives with no mask, the one that `step` has given it, or else None.
        uses_unknowns: Whether any memory may be made unknown.
        masks_are_rules: Whether masked actions are unavailable, and not just advised against.
        keeps_time_limits: Whether the wrappers that count steps must run, and may not be skipped.
        needs_observations: Whether they must be kept beside a caller's states, for advice.
        global_generators_move: Whether each run must be watched for draws from the real ones.
    """

    changing: dict[Any, None] = dataclasses.field(default_factory=dict)
    differing: set[MemoryPlace] = dataclasses.field(default_factory=set)
    read: set[Hashable] = dataclasses.field(default_factory=set)
    carried: set[Hashable] = dataclasses.field(default_factory=set)
    tracked: set[MemoryPlace] = dataclasses.field(default_factory=set)
    decisive: set[MemoryPlace] = dataclasses.field(default_factory=set)
    sealed: set[MemoryPlace] = dataclasses.field(default_factory=set)
    summed: set[MemoryPlace] = dataclasses.field(default_factory=set)
    tails: dict[MemoryPlace, int] = dataclasses.field(default_factory=dict)
    summarised: dict[MemoryPlace, tuple[int, bool]] = dataclasses.field(default_factory=dict)
    memos: dict[MemoryPlace, Any] = dataclasses.field(default_factory=dict)
    cached_calls: dict[Any, tuple[set[str], dict[Hashable, Any]]] = dataclasses.field(default_factory=dict)
    sensitive: set[Hashable] = dataclasses.field(default_factory=set)
    masks: dict[Hashable, ActionMask] = dataclasses.field(default_factory=dict)
    uses_unknowns: bool = True
    keeps_time_limits: bool = False
    needs_observations: bool = False
    masks_are_rules: bool = False
    global_generators_move: bool = False
    _differed_at_first_track: float = 0

    def forget_early_tracking(self) -> bool:
        """Start afresh, once, if more has come to differ since a place was tracked. Return whether it has.

        An unknown cannot be stored in a real array, but it can be once that array is unknown too.
        """
        if not 0 < self._differed_at_first_track < self._differing_variables():
            return False
        self._differed_at_first_track = math.inf
        self.tracked.clear()
        self.summarised.clear()
        self.memos.clear()
        return True

    def _differing_variables(self) -> int:
        return sum(all(type(key) is str for key in place[1:]) for place in self.differing)

    def track(self, places: Iterable[MemoryPlace]) -> Restart:
        """Assume one step less about places whose unknowns were not enough. Raise what this returns.

        A memo becomes a plain unknown. That becomes a summary, if it is a list that one could serve, or else tracked.
        """
        self._differed_at_first_track = self._differed_at_first_track or self._differing_variables()
        for place in places:
            if place not in self.summarised and (place in self.summed or place in self.tails):
                self.summarised[place] = (self.tails.get(place, 0), place in self.summed)
            elif self.memos.get(place) is None:
                self.tracked.add(place)
            self.memos[place] = None
        return Restart()
