"""Call an estimator that a user wrote, and make sense of what comes back."""

from collections.abc import Callable
from typing import Any

import numpy as np

from evaluators.estimators.estimate import Estimate
from evaluators.exact.backup import value_vector
from evaluators.models.spaces import AnyEnv, Spaces
from evaluators.numerics.arrays import Floats

# Of (env, policy, gamma, steps, seed). The env is Any, so that a user's function may ask for its own class.
UserEstimator = Callable[[Any, Floats, float, int, int], Any]


class BrokenEstimatorError(ValueError):
    """A user's estimator raised, or returned something that is not values. The message completes "It ..."."""


def call_estimator(
    estimator: UserEstimator, env: AnyEnv, spaces: Spaces, policy: Floats, gamma: float, steps: int, seed: int
) -> Floats:
    """Return the `(S,)` values of one run."""
    env.reset(seed=seed + 1)  # For an estimator that never seeds the env; not the stream of default_rng(seed).
    try:
        returned = estimator(env, np.array(policy), gamma, steps, seed)
    except (Exception, SystemExit) as error:
        raise BrokenEstimatorError(f"raised {type(error).__name__}: {error} (steps={steps}, seed={seed})") from error
    try:
        values = returned.values if isinstance(returned, Estimate) else returned
        return value_vector(values, spaces)
    except ValueError:
        found = f"shape {returned.shape}" if hasattr(returned, "shape") else f"a {type(returned).__name__}"
        raise BrokenEstimatorError(
            f"returned {'None' if returned is None else found}; "
            f"it must return one number for each state, in shape ({spaces.n_states},)."
        ) from None
