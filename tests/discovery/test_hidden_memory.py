"""A model stands only if no memory changes an outcome. The truth comes from a plain search over pure functions."""

import array
import collections
import copy
import dataclasses
import enum
import functools
import io
import itertools
import logging
import math
import random
import re
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Discrete, MultiDiscrete
from scipy import sparse

import evaluators as ev

GAMMA = 0.9


class Lane(gym.Env):
    """Action 1 leads from 0 to 3, which pays 1, and action 0 leads back. `extra` may add a bonus, and gives info."""

    observation_space = Discrete(4)
    action_space = Discrete(2)

    def __init__(self, new_memory, extra, limit=None):
        self.new_memory, self.extra, self.limit = new_memory, extra, limit
        self.calls = 0

    def reset(self, *, seed=None, options=None):
        self.place = self.bonus = self.age = 0
        self.memory = self.new_memory()
        return 0, {}

    def step(self, action):
        self.place = max(self.place + 2 * int(action) - 1, 0)
        self.age += 1
        self.bonus = 0
        info = {"extra": self.extra(self, int(action))}
        is_cut = self.limit is not None and self.age >= self.limit
        return self.place, (self.place == 3) + self.bonus, self.place == 3, is_cut, info


def best(env):
    return ev.optimal(env, gamma=GAMMA).start_value


def advised(env):
    """Return a refusal's message, and the env that its advice gives when pasted."""
    with pytest.raises(ev.DiscoveryError) as refusal:
        best(env)
    return str(refusal.value), eval(re.findall(r"with (ev\.tabular.*)", str(refusal.value))[-1], {"ev": ev, "env": env})


def changed(change, shown=lambda memory: memory):
    """Keep `change(memory, env, action)` as the memory, unless that is None, and put `shown(memory)` in info."""

    def extra(env, action):
        if (new := change(env.memory, env, action)) is not None:
            env.memory = new
        return shown(env.memory)

    return extra


def length(memory):
    return len(memory)


def appended(log, env, action):
    log.append((env.place, action, env.place == 3))


def counted(visits, env, action):
    visits[env.place] += 1


@dataclasses.dataclass(frozen=True)
class Record:
    steps: int = 0
    name: str = "run"


def in_time(steps):
    if not steps < 10**6:
        raise ValueError("too late")
    if steps > 10**7:
        raise RuntimeError("worn out")


def with_a_memo(env, action, memo={}):  # noqa: B006
    env.bonus = memo.setdefault((env.place, action), 0)


@functools.cache
def costs(place):
    return [0, 0]


