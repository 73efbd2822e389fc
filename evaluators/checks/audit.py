"""Do an env's `step` and `reset` do what its `P` and its start probabilities say?"""

import dataclasses
from collections.abc import Callable, Iterator

import numpy as np

from evaluators.checks.verdict import Judgement, Verdict
from evaluators.inputs import env_declarations, trust
from evaluators.inputs.env_declarations import action_naming, declared_spaces, declared_starts
from evaluators.inputs.old_gym import adapted
from evaluators.inputs.policies import Policy
from evaluators.models.blocks import Blocks
from evaluators.models.masked_spaces import MaskedSpaces
from evaluators.models.model import Model, Outcomes
from evaluators.models.model_env import ModelEnv
from evaluators.models.spaces import AnyEnv
from evaluators.numerics import arguments
from evaluators.numerics.arrays import Floats, Ints
from evaluators.numerics.compiling import kernel
from evaluators.sampling.chunk import Chunk, sealed
from evaluators.sampling.source_kinds import env_source
from evaluators.statistics.frequencies import least_likely
from evaluators.statistics.tolerances import FLOAT32_ERROR

# Negative, unlike an outcome's index, and the nearer the miss the larger.
_WRONG_REWARD, _WRONG_FLAG, _IMPOSSIBLE = -1, -2, -3
_KINDS = {_WRONG_REWARD: "wrong reward", _WRONG_FLAG: "wrong flag", _IMPOSSIBLE: "impossible transition"}
_WRONG_START = "wrong start"
_MIN_COVERAGE = 0.5  # With most of P untried, finding no fault is not a pass.
_CHANCE_DECIMALS = 12  # Probabilities that agree this far differ only by rounding.
_CERTAIN = 1 - 1e-12  # A sure outcome, up to rounding, has no frequency to test.
_AUDITED_RESETS = 5000  # Enough to show a start probability that is off by 0.03.
_LISTED_OUTCOMES = 4  # Keeps an example short.


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Audit(Judgement):
    """The outcome of `audit`. It is true only if it passed.

    Attributes:
        findings: For each kind of fault found, a description with an example.
        tried, reachable: How many state-action pairs were tried, and how many an agent can reach.
    """

    verdict: Verdict
    findings: dict[str, str]
    tried: int
    reachable: int
    steps: int
    false_alarm_rate: float

    @property
    def coverage(self) -> float:
        """The share of the reachable state-action pairs that were tried."""
        return self.tried / self.reachable

    def _blocks(self) -> Blocks:
        only_starts = list(self.findings) == [_WRONG_START]
        headline = {
            "passed": "step() follows P",
            "failed": "reset() does not follow the listed starts" if only_starts else "step() does not follow P",
            "inconclusive": "No fault showed, but too little of P was reached; use more steps",
        }[self.verdict]
        scope = (
            f"{self.steps:,} steps tried {self.tried:,} of {self.reachable:,} reachable state-action pairs "
            f"({self.coverage:.0%}; false alarms: at most {100 * self.false_alarm_rate:g}%)."
        )
        found = [f"- {kind}: {text}" for kind, text in self.findings.items()]
        return [f"{self.verdict.upper()}. {headline}.", *found, scope]


def audit(
    env: AnyEnv,
    policy: Policy = None,
    *,
    steps: int = 200_000,
    seed: int | None = None,
    false_alarm_rate: float = 0.01,
    progress: Callable[[float], None] = lambda _: None,
) -> Audit:
    """Step and reset an env, wrappers included, and compare with the `P` and the starts that the env inside lists.

    An env with no `P` is compared with its discovered model.
    """
    rate = arguments.open_fraction(false_alarm_rate, "false_alarm_rate")
    model, has_starts = _claimed(env := adapted(env))
    random_starts = has_starts and np.count_nonzero(model.starts) > 1
    rate_of_each = rate / 2 if random_starts else rate
    source = env_source(env, policy)
    budget = source.budget(steps)
    steps = budget.amount
    done = 0
    hits = np.zeros(len(model.reward))
    tries = np.zeros(model.n_states * model.n_actions)
    faults = dict.fromkeys(_KINDS, 0)
    examples: dict[int, str] = {}
    for chunk in source.chunks(budget, seed):
        matches = _match(model.arrays, model.n_actions, chunk)
        np.add.at(hits, matches[matches >= 0], 1.0)
        np.add.at(tries, chunk.states.astype(np.int64) * model.n_actions + chunk.actions, 1.0)
        for code in np.unique(matches[matches < 0]).tolist():
            faults[code] += int((matches == code).sum())
            examples.setdefault(code, _example(model, chunk, int(np.argmax(matches == code))))
        done += chunk.steps
        progress(done / steps)
    findings = {_KINDS[code]: f"{faults[code]:,} times, such as {text}" for code, text in examples.items()}
    if not findings:  # Steps that match nothing would distort the frequencies of the rest.
        findings = dict(_wrong_frequency(model, hits, tries, rate_of_each))
    if has_starts:
        seen = source.first_states(min(steps, _AUDITED_RESETS), seed)
        findings |= _wrong_starts(model, seen, rate_of_each)
    else:
        visits = tries.reshape(model.n_states, model.n_actions).sum(axis=1)
        model = dataclasses.replace(model, starts=visits / visits.sum())
    reachable = np.repeat(model.live, model.n_actions)
    tried = int((tries[reachable] > 0).sum())
    verdict = Verdict.PASSED if tried >= _MIN_COVERAGE * reachable.sum() else Verdict.INCONCLUSIVE
    return Audit(Verdict.FAILED if findings else verdict, findings, tried, int(reachable.sum()), steps, rate)


