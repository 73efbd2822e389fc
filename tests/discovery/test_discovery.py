"""Models found by running an env, against tables, closed forms and published values."""
# ruff: noqa: NPY002

import collections
import itertools
import math
import operator
import random
import types
from fractions import Fraction

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.wrappers import StickyAction, TransformObservation, TransformReward
from scipy import stats

import evaluators as ev

import zoo


def unchanged(env):
    """An adapter that has no P."""
    hidden = Draw(None)
    hidden.observation_space, hidden.action_space = env.observation_space, env.action_space
    hidden.step, hidden.reset = env.unwrapped.step, env.unwrapped.reset
    return hidden


class Draw(gym.Env):
    """One step, whose reward is a function of the env."""

    observation_space = Discrete(1)
    action_space = Discrete(1)

    def __init__(self, reward):
        self.reward = reward

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, self.reward(self), True, False, {}


class Walk(gym.Env, gym.utils.EzPickle):
    """A fair walk from 1 until 0 or 4, which pays 1. Its position is changed in place, and a copy forgets it."""

    action_space = Discrete(2)

    def __init__(self, space=None, observe=int):
        gym.utils.EzPickle.__init__(self, space, observe)
        self.observation_space = space or Discrete(5)
        self.observe = observe
        self.place = np.ones(1, int)
        self.history = []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place[0] = 1
        self.history.clear()
        return self.observe(self.place[0]), {}

    def step(self, action):
        self.place += self.np_random.choice([-1, 1])
        self.history[:] = [action]
        return self.observe(self.place[0]), float(self.place[0] == 4), self.place[0] in (0, 4), False, {}


def assert_same(found, listed):
    assert found.starts == pytest.approx(listed.starts, abs=1e-14)
    for state in np.flatnonzero(listed.live):
        for action in range(listed.n_actions):
            gaps = {}
            for sign, model in ((1, found), (-1, listed)):
                for chance, *outcome in model.outcomes(state, action):
                    gaps[tuple(outcome)] = gaps.get(tuple(outcome), 0) + sign * chance
            assert max(map(abs, gaps.values())) < 1e-12


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("FrozenLake-v1", {}),
        ("FrozenLake8x8-v1", {}),
        ("CliffWalking-v1", {}),
        ("CliffWalkingSlippery-v1", {}),
        ("Taxi-v4", {}),
        ("Taxi-v4", {"is_rainy": True}),
        ("SuttonGrid-v0", {}),
        ("RussellNorvigGrid-v0", {}),
    ],
)
def test_discovery_equals_p(name, settings):
    env = gym.make(name, **settings)
    assert_same(ev.Model.from_env(unchanged(env)), ev.Model.from_env(env))


class Table(gym.Env):
    def __init__(self, model):
        self.observation_space, self.action_space = Discrete(model.n_states), Discrete(model.n_actions)
        self.rows = [[model.outcomes(s, a) for a in range(model.n_actions)] for s in range(model.n_states)]
        self.chances = model.starts

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.choice(len(self.chances), p=self.chances))
        return self.state, {}

    def step(self, action):
        row = self.rows[self.state][action]
        _, self.state, reward, terminated = random.choices(row, [outcome[0] for outcome in row])[0]
        return self.state, reward, terminated, False, {}


@pytest.mark.parametrize("family", [name for name in zoo.FAMILIES if zoo.task(name, 0).model.n_states < 1000])
@pytest.mark.slow
def test_discovery_equals_the_zoos_tables(family):
    model = zoo.task(family, 0).model
    assert_same(ev.Model.from_env(Table(model)), model)


def until_even(env):
    while (number := random.randrange(3)) == 1:
        pass
    return number


