"""How long it takes to find an env's model by running it, and how that grows with the env."""

import tracemalloc

import gymnasium as gym
import minigrid  # noqa: F401
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

import evaluators as ev

from timing import columns, header, race, row


def wrapped(name, **settings):
    return gym.wrappers.TransformReward(gym.make(name, **settings), lambda reward: float(reward > 0))


def pose(env, _):
    return tuple(env.unwrapped.agent_pos), env.unwrapped.agent_dir


def plain_search(env):
    """A search written for MiniGrid's empty room alone. It tests nothing."""
    world = env.unwrapped
    env.reset(seed=0)
    waiting = [pose(env, None)]
    seen = set(waiting)
    for state in waiting:
        for action in range(env.action_space.n):
            world.agent_pos, world.agent_dir = state
            if not env.step(action)[2] and pose(env, None) not in seen:
                seen.add(pose(env, None))
                waiting.append(pose(env, None))
    assert len(seen) == 4 * ((world.width - 2) ** 2 - 1)


def measure(title, find):
    model = find()
    outcomes = sum(
        len(model.outcomes(state, action)) for state in model.live.nonzero()[0] for action in range(model.n_actions)
    )
    seconds = race({title: find}, repeats=1)[0][title]
    tracemalloc.start()
    find()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    row(title, f"{outcomes:,}", f"{seconds:.2f}", f"{outcomes / seconds:,.0f}", f"{peak / 1e6:.1f}")
    return seconds


def main():
    header("minigrid")
    columns("Env", "Transitions", "Seconds", "Transitions a second", "Peak MB")
    lakes = {f"FrozenLake {n}x{n}": wrapped("FrozenLake-v1", desc=generate_random_map(n, 0.9, 0)) for n in (20, 64)}
    envs = {
        "FrozenLake8x8": wrapped("FrozenLake8x8-v1"),
        "Rainy Taxi": wrapped("Taxi-v4", is_rainy=True),
        "Blackjack": gym.make("Blackjack-v1"),
        **lakes,
    }
    for title, env in envs.items():
        measure(title, lambda env=env: ev.Model.from_env(env))
    for side in (8, 16, 48):
        room = wrapped("MiniGrid-Empty-8x8-v0", size=side)
        ours = measure(f"MiniGrid Empty {side}x{side}", lambda room=room: ev.tabular(room, state=pose).model)
    plain = race({"plain": lambda: plain_search(room)}, repeats=1)[0]["plain"]
    print(f"\nOn the last, a search written for that room alone takes {plain / ours:.2f} of the time.")


if __name__ == "__main__":
    main()
