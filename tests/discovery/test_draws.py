"""Each draw that discovery follows, against closed forms and against NumPy's and Python's real generators."""
# ruff: noqa: NPY002

import collections
import math
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Discrete, MultiDiscrete
from numpy.random import default_rng
from scipy import stats

import evaluators as ev


class Shows(gym.Env):
    """One step, which draws something and keeps a description of it: its type, dtype, shape and entries."""

    observation_space = Discrete(1)
    action_space = Discrete(1)

    def __init__(self, draw, prepare=lambda env, seed: None):
        self.draw, self.prepare = draw, prepare

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.prepare(self, seed)
        self.shown = None
        return 0, {}

    def step(self, action):
        drawn = self.draw(self)
        self.shown = (type(drawn).__name__, str(np.asarray(drawn).dtype), str(np.asarray(drawn).tolist()))
        return 0, 0.0, True, False, {}


def found_chances(env):
    table = ev.tabular(env, state=lambda env, _: env.shown)
    return {table.states.name(state): chance for chance, state, _, _ in table.P[table.states.index(None)][0]}


def shuffled(shuffle, items, **named):
    shuffle(items, **named)
    return items


def uniform(draw):
    return lambda env: draw(env.np_random.random())


def generator(name, *arguments, **named):
    return lambda env: getattr(env.np_random, name)(*arguments, **named)


def legacy(name, *arguments, **named):
    return lambda env: getattr(np.random, name)(*arguments, **named)


def python(name, *arguments, **named):
    return lambda env: getattr(random, name)(*arguments, **named)