@pytest.mark.parametrize(
    ("draw", "chances"),
    [
        (lambda env: env.np_random.random() < 0.3, {1: 0.3, 0: 0.7}),
        (lambda env: 0.2 < np.random.rand() <= 0.5, {1: 0.3, 0: 0.7}),
        (lambda env: random.uniform(-1, 3) > 0, {1: 0.75, 0: 0.25}),
        (lambda env: int(2.5 * random.random()), {0: 0.4, 1: 0.4, 2: 0.2}),
        (lambda env: np.argmax(np.cumsum([0.1, 0.6, 0.3]) > env.np_random.random()), {0: 0.1, 1: 0.6, 2: 0.3}),
        (lambda env: env.np_random.integers(2, size=2).sum(), {0: 0.25, 1: 0.5, 2: 0.25}),
        (lambda env: np.random.randint(1, 3), {1: 0.5, 2: 0.5}),
        (lambda env: random.randint(1, 2), {1: 0.5, 2: 0.5}),
        (lambda env: np.random.choice([5, 7], p=[0.9, 0.1]), {5: 0.9, 7: 0.1}),
        (lambda env: env.np_random.choice(3, 2, replace=False).sum(), {1: 1 / 3, 2: 1 / 3, 3: 1 / 3}),
        (lambda env: random.sample(range(2), 2)[1], {0: 0.5, 1: 0.5}),
        (lambda env: env.np_random.permutation(2)[0], {0: 0.5, 1: 0.5}),
        (lambda env: env.np_random.binomial(2, 0.1), {0: 0.81, 1: 0.18, 2: 0.01}),
        (lambda env: min(np.random.poisson(2), 1), {0: math.exp(-2), 1: 1 - math.exp(-2)}),
        (lambda env: np.random.default_rng().integers(2), {0: 0.5, 1: 0.5}),
        (lambda env: np.searchsorted([0.1, 0.7, 1], random.random()), {0: 0.1, 1: 0.6, 2: 0.3}),
        (lambda env: abs(random.uniform(-1, 3)) // 2, {0: 0.75, 1: 0.25}),
        (lambda env: round(random.uniform(0, 0.2), 1), {0: 0.25, 0.1: 0.5, 0.2: 0.25}),
        (lambda env: isinstance(random.random(), float), {1: 1}),
        (lambda env: isinstance(np.random.rand() * 2, np.floating), {0: 1}),
        (lambda env: isinstance(np.random.rand() * np.float64(2), np.floating), {1: 1}),
        (lambda env: isinstance(env.np_random.random(2)[0], np.float64), {1: 1}),
        (lambda env: np.isscalar(u := random.random()) and u < 0.3, {1: 0.3, 0: 0.7}),
        (lambda env: type(env) is not int and random.random() < random.choice([0.2, 0.4]), {1: 0.3, 0: 0.7}),
        (lambda env: (random.random() > 0.9) + (random.random() > 0.9), {0: 0.81, 1: 0.18, 2: 0.01}),
        (lambda env: (1 - random.random() < 0.1) + (random.random() >= 0.9), {0: 0.81, 1: 0.18, 2: 0.01}),
        (lambda env: ((u := random.random()) > np.float64(0.9)) or (u > 0.45) + (u > 0.45), {0: 0.45, 1: 0.1, 2: 0.45}),
        (lambda env: ((u := random.random()) > Fraction(1, 4)) + (u > Fraction(1, 2)), {0: 0.25, 1: 0.25, 2: 0.5}),
        (lambda env: type(u := random.random()) is float and u < 0.001, {1: 0.001, 0: 0.999}),
        (lambda env: Elsewhere.generator.random() < 1e-9, {1: 1e-9, 0: 1 - 1e-9}),
        (until_even, {0: 0.5, 2: 0.5}),
    ],
)
@pytest.mark.slow
def test_draws_have_their_exact_chances(draw, chances):
    outcomes = ev.Model.from_env(Draw(draw)).outcomes(0, 0)
    assert {reward: chance for chance, _, reward, _ in outcomes} == pytest.approx(chances, abs=1e-14)


def test_a_comparison_has_the_type_that_a_real_draw_gives():
    def types_of_comparisons(rng):
        draws = [rng.random(), -rng.random(), rng.random(1)[0]]
        bounds = [np.float64(0.5), 0.25, 1, np.float32(0.5), np.array([0.5])]
        compares = [operator.lt, operator.le, operator.gt, operator.ge]
        return [compare(draw, bound).__class__ for draw, bound, compare in itertools.product(draws, bounds, compares)]

    real = types_of_comparisons(np.random.default_rng(0))
    model = ev.Model.from_env(Draw(lambda env: types_of_comparisons(env.np_random) == real))
    assert {reward for _, _, reward, _ in model.outcomes(0, 0)} == {1}


def test_an_annotated_class_may_gain_a_variable():
    class Lazy(Draw):
        size: int = 4

        def step(self, action):
            if not hasattr(Lazy, "costs"):
                Lazy.costs = [-1.0 - k for k in range(self.size)]
            return 0, Lazy.costs[2], True, False, {}

    assert ev.optimal(Lazy(None), gamma=1).start_value == -3


class Elsewhere:
    generator = random.Random(1)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda env: env.np_random.normal() > 0, r"np_random.normal\(\)"),
        (lambda env: random.gauss(0, 1) > 5, r"random.gauss\(\)"),
        (lambda env: np.random.exponential() > 50, "exponential"),
        (lambda env: env.np_random.random(), "uses the number from random"),
        (lambda env: stats.norm.rvs() > 9, "normal|out of reach"),
        (lambda env: env.np_random.integers(10**9) % 2, "1,000,000,000 ways"),
        (lambda env: random.randrange(2**64) < 5, "18,446,744,073,709,551,616 ways"),
        (lambda env: random.SystemRandom().random() < 1e-9, "SystemRandom"),
        (lambda env: np.ones(2), "vector"),
    ],
)
def test_other_draws_are_refused_by_name(draw, message):
    with pytest.raises(ev.DiscoveryError, match=message):
        ev.Model.from_env(Draw(draw))


