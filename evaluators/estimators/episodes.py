"""Regroup chunks into whole episodes, in bounded memory."""

import numpy as np

from evaluators.sampling.chunk import CHUNK_STEPS, Chunk, joined

LONGEST_EPISODE = CHUNK_STEPS  # So only the episode that is under way when a chunk begins can outlast it.


class Episodes:
    """Holds back the unfinished episode.

    One that outlasts `LONGEST_EPISODE` is taken to be endless. It is cut there, as a time limit would cut
    it, and then again every `piece` steps.
    """

    def __init__(self, piece: int) -> None:
        self._piece, self._age = piece, 0
        self._held: list[Chunk] = []

    def add(self, chunk: Chunk) -> list[Chunk]:
        """Return chunks that end where an episode does, for all the episodes that are now complete."""
        ends = np.flatnonzero(chunk.terminated | chunk.truncated)
        first_cut = LONGEST_EPISODE - 1 - self._age
        running = ends[0] if len(ends) else chunk.steps
        cuts = np.arange(first_cut if first_cut >= 0 else first_cut % self._piece, running, self._piece)
        self._age = chunk.steps - 1 - int(ends[-1]) if len(ends) else self._age + chunk.steps
        if len(cuts):
            chunk, ends = chunk.cut_at(cuts), np.concatenate([cuts, ends])
        if not len(ends):
            self._held.append(chunk)
            return []
        first, last = int(ends[0]) + 1, int(ends[-1]) + 1
        complete = [joined([*self._held, chunk.part(0, first)]), chunk.part(first, last)]
        self._held = [chunk.part(last)] if last < chunk.steps else []
        return complete

    def unfinished(self) -> Chunk | None:
        """Return the episode under way, as if a time limit cut it here."""
        return joined(self._held).cut_at(-1) if self._held else None
