"""Test a discovered model against fresh, real steps, taken one after another with real generators."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from numpy.random import default_rng

from evaluators.discovery.branches import Refusal
from evaluators.discovery.keyed_model import KeyedModel, describe, describe_outcome, listed
from evaluators.discovery.running_env import RunningEnv
from evaluators.models.naming import text_of
from evaluators.statistics.frequencies import least_likely

FEWEST_REAL_STEPS = 1000
MOST_REAL_STEPS = 10_000  # In between, one for each state.
_REAL_RESETS = 50  # Even if no episode ends, the starts are tested this often.
_POLICY_SEED = 100  # Any but those of the generators that the env draws from.
_FALSE_ALARMS = 1e-9  # The chance of refusing a right model for its frequencies.
_CAUSES = (
    "So something that matters is not in the state, or is out of reach: in a file, the clock, or another library's "
    "own variables or generators"
)

type _Frequencies = tuple[Counter[Any], Mapping[Any, float], str]  # What came up, its chances, and where.


def check_real_steps(
    running: RunningEnv, table: KeyedModel, as_start: Callable[[Hashable], Hashable] = lambda key: key
) -> int | None:
    """Raise unless real episodes follow the table. Return the age at which the env itself truncates them, if one."""
    rng = default_rng(_POLICY_SEED)
    starts: Counter[Hashable] = Counter()
    seen: dict[tuple[Hashable, int], Counter[Any]] = defaultdict(Counter)
    cut_ages = set[int]()

    def start() -> Hashable:
        key = as_start(running.with_real_draws(running.reset).key)
        if key not in table.starts:
            raise Refusal(f"a real reset() gave the state {text_of(key)}, which the search did not find. {_CAUSES}")
        starts[key] += 1
        return key

    running.memory.restore(running.memory.root, withholds=False)
    for _ in range(_REAL_RESETS if running.seed is None else 1):
        key = start()
    age = oldest = 0
    for draw in rng.random(min(max(len(table.rows), FEWEST_REAL_STEPS), MOST_REAL_STEPS)).tolist():
        if not (actions := [action for action, row in enumerate(table.rows.get(key, ())) if row]):
            key, age = start(), 0
            continue
        action = actions[int(draw * len(actions))]
        row = table.rows[key][action]
        real = running.with_real_draws(running.step, action)
        if (outcome := listed(row, real[:3])) not in row:
            raise Refusal(
                f"in state {text_of(key)}, a real step with action {running.actions.text(action)} gave "
                f"{describe_outcome(outcome)}, where the search found {describe(row)}. {_CAUSES}"
            )
        if len(row) > 1:
            seen[key, action][outcome] += 1
        key = real.key
        age += 1
        oldest = max(oldest, age)
        if real.terminated or real.truncated or age == running.time_limit:
            cut_ages |= {age} if real.truncated else set()
            key, age = start(), 0

    samples: list[_Frequencies] = [(starts, table.starts, "the starts")]
    samples += [(counts, table.rows[key][action], f"state {text_of(key)}") for (key, action), counts in seen.items()]
    _refuse_unlikely(samples)
    return oldest if cut_ages == {oldest} else None


def _refuse_unlikely(samples: list[_Frequencies]) -> None:
    """Test each sample's counts against the chances that the search gave them, all at once."""
    tests = []
    for counts, chances, where in samples:
        draws = counts.total()
        tests += [(counts[outcome], draws, chance, where) for outcome, chance in chances.items()]
    seen, trials, expected, _ = zip(*tests, strict=True)
    if (worst := least_likely(seen, trials, expected, _FALSE_ALARMS)) is not None:
        count, draws, chance, where = tests[worst]
        raise Refusal(
            f"in {where}, an outcome that the search gave a chance of {chance:.3g} came up in {count:,} of "
            f"{draws:,} real tries. {_CAUSES}"
        )