def running_means(arms, env, action):
    arms.pulls[action] += 1
    arms.means[action] += (env.place // 2 - arms.means[action]) / arms.pulls[action]


HARMLESS = {
    "means": (lambda: types.SimpleNamespace(pulls=np.zeros(2), means=np.zeros(2)), changed(running_means)),
    "ledger": (list, changed(lambda log, env, a: log.append({"paid": a}), lambda log: sum(x["paid"] for x in log))),
    "waits": (lambda: np.zeros(2), changed(lambda waits, env, a: np.where(np.array([a, 1]), waits + 1, 0))),
    "route": (list, lambda env, a: env.memory.append(a) or setattr(env, "bonus", env.memory[-1] - a)),
    "default argument": (int, with_a_memo),
    "cached function": (int, lambda env, action: setattr(env, "bonus", costs(env.place)[action])),
    "one piece of text": (float, changed(lambda x, *_: x + 0.1, lambda x: f"{x:.2f}")),
    "guard": (int, changed(lambda n, *_: n + 1, in_time)),
    "count": (int, changed(lambda n, *_: n + 1, lambda n: (int(n), n >= 500, str(n), f"step {n:03d} of many"))),
    "total": (
        float,
        changed(lambda x, env, a: 0.9 * x + a, lambda x: (float(x), round(x, 2), max(x, 3), math.sqrt(x))),
    ),
    "numpy total": (np.float64, changed(lambda x, env, a: np.float64(a) + x, lambda x: np.float32(x))),
    "log": (list, changed(appended, lambda log: (len(log), list(log), log[:], log.copy(), copy.deepcopy(log)))),
    "mean": (list, changed(lambda log, env, a: log.append(a), lambda log: (np.mean(log), sum(log), log[-1]))),
    "array of a log": (list, changed(lambda log, env, a: log.append(a), lambda log: np.array(log))),
    "tuple": (tuple, changed(lambda path, env, a: path + (a,), length)),  # noqa: RUF005
    "text": (str, changed(lambda path, env, a: path + "LR"[a])),
    "lines": (list, changed(lambda log, env, a: log.append(f"{env.age}: {a}"))),
    "deque": (lambda: collections.deque(maxlen=50), changed(appended, length)),
    "counter": (collections.Counter, changed(counted, lambda visits: dict(visits))),
    "dict": (dict, changed(lambda d, env, a: d.update({a: d.get(a, 0) + 1}))),
    "visits": (lambda: np.zeros(4), changed(counted, lambda visits: (visits.max(), np.count_nonzero(visits > 0)))),
    "set": (set, changed(lambda seen, env, a: seen.add((env.place, env.age)), length)),
    "record": (Record, changed(lambda record, *_: dataclasses.replace(record, steps=record.steps + 1))),
    "namespace": (lambda: types.SimpleNamespace(log=[]), changed(lambda game, env, a: game.log.append(a))),
    "ids": (itertools.count, changed(lambda *_: None, next)),
    "file": (io.StringIO, changed(lambda file, env, a: file.write(f"{a}\n") and None, lambda _: None)),
    "logger": (int, changed(lambda n, *_: n + 1, lambda n: logging.getLogger("lane").debug("step %d", n))),
    "table": (lambda: pd.DataFrame({"cost": [0, 0]}), lambda env, a: setattr(env, "bonus", env.memory.iloc[a, 0])),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_memory_that_only_reaches_info_is_let_be_and_is_cheap(name):
    model = ev.tabular(Lane(*HARMLESS[name], limit=10**6), max_steps=400)
    assert best(model) == pytest.approx(GAMMA**2)


@pytest.mark.parametrize("shown", [lambda counts: dict(counts), lambda counts: counts])
def test_a_table_of_counts_may_be_the_whole_of_info(shown):
    class Shows(Lane):
        def step(self, action):
            return *super().step(action)[:4], shown(self.memory)

    env = Shows(lambda: collections.defaultdict(int), changed(counted))
    assert best(ev.tabular(env, max_steps=400)) == pytest.approx(GAMMA**2)


def test_a_mask_is_read_from_an_info_that_also_holds_counts():
    class Masks(Lane):
        def step(self, action):
            result = super().step(action)[:4]
            self.memory.update(steps=self.memory["steps"] + 1, action_mask=(0, 1))
            return *result, dict(self.memory)

    env = ev.tabular(
        Masks(lambda: {"steps": 0}, lambda *_: None, limit=9), state=lambda env, _: (env.place, env.age > 0)
    )
    assert ev.dynamic_programming(env, gamma=GAMMA).start_value == pytest.approx((GAMMA**2 + GAMMA**3) / 2)


class Mode(enum.Enum):
    CALM = 0
    ANGRY = 1


CALM, ANGRY = "calm", "angry"


def paying(change, pays):
    """As `changed`, with a bonus of 1 wherever `pays(memory, env)` holds."""

    def extra(env, action):
        changed(change)(env, action)
        env.bonus = 1 if pays(env.memory, env) else 0

    return extra


def first_visit(seen, env):
    try:
        seen[env.place]
    except KeyError:
        seen[env.place] = env.age
        return True
    return False


def through_a_view():
    whole = np.zeros(2, int)
    return types.SimpleNamespace(whole=whole, part=whole[1:])


def aliased():
    log = []
    return types.SimpleNamespace(log=log, same=log)


def shared_array():
    counts = np.zeros(1)
    return types.SimpleNamespace(written=counts, read=counts)


def overflows(n, env):
    try:
        math.exp(100 * n)
    except OverflowError:
        return True
    return False


def ends_in_zeros(log, env):
    match log:
        case [*_, 0, 0, 0, 0, 0]:
            return True


def tick(n, *_):
    return n + 1


def marks_first_visit(seen, env):
    is_new = seen[env.place] is None
    seen[env.place] = env.age
    return is_new and env.place == 2


def also_in_a_dict():
    log = []
    return types.SimpleNamespace(log=log, named={"log": log})


MATTERING = {
    "alias in a dict": (also_in_a_dict, paying(lambda m, *_: m.log.append(0), lambda m, _: len(m.named["log"]) == 19)),
    "default entry": (lambda: collections.defaultdict(lambda: None), paying(lambda *_: None, marks_first_visit)),
    "ledger": (list, paying(lambda log, env, a: log.append([1]), lambda log, env: sum(x[0] for x in log) == 9)),
    "before the last": (lambda: [0] * 3, paying(lambda log, env, a: log.append(a), lambda log, _: log[-1] > log[-3])),
    "match": (list, paying(lambda log, env, a: log.append(a), ends_in_zeros)),
    "default": (list, paying(lambda log, env, a: log.extend([1] * a), lambda log, _: max(log, default=None) is None)),
    "shared array": (
        shared_array,
        paying(lambda m, *_: m.written.__iadd__(1).sum() and None, lambda m, _: m.read[0] == 9),
    ),
    "overflow": (int, paying(tick, overflows)),
    "NumPy's integers": (tuple, paying(lambda m, env, a: (*m, np.int64(a))[-2:], lambda m, env: m == (0, 0))),
    "late count": (int, paying(tick, lambda n, env: n == 17 and env.place == 1)),
    "in text": (int, paying(tick, lambda n, env: f"step {n}".endswith("7"))),
    "in one piece of text": (int, paying(tick, lambda n, env: f"{n}" == "7")),
    "in formatted text": (int, paying(tick, lambda n, env: "%s" % n == "7")),  # noqa: UP031
    "is True": (int, paying(tick, lambda n, env: (n > 6) is True)),
    "as an index": (int, paying(tick, lambda n, env: ([0] * 9 + [1] * 20)[n])),
    "length": (list, paying(lambda log, env, a: log.append(0), lambda log, env: len(log) == 9)),
    "None": (lambda: None, paying(lambda m, env, a: 5 if env.place == 2 else m, lambda m, env: m is None)),
    "None in a list": (
        lambda: [0],
        paying(lambda m, env, a: [None] if env.place == 2 else m, lambda m, _: m[0] is None),
    ),
    "enum": (lambda: Mode.CALM, paying(lambda m, env, a: m if a else Mode.ANGRY, lambda m, env: m is Mode.CALM)),
    "constant": (lambda: CALM, paying(lambda m, env, a: m if a else ANGRY, lambda m, env: m is CALM)),
    "caught error": (dict, paying(lambda *_: None, first_visit)),
    "set": (set, paying(lambda seen, env, a: seen.add(env.place), lambda seen, env: 2 in seen)),
    "view": (through_a_view, paying(lambda m, *_: m.part.__iadd__(1).sum() and None, lambda m, env: m.whole[1] == 9)),
    "alias": (aliased, paying(lambda m, *_: m.log.append(0), lambda m, env: len(m.same) == 9)),
    "bytes": (lambda: array.array("i", [0]), paying(lambda m, *_: m.append(0), lambda m, env: len(m) == 9)),
    "record": (Record, paying(lambda r, *_: Record(r.steps + 1), lambda r, env: r.steps == 9)),
}


@pytest.mark.parametrize("name", MATTERING)
@pytest.mark.slow
def test_memory_that_changes_a_reward_is_found_and_named(name):
    with pytest.raises(ev.DiscoveryError, match=r"hides something.*What matters is Lane\.(memory|age)"):
        ev.tabular(Lane(*MATTERING[name], limit=20), max_steps=1500)


def test_an_effect_too_late_to_reach_is_still_refused():
    env = Lane(int, paying(tick, lambda n, env: n == 10**9 and env.place == 1))
    with pytest.raises(ev.DiscoveryError, match=r"may hide.*Lane\.memory"):
        ev.tabular(env, max_steps=500)
    assert best(ev.tabular(env, state=lambda env, seen: seen, max_steps=500)) == pytest.approx(GAMMA**2)


@pytest.mark.parametrize(
    "new_memory", [lambda: itertools.cycle([0, 1]), lambda: (k % 2 for k in itertools.count()), lambda: iter([0] * 99)]
)
def test_memory_that_cannot_be_copied_is_refused_by_name(new_memory):
    with pytest.raises(ev.DiscoveryError, match=r"Lane\.memory.*cannot be copied"):
        best(Lane(new_memory, lambda env, action: setattr(env, "bonus", next(env.memory))))


@pytest.mark.parametrize("table", [[[0] * 40 for _ in range(40)], np.zeros((300, 300), int)])
def test_a_lever_in_a_large_table_is_seen_though_it_is_pulled_back(table):
    def extra(env, action):
        table[7][7] ^= env.place == 2
        env.bonus = table[7][7]

    with pytest.raises(ev.DiscoveryError, match="closure variable table"):
        best(Lane(int, extra))
    assert not np.any(table)


def test_what_a_cached_function_returns_may_not_change():
    counts = functools.cache(lambda: [0])

    def extra(env, action):
        counts()[0] += 1
        env.bonus = counts()[0] > 10**6

    with pytest.raises(ev.DiscoveryError, match="cached function"):
        best(Lane(int, extra))
    assert counts() == [0]


class Errand(gym.Env):
    """One step, which pays the distance to a goal that each episode draws and shows."""

    observation_space = Discrete(3)
    action_space = Discrete(1)

    def __init__(self, distance):
        self.distance = distance

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.goal = int(self.np_random.integers(3))
        return self.goal, {}

    def step(self, action):
        return self.goal, self.distance(self), True, False, {}


@functools.cache
def by_halves(env, n):
    return env.goal if n == 0 else (by_halves(env, n - 1) + by_halves(env, n - 1)) / 2


class Holders(Errand):
    @property
    @functools.cache  # noqa: B019
    def price(self):
        return self.goal

    @staticmethod
    @functools.cache
    def mark(env):
        env.mark_made = True
        return 0


class Plan:
    goal = 0


def replanned(cached, env):
    plan = vars(env).setdefault("plan", Plan())
    plan.goal = env.goal
    return cached(plan)


STALE = {
    "attribute": (functools.cache(lambda env: env.goal), lambda cached, env: cached(env)),
    "getattr": (functools.lru_cache(1)(lambda env: getattr(env, "goal", 0)), lambda cached, env: cached(env)),
    "draw": (functools.cache(lambda: random.randrange(3)), lambda cached, env: cached()),
    "recursion": (by_halves, lambda cached, env: cached(env, 40)),
    "property": (Holders.price.fget, lambda _, env: env.price),
    "side effect": (Holders.mark, lambda _, env: env.mark(env)),
    "argument": (functools.cache(lambda plan: plan.goal), replanned),
}


@pytest.mark.parametrize("name", STALE)
def test_a_cached_function_that_is_not_pure_is_refused_and_left_empty(name):
    cached, call = STALE[name]
    with pytest.raises(ev.DiscoveryError, match=r"cached function .* Take its cache off"):
        best(Holders(functools.partial(call, cached)))
    assert cached.cache_info().currsize == 0


def test_a_cached_function_gives_the_entries_that_it_has_and_gains_none():
    prices = [1, 2, 3]
    price = functools.cache(lambda goal: prices[goal])
    env = Errand(lambda env: price(env.goal))
    assert best(env) == pytest.approx(2)
    price(0)
    prices[:] = [10, 20, 30]
    assert best(env) == pytest.approx((1 + 20 + 30) / 3)


def rarely(change, pay):
    """An env in which a change, too rare for real steps to meet, pays a step later."""

    def extra(env, action):
        env.bonus = pay(env)
        change(env, random.random() < 1e-9)

    return extra


def test_which_cached_function_an_env_holds_is_memory():
    low, high = functools.cache(lambda: 0), functools.cache(lambda: 1)
    extra = rarely(lambda env, is_on: setattr(env, "memory", high if is_on else low), lambda env: env.memory())
    with pytest.raises(ev.DiscoveryError, match=r"hides something.*Lane\.memory"):
        best(Lane(lambda: low, extra))


def test_a_write_through_a_view_of_a_large_table_is_seen():
    grid = np.zeros(10_000).reshape(100, 100)
    top = grid[0]
    with pytest.raises(ev.DiscoveryError, match="grid|top"):
        best(Lane(int, rarely(lambda _, is_on: top.fill(is_on), lambda _: grid[0, 0])))


@pytest.mark.parametrize("width", [3, 30_000])
def test_an_array_is_memory_though_a_view_of_it_is_constant(width):
    grid = np.zeros((2, width))
    mud = grid[0]
    with pytest.raises(ev.DiscoveryError, match="grid"):
        best(Lane(int, rarely(lambda _, is_on: grid[1].fill(is_on), lambda _: grid[1, 0] - mud[0])))


def test_which_row_a_view_is_of_is_memory():
    grid = np.zeros((2, 1))

    def extra(env, action):
        env.memory.fill(1)
        env.bonus = grid[1, 0]
        grid.fill(0)
        env.memory = grid[int(random.random() < 1e-9)]

    with pytest.raises(ev.DiscoveryError, match=r"Lane\.memory"):
        best(Lane(lambda: grid[0], extra))


class Tagged(np.ndarray):
    tag = 0


def weakly_held():
    box = Plan()
    return box, weakref.proxy(box)


def with_a_record():
    table = np.zeros(2, [("on", int)])
    return table, table[1]


ODD_STORES = {  # How to make each, write to it and read it.
    "mask": (lambda: np.ma.array([0], mask=[0]), lambda a, x: a.mask.fill(x), lambda a: a.mask[0]),
    "subclass": (lambda: np.zeros(1).view(Tagged), lambda a, x: setattr(a, "tag", x), lambda a: a.tag),
    "proxy": (weakly_held, lambda pair, x: setattr(pair[0], "goal", x), lambda pair: pair[1].goal),
    "record": (with_a_record, lambda pair, x: pair[0]["on"].fill(x), lambda pair: pair[1]["on"]),
    "sparse": (lambda: sparse.dok_array(np.eye(2)), lambda a, x: a.__setitem__((0, 1), x), lambda a: a[0, 1]),
}


@pytest.mark.parametrize("name", ODD_STORES)
def test_memory_in_an_odd_place_is_found_and_put_back(name):
    make, write, read = ODD_STORES[name]
    store = make()
    with pytest.raises(ev.DiscoveryError, match=r"store|Plan\.goal"):
        best(Lane(int, rarely(lambda _, is_on: write(store, is_on), lambda _: float(read(store)))))
    assert not read(store)
    assert best(Lane(int, lambda env, _: setattr(env, "bonus", float(read(store))))) == pytest.approx(GAMMA**2)


@pytest.mark.parametrize("weak", [weakref.proxy, weakref.ref])
def test_an_object_that_is_read_only_through_a_weak_reference(weak):
    class Weak(Lane):
        def reset(self, **named):
            self.owner = Plan()
            self.weak = weak(self.owner)
            return super().reset(**named)

    def plan(env):
        return env.weak() if weak is weakref.ref else env.weak

    with pytest.raises(ev.DiscoveryError, match="hides something"):
        best(Weak(int, rarely(lambda env, is_on: setattr(plan(env), "goal", is_on), lambda env: plan(env).goal)))


def test_an_object_that_changes_its_class_is_refused():
    class Paying(Plan):
        goal = 1

    def change(env, is_on):
        env.memory.__class__ = Paying if is_on else Plan

    with pytest.raises(ev.DiscoveryError, match="__class__"):
        best(Lane(Plan, rarely(change, lambda env: env.memory.goal)))


@pytest.mark.parametrize("statement", ["from .lever import state", "from . import lever; state = lever.state"])
def test_a_module_that_a_function_imports_is_memory(statement, tmp_path, monkeypatch):
    name = f"game{len(statement)}"
    (package := tmp_path / "my-packages" / name).mkdir(parents=True)
    (package / "lever.py").write_text("state = [0]")
    (package / "__init__.py").write_text(f"def get():\n    {statement}\n    return state")
    monkeypatch.syspath_prepend(package.parent)
    get = __import__(name).get
    with pytest.raises(ev.DiscoveryError, match=r"lever\.state"):
        best(Lane(int, rarely(lambda _, is_on: get().__setitem__(0, is_on), lambda _: get()[0])))


def test_the_body_of_a_pure_cached_function_is_not_run_at_every_step(capsys):
    cached = functools.cache(lambda: print("run") or [0, 1, 2])
    assert best(Errand(lambda env: cached()[env.goal])) == pytest.approx(1)
    assert capsys.readouterr().out.count("run") == 1


def test_a_draw_in_a_thread_of_the_envs_own_is_refused():
    def extra(env, action):
        with ThreadPoolExecutor(1) as pool:
            env.bonus = pool.submit(lambda: env.np_random.random() < 1e-9).result()

    with pytest.raises(ev.DiscoveryError, match="another thread"):
        best(Lane(int, extra))


def test_a_count_of_lifetime_steps_is_seen_where_each_state_has_one_age():
    class Chain(Lane):
        def step(self, action):
            self.calls += 1
            self.place += 1
            return self.place, float(self.calls > 40), self.place == 3, False, {}

    with pytest.raises(ev.DiscoveryError, match=r"episodes differ.*Chain\.calls"):
        ev.tabular(Chain(int, None), max_steps=1000)


class TwoKeys(gym.Env):
    """The goal pays 100 with both keys, or else 1. A third flag is read, and changes nothing."""

    observation_space = Discrete(16)
    action_space = Discrete(4)

    def reset(self, *, seed=None, options=None):
        self.cell, self.red, self.blue, self.waved, self.steps = (0, 0), False, False, False, 0
        return 0, {}

    def step(self, action):
        down, right = [(-1, 0), (1, 0), (0, -1), (0, 1)][action]
        self.cell = (min(3, max(0, self.cell[0] + down)), min(3, max(0, self.cell[1] + right)))
        self.red |= self.cell == (0, 3)
        self.blue |= self.cell == (3, 0)
        self.waved |= self.cell == (1, 1)
        self.steps += 1
        done = self.cell == (3, 3)
        reward = (100.0 if self.red and self.blue else 1.0) * done
        return 4 * self.cell[0] + self.cell[1], reward, done, self.steps >= 50, {}


class Maze(gym.Env):
    """Random moves among 12 cells. One move sets a flag, and only one move looks at it, to pay it."""

    observation_space = Discrete(12)
    action_space = Discrete(2)

    def __init__(self, seed):
        rng = random.Random(seed)
        self.moves = [[rng.randrange(cell + 1), (cell + 1) % 12] for cell in range(12)]
        self.sets, self.pays = ((rng.randrange(12), rng.randrange(2)) for _ in range(2))

    def reset(self, *, seed=None, options=None):
        self.cell, self.flag = 0, False
        return 0, {}

    def step(self, action):
        reward = float(self.flag) if (self.cell, action) == self.pays else 0.0
        if (self.cell, action) == self.sets:
            self.flag = True
        self.cell = self.moves[self.cell][action]
        return self.cell, reward, False, False, {}


class MazeWithDefault(Maze):
    flag = False

    def reset(self, *, seed=None, options=None):
        self.cell = 0
        return 0, {}


@pytest.mark.parametrize("kind", [Maze, pytest.param(MazeWithDefault, marks=pytest.mark.slow)])
@pytest.mark.parametrize("seed", range(20))
def test_memory_is_found_whether_it_is_first_read_or_first_written(seed, kind):
    """Every move can follow every other. So the flag matters, unless it is always set on the way to its reward."""
    env = kind(seed)
    if env.sets[1] == 1 and env.sets[0] < env.pays[0]:
        assert ev.Model.from_env(env).outcomes(*env.pays)[0][2] == 1
    else:
        with pytest.raises(ev.DiscoveryError, match=r"(hides something|episodes differ).*\.flag"):
            ev.Model.from_env(env)


def test_a_refusal_names_just_what_matters_and_its_advice_works():
    message, env = advised(gym.wrappers.TimeLimit(TwoKeys(), 100))
    assert "What matters is TwoKeys.red, TwoKeys.blue." in message or "is TwoKeys.blue, TwoKeys.red." in message
    assert best(env) == pytest.approx(100 * GAMMA**11)


def test_a_state_that_leaves_something_out_is_refused_with_advice_that_works():
    with pytest.raises(ev.DiscoveryError, match=r"you gave.*TwoKeys\.blue") as refusal:
        ev.tabular(TwoKeys(), state=lambda env, cell: (cell, env.red))
    env = eval(str(refusal.value).rpartition("with ")[2], {"ev": ev, "env": TwoKeys()})
    assert best(env) == pytest.approx(100 * GAMMA**11)


class Hand(gym.Env):
    """Roll a die as often as you like, and be paid the sum unless it passes 30. There are 5e8 such hands."""

    observation_space = Discrete(37)
    action_space = Discrete(2)

    def __init__(self, pay=lambda hand: sum(hand)):
        self.pay = pay

    def reset(self, *, seed=None, options=None):
        self.hand = []
        return 0, {}

    def step(self, action):
        if action:
            self.hand.append(random.randint(1, 6))
        return sum(self.hand), 0 if action else self.pay(self.hand), sum(self.hand) > 30 or not action, False, {}


def test_a_hand_that_matters_only_by_its_sum():
    values = [0] * 37
    for total in range(30, -1, -1):
        values[total] = max(total, GAMMA * sum(values[total + 1 : total + 7]) / 6)
    assert best(Hand()) == pytest.approx(values[0])
    for pay in (lambda hand: len(hand), lambda hand: 6 in hand, lambda hand: hand[:1] == [2]):
        with pytest.raises(ev.DiscoveryError, match=r"Hand\.hand"):
            ev.tabular(Hand(pay), max_steps=1000)


@pytest.mark.slow
def test_advice_keeps_only_the_end_of_a_history():
    env = Lane(list, paying(lambda log, env, a: log.append(a), lambda log, env: log[-2:] == [0, 0]))
    with pytest.raises(ev.DiscoveryError, match=r"\(observation, env\.memory\[-1:\]\)\)$"):
        ev.tabular(env, max_steps=1000)


@pytest.mark.parametrize(
    ("table", "limit"), [(lambda: np.zeros(4), None), (lambda: [0] * 4, 200), (collections.Counter, None)]
)
@pytest.mark.slow
def test_advice_caps_a_table_of_counts(table, limit):
    """Each cell pays for its first two visits, and the route 0, 0, 1, 2, 1, 2, 3 collects them all with no pause."""
    env = Lane(table, paying(counted, lambda visits, env: visits[env.place] <= 2), limit)
    assert best(advised(env)[1]) == pytest.approx(sum(GAMMA**k for k in range(6)) + 2 * GAMMA**6)


@pytest.mark.slow
def test_advice_gives_a_floor_to_a_count_that_goes_down():
    env = Lane(lambda: 5, paying(lambda n, *_: n - 1, lambda n, env: n <= 0 and env.place == 3))
    assert best(advised(env)[1]) == pytest.approx(max(GAMMA**2, 2 * GAMMA**4))


@pytest.mark.slow
def test_advice_keeps_only_the_set_of_cells_on_a_route():
    def extra(env, action):
        env.bonus = env.place not in env.memory
        env.memory.append(env.place)

    assert best(advised(Lane(list, extra))[1]) == pytest.approx(1 + GAMMA + GAMMA**2 + 2 * GAMMA**3)


def test_an_env_that_was_defined_by_exec_has_its_globals_searched():
    names = {"Lane": Lane}
    body = "def step(self, action):\n  global n\n  n += 1\n  return 0, float(n > 10**9), False, False, {}"
    exec(f"n = 0\nclass Made(Lane):\n def reset(self, seed=None): return 0, {{}}\n {body}", names)
    with pytest.raises(ev.DiscoveryError, match="the global n"):
        ev.tabular(names["Made"](int, None), max_steps=300)


def late_arrival(env, action):
    env.bonus = 5 * (env.place == 3 and env.age >= 5)


@pytest.mark.parametrize(
    "env",
    [
        Lane(int, late_arrival, limit=8),
        gym.wrappers.TimeLimit(Lane(int, late_arrival), 8),
        Lane(int, late_arrival),
    ],
)
@pytest.mark.slow
def test_a_clock_in_the_state_stops_at_the_truncation_or_at_a_cap(env):
    assert best(advised(env)[1]) == pytest.approx(6 * GAMMA**4)


class Horizon(gym.Env):
    """Each of the steps pays its action. The observation shows the time, and only a truncation stops it."""

    action_space = Discrete(2)

    def __init__(self, times, end=None):
        self.observation_space, self.end = MultiDiscrete([times]), end

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.array([0]), {}

    def step(self, action):
        self.time += 1
        return np.array([self.time]), float(action), self.time == self.end, self.time >= 3, {}


def test_values_ignore_a_truncation_unless_the_states_have_no_end_without_it():
    assert best(Horizon(4)) == pytest.approx(1 + GAMMA + GAMMA**2)
    held = gym.wrappers.TransformObservation(Horizon(99), lambda seen: np.minimum(seen, 3), MultiDiscrete([4]))
    assert best(ev.tabular(held, max_steps=100)) == pytest.approx(1 + GAMMA + GAMMA**2)
    assert best(Horizon(6, end=5)) == pytest.approx((1 - GAMMA**5) / (1 - GAMMA))


def test_a_wrapper_that_acts_on_a_time_limit_is_seen():
    class Ends(gym.Wrapper):
        def step(self, action):
            seen, reward, terminated, truncated, info = self.env.step(action)
            return seen, reward, terminated or truncated, False, info

    message, env = advised(Ends(gym.wrappers.TimeLimit(Lane(int, lambda *_: None), 5)))
    assert "TimeLimit._elapsed_steps" in message
    short = ev.dynamic_programming(Lane(int, lambda *_: None), gamma=GAMMA, horizon=5)
    assert ev.dynamic_programming(env, gamma=GAMMA).start_value == pytest.approx(short.start_value)


def test_a_wrapper_that_reads_the_statistics_of_another_is_seen():
    class PaysLength(gym.Wrapper):
        def step(self, action):
            seen, reward, *flags, info = self.env.step(action)
            return seen, reward + info.get("episode", {"l": 0})["l"], *flags, info

    counted = gym.wrappers.RecordEpisodeStatistics(Lane(int, lambda *_: None))
    with pytest.raises(ev.DiscoveryError, match=r"RecordEpisodeStatistics\.episode_lengths"):
        ev.tabular(PaysLength(counted), max_steps=500)
    limited = gym.wrappers.TimeLimit(Lane(int, lambda *_: None), 9)
    with pytest.raises(ev.DiscoveryError, match="_elapsed_steps"):
        best(gym.wrappers.TransformReward(limited, lambda reward: reward * limited._elapsed_steps))


def test_a_state_may_read_the_clock_of_a_time_limit():
    limited = gym.wrappers.TimeLimit(Lane(int, lambda *_: None), 5)
    env = ev.tabular(limited, state=lambda env, place: (place, env._elapsed_steps))
    short = ev.dynamic_programming(limited, gamma=GAMMA, horizon=5)
    assert ev.dynamic_programming(env, gamma=GAMMA).start_value == pytest.approx(short.start_value)


def test_a_modules_variable_is_one_by_either_name():
    world = types.ModuleType("world")
    exec("count = 0\ndef tick():\n    global count\n    count += 1", vars(world))

    def extra(env, action):
        world.tick()
        env.bonus = world.count > 10**6

    with pytest.raises(ev.DiscoveryError, match=r"may hide.*count"):
        ev.tabular(Lane(int, extra), max_steps=300)
    assert world.count == 0


def test_attributes_keep_their_order():
    env = Lane(int, lambda *_: None)
    env.reset()
    names = list(vars(env))
    best(env)
    assert list(vars(env)) == names


# Random envs. Each piece of memory is a pure update, kept in one of several ways, with a condition on it.

SIZE, LIMIT = 4, 7
STORES = {
    "attribute": (lambda box: box.value, lambda box, value: setattr(box, "value", value)),
    "dict": (lambda box: box.names["x"], lambda box, value: box.names.update(x=value)),
    "list": (lambda box: box.cells[1], lambda box, value: box.cells.__setitem__(1, value)),
    "frozen": (lambda box: box.frozen["x"], lambda box, value: setattr(box, "frozen", frozendict(x=value))),
    "cell": (lambda box: box.cell.cell_contents, lambda box, value: setattr(box.cell, "cell_contents", value)),
}


def random_memory(rng):
    """Return a first value, an update, and a condition."""
    cell, n = rng.randrange(SIZE), rng.randrange(2, 9)
    return rng.choice(
        [
            (False, lambda m, s, a: m or s == cell, lambda m: m),
            (0, lambda m, s, a: m + 1, lambda m: m == n),
            (0, lambda m, s, a: (m + 1) * a, lambda m: m >= n),
            (0.0, lambda m, s, a: m / 2 + s, lambda m: m > n),
            (None, lambda m, s, a: a if s == cell else m, lambda m: m is not None and m == 1),
            ((), lambda m, s, a: m + (a,), lambda m: m[-3:] == (1, 0, 1)),  # noqa: RUF005
            ("", lambda m, s, a: m + "lr"[a], lambda m: len(m) == n),
            (frozenset(), lambda m, s, a: m | {s}, lambda m: cell in m),
        ]
    )


class Generated(gym.Env):
    observation_space = Discrete(SIZE)
    action_space = Discrete(2)

    def __init__(self, seed):
        rng = random.Random(seed)
        self.moves = [[[rng.randrange(SIZE), rng.randrange(SIZE)] for _ in range(2)] for _ in range(SIZE)]
        self.rewards = [[rng.randrange(3) for _ in range(2)] for _ in range(SIZE)]
        self.memories = [random_memory(rng) for _ in range(rng.randint(1, 3))]
        self.stores = [STORES[rng.choice(list(STORES))] for _ in self.memories]
        self.needed = [k for k in range(len(self.memories)) if rng.random() < 0.5]  # All must hold at once.
        self.where = (rng.randrange(SIZE), rng.randrange(2))
        self.effect = rng.choice(["reward", "move", "end"])
        self.boxes = [types.SimpleNamespace(names={}, cells=[0, 0], cell=types.CellType()) for _ in self.memories]

    def outcome(self, state, action, coin, values):
        values = tuple(
            update(value, state, action) for (_, update, _), value in zip(self.memories, values, strict=True)
        )
        acts = (
            self.needed and (state, action) == self.where and all(self.memories[k][2](values[k]) for k in self.needed)
        )
        effect = self.effect if acts else None
        reward = self.rewards[state][action] + (effect == "reward")
        return (self.moves[state][action][coin] + (effect == "move")) % SIZE, reward, effect == "end", values

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.age = 0
        for (_, write), box, (first, _, _) in zip(self.stores, self.boxes, self.memories, strict=True):
            write(box, first)
        return 0, {}

    def step(self, action):
        values = [read(box) for (read, _), box in zip(self.stores, self.boxes, strict=True)]
        coin = int(self.np_random.random() < 0.25)
        self.state, reward, ends, values = self.outcome(self.state, int(action), coin, values)
        for (_, write), box, value in zip(self.stores, self.boxes, values, strict=True):
            write(box, value)
        self.age += 1
        return self.state, reward, ends, self.age >= LIMIT, {"memory": values}

    def true_rows(self, steps):
        """Return the different rows that each state and action has within so many steps."""
        rows = collections.defaultdict(set)
        level = {(0, tuple(first for first, _, _ in self.memories))}
        for _ in range(steps):
            following = set()
            for (state, values), action in itertools.product(level, range(2)):
                row = collections.Counter()
                for coin, chance in enumerate([0.75, 0.25]):
                    *outcome, after = self.outcome(state, action, coin, values)
                    row[*outcome] += chance
                    following |= set() if outcome[2] else {(outcome[0], after)}
                rows[state, action].add(frozenset(row.items()))
            level = following
        return rows


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 100))])
def test_random_memory_is_refused_just_where_it_matters(seed):
    env = Generated(seed)
    truth = env.true_rows(LIMIT)
    try:
        model = ev.Model.from_env(env)
    except ev.DiscoveryError as refusal:  # Values ignore the time limit, so an effect just past it is a reason too.
        assert "hide" in str(refusal)  # The search must find it, and not the real steps.
        assert any(len(rows) > 1 for rows in env.true_rows(LIMIT + 4).values())
        return
    assert all(len(rows) == 1 for rows in truth.values())
    for pair, (row,) in truth.items():
        assert {tuple(outcome): chance for chance, *outcome in model.outcomes(*pair)} == pytest.approx(dict(row))
