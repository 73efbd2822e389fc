"""Envs whose code is written at random. The truth comes from copying the env, and from replaying every draw."""

import collections
import copy
import random
import textwrap
import types

import gymnasium as gym
import numpy as np
import pytest

import evaluators as ev

# A first value, ways to change it, and ways to read it. M is the memory, s the state and a the action.
MEMORIES = [
    ("False", ["M = True", "M = not M"], ["M", "M is True"]),
    ("0", ["M += 1", "M = (M + 1) % 3", "M = s"], ["M == 2", "M > 1", "M % 2", "[0, 1, 0][M % 3]"]),
    ("0.0", ["M = M / 2 + 1", "M += 0.5"], ["M > 1.2", "int(M)"]),
    ("None", ["M = a", "M = None", "M = (s, a)"], ["M is None", "M == 1"]),
    ("[]", ["M.append(a)", "M.clear()", "M = M[-1:] + [a]"], ["len(M) == 2", "sum(M) > 1", "M and M[-1]", "1 in M"]),
    ("{}", ["M[s] = a", "M[a] = M.get(a, 0) + 1", "M.pop(s, 0)"], ["len(M) > 1", "M.get(1)", "M.setdefault(s, s)"]),
    ("set()", ["M.add(s)", "M |= {a}"], ["s in M", "len(M) == 2"]),
    ("np.zeros(2)", ["M[a] += 1", "M[:] = 0", "M = M + 1"], ["M[0] > 1", "M.sum() == 2", "M.all()"]),
    ("[0, 0]", ["M[a] += 1", "M[0] = s", "M.reverse()"], ["M[0] == 2", "sum(M) > 2", "M[0] == M[1]"]),
    ("collections.Counter()", ["M[s] += 1"], ["M[1] > 1", "M[s] == 1"]),
    ("''", ["M += 'lr'[a]", "M = f'{s}'"], ["M.endswith('rl')", "len(M) == 2"]),
]
EFFECTS = ["reward += bool({})", "to = 0 if {} else to", "done = bool({})", "info['x'] = {}", "cut = bool({})"]
ENV = """
class Env(gym.Env):
    observation_space, action_space = gym.spaces.Discrete({size}), gym.spaces.Discrete(2)
    def __init__(self):
        self.box, self.named = types.SimpleNamespace(), dict(); {made}
    def reset(self, seed=None, options=None):
        self.s = 0; {reset}
        return 0, dict()
    def step(self, a, coin=None):
        s, a = self.s, int(a)
        coin = int(random.random() < 0.25) if coin is None else coin
        to, reward, done, cut, info = {moves}[s][a][coin], 0.0, False, False, dict()
        {step}
        self.s = to
        return to, reward, done, cut, info
"""


def defined(name, source):
    names = {"gym": gym, "np": np, "collections": collections, "random": random, "types": types}
    exec(source, names)
    return names[name]


def env_with_memory(rng):
    """Most of its memory is changed in one place and read in another. Some lasts from one episode to the next."""
    size = rng.randint(4, 12)
    moves = [[[rng.randrange(s + 1)] * 2, [(s + 1) % size, rng.choice([s, (s + 1) % size])]] for s in range(size)]

    def somewhere():
        pair = rng.randrange(size), rng.randrange(2)
        return rng.choice(["True", "coin", f"s == {pair[0]}", f"(s, a) == {pair}", f"(s, a) == {pair}"])

    made, reset, step = [], [], []
    for k in range(rng.randint(1, 3)):
        first, changes, reads = rng.choice(MEMORIES)
        name = rng.choice([f"self.m{k}", f"self.m{k}", f"self.box.m{k}", f"self.named[{k}]"])
        if name == f"self.m{k}" and first in ("False", "0", "None") and rng.random() < 0.5:
            made.append(f"type(self).m{k} = {first}")  # The env has none of its own until it is changed.
        else:
            rng.choice([made, reset, reset]).append(f"{name} = {first}")
        lines = [rng.choice(changes), rng.choice(EFFECTS).format(f"({rng.choice(reads)})")]
        step += [f"if {somewhere()}: {line.replace('M', name)}" for line in lines]
    rng.shuffle(step)
    parts = {"made": "; ".join(made), "reset": "; ".join(reset), "step": "\n        ".join(step)}
    return defined("Env", ENV.format(size=size, moves=moves, **parts))


