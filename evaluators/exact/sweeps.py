"""The textbook's iterative methods, one sweep at a time. For answers, the other solvers are faster."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from evaluators import arguments, display
from evaluators.arrays import Floats, Ints, frozen, largest
from evaluators.exact import certificate, control
from evaluators.exact.backup import Values, action_values, value_vector
from evaluators.exact.evaluation import Evaluation
from evaluators.exact.finite_part import FinitePart, finite_part
from evaluators.exact.greedy import greedy_with_progress
from evaluators.exact.improvement import improvements
from evaluators.exact.infinite import infinite_values
from evaluators.models import process as processes
from evaluators.models.model import Model, as_model
from evaluators.models.policy import Policy
from evaluators.models.process import RewardProcess, model_and_policy
from evaluators.models.spaces import Spaces

MAX_SWEEPS = 1_000_000


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Sweep(display.Printable):
    """The values after sweep `number`, counted from 1, and the largest `change` that it made.

    `policy` holds the actions that the sweep used, when it chose them.
    """

    number: int
    values: Floats
    change: float
    spaces: Spaces
    policy: Ints | None = None

    def __str__(self) -> str:
        grid = display.value_grid(self.values, self.spaces)
        return f"Sweep {self.number} (largest change {self.change:.3g})\n{grid}"


def iterative_evaluation(
    source: Any,
    policy: Policy = None,
    *,
    gamma: float,
    threshold: float = 1e-5,
    in_place: bool = False,
    initial: Values | None = None,
) -> Iterator[Sweep]:
    """Yield the sweeps of iterative policy evaluation, up to the first that changes less than `threshold`.

    A small change is not a small error: that can be gamma / (1 - gamma) times larger. States with no finite
    value show their limit in every sweep, and their changes do not count.
    """
    gamma = arguments.fraction(gamma, "gamma")
    model, table = model_and_policy(source, policy)
    whole = RewardProcess.of(model, table)
    process, endless = whole.finite_part(model, gamma)
    chain = process.chain

    def step(values: Floats) -> tuple[Floats, None]:
        result = values.copy()
        read = result if in_place else values
        processes.sweep(chain.offsets, chain.targets, chain.weights, process.rewards, gamma, read, result)
        return result, None

    start = np.zeros(model.n_states) if initial is None else value_vector(initial, model.spaces)
    start = np.where(model.terminal, 0.0, arguments.finite(np.where(endless, 0.0, start), "initial"))
    sweeps = _until_settled(model, step, start, arguments.positive(threshold, "threshold"))
    if not endless.any():
        return sweeps
    infinite = infinite_values(whole)
    return (dataclasses.replace(sweep, values=frozen(np.where(endless, infinite, sweep.values))) for sweep in sweeps)


def limited_sweeps(exact: Evaluation) -> Iterator[Sweep]:
    """Yield the synchronous sweeps towards these values, but no more than a second or so of them."""
    threshold = min(1e-5, 1e-4 * exact.reward_size) or 1e-5
    sweeps = iterative_evaluation(exact.model, exact.policy, gamma=exact.gamma, threshold=threshold)
    return islice(sweeps, min(20_000, max(20, 10**9 // len(exact.model.reward))))


def value_iteration(source: Any, *, gamma: float, threshold: float = 1e-5) -> Iterator[Sweep]:
    """Yield the synchronous sweeps of value iteration from zero, until one changes less than `threshold`.

    At gamma 1, the last sweep's policy breaks ties in favour of getting somewhere.
    """
    gamma = arguments.fraction(gamma, "gamma")
    threshold = arguments.positive(threshold, "threshold")
    part = finite_part(as_model(source), gamma)  # Raises at once if the sweeps would grow for ever.
    model = part.model
    start = np.zeros(model.n_states)
    if gamma == 1 and model.reward.min() < 0 < model.reward.max() and _has_free_loop(model):
        # From zero, an agent could wait in the loop and grab a reward just before the sweeps run out,
        # never paying what follows. From a real policy's values, the sweeps rise to V*.
        start = next(improvements(model, gamma, None, sweeps=0))[1].values

    def step(values: Floats) -> tuple[Floats, Ints]:
        q = action_values(model, values, gamma)
        updated = q.max(axis=1)
        must_progress = gamma == 1 and largest(updated - values) < threshold
        actions = greedy_with_progress(model, q) if must_progress else q.argmax(axis=1)
        return updated, frozen(actions + model.spaces.first_action)

    return _with_infinite_states(_until_settled(model, step, start, threshold), part)


def policy_iteration(source: Any, *, gamma: float) -> Iterator[Sweep]:
    """Yield each policy of policy iteration with its exact values. A tie keeps the action it has."""
    gamma = arguments.fraction(gamma, "gamma")
    part = finite_part(as_model(source), gamma)
    model = part.model

    def rounds() -> Iterator[Sweep]:
        previous = np.zeros(model.n_states)
        for number, (actions, earned) in enumerate(improvements(model, gamma, None, sweeps=0), 1):
            change = largest(earned.values - previous)
            previous = earned.values
            policy = frozen(actions + model.spaces.first_action)
            yield Sweep(number, frozen(previous.copy()), change, model.spaces, policy)
        # The last policy is called optimal, so it must not be one whose values rounding has swamped.
        certificate.accept(earned.error_bound, None, earned.scale.largest)

    return _with_infinite_states(rounds(), part)


def thinned(sweeps: Iterable[Sweep], count: int) -> list[Sweep]:
    """Return at most `count` sweeps, in bounded memory: the last, the first few, and others ever further apart."""
    kept: list[Sweep] = []
    for sweep in sweeps:
        kept.append(sweep)
        if len(kept) > count:  # Drop the one whose neighbours are closest on a logarithmic scale.
            gaps = {k: kept[k + 1].number / kept[k - 1].number for k in range(1, count)}
            del kept[min(gaps, key=gaps.__getitem__, default=0)]
    return kept


def _has_free_loop(model: Model) -> bool:
    from evaluators.exact.undiscounted import ActionGraph

    best_actions = control.finite_optimum(model, 1.0, None).best_actions
    return bool(ActionGraph(model).end_components(best_actions)[0].any())


def _with_infinite_states(sweeps: Iterator[Sweep], part: FinitePart) -> Iterator[Sweep]:
    def whole(sweep: Sweep) -> Sweep:
        assert sweep.policy is not None
        first = sweep.spaces.first_action
        policy = part.all_actions(sweep.policy - first) + first
        return dataclasses.replace(sweep, values=frozen(part.all_values(sweep.values)), policy=frozen(policy))

    return map(whole, sweeps) if part.aside.any() else sweeps


def _until_settled(
    model: Model, step: Callable[[Floats], tuple[Floats, Ints | None]], values: Floats, threshold: float
) -> Iterator[Sweep]:
    for number in range(1, MAX_SWEEPS + 1):
        updated, actions = step(values)
        change, values = largest(updated - values), updated
        yield Sweep(number, frozen(values.copy()), change, model.spaces, actions)
        if change < threshold:
            return
    raise ValueError(
        f"the values still change by {change:.3g} after {MAX_SWEEPS:,} sweeps; "
        "raise the threshold, or use dynamic_programming or optimal"
    )