DRAWS = [
    generator("integers", 3),
    generator("integers", -1, 1, endpoint=True, dtype=np.int8),
    generator("integers", 2, dtype=int),
    generator("integers", 2, size=()),
    generator("integers", [1, 5], [3, 7]),
    generator("integers", low=0, high=2, size=(1, 2)),
    generator("choice", 3),
    generator("choice", np.int64(3), p=[0.2, 0, 0.8]),
    generator("choice", ["a", "b"]),
    generator("choice", [[1, 2], [3, 4]]),
    generator("choice", [[1, 2], [3, 4]], axis=1),
    generator("choice", 3, 2, replace=False),
    generator("choice", 3, 2, replace=False, p=[0.6, 0.3, 0.1]),
    generator("permutation", 3),
    generator("permutation", [[1, 2], [3, 4]], axis=1),
    generator("binomial", 3, 0.3),
    generator("binomial", [1, 2], 0.5),
    generator("binomial", 4, 1.0),
    generator("poisson", 0.7),
    generator("poisson", 0, size=1),
    generator("geometric", 0.6),
    generator("geometric", 1),
    lambda env: min(env.np_random.geometric(1e-4), 3),
    lambda env: min(4, 1 + np.random.poisson(2) - 1) + min(np.random.poisson(1), np.random.poisson(1)),
    lambda env: int(min(2.5, 9 - env.np_random.poisson(7))),
    lambda env: min(abs(env.np_random.poisson(1) - 1), 2),
    generator("multinomial", 3, [0.2, 0.3, 0.1]),
    generator("multinomial", 1, [0.2, 0.8], size=2),
    lambda env: shuffled(env.np_random.shuffle, [1, 2, 3]),
    lambda env: shuffled(env.np_random.shuffle, np.arange(4).reshape(2, 2), axis=1),
    lambda env: env.np_random.uniform(1, 3, 2) < 2.5,
    lambda env: (env.np_random.random(2) * 2).astype(int),
    legacy("randint", 3),
    legacy("randint", 1, 3, size=2),
    legacy("choice", 2, p=[0.3, 0.7]),
    legacy("choice", [4.0, 5.0], 2),
    legacy("permutation", [7, 8, 9]),
    legacy("binomial", 2, 0.2),
    legacy("poisson", 0.5),
    legacy("geometric", 0.7),
    legacy("multinomial", 2, [0.5, 0.5]),
    *(lambda env, name=name: getattr(np.random, name)() < 0.3 for name in ("rand", "ranf", "sample", "random_sample")),
    python("randint", 1, 3),
    python("randrange", 0, 6, 2),
    python("getrandbits", 2),
    lambda env: (random.randint(1, 100) <= 55, random.randrange(10) == 9, random.randrange(0, 20, 2) > 7),
    lambda env: random.randint(1, 10**9) > 2.5e8,
    lambda env: np.random.randint(5, 15) >= np.float64(7.5),
    lambda env: env.np_random.integers(1, 10, endpoint=True) != 10,
    lambda env: (env.np_random.integers(8) < 0, random.randint(1, 6) <= 6, random.randint(1, 6) < math.nan),
    lambda env: random.randint(1, 6) > random.randint(1, 6),
    lambda env: env.np_random.integers(5) < np.array([1, 3]),
    lambda env: (2 < random.randint(1, 6) < 5, random.randint(1, 6) < 3 < 5, (k := random.randint(1, 4)) < 3, k),
    lambda env: sum(map(random.randint, [1, 1], [4, 4], strict=True)) < 5,
    python("choice", "abb"),
    python("choices", "ab", [1, 3], k=2),
    python("choices", "ab", cum_weights=[1, 3]),
    python("choices", "abc"),
    python("sample", range(30), 1),
    python("sample", "ab", 2, counts=[2, 1]),
    python("binomialvariate", 3, 0.4),
    lambda env: shuffled(random.shuffle, [1, 2, 3]),
    lambda env: random.uniform(2, 5) // 1,
    uniform(lambda u: float(u) < 0.3),
    uniform(lambda u: type(u) is float),
    uniform(lambda u: np.float64(u) > 0.4),
    uniform(lambda u: np.floor(3 * u)),
    uniform(lambda u: np.ceil(u * 2)),
    uniform(lambda u: np.round(2 * u)),
    uniform(lambda u: np.float64(2) * u - 1 < 0.2),
    uniform(lambda u: math.floor(u * 2.5)),
    uniform(lambda u: np.searchsorted([0.2, 0.5], u, side="right")),
    uniform(lambda u: np.cumsum([0.1] * 10).searchsorted(u)),
    uniform(lambda u: np.digitize(u, [0.2, 0.5])),
    uniform(lambda u: np.digitize(u, bins=[0.9, 0.3])),
    lambda env: MultiDiscrete([2, 2]).sample(),
    lambda env: Discrete(3).sample(np.array([1, 0, 1], np.int8)),
    lambda env: default_rng().integers(2),
    lambda env: np.random.RandomState().randint(2),
    lambda env: random.Random().randrange(2),
    lambda env: np.random.Generator(np.random.PCG64()).integers(2),
    lambda env: stats.bernoulli.rvs(0.3),
    lambda env: stats.binom.rvs(2, 0.3, random_state=env.np_random),
]


@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.slow
def test_a_draw_has_the_types_and_chances_of_the_real_one(draw):
    """The bound is on the largest gap among the outcomes, and a right draw breaks it less than once in a million."""
    env, tries = Shows(draw), 600
    chances = found_chances(env)
    random.seed(0)
    np.random.seed(0)
    env.reset(seed=0)
    seen = collections.Counter((env.step(0), env.shown)[1] for _ in range(tries))
    assert seen.keys() <= chances.keys() and sum(chances.values()) == pytest.approx(1, abs=1e-12)
    for shown, chance in chances.items():
        low, high = stats.binom.interval(1 - 1e-6 / len(chances), tries, chance)
        assert low <= seen[shown] <= high


@pytest.mark.parametrize(
    ("draw", "distribution"),
    [
        (generator("binomial", 1101, 0.37), stats.binom(1101, 0.37)),
        (generator("poisson", 900.0), stats.poisson(900)),
        (generator("geometric", 0.05), stats.geom(0.05)),
    ],
)
@pytest.mark.slow
def test_counts_have_scipys_chances(draw, distribution):
    chances = {int(shown[2]): chance for shown, chance in found_chances(Shows(draw)).items()}
    assert list(chances.values()) == pytest.approx(distribution.pmf(list(chances)), rel=1e-9)
    assert distribution.pmf(list(chances)).sum() == pytest.approx(1, abs=1e-12)


def free_cell(env):
    while True:
        row, column = env.np_random.integers(6), env.np_random.integers(6)
        if row == column:
            return int(row)


