"""Seeded families of tasks, for the tests and the benchmarks. Each family makes a different task for each seed.

The library's constants were chosen on the `TUNING` families with seeds below 400. Figures come from other seeds,
and from the `HELD_OUT` families as well.
"""

import dataclasses
from functools import cached_property

import gymnasium as gym
import numpy as np

import evaluators as ev
from gridworld_env import Layout, random_layout


@dataclasses.dataclass(frozen=True)
class Task:
    model: ev.Model
    policy: np.ndarray | None
    gamma: float

    @cached_property
    def exact(self):
        return ev.dynamic_programming(self.model, self.policy, gamma=self.gamma)

    def run(self, estimator, **settings):
        return estimator(self.model, self.policy, gamma=self.gamma, **settings)

    def error(self, values):
        """The RMS error over the states where an agent can act. One with no estimate counts as 0."""
        acting = self.model.live & ~self.model.over
        return np.sqrt(np.mean((np.nan_to_num(values) - self.exact.values)[acting] ** 2))


def _grid(layout, time_limit):
    return ev.Model.from_env(gym.make("SuttonGrid-v0", layout=layout, max_episode_steps=time_limit or -1))


def _nearly_greedy(model, gamma, epsilon):
    best = ev.optimal(model, gamma=gamma).policy
    return (1 - epsilon) * np.eye(model.n_actions)[best] + epsilon / model.n_actions


def _chain(rows, gamma, start=None, time_limit=None):
    """A task with one action, from each state's outcomes."""
    starts = None if start is None else np.eye(1, len(rows), start)[0]
    return Task(ev.Model.from_table([[row] for row in rows], starts=starts, time_limit=time_limit), None, gamma)


def _random_rows(rng, size, first=0, scale=1.0, offset=1.0, ending=0.0):
    """Rows for the states from `first` on, each with three successors among them. One is the next, so all connect."""
    rows = []
    for state in range(size):
        successors = [(state + 1) % size, *rng.integers(size, size=2)]
        chances = rng.dirichlet([3, 3, 3]) * (1 - ending)
        outcomes = zip(chances, successors, scale * rng.normal(offset, size=3), strict=True)
        row = [(chance, first + int(successor), reward, False) for chance, successor, reward in outcomes]
        rows.append([*row, (ending, first + state, 0.0, True)])
    return rows