def true_rows(env, most=300):
    """Return the different rows that each state and action has, in the first so many copies that differ."""
    copies, seen, rows = [], set(), collections.defaultdict(set)

    def add(env, is_over):
        if is_over:
            env.reset()
        if len(seen) < most and repr(vars(env)) not in seen:
            seen.add(repr(vars(env)))
            copies.append(env)

    add(env, True)
    for before in copies:
        add(copy.deepcopy(before), True)
        for action in range(2):
            row = collections.Counter()
            for coin, chance in enumerate([0.75, 0.25]):
                *outcome, cut, _ = (after := copy.deepcopy(before)).step(action, coin)
                row[*outcome] += chance
                add(after, outcome[2] or cut)
            rows[before.s, action].add(frozenset(row.items()))
    return rows


@pytest.mark.parametrize("batch", range(10))
@pytest.mark.slow
def test_a_model_that_is_returned_holds_under_all_memory(batch):
    rng, models = random.Random(batch), 0
    for kind in (env_with_memory(rng) for _ in range(30)):
        try:
            model = ev.tabular(kind(), max_steps=1500).model
        except ev.DiscoveryError as refusal:
            assert "hide" in str(refusal) or "episodes differ" in str(refusal)  # And not the test against real steps.
            continue
        models += 1
        for pair, rows in true_rows(kind()).items():
            assert rows == {frozenset((tuple(outcome), chance) for chance, *outcome in model.outcomes(*pair))}
    assert 0 < models < 30


def statements(rng, depth=0):
    """Return some lines that draw, with loops in them. A `while` is bounded by a count, so that the branches end."""
    lines = []
    for _ in range(rng.randint(1, 2)):
        x, y = rng.sample(["x", "y", "env.kept[0]"], 2)
        simple = [f"{x} = random.randrange(3)", f"{x} = ({x} + random.randrange(2)) % 3", f"{x} = {y}"]
        leaving = [f"if {x} == 1: break", f"if {x} == {y}: continue", f"if {x} == 2: return 27 + {y}"] * bool(depth)
        if depth < 2 and rng.random() < 0.6:
            count = f"n{depth}"
            head = rng.choice(["for _ in range(2):", "for y in range(2):", f"{count} = 0\nwhile {count} < 2:"])
            body = [f"{count} += 1"] * head.startswith(count) + [rng.choice(simple), *statements(rng, depth + 1)]
            lines += [head, textwrap.indent("\n".join(body), " "), *[f"else: {x} = 0"] * (rng.random() < 0.2)]
        else:
            lines.append(rng.choice(simple + leaving * 2))
    return lines


class Pays(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(1)

    def __init__(self, draw):
        self.draw = draw

    def reset(self, seed=None, options=None):
        self.kept = [0]
        return 0, {}

    def step(self, action):
        return 0, self.draw(self), True, False, {}


def replayed_chances(source, most=3000):
    """Run a function under every sequence of draws. Return None if there are too many."""
    draw, chances, paths = defined("draw", source), collections.Counter(), [((), 1.0)]
    for path, chance in paths:
        left = list(path)
        draw.__globals__["random"] = types.SimpleNamespace(
            randrange=lambda n, left=left: left.pop(0) if left else {}[n]
        )
        try:
            chances[draw(types.SimpleNamespace(kept=[0]))] += chance
        except KeyError as more:
            paths += [((*path, k), chance / more.args[0]) for k in range(more.args[0])]
        if len(paths) > most:
            return None
    return chances


@pytest.mark.parametrize("batch", range(4))
@pytest.mark.slow
def test_loops_have_the_chances_of_their_replayed_draws(batch):
    rng, tried = random.Random(batch), 0
    while tried < 50:
        body = "\n".join(["x = y = 0", *statements(rng), "return 9 * x + 3 * y + env.kept[0]"])
        source = "def draw(env):\n" + textwrap.indent(body, " ")
        if expected := replayed_chances(source):
            tried += 1
            outcomes = ev.Model.from_env(Pays(defined("draw", source))).outcomes(0, 0)
            assert {reward: chance for chance, _, reward, _ in outcomes} == pytest.approx(expected), source
