"""Where episodes start: as the model says or, if there is none, as the rollouts show."""

import numpy as np

from evaluators.numerics.arrays import Floats
from evaluators.sampling.chunk import Chunk
from evaluators.sampling.source import Source


class Starts:
    """The start distribution of a source."""

    def __init__(self, source: Source) -> None:
        model = source.model
        self._known = None if model is None else model.starts
        self._is_interleaved = source.is_interleaved
        self._counts = np.zeros(source.spaces.n_states)
        self._next_is_start = True

    def update(self, chunk: Chunk) -> None:
        """Count the first states of more episodes."""
        if self._known is not None or not chunk.steps:
            return
        # Among a vector env's copies, a cut may be followed by the middle of another episode.
        restarts = chunk.terminated & ~chunk.truncated if self._is_interleaved else chunk.ends
        is_start = np.concatenate([[self._next_is_start], restarts[:-1]])
        np.add.at(self._counts, chunk.states[is_start], 1.0)
        self._next_is_start = bool(restarts[-1])

    @property
    def samples(self) -> int | None:
        """How many starts were counted. None if the distribution is known exactly."""
        return int(self._counts.sum()) if self._known is None else None

    @property
    def shares(self) -> Floats:
        """Each state's probability of starting an episode."""
        return self._counts / self._counts.sum() if self._known is None else self._known
