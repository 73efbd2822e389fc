"""Sample a `Model` in compiled code."""

from collections.abc import Iterator

import numpy as np

from evaluators.models.model import Model
from evaluators.models.readers import Outcomes
from evaluators.numerics.arrays import Floats, Ints
from evaluators.numerics.compiling import inline, kernel, prefetch
from evaluators.sampling.budget import Budget
from evaluators.sampling.chunk import CHUNK_STEPS, Chunk, empty_chunk, sealed, thresholds

_FIRST_STEPS = 256  # Under a budget of episodes, chunks begin this small, and double.
_LANES = 32  # Episodes that run side by side, where they can.
_BETWEEN_EPISODES = -1  # In place of a lane's state.
_NO_LIMIT = -1  # In place of a time limit: no episode reaches this age.
# Freeing one block this large makes glibc keep freed memory. Otherwise it maps every chunk's pages afresh,
# which can take longer than filling them.
_LARGE_BLOCK_BYTES = 2**24


def simulate(model: Model, policy: Floats, budget: Budget, seed: np.random.SeedSequence) -> Iterator[Chunk]:
    """Yield `budget.steps` transitions. A longer run with the same seed begins with the shorter one.

    The policy has a row for each state, or one for all.
    """
    np.empty(_LARGE_BLOCK_BYTES, np.uint8)  # Freed at once, for the effect on glibc.
    keys = seed.generate_state(3, np.uint64)  # For the actions, the outcomes and the starts.
    starts = np.flatnonzero(model.starts)
    one_row = np.array([0, len(starts)], np.int32)
    start_table = (starts, _cumulative(one_row, model.starts[starts]))
    is_random = len(model.reward) > model.n_states * model.n_actions
    cumulative = _cumulative(model.offsets.copy(), model.probability.copy()) if is_random else None
    choices = thresholds(policy)
    limit = model.time_limit or _NO_LIMIT
    by_state = choices if len(choices) > 1 else None
    # Each step waits for the one before it. But if all episodes have one length, their places in the chunk
    # are known, so several can run side by side and the processor overlaps their waits.
    side_by_side = 0 < limit * _LANES <= CHUNK_STEPS and not model.terminated.any()
    lanes = _LANES if side_by_side else 1
    unit = limit * _LANES if side_by_side else 1  # A chunk is filled in whole blocks of this many steps.
    position = np.full((2, lanes), _BETWEEN_EPISODES)
    full_size = CHUNK_STEPS // unit * unit
    left = budget.steps
    size = full_size if budget.unit == "steps" else _FIRST_STEPS
    while left:
        blocks = (min(size, left) + unit - 1) // unit
        chunk = empty_chunk(blocks * unit)
        if by_state is None:
            _choose_all(choices[0], keys, chunk.actions)
        _fill(chunk, model.arrays, model.n_actions, cumulative, by_state, start_table, limit, position, keys)
        keys += np.uint64(chunk.steps)
        yield sealed(chunk).part(0, min(chunk.steps, left))
        left -= min(chunk.steps, left)
        size = min(2 * size, full_size)


@inline
def _uniform(key: int, t: int | np.uint32) -> float:
    """Return draw `key + t` of SplitMix64, in [0, 1). NumPy's generators would take half of the time here."""
    bits = (np.uint64(key) + np.uint64(t)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    bits = bits ^ bits >> np.uint64(31)
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53  # The top 53 bits, which a float64 holds exactly.


@kernel
def _cumulative(offsets: Ints, probability: Floats) -> Floats:
    """Sum each row's probabilities in place."""
    for row in range(len(offsets) - 1):
        for k in range(offsets[row] + 1, offsets[row + 1]):
            probability[k] += probability[k - 1]
    return probability


@kernel
def _choose_all(choices: Floats, keys: Ints, actions: Ints) -> None:
    """Choose actions for a policy that is the same in every state, in loops that vectorise."""
    key = keys[0]
    draws = np.empty(len(actions))
    for t in range(len(draws)):
        draws[t] = _uniform(key, t)
        actions[t] = 0
    for threshold in choices:
        for t in range(len(draws)):
            actions[t] += draws[t] >= threshold


@inline
def _pick(cumulative: Floats, first: int, stop: int, draw: float) -> int:
    """Return the entry of a row that a uniform draw falls in, by a bisection that has no branch to guess."""
    length = stop - first
    while length > 1:
        half = length >> 1
        first += half * int(draw >= cumulative[np.uint32(first + half - 1)])
        length -= half
    return first


@kernel
def _start(states: Ints, cumulative: Floats, draw: float) -> int:
    entry = int(draw * len(states))  # The answer when the starts are uniform, as they usually are.
    if draw >= cumulative[entry] or (entry > 0 and draw < cumulative[entry - 1]):
        entry = _pick(cumulative, 0, len(states), draw)
    return int(states[entry])


@kernel
def _fill(
    chunk: Chunk,
    outcomes: Outcomes,
    n_actions: int,
    cumulative: Floats | None,
    choices: Floats | None,
    starts: tuple[Ints, Floats],
    limit: int,
    position: Ints,
    keys: Ints,
) -> None:
    """Fill a chunk, going on from `position`: each lane's state and episode age."""
    offsets, _, next_state, reward, terminated = outcomes
    states, actions, rewards, next_states, terminations, truncations = chunk
    action_key = keys[0]
    outcome_key = keys[1]
    start_key = keys[2]
    lanes = position.shape[1]
    length = limit if lanes > 1 else len(states)
    current = position[0]
    ages = position[1]
    for block in range(0, len(states), lanes * length):
        for step in range(length):
            for lane in range(lanes):
                t = np.uint32(block + lane * length + step)
                state = current[lane]
                if state < 0:
                    state = _start(starts[0], starts[1], _uniform(start_key, t))
                    ages[lane] = 0
                if choices is not None:
                    action = 0
                    draw = _uniform(action_key, t)
                    for k in range(n_actions - 1):
                        action += draw >= choices[np.uint32(state), k]
                    actions[t] = action
                outcome = np.uint32(state * n_actions + actions[t])
                if cumulative is not None:
                    first, stop = int(offsets[outcome]), int(offsets[outcome + 1])
                    outcome = np.uint32(_pick(cumulative, first, stop, _uniform(outcome_key, t)))
                reached = next_state[outcome]
                ended = lanes == 1 and terminated[outcome]
                age = ages[lane] + 1
                # Start loading what this lane's next step reads, if each action has one outcome.
                prefetch(next_state, reached * n_actions)
                prefetch(reward, reached * n_actions)
                states[t] = state
                rewards[t] = reward[outcome]
                next_states[t] = reached
                terminations[t] = ended
                truncations[t] = age == limit
                current[lane] = _BETWEEN_EPISODES if ended or age == limit else reached
                ages[lane] = age