@pytest.mark.parametrize("draw", [lambda env: random.random() < np.random.randint(2), lambda env: random.gauss(0, 1)])
def test_the_env_and_the_generators_are_left_as_they_were(draw):
    def next_steps(search):
        random.seed(1)
        np.random.seed(1)
        env = TransformReward(Walk(), lambda reward: reward + draw(None))
        env.reset(seed=4)
        env.unwrapped.place[0] = 2
        try:
            search(env)
        except ev.DiscoveryError:
            assert random.gauss.__self__ is random._inst
        return type(env.unwrapped), list(env.unwrapped.history), [env.step(0) for _ in range(20)]

    assert next_steps(ev.Model.from_env) == next_steps(id)


@pytest.mark.parametrize(
    ("space", "observe"),
    [
        (Discrete(5), int),
        (Tuple([Discrete(3), Discrete(2, start=1)]), lambda x: (x // 2, x % 2 + 1)),
        (MultiDiscrete([3, 2]), lambda x: np.array(divmod(x, 2))),
        (MultiBinary(3), lambda x: np.array([x >> k & 1 for k in range(3)], np.int8)),
        (Dict(pair=Discrete(3), odd=Discrete(2)), lambda x: {"pair": x // 2, "odd": x % 2}),
        (Box(0, 1, (5,)), lambda x: np.eye(5, dtype=np.float32)[x]),
    ],
)
@pytest.mark.slow
def test_every_kind_of_space(space, observe):
    env = Walk(space, observe)
    exact = ev.dynamic_programming(env, lambda seen: int(space.contains(seen)), gamma=1)
    assert [exact.at(observe(x)) for x in (1, 2, 3)] == pytest.approx([0.25, 0.5, 0.75])
    assert exact.at(observe(3), 1) == pytest.approx(0.75) and exact.policy[exact.model.live, 1].all()
    assert ev.explain(exact.model, gamma=1, state=observe(2)).value == pytest.approx(0.5)
    assert ev.check(ev.td0(env, exact.policy, gamma=1, steps=20_000, seed=0), exact)


def test_a_state_that_never_occurs_has_no_value():
    exact = ev.dynamic_programming(Walk(Discrete(6)), gamma=1)
    assert str(exact).endswith(".") and exact.spaces.unreached.tolist() == [False] * 5 + [True]
    with pytest.raises(ValueError, match="never occurs"):
        exact.at(5)
    with pytest.raises(ValueError, match="never occurs"):
        ev.explain(exact.model, gamma=1, state=5)


def start_values(env, gamma, policy=None):
    model = ev.Model.from_env(env)
    return ev.dynamic_programming(model, policy, gamma=gamma).start_value, ev.optimal(model, gamma=gamma).start_value


def test_wrappers_are_part_of_the_model():
    costly = TransformReward(gym.make("FrozenLake-v1"), lambda reward: reward - 0.01)
    assert start_values(costly, 0.99) == pytest.approx((-0.0604641682, 0.2086579126), abs=1e-10)
    model = ev.Model.from_env(costly)
    assert model.time_limit == 100 and model.spaces.states.grid.shape == (4, 4)
    assert_same(ev.Model.from_env(gym.make_vec("FrozenLake-v1", 2)), ev.Model.from_env(gym.make("FrozenLake-v1")))


def test_a_state_function_reveals_what_the_observation_hides():
    sticky = StickyAction(gym.make("CliffWalking-v1"), 0.25)
    with pytest.raises(ev.DiscoveryError, match=r"StickyAction.last_action.*ev.tabular"):
        ev.Model.from_env(sticky)
    env = ev.tabular(sticky, state=lambda env, cell: (cell, env.last_action))
    assert start_values(env, 0.99) == pytest.approx((-1104.5364749, -13.0986084), abs=1e-7)
    assert env.model.live.sum() == 119 and ev.audit(env, steps=20_000, seed=0).findings == {}
    assert ev.optimal(env, gamma=0.99).at((36, None)) == pytest.approx(-13.0986084)
    table = ev.Model.from_table(env.P, starts=env.initial_state_distrib)
    assert ev.optimal(table, gamma=0.99).start_value == pytest.approx(-13.0986084)


def test_a_state_that_is_an_integer_is_not_taken_for_its_number():
    exact = ev.dynamic_programming(ev.tabular(Walk(), state=lambda env, x: 4 - x), gamma=1)
    assert exact.at(1) == pytest.approx(0.75)


class Counting(Walk):
    """Its reward is changed by a function of the env, which counts."""

    def __init__(self, changed, start=lambda env: 1):
        super().__init__()
        self.changed, self.start = changed, start
        self.age = self.episodes = self.streak = 0
        self.names = itertools.count()

    def reset(self, **arguments):
        super().reset(**arguments)
        self.age = self.streak = 0
        self.episodes += 1
        self.name = next(self.names)
        self.noise = self.np_random.random(100)
        self.place[0] = self.start(self)
        return self.place[0], {}

    def step(self, action):
        seen, reward, *rest = super().step(action)
        self.history.clear()
        self.age += 1
        self.streak = (self.streak + 1) * int(action)
        return seen, self.changed(self, reward), *rest


def test_counts_that_do_not_matter_are_let_be():
    env = Counting(lambda env, reward: reward + 0 * env.age * env.episodes)
    assert ev.optimal(env, gamma=1).start_value == pytest.approx(0.25)
    assert (env.episodes, next(env.names)) == (0, 0)
    ev.optimal(env, gamma=1)
    assert next(env.names) == 1


def test_a_space_that_the_class_shares_can_be_sampled():
    class Guess(Draw):
        guesses = Discrete(4)

    assert ev.optimal(Guess(lambda env: env.guesses.sample()), gamma=1).start_value == pytest.approx(1.5)
    assert type(Guess.guesses.np_random) is np.random.Generator


@pytest.mark.slow
def test_a_tabular_env_can_be_wrapped():
    doubled = TransformReward(ev.tabular(gym.make("Blackjack-v1")), lambda reward: 2 * reward)
    assert ev.optimal(doubled, gamma=1).start_value == pytest.approx(2 * -0.0431131054)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gym.make("Taxi-v4", fickle_passenger=True), "fickle_step"),
        (lambda: TransformObservation(Walk(), lambda x: x % 2, Discrete(2)), "Walk.place"),
        (lambda: Counting(lambda env, reward: reward * (env.age < 80)), "Counting.age"),
        (lambda: Counting(lambda env, reward: reward * (env.age < 50_000)), "Counting.age"),
        (lambda: Counting(lambda env, reward: reward + (env.streak == 40)), "Counting.streak"),
        (lambda: Counting(lambda env, reward: reward * (env.episodes < 3000)), "Counting.episodes"),
        (
            lambda: Counting(lambda env, reward: reward, lambda env: 1 + (env.episodes > 500)),
            r"reset\(\) gives.*Counting.episodes",
        ),
        (lambda: Counting(lambda env, reward: env.noise[env.age % 100] < 0.5), "for a later step"),
        (lambda: gym.make("CartPole-v1"), "uniform.*seed=0"),
    ],
)
@pytest.mark.slow
def test_what_has_no_model_is_refused(make, message):
    with pytest.raises(ev.DiscoveryError, match=message):
        ev.optimal(make(), gamma=0.9)


def test_the_search_has_a_limit():
    with pytest.raises(ev.DiscoveryError, match="limit of 500"):
        ev.tabular(gym.make("CartPole-v1"), seed=0, max_steps=500)


def test_real_steps_expose_state_that_is_out_of_reach(tmp_path):
    def laps(env):
        with (tmp_path / "laps").open("ab") as file:  # The disk keeps this count.
            return file.write(b"x") and file.tell() > 500

    with pytest.raises(ev.DiscoveryError, match="out of reach"):
        ev.Model.from_env(Draw(laps))


class Corridor(gym.Env):
    """Action 1 leads from 0 to 3, which pays 1, and action 0 leads back. A function of the env adds a bonus."""

    observation_space = Discrete(4)
    action_space = Discrete(2)
    shared = 0

    def __init__(self, bonus, memory=lambda: None):
        self.bonus, self.new_memory = bonus, memory

    def reset(self, *, seed=None, options=None):
        self.place = 0
        self.memory = self.new_memory()
        return 0, {}

    def step(self, action):
        self.place = max(self.place + 2 * int(action) - 1, 0)
        return self.place, (self.place == 3) + self.bonus(self, int(action)), self.place == 3, False, {}


CODE = [0, 0, 1, 0, 1, 0, 0, 1, 0, 0, 0, 1, 0, 1, 0, 0, 0, 0, 1, 0]
STREAK = 0


def recent():
    return collections.deque(maxlen=len(CODE))


def unlocks(actions, action):
    actions.append(action)
    return len(actions) == len(CODE) and list(actions) == CODE


def in_digits(env, action):
    env.memory = (2 * env.memory + action) % 2**20
    return env.memory == 0b00101001000101000010


def in_a_frozendict(env, action):
    env.memory = frozendict(streak=(env.memory.get("streak", 0) + 1) * (1 - action))
    return env.memory["streak"] >= 20


def in_one_place(env, action):
    env.memory = (env.memory + 1) % 60
    return env.memory == 37 and (env.place, action) == (1, 0)


def in_a_global(env, action):
    global STREAK
    STREAK = (STREAK + 1) * (1 - action)
    return STREAK >= 20


def in_the_class(env, action):
    type(env).shared = (env.shared + 1) * (1 - action)
    return env.shared >= 20


class Late(Corridor):
    """Its class variable is made by the first step."""


def made_late(env, action):
    Late.actions = (*getattr(Late, "actions", ()), action)[-20:]
    return list(Late.actions) == CODE


def in_a_closure():
    actions = recent()
    return lambda env, action: unlocks(actions, action)


def in_a_game(look):
    def bonus(env, action):
        game = env.memory
        game.steps += 1
        game.actions.append(action)
        return look(game)

    return Corridor(bonus, lambda: types.SimpleNamespace(steps=0, actions=recent(), prize=0))


def passed_on(game):
    prize = game.prize
    game.prize = math.prod(game.actions[k] for k in range(0, 20, 2)) if game.steps > 20 else 0
    return prize


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (Corridor(lambda env, action: unlocks(env.memory, action), recent), "Corridor.memory"),
        (Corridor(lambda env, action: unlocks(env.memory, action), list), "Corridor.memory"),
        (Corridor(in_digits, int), "Corridor.memory"),
        (Corridor(in_one_place, int), "Corridor.memory"),
        (Corridor(in_a_frozendict, frozendict), "Corridor.memory"),
        (Corridor(in_a_global), "the global STREAK"),
        (Corridor(in_the_class), "Corridor.shared"),
        (Late(made_late), "Late.actions"),
        (Corridor(in_a_closure()), "closure variable actions"),
        (in_a_game(lambda game: game.steps > 20 and list(game.actions) == CODE), "Corridor.memory"),
        (in_a_game(passed_on), "Corridor.memory"),
    ],
)
@pytest.mark.slow
def test_a_long_sequence_of_actions_is_refused_wherever_it_is_kept(env, message):
    with pytest.raises(ev.DiscoveryError, match=message):
        ev.Model.from_env(env)
    assert STREAK == Corridor.shared == 0