def two_different(env):
    cells = []
    for _ in [0, 0]:
        cell = random.randrange(3)
        while cell in cells:
            cell = random.randrange(3)
        cells.append(cell)
    return 10 * cells[0] + cells[1]


def rolls_to_a_repeat(env):
    last, rolls = None, 0
    while (roll := random.randrange(2)) != last and rolls < 3:
        last, rolls = roll, rolls + 1
    return rolls


def three_tries(env):
    for _ in range(3):
        if random.random() < 0.5:
            return 1
    return 0


def ruin(env):
    coins = 1
    while 0 < coins < 4:
        coins += random.choice([-1, 1])
    return coins


def counted_in_the_env(env):
    env.tries = 0
    while random.random() < 0.5 and env.tries < 2:
        env.tries += 1
    tries, env.tries = env.tries, 0
    return tries


def both_again(env):
    first = second = None
    while first == second:
        first, second = random.randrange(12), random.randrange(12)
    return first // 6


def with_a_guard(env):
    tries = 0
    while (cell := random.randrange(5)) > 2:
        tries += 1
        assert tries < 100
    return cell


def many_tries(env):
    for _ in range(20):
        cell = random.randrange(10)
        if cell > 7:
            break
    return cell // 8


def until_no_error(env):
    while True:
        try:
            return [0, 1][random.randrange(4)]
        except:  # noqa: E722
            random.randrange(2)


def despite_errors(env):
    while True:
        try:
            cell = [0, 1][random.randrange(4)]
            break
        except:  # noqa: E722
            continue
    return cell


def last_try(env):
    for _ in range(3):
        if (cell := random.randrange(4)) == 3:
            break
    return cell


def tries_in_tries(env):
    found = 0
    for _ in range(2):
        for _ in range(2):
            if random.randrange(3) == 0:
                found += 1
                break
    return found


@pytest.mark.parametrize(
    ("draw", "chances"),
    [
        (free_cell, dict.fromkeys(range(6), 1 / 6)),
        (two_different, dict.fromkeys([1, 2, 10, 12, 20, 21], 1 / 6)),
        (rolls_to_a_repeat, {1: 0.5, 2: 0.25, 3: 0.25}),
        (three_tries, {1: 7 / 8, 0: 1 / 8}),
        (both_again, {0: 0.5, 1: 0.5}),
        (with_a_guard, dict.fromkeys(range(3), 1 / 3)),
        (many_tries, {0: 0.8**20, 1: 1 - 0.8**20}),
        (tries_in_tries, {0: 16 / 81, 1: 40 / 81, 2: 25 / 81}),
        (last_try, {0: 9 / 64, 1: 9 / 64, 2: 9 / 64, 3: 37 / 64}),
        (until_no_error, {0: 0.5, 1: 0.5}),
        (despite_errors, {0: 0.5, 1: 0.5}),
        (ruin, {0: 0.75, 4: 0.25}),
        (counted_in_the_env, {0: 0.5, 1: 0.25, 2: 0.25}),
    ],
)
def test_a_loop_that_draws_again_has_exact_chances(draw, chances):
    found = {int(shown[2]): chance for shown, chance in found_chances(Shows(draw)).items()}
    assert found == pytest.approx(chances, abs=1e-13)


@pytest.mark.parametrize("tries", [7, None])
@pytest.mark.parametrize("seed", range(5))
def test_a_loop_through_a_random_chain_ends_as_its_matrix_says(seed, tries):
    """It walks among six places until it gets to one of two more, or has had its tries."""
    chain = np.eye(8)
    chain[:6] = default_rng(seed).dirichlet(np.full(8, 0.3), 6)

    def walk(env):
        place = 0
        if tries is None:
            while place < 6:
                place = int(env.np_random.choice(8, p=chain[place]))
        for _ in range(tries or 0):
            place = int(env.np_random.choice(8, p=chain[place]))
            if place >= 6:
                break
        return place

    found = {int(shown[2]): chance for shown, chance in found_chances(Shows(walk)).items()}
    expected = np.linalg.matrix_power(chain, tries or 2**12)[0]
    assert [found.get(place, 0) for place in range(8)] == pytest.approx(expected, abs=1e-11)


