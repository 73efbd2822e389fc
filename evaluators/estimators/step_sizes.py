"""Step sizes that the caller chose: a constant, or a function of a state's number of visits."""

from collections.abc import Callable
from typing import Any

import numpy as np

from evaluators import arguments
from evaluators.arrays import Floats, Ints, frozen
from evaluators.compiled import kernel
from evaluators.sampling.chunk import CHUNK_STEPS

StepSize = float | Callable[[Any], Any] | None


def checked_step_size(step_size: Any) -> float:
    """Return a constant step size that cannot diverge."""
    size = arguments.positive(step_size, "step_size")
    if size > 1:
        raise ValueError(f"a step_size of {size:g} overshoots its target and can diverge; use one in (0, 1]")
    return size


class StepSizes:
    """Gives the step size for each transition of a chunk."""

    def __init__(self, step_size: float | Callable[[Any], Any], entries: int) -> None:
        self._schedule = step_size if callable(step_size) else None
        self._constant = frozen(np.full(CHUNK_STEPS, 1.0 if self._schedule else checked_step_size(step_size)))
        self._visits = np.zeros(entries if self._schedule else 0)

    def __call__(self, entries: Ints) -> Floats:
        if self._schedule is None:
            return self._constant[: len(entries)]
        numbers = _number_visits(self._visits, entries)
        try:
            given = np.broadcast_to(self._schedule(numbers.copy()), numbers.shape)
        except (TypeError, ValueError):  # It was written for one number at a time.
            distinct, places = np.unique(numbers, return_inverse=True)
            given = np.array([self._schedule(int(number)) for number in distinct])[places]
        sizes = np.array(arguments.floats(given, "the step sizes"))
        if not (sizes.min() >= 0 and sizes.max() <= 1):
            t = np.argmin((sizes >= 0) & (sizes <= 1))
            raise ValueError(
                f"step_size({numbers[t]:.0f}) is {sizes[t]:g}, which can diverge; step sizes must lie in [0, 1]"
            )
        return frozen(sizes)


@kernel
def _number_visits(visits: Floats, entries: Ints) -> Floats:
    numbers = np.empty(len(entries))
    for t in range(len(entries)):
        numbers[t] = visits[entries[t]] = visits[entries[t]] + 1
    return numbers