def cached(env, action):
    return env.memory.setdefault((env.place, action), 0.0) + env.memory.setdefault(env.place, 0.0)


@pytest.mark.parametrize(
    "env",
    [
        Corridor(lambda env, action: env.memory.append(action) or 0, list),
        Corridor(
            lambda env, action: env.memory.append(action) or sum(env.memory) > 5, lambda: collections.deque(maxlen=5)
        ),
        in_a_game(lambda game: 0),
        Corridor(cached, dict),
    ],
)
def test_logs_short_histories_and_caches_that_do_not_matter_are_let_be(env):
    assert_same(ev.Model.from_env(env), ev.Model.from_env(Corridor(lambda env, action: 0)))


def test_a_count_that_is_compared_for_a_reward_may_hide_something_though_it_never_pays():
    env = in_a_game(lambda game: game.steps < 0)
    with pytest.raises(ev.DiscoveryError, match=r"may hide.*Corridor\.memory\.steps"):
        ev.tabular(env, max_steps=300)
    claimed = ev.tabular(env, state=lambda env, observation: observation, max_steps=300)
    assert ev.optimal(claimed, gamma=0.5).start_value == pytest.approx(0.25)


def stick_on_20(seen):
    return int(seen[0] < 20)


def test_blackjack():
    model = ev.Model.from_env(gym.make("Blackjack-v1"))
    exact = ev.dynamic_programming(model, stick_on_20, gamma=1)
    assert exact.start_value == pytest.approx(-0.3501111461, abs=1e-10)
    assert exact.at((13, 2, 1)) == pytest.approx(-0.2772042, abs=1e-7)
    assert (exact.at((1, 10, 1)), exact.at((21, 10, 1))) == pytest.approx((12 / 13, 0.8885757), abs=1e-7)
    assert ev.dynamic_programming(model, gamma=1).start_value == pytest.approx(-0.3941745570, abs=1e-10)
    assert ev.optimal(model, gamma=1).start_value == pytest.approx(-0.0431131054, abs=1e-10)
    assert "player sum" in str(exact) and "shown" not in str(exact)