def _claimed(env: AnyEnv) -> tuple[Model, bool]:
    """Return the model that an env claims to follow, and whether it says where episodes start."""
    action_naming(env)  # Raises for what is no env.
    if not hasattr(env.unwrapped, "P") or (isinstance(env.unwrapped, ModelEnv) and trust.is_trusted(env)):
        return Model.from_env(env), True
    spaces = MaskedSpaces.of(declared_spaces(env))
    if spaces != declared_spaces(env.unwrapped):
        raise ValueError("P is stale: a wrapper has changed the env's spaces, so P cannot describe it")
    outcomes = env_declarations.read_env(env, spaces)
    starts = declared_starts(env)
    anywhere = np.full(spaces.n_states, 1 / spaces.n_states)
    return Model(spaces, *outcomes, anywhere if starts is None else starts), starts is not None


def _wrong_starts(model: Model, seen: Ints, rate: float) -> dict[str, str]:
    """Test the count of each start."""
    resets = len(seen)
    counts = np.bincount(seen, minlength=model.n_states)
    if (worst := least_likely(counts, resets, model.starts, rate)) is None:
        return {}
    return {
        _WRONG_START: f"{counts[worst]:,} of {resets:,} resets gave state {model.spaces.state_name(worst)}, "
        f"whose listed probability is {model.starts[worst]:.3g}"
    }


def _example(model: Model, chunk: Chunk, t: int) -> str:
    state, action, reward, reached, terminated, _ = (column[t].item() for column in chunk)
    listed = [_describe(model, *outcome[1:]) for outcome in model.outcomes(state, action)]
    options = " or ".join(list(dict.fromkeys(listed))[:_LISTED_OUTCOMES])
    return f"{_pair(model, state, action)} gave {_describe(model, reached, reward, terminated)}; P lists {options}"


def _pair(model: Model, state: int, action: int) -> str:
    return f"{model.spaces.action_name(action)} in state {model.spaces.state_name(state)}"


def _describe(model: Model, reached: int, reward: float, terminated: bool) -> str:
    return f"(state {model.spaces.states.name(reached)}, reward {reward:.7g}{', terminated' * terminated})"


def _wrong_frequency(model: Model, hits: Floats, tries: Floats, rate: float) -> Iterator[tuple[str, str]]:
    """Test each outcome's count, and the pooled counts of outcomes that are listed alike.

    Pooling finds a slip that is slightly off everywhere, where no single action is tried often enough.
    """
    pairs = model.outcome_pairs()
    states, actions = (part.astype(np.int32) for part in np.divmod(pairs, model.n_actions))
    listed = sealed([states, actions, model.reward, model.next_state, model.terminated, model.terminated])
    # An outcome that is listed twice is always matched to its first listing.
    chance = np.bincount(_match(model.arrays, model.n_actions, listed), model.probability, len(hits))
    tested = np.flatnonzero((chance > 0) & (chance < _CERTAIN) & (tries[pairs] > 0))
    if not len(tested):
        return
    alike = np.column_stack([chance[tested].round(_CHANCE_DECIMALS), tested - model.offsets[pairs[tested]]])
    _, first, pool = np.unique(alike, axis=0, return_index=True, return_inverse=True)

    def with_pools(counts: Floats) -> Ints:
        pooled = np.bincount(pool.ravel(), counts)
        return np.concatenate([counts, pooled]).astype(np.int64)

    seen = with_pools(hits[tested])
    trials = with_pools(tries[pairs[tested]])
    outcomes = np.concatenate([tested, tested[first]])
    # Half the rate is held back, because outcomes affect how often a pair is tried.
    if (worst := least_likely(seen, trials, chance[outcomes], rate / 2)) is not None:
        k = outcomes[worst]
        outcome = _describe(model, int(model.next_state[k]), model.reward[k], bool(model.terminated[k]))
        others = ", with the outcomes that P lists like it," if worst >= len(tested) else ""
        yield (
            "wrong frequency",
            f"{outcome} after {_pair(model, int(states[k]), int(actions[k]))}{others} came up in "
            f"{seen[worst] / trials[worst]:.3f} of {trials[worst]:,.0f} tries; P says {chance[k]:.3f}",
        )


@kernel
def _match(outcomes: Outcomes, n_actions: int, chunk: Chunk) -> Ints:
    """Return the outcome that each transition is or, if there is none, the code of its nearest miss."""
    offsets, _, next_state, reward, terminated = outcomes
    matches = np.full(len(chunk.states), _IMPOSSIBLE)
    for t in range(len(matches)):
        pair = chunk.states[t] * n_actions + chunk.actions[t]
        for k in range(offsets[pair], offsets[pair + 1]):
            if next_state[k] != chunk.next_states[t]:
                continue
            if terminated[k] != chunk.terminated[t]:
                matches[t] = max(matches[t], _WRONG_FLAG)
            elif abs(reward[k] - chunk.rewards[t]) > FLOAT32_ERROR * abs(reward[k]):
                matches[t] = _WRONG_REWARD
            else:
                matches[t] = k
                break
    return matches