def keeps_its_tries(env):
    tries = []
    while (cell := random.randrange(9)) < 8:
        tries.append(cell)


@pytest.mark.slow
def test_a_loop_that_keeps_a_list_of_its_tries_is_refused():
    with pytest.raises(ev.DiscoveryError, match="a loop draws with over 5,000"):
        found_chances(Shows(keeps_its_tries))


def for_ever(env):
    while random.randrange(2) < 2:
        pass


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (for_ever, "for ever"),
        (uniform(np.exp), "number from random"),
        (uniform(math.log), "number from random"),
        (uniform(lambda u: u < random.random()), "number from random"),
        (uniform(lambda u: np.clip(u, 0.2, 0.4)), "number from random"),
        (generator("random", out=np.empty(1)), r"random\(\) with arguments"),
        (generator("dirichlet", [1, 1]), "dirichlet"),
        (generator("permutation", 52), "ways"),
        (lambda env: env.np_random.bit_generator.random_raw(), "bit_generator"),
        (lambda env: stats.norm.rvs() > 9, "out of reach"),
    ],
)
@pytest.mark.slow
def test_anything_else_is_refused_by_name(draw, message):
    before = np.random.get_state()[1].tolist(), np.random.get_state()[2]
    with pytest.raises(ev.DiscoveryError, match=message):
        found_chances(Shows(draw))
    assert (np.random.get_state()[1].tolist(), np.random.get_state()[2]) == before


def own(make):
    return lambda env, seed: setattr(env, "own", make(seed))


@pytest.mark.parametrize(
    ("prepare", "draw"),
    [
        (lambda env, seed: np.random.seed(seed), lambda env: np.random.rand()),
        (lambda env, seed: random.seed(seed), lambda env: random.random()),
        (own(default_rng), lambda env: env.own.random()),
        (own(lambda seed: np.random.RandomState(seed)), lambda env: env.own.rand()),
        (own(lambda seed: random.Random(seed)), lambda env: env.own.random()),
        (own(lambda seed: gym.utils.seeding.np_random(seed)[0]), lambda env: env.own.random()),
    ],
)
def test_reset_may_seed_a_generator_but_not_with_a_fixed_number(prepare, draw):
    chances = found_chances(Shows(lambda env: draw(env) < 0.25, prepare))
    assert sorted(chances.values()) == pytest.approx([0.25, 0.75])
    with pytest.raises(ev.DiscoveryError, match="fixed seed"):
        found_chances(Shows(lambda env: draw(env) < 0.25, lambda env, seed: prepare(env, 7)))


def test_a_fixed_seed_that_only_lays_out_a_level_gives_its_real_draws():
    env = Shows(lambda env: env.own, own(lambda seed: int(default_rng(5).integers(10**9))))
    assert [shown[2] for shown in found_chances(env)] == [str(default_rng(5).integers(10**9))]


SHARED = np.random.default_rng(3)


def test_other_threads_draw_as_if_alone_and_each_finds_the_same_model():
    def draws():
        return np.random.normal(), random.gauss(), SHARED.normal(), isinstance(SHARED, np.random.Generator)

    def seed():
        np.random.seed(1)
        random.seed(1)
        SHARED.bit_generator.state = default_rng(3).bit_generator.state

    def bystander():
        while not is_over.wait(0.0002):
            drawn.append(draws())

    names = (random.seed, random.Random, np.random.rand, np.random.default_rng, np.random.Generator, SHARED)
    env = Shows(lambda env: random.randrange(3) + np.random.randint(3) + SHARED.integers(3))
    drawn, is_over = [], threading.Event()
    seed()
    with ThreadPoolExecutor(4) as pool:
        watcher = pool.submit(bystander)
        try:
            found = list(pool.map(found_chances, [env] * 6))
        finally:
            is_over.set()
        watcher.result()
    assert all(chances == found[0] for chances in found) and max(found[0].values()) == pytest.approx(7 / 27)
    assert names == (random.seed, random.Random, np.random.rand, np.random.default_rng, np.random.Generator, SHARED)
    seed()
    assert drawn and drawn == [draws() for _ in drawn]
