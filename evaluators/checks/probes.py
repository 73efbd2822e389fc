"""Tiny tasks, each built so that one mistake moves the values far more than the noise does."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from evaluators.models.model import Model
from evaluators.models.spaces import Grid
from evaluators.numerics.arrays import Floats

GAMMA = 0.5  # Small, so that even a slow estimator settles within a short budget.
_NOISE = 0.5  # On every reward, so that a step size that never shrinks shows too.
_MIN_GAMMA, _MAX_GAMMA = 0.1, 0.99  # Near 0 the future hardly counts, and near 1 estimators settle slowly.
_ROUNDING = 1e-9  # Keeps a whole number from being rounded up to the next.

# From a state and an action to their outcomes, as in P: (probability, next state, reward, terminated).
Rule = Callable[[int, int], list[tuple[float, int, float, bool]]]


def probes(gamma: float) -> dict[str, tuple[Model, Floats | None]]:
    """Return each probe's model and policy, by name. All have two actions and a square number of states."""
    if not _MIN_GAMMA <= gamma <= _MAX_GAMMA:
        raise ValueError(f"the probe envs need a gamma from {_MIN_GAMMA} to {_MAX_GAMMA}, or none; got {gamma}")
    # Long enough to see a return out, and always cut on the way from state 1 to state 2.
    laps = math.ceil(5 / (1 - gamma) - _ROUNDING)
    limit = 4 * laps + 2
    ring = _model(lambda s, _: [(1, (s + 1) % 4, (-6, -6, 10, 2)[s], False)], time_limit=limit)
    # Episodes end in a state that they also pass through, and that is not the start.
    ending = _model(lambda s, _: [(1, s + 1, s + 1, False)] if s < 3 else [(1, 2, 1, True)])
    corridor = _model(lambda s, _: [(1, min(s + 1, 3), (0, 1, 0, 8)[s], s == 3)])
    lingering = _model(lambda s, _: [(0.6, s, 2, False), (0.4, min(s + 1, 3), -1 - s, s == 3)])
    grid = _model(lambda s, _: [(0.5, (s + 1) % 9, s, False), (0.5, s, s, True)], n_states=9, anywhere=True)
    grid = dataclasses.replace(grid, spaces=dataclasses.replace(grid.spaces, grid=Grid((3, 3))))
    choice = _model(lambda s, a: [(1, min(s + 1, 3), (4 + s) * a, s == 3)])
    return {
        "time limit": (ring, None),
        "termination": (ending, None),
        "delayed reward": (corridor, None),
        "revisits": (lingering, None),
        "grid": (grid, None),
        "policy": (choice, np.tile([0.75, 0.25], (4, 1))),
    }


def _model(rule: Rule, n_states: int = 4, anywhere: bool = False, time_limit: int = 1000) -> Model:
    def noisy(state: int, action: int) -> list[tuple[float, int, float, bool]]:
        return [
            (probability / 2, next_state, reward + noise, terminated)
            for probability, next_state, reward, terminated in rule(state, action)
            for noise in (-_NOISE, _NOISE)
        ]

    table = [[noisy(state, action) for action in (0, 1)] for state in range(n_states)]
    starts = None if anywhere else np.eye(n_states)[0]
    return Model.from_table(table, starts=starts, time_limit=time_limit)
