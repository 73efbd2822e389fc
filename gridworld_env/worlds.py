"""Ready-made layouts: the textbook worlds, and a seeded generator of large ones."""

import numpy as np

from gridworld_env.layout import Jump, Layout, checked_shape


def _random_walk(states: int, left_reward: float) -> Layout:
    exits = {(0, 0): left_reward, (0, states + 1): 1.0}
    return Layout((1, states + 2), exits=exits, starts=[(0, (states + 1) // 2)], moves="WE")


WORLDS = {
    # Sutton and Barto, second edition: Figure 3.2, Figure 4.1, Examples 6.2, 7.1 and 6.5.
    "SuttonGrid-v0": Layout((5, 5), jumps=[Jump((0, 1), (4, 1), 10), Jump((0, 3), (2, 3), 5)], border_reward=-1),
    "CornerGrid-v0": Layout((4, 4), exits={(0, 0): -1, (3, 3): -1}, step_reward=-1),
    "RandomWalk5-v0": _random_walk(5, left_reward=0),
    "RandomWalk19-v0": _random_walk(19, left_reward=-1),
    "WindyGrid-v0": Layout(
        (7, 10), exits={(3, 7): -1}, starts=[(3, 0)], step_reward=-1, wind=(0, 0, 0, 1, 1, 1, 2, 2, 1, 0)
    ),
    # Russell and Norvig, Artificial Intelligence: A Modern Approach, fourth edition.
    "RussellNorvigGrid-v0": Layout(
        (3, 4), walls=[(1, 1)], exits={(0, 3): 1, (1, 3): -1}, starts=[(2, 0)], step_reward=-0.04, slip=0.1
    ),
}


def default_time_limit(layout: Layout) -> int:
    """Return 200 steps or, where episodes end by themselves, a limit that only rescues a lost agent."""
    return 10_000 if layout.exits else 200


def random_layout(shape: tuple[int, int], *, seed: int, jump_share: float = 1 / 500, wall_share: float = 0.0) -> Layout:
    """Return a grid with SuttonGrid's rules and random jumps, each paying between 1 and 10.

    `jump_share` and `wall_share` are shares of all cells. A positive `jump_share` gives at least one jump.
    """
    rows, columns = checked_shape(shape)
    if not (jump_share >= 0 and wall_share >= 0 and jump_share + wall_share <= 0.5):
        raise ValueError("jump_share and wall_share must not be negative, and may add up to at most 0.5")
    cells = rows * columns
    jumps, walls = int(np.ceil(cells * jump_share)), int(cells * wall_share)
    if 2 * jumps + walls > cells:
        raise ValueError(f"a {rows}x{columns} grid is too small for {jumps} jumps and {walls} walls")
    rng = np.random.default_rng(seed)
    chosen = [divmod(state, columns) for state in rng.choice(cells, 2 * jumps + walls, replace=False).tolist()]
    rewards = rng.uniform(1, 10, jumps).tolist()
    return Layout(
        (rows, columns),
        jumps=[Jump(chosen[2 * k], chosen[2 * k + 1], reward) for k, reward in enumerate(rewards)],
        walls=chosen[2 * jumps :],
        border_reward=-1,
    )