@pytest.mark.slow
def test_blackjacks_rare_starts_need_not_be_judged():
    model = ev.Model.from_env(gym.make("Blackjack-v1"))
    exact = ev.dynamic_programming(model, gamma=1)
    assert ev.check(ev.td0(model, gamma=1, steps=10**6, seed=0), exact)
    assert ev.check(ev.td0(model, gamma=1, steps=10**5, seed=0), exact).verdict == "inconclusive"


@pytest.mark.parametrize(("sab", "natural"), [(True, False), (False, True), (False, False)])
@pytest.mark.slow
def test_real_blackjack_follows_the_model_under_each_rule(sab, natural):
    env = gym.make("Blackjack-v1", sab=sab, natural=natural)
    assert ev.audit(env, stick_on_20, steps=10_000, seed=0).findings == {}
    natural_value = ev.optimal(env, gamma=1).at((1 if sab or natural else 21, 10, 1))
    assert natural_value == pytest.approx(12 / 13 if sab else 0.8885757 * (1.5 if natural else 1), abs=1e-6)


def minigrid_level(name):
    pytest.importorskip("minigrid")
    return TransformReward(gym.make(f"MiniGrid-{name}-v0"), lambda reward: float(reward > 0))


def pose(env, _):
    return tuple(env.unwrapped.agent_pos), env.unwrapped.agent_dir


