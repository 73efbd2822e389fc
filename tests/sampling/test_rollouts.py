from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from scipy import stats

import evaluators as ev
from evaluators.models.model_env import ModelEnv

from helpers import Shifted, model_of, one_action, transitions


def sources(name, **settings):
    yield gym.make(name, **settings)
    yield model_of(name, **settings)
    yield ModelEnv(model_of(name, **settings))
    for mode in AutoresetMode:
        yield gym.make_vec(name, 5, autoreset_mode=mode, **settings)
        yield gym.make_vec(name, 3, "sync", vector_kwargs={"autoreset_mode": mode}, **settings)


@pytest.mark.parametrize("name", ["SuttonGrid-v0", "RussellNorvigGrid-v0"])
@pytest.mark.parametrize("by_state", [True, False])
def test_every_source_follows_the_policy_and_P(name, by_state):
    settings = {"max_episode_steps": 9, "slip": 0.1}
    table = gym.make(name, **settings).unwrapped.P
    policy = (
        np.random.default_rng(0).dirichlet([5] * 4, len(table))
        if by_state
        else np.tile([0.5, 0, 0.2, 0.3], (len(table), 1))
    )
    for source in sources(name, **settings):
        chunks = list(ev.stream(source, policy, steps=10_001, seed=0))
        steps = [step for chunk in chunks for step in zip(*(column.tolist() for column in chunk), strict=True)]
        assert len(steps) == 10_001
        age = 0
        for (*_, reached, terminated, truncated), (state, *_) in zip(steps, steps[1:], strict=False):  # noqa: RUF007
            assert terminated or truncated or reached == state
            age = 0 if terminated or truncated else age + 1
            assert age < 9
        seen, visits, expected = Counter(step[:5] for step in steps), Counter(step[0] for step in steps), Counter()
        for state, action in np.ndindex(policy.shape):
            for p, reached, reward, ends in table[state][action]:
                expected[state, action, reward, reached, ends] += visits[state] * policy[state, action] * p
        assert all(expected[key] > 0 for key in seen)
        cells = [key for key, mean in expected.items() if mean >= 5]
        assert sum((seen[k] - expected[k]) ** 2 / expected[k] for k in cells) < stats.chi2.isf(1e-5, len(cells))


def test_the_simulator_draws_uneven_starts_and_wide_rows():
    weights = np.arange(11) / 55
    model = one_action(*[[(p, k, k, True) for k, p in enumerate(weights)]] * 11, starts=weights[::-1])
    data = ev.collect(model, steps=200_000, seed=0).transitions
    assert data.states.max() == 9 and data.next_states.min() == 1
    joint = np.bincount(data.states * 10 + data.next_states - 1)
    assert stats.chisquare(joint, 200_000 * np.outer(weights[:0:-1], weights[1:]).ravel()).pvalue > 1e-5


@pytest.mark.parametrize("limit", [200, -1])
def test_a_seed_fixes_the_rollouts_whatever_the_budget(limit):
    for source in (
        gym.make("SuttonGrid-v0", max_episode_steps=limit),
        model_of("SuttonGrid-v0", max_episode_steps=limit),
    ):
        long, short, other = (
            transitions(ev.collect(source, steps=n, seed=s)) for n, s in [(70_000, 1), (66_000, 1), (99, 2)]
        )
        assert long[:66_000] == short and short[:99] != other


def test_the_budget_is_the_number_of_real_steps():
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("SuttonGrid-v0"))
    assert ev.td0(env, gamma=0.9, steps=1e3 + 7).visits.sum() == 1007
    assert sum(env.length_queue) + env.episode_lengths == 1007


@pytest.mark.parametrize("policy", [None, [-1, 0]])
@pytest.mark.parametrize(
    ("result", "message"),
    [((7, 0), "states"), ((-1, 0), "states"), ((5.5, 0), "states"), ((None, 0), "states"), ((5, np.nan), "rewards")],
)
def test_a_misbehaving_env_never_reaches_compiled_code(policy, result, message):
    env = Shifted()
    env.step = lambda action: (*result, False, False, {})
    with pytest.raises(ValueError, match=message):
        ev.td0(env, policy, gamma=0.9, steps=10)


def test_logged_data_is_checked_and_breaks_are_cuts():
    data = ev.Rollouts.from_arrays([0, 1, 0], None, [1, 1, 1], [1, 2, 1], [0, 0, 0], n_states=3)
    assert data.transitions.truncated.tolist() == [False, True, False]
    for columns, message in [
        (([0, 3], None, [1, 1], [1, 2], [0, 0]), "states"),
        (([0, 1], [0, -1], [1, 1], [1, 2], [0, 0]), "actions"),
        (([0, 1], None, [1], [1, 2], [0, 0]), "shapes"),
        (([], None, [], [], []), "at least one"),
    ]:
        with pytest.raises(ValueError, match=message):
            ev.Rollouts.from_arrays(*columns, n_states=3)


def test_replay_refuses_another_policy_or_a_larger_budget(model):
    data = ev.collect(model, steps=10, seed=0)
    with pytest.raises(ValueError, match="different policy"):
        ev.batch_td(data, [0] * 25, gamma=0.9)
    with pytest.raises(ValueError, match="different policy"):
        ev.q_learning(data, [0] * 25, gamma=0.9)
    with pytest.raises(ValueError, match="whichever policy was logged"):
        ev.td0(ev.Rollouts.from_arrays(*data.transitions, n_states=25, n_actions=4), [0] * 25, gamma=0.9)
    with pytest.raises(ValueError, match="only 10"):
        ev.td0(data, gamma=0.9, steps=11)


@pytest.mark.parametrize("steps", [0, -1, 1.5, None, np.inf])
def test_bad_budget(model, steps):
    with pytest.raises(ValueError, match="steps"):
        ev.monte_carlo(model, gamma=0.9, steps=steps)
