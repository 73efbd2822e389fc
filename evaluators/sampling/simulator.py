"""Sample a `Model` in compiled code."""

from collections.abc import Iterator

import numpy as np

from evaluators.arrays import Floats, Ints
from evaluators.compiled import inline, kernel
from evaluators.models.model import Model
from evaluators.models.readers import Outcomes
from evaluators.models.policy import distinct_rows
from evaluators.sampling.chunk import CHUNK_STEPS, Chunk, empty_chunk, sealed, thresholds


def simulate(model: Model, policy: Floats, steps: int, seed: np.random.SeedSequence) -> Iterator[Chunk]:
    """Yield exactly `steps` transitions. A longer run with the same seed begins with the shorter one."""
    action_rng, outcome_rng, start_rng = map(np.random.default_rng, seed.spawn(3))
    starts = np.flatnonzero(model.starts)
    start_table = (starts, _cumulative(np.array([0, len(starts)], np.int32), model.starts[starts]))
    is_random = len(model.reward) > model.n_states * model.n_actions
    cumulative = _cumulative(model.offsets.copy(), model.probability.copy()) if is_random else np.empty(0)
    choices, position = thresholds(distinct_rows(policy)), np.array([-1, 0])
    for done in range(0, steps, CHUNK_STEPS):
        chunk = empty_chunk(min(CHUNK_STEPS, steps - done))
        draws = (action_rng.random(chunk.steps), outcome_rng.random(chunk.steps * is_random))
        limit = model.time_limit or -1
        _fill(chunk, model.arrays, cumulative, choices, start_table, limit, position, draws, start_rng)
        yield sealed(chunk)


@kernel
def _cumulative(offsets: Ints, probability: Floats) -> Floats:
    """Sum each row's probabilities in place."""
    for row in range(len(offsets) - 1):
        for k in range(offsets[row] + 1, offsets[row + 1]):
            probability[k] += probability[k - 1]
    return probability


@inline
def _pick(cumulative: Floats, first: int, stop: int, draw: float) -> int:
    """Return the entry of a row that a uniform draw falls in, by a bisection that has no branch to guess."""
    length = stop - first
    while length > 1:
        half = length >> 1
        first += half * int(draw >= cumulative[np.uint32(first + half - 1)])
        length -= half
    return first


@inline
def _start(states: Ints, cumulative: Floats, draw: float) -> int:
    entry = int(draw * len(states))  # The answer when the starts are uniform, as they usually are.
    if draw >= cumulative[entry] or (entry > 0 and draw < cumulative[entry - 1]):
        entry = _pick(cumulative, 0, len(states), draw)
    return int(states[entry])


@kernel
def _fill(
    chunk: Chunk,
    outcomes: Outcomes,
    cumulative: Floats,
    choices: Floats,
    starts: tuple[Ints, Floats],
    limit: int,
    position: Ints,
    draws: tuple[Floats, Floats],
    rng: np.random.Generator,
) -> None:
    """Fill a chunk, going on from `position`: the state (-1 between episodes) and the episode's age."""
    offsets, _, next_state, reward, terminated = outcomes
    states, actions, rewards, next_states, terminations, truncations = chunk
    (action_draws, outcome_draws), n_actions = draws, choices.shape[1] + 1
    state, age = position[0], position[1]
    for t in range(len(states)):
        if state < 0:
            state, age = _start(starts[0], starts[1], rng.random()), 0
        action = 0
        if len(choices) == 1:  # The same in every state, so the choice need not wait for the state.
            for k in range(n_actions - 1):
                action += action_draws[t] >= choices[0, k]
        else:
            for k in range(n_actions - 1):
                action += action_draws[t] >= choices[np.uint32(state), k]
        outcome = np.uint32(state * n_actions + action)
        if len(outcome_draws):
            first, stop = int(offsets[outcome]), int(offsets[outcome + 1])
            outcome = np.uint32(_pick(cumulative, first, stop, outcome_draws[t]))
        age += 1
        states[t], actions[t], rewards[t] = state, action, reward[outcome]
        next_states[t] = state = next_state[outcome]
        terminations[t], truncations[t] = terminated[outcome], age == limit
        if terminated[outcome] or age == limit:
            state = -1
    position[0], position[1] = state, age