def _maze_walls(rng, side):
    """The walls of a maze with one way between any two cells, dug depth first. The side is odd."""
    walls = set(np.ndindex(side, side)) - {(0, 0)}
    path = [(0, 0)]
    while path:
        row, column = path[-1]
        ahead = [(row + 2, column), (row - 2, column), (row, column + 2), (row, column - 2)]
        if not (undug := [cell for cell in ahead if cell in walls]):
            path.pop()
            continue
        cell = undug[rng.integers(len(undug))]
        walls -= {cell, ((row + cell[0]) // 2, (column + cell[1]) // 2)}
        path.append(cell)
    return sorted(walls)


def corridor(rng):
    length = int(rng.integers(30, 300))
    model = _grid(Layout((1, length), exits={(0, length - 1): -1}, starts=[(0, 0)], step_reward=-1), 10_000)
    return Task(model, _nearly_greedy(model, 1, rng.choice([0.05, 0.1, 0.4])), 1)


def maze(rng):
    side = int(rng.choice([7, 11, 15]))
    goal = (side - 1, side - 1)
    model = _grid(Layout((side, side), walls=_maze_walls(rng, side), exits={goal: -1}, step_reward=-1), 10_000)
    return Task(model, _nearly_greedy(model, 1, rng.choice([0.1, 0.5, 0.9])), 1)


def rooms(rng):
    """Two rooms with no door. One never pays."""
    side = int(rng.integers(5, 9))
    walls = [(row, side // 2) for row in range(side)]
    layout = Layout((side, side), walls=walls, jumps=[((0, 0), (side - 1, 0), rng.uniform(1, 20))])
    return Task(_grid(layout, 200), None, rng.choice([0.9, 0.99, 0.999]))


def unequal_rooms(rng):
    """Three rooms with no doors, each with its own level of reward."""
    size = int(rng.integers(5, 40))
    rows = [row for k in range(3) for row in _random_rows(rng, size, k * size, offset=rng.uniform(-1, 3))]
    return _chain(rows, rng.choice([0.99, 0.999]), time_limit=200)


def drifting_walk(rng):
    size = int(rng.integers(10, 80))
    right = rng.uniform(0.5, 0.65)
    rows = [
        [(right, min(s + 1, size - 1), float(s == size - 1), s == size - 1), (1 - right, max(s - 1, 0), 0.0, s == 0)]
        for s in range(size)
    ]
    return _chain(rows, rng.choice([0.99, 1]), start=size // 3)


def cycle(rng):
    size = int(rng.integers(3, 120))
    stay = rng.choice([0, 0.1])
    rewards = rng.normal(0.5, size=size)
    rows = [[(1 - stay, (s + 1) % size, rewards[s], False), (stay, s, 0.0, False)] for s in range(size)]
    return _chain(rows, rng.choice([0.9, 0.99, 0.999]), start=0)


def sparse_reward(rng):
    side = int(rng.integers(6, 16))
    layout = Layout((side, side), exits={(side - 1, side - 1): 1}, starts=[(0, 0)])
    return Task(_grid(layout, 1000), None, rng.choice([0.95, 0.99]))


def rare_reward(rng):
    """Now and then a step pays a fortune, which makes up half of the values."""
    chance = rng.choice([1e-2, 1e-3, 1e-4])
    rows = _random_rows(rng, int(rng.integers(5, 40)), ending=0.02)
    for state, row in enumerate(rows):
        row[:] = [(chance, state, 1 / chance, False), *((p * (1 - chance), *rest) for p, *rest in row)]
    return _chain(rows, 0.95)


def deterministic_policy(rng):
    side = int(rng.integers(5, 20))
    model = _grid(random_layout((side, side), seed=int(rng.integers(1000)), jump_share=0.02), 200)
    gamma = rng.choice([0.9, 0.99])
    return Task(model, ev.optimal(model, gamma=gamma).policy, gamma)


def short_time_limit(rng):
    rows = _random_rows(rng, int(rng.integers(20, 400)))
    return _chain(rows, rng.choice([0.9, 0.99]), time_limit=int(rng.choice([1, 3, 10])))


def mixed_scales(rng):
    """From the first state, one way leads to rewards in the thousands, and one to rewards in the thousandths."""
    size = int(rng.integers(5, 30))
    fork = [(0.5, 1, 0.0, False), (0.5, 1 + size, 0.0, False)]
    rows = [fork, *_random_rows(rng, size, 1, scale=1e3), *_random_rows(rng, size, 1 + size, scale=1e-3)]
    return _chain(rows, rng.choice([0.9, 0.99]), start=0, time_limit=100)


def sized(size, time_limit=10):
    """The family of random tasks with this many states, for both sides of a switch of method."""
    return lambda rng: _chain(_random_rows(rng, size), 0.99, time_limit=time_limit)


def sticky_states(rng):
    """A few states that are seldom left, so that the noise comes in long runs. Some tasks end, and some do not."""
    size = int(rng.integers(2, 6))
    leaving = rng.choice([0.03, 0.01, 0.001])
    ends = rng.random() < 0.5
    rows = [
        [(1 - leaving, s, rng.normal(0.5), False), (leaving, (s + 1) % size, 0.0, ends and s == size - 1)]
        for s in range(size)
    ]
    return _chain(rows, 1 if ends else 0.99, start=0)


def wear(rng):
    """A machine that wears out step by step, at a growing cost, and is then replaced."""
    size = int(rng.integers(6, 15))
    wearing = rng.uniform(0.05, 0.3)
    rows = [[(1 - wearing, s, -s, False), (wearing, (s + 1) % size, -s, False)] for s in range(size)]
    return _chain(rows, 0.99, start=0, time_limit=100)


def cliff_edge(rng):
    """A careful walk beside a cliff, with a rare fall."""
    model = ev.Model.from_env(gym.make("CliffWalking-v1"))
    gamma = rng.choice([0.99, 1])
    return Task(model, _nearly_greedy(model, gamma, rng.choice([0.001, 0.01, 0.1])), gamma)


def narrow_door(rng):
    """Two rooms with a door, and no end. One pays and the other costs."""
    side = int(rng.choice([7, 9, 11]))
    walls = [(row, side // 2) for row in range(1, side)]
    jumps = [((side - 1, 0), (1, 0), 10), ((side - 1, side - 1), (1, side - 1), -rng.uniform(1, 10))]
    return Task(_grid(Layout((side, side), walls=walls, jumps=jumps), None), None, rng.choice([0.95, 0.995]))


def layers(rng):
    """Episodes of one length, with noisy rewards and no state visited twice."""
    depth = int(rng.integers(5, 40))
    width = int(rng.integers(2, 6))

    def row(layer):
        last = layer == depth - 1
        outcomes = enumerate(zip(rng.dirichlet([2] * width), rng.normal(0.3, size=width), strict=True))
        return [(chance, (layer + (not last)) * width + k, reward, last) for k, (chance, reward) in outcomes]

    return _chain([row(state // width) for state in range(depth * width)], 1, start=0)


def queue(rng):
    """A queue that costs its length at every step, and is seldom long."""
    size = int(rng.integers(8, 20))
    arrival = rng.uniform(0.38, 0.48)
    rows = [[(arrival, min(s + 1, size - 1), -s, False), (1 - arrival, max(s - 1, 0), -s, False)] for s in range(size)]
    return _chain(rows, rng.choice([0.9, 0.99]), start=0)


def slippery_grid(rng):
    side = int(rng.integers(5, 14))
    exits = {(0, side - 1): 10, (side // 2, side // 2): -10}
    model = _grid(Layout((side, side), exits=exits, step_reward=-0.1, slip=rng.uniform(0.05, 0.3)), 500)
    return Task(model, _nearly_greedy(model, 0.98, 0.2), 0.98)


TUNING = {
    "corridor": corridor,
    "maze": maze,
    "rooms": rooms,
    "drifting walk": drifting_walk,
    "cycle": cycle,
    "sparse reward": sparse_reward,
    "rare reward": rare_reward,
    "deterministic policy": deterministic_policy,
    "short time limit": short_time_limit,
    "mixed scales": mixed_scales,
    "cliff edge": cliff_edge,
    "2,049 states": sized(2049),
    "unequal rooms": unequal_rooms,
    # The linear solver changes method after 99 states, and the variances after 1,500.
    **{f"{size:,} states": sized(size, time_limit=50) for size in (99, 100, 1500, 1501)},
    "sticky states": sticky_states,
    "wear": wear,
}
HELD_OUT = {
    "narrow door": narrow_door,
    "layers": layers,
    "queue": queue,
    "slippery grid": slippery_grid,
}
FAMILIES = TUNING | HELD_OUT


def task(family, seed):
    return FAMILIES[family](np.random.default_rng([seed, list(FAMILIES).index(family)]))