@pytest.mark.slow
def test_minigrid_by_position_and_heading():
    level = minigrid_level("Empty-8x8")
    assert ev.tabular(level, state=pose).model.live.sum() == 140
    with pytest.raises(ev.DiscoveryError, match="step_count"):
        ev.tabular(level.env, state=pose)


@pytest.mark.slow
def test_minigrids_key_corridor_has_its_published_value():
    """From the BRIDGE data set of Laidlaw, Russell and Dragan (2023)."""

    def whole(env, seen):
        held = env.unwrapped.carrying
        return pose(env, seen), env.unwrapped.grid.encode(), held and held.encode()

    env = ev.tabular(minigrid_level("KeyCorridorS3R1"), state=whole, seed=0)
    exact = ev.dynamic_programming(env, lambda _: [1 / 6] * 6 + [0], gamma=1, horizon=100)
    assert env.model.live.sum() == 156 and exact.start_value == pytest.approx(0.003235713, abs=1e-9)


@pytest.mark.filterwarnings("ignore")
def test_gym_classics():
    pytest.importorskip("gym_classics").register("gymnasium")
    assert ev.optimal(gym.make("ClassicGridworld-v0"), gamma=0.9).start_value == pytest.approx(0.490684, abs=1e-6)
    assert ev.dynamic_programming(gym.make("5Walk-v0"), gamma=1).start_value == pytest.approx(0.5)


@pytest.mark.filterwarnings("ignore")
def test_mo_gymnasium_under_a_linear_reward():
    mo = pytest.importorskip("mo_gymnasium")
    sea = mo.wrappers.LinearReward(mo.make("deep-sea-treasure-concave-v0"), weight=np.array([1.0, 1.0]))
    assert ev.optimal(sea, gamma=1).start_value == pytest.approx(124 - 19)  # The best treasure is 19 steps away.
    with pytest.raises(ev.DiscoveryError, match="_timestep"):  # It terminates, not just truncates, at 200 steps.
        ev.Model.from_env(mo.wrappers.LinearReward(mo.make("fishwood-v0")))
