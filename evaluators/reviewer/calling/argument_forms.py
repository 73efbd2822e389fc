"""The forms in which people's code expects a policy, a table to fill, and what `reset` and `step` return."""

import random
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from evaluators.inputs.old_gym import Api
from evaluators.numerics.arrays import Floats

APIS = (Api(True, 5), Api(False, 4), Api(True, 4), Api(False, 5), Api(False, 3))


class PolicyForm(NamedTuple):
    """How to write an `(S, A)` policy. A form that `is_deterministic` holds only the likeliest actions."""

    write: Callable[[Floats], Any]
    is_deterministic: bool = False


def _drawing(policy: Floats) -> Callable[[Any], int]:
    thresholds = policy.cumsum(axis=1)[:, :-1].tolist()
    draws = random.Random(random.random())  # Its own stream, which follows from the seed of the run.
    return lambda state: bisect(thresholds[state], draws.random())


def _nested(policy: Floats) -> dict[int, dict[int, float]]:
    return {state: dict(enumerate(row)) for state, row in enumerate(policy.tolist())}


# In this order, because code that wants a later form raises on the earlier ones, where the reverse might pass unseen.
POLICY_FORMS = {
    "a table": PolicyForm(np.array),
    "an array of actions": PolicyForm(lambda policy: policy.argmax(axis=1), is_deterministic=True),
    "a function giving probabilities": PolicyForm(lambda policy: lambda state: policy[state].copy()),
    "a function giving an action": PolicyForm(_drawing, is_deterministic=True),
    "a dict of dicts": PolicyForm(_nested),
    "a dict of actions": PolicyForm(lambda policy: dict(enumerate(policy.argmax(axis=1).tolist())), True),
    "a dict of rows": PolicyForm(lambda policy: dict(enumerate(policy.tolist()))),
    "a function giving a dict": PolicyForm(lambda policy: _nested(policy).__getitem__),
    "a function of state and action": PolicyForm(lambda policy: lambda state, action: float(policy[state, action])),
    "lists of (action, probability)": PolicyForm(lambda policy: [list(enumerate(row)) for row in policy.tolist()]),
}

# From the shape, (S,) or (S, A), to a table of zeros.
TABLE_FORMS: dict[str, Callable[[tuple[int, ...]], Any]] = {
    "an array": np.zeros,
    "a dict": lambda shape: defaultdict(lambda: np.zeros(shape[1:]) if shape[1:] else 0.0),
    "a dict of dicts": lambda shape: _nested(np.zeros(shape)) if shape[1:] else dict.fromkeys(range(shape[0]), 0.0),
    "a dict by (state, action)": lambda shape: dict.fromkeys(np.ndindex(shape), 0.0),
}


class Style(NamedTuple):
    """One guess at all that a function expects."""

    api: Api = APIS[0]
    policy: str = next(iter(POLICY_FORMS))
    table: str = next(iter(TABLE_FORMS))
    model_is_env: bool = True
