"""How long it takes to find an env's model by running it, and how that grows with the env."""

import contextlib
import tracemalloc

import gymnasium as gym
import minigrid  # noqa: F401
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

import evaluators as ev

from timing import columns, header, race, row


def wrapped(name, **settings):
    return gym.wrappers.TransformReward(gym.make(name, **settings), lambda reward: float(reward > 0))


class Chase(gym.Env):
    """A grid like that of Gymnasium's tutorial: the agent and its target start in two different random cells."""

    action_space = gym.spaces.Discrete(4)
    moves = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])

    def __init__(self, side):
        self.side = side
        cell = gym.spaces.Box(0, side - 1, (2,), int)
        self.observation_space = gym.spaces.Dict(agent=cell, target=cell)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.agent = self.target = self.np_random.integers(0, self.side, 2, dtype=int)
        while np.array_equal(self.agent, self.target):
            self.target = self.np_random.integers(0, self.side, 2, dtype=int)
        return self.seen()

    def step(self, action):
        self.agent = np.clip(self.agent + self.moves[action], 0, self.side - 1)
        is_caught = np.array_equal(self.agent, self.target)
        observation, info = self.seen()
        return observation, float(is_caught), is_caught, False, info

    def seen(self):
        return {"agent": self.agent, "target": self.target}, {"distance": np.linalg.norm(self.agent - self.target, 1)}


class Deadline(gym.Wrapper):
    """Rewards stop after this many steps of an episode."""

    def __init__(self, env, steps):
        super().__init__(env)
        self.steps = steps

    def reset(self, **named):
        self.age = 0
        return self.env.reset(**named)

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        self.age += 1
        return observation, reward if self.age < self.steps else 0.0, *rest


def refusal(find):
    with contextlib.suppress(ev.DiscoveryError):
        find()
        raise AssertionError("it was not refused")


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
    seconds = race({title: find}, repeats=3 if outcomes < 10_000 else 1)[0][title]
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
        "Slippery CliffWalking": wrapped("CliffWalkingSlippery-v1"),
        "Taxi": wrapped("Taxi-v4"),
        "Rainy Taxi": wrapped("Taxi-v4", is_rainy=True),
        "Blackjack": gym.make("Blackjack-v1"),
        **lakes,
        "Tutorial grid, 600 states": Chase(5),
        "Tutorial grid, 6,480 states": Chase(9),
    }
    for title, env in envs.items():
        measure(title, lambda env=env: ev.Model.from_env(env))
    for side in (8, 16, 48):
        room = wrapped("MiniGrid-Empty-8x8-v0", size=side)
        ours = measure(f"MiniGrid Empty {side}x{side}", lambda room=room: ev.tabular(room, state=pose).model)
    plain = race({"plain": lambda: plain_search(room)}, repeats=1)[0]["plain"]
    print(f"\nOn the last, a search written for that room alone takes {plain / ours:.2f} of the time.\n")
    columns("Refused", "Seconds")
    refused = {
        "Taxi with a fickle passenger": gym.make("Taxi-v4", fickle_passenger=True),
        "CliffWalking with a deadline at 30 steps": Deadline(gym.make("CliffWalking-v1"), 30),
        "The same, at a million": Deadline(gym.make("CliffWalking-v1"), 10**6),
        "MiniGrid's own reward and view": gym.make("MiniGrid-Empty-8x8-v0"),
        "CartPole": gym.make("CartPole-v1"),
        "Blackjack in a wrapper": wrapped("Blackjack-v1"),
    }
    finds = {title: lambda env=env: ev.Model.from_env(env) for title, env in refused.items()}
    finds["CartPole from one start"] = lambda: ev.tabular(refused["CartPole"], seed=0)
    for title, find in finds.items():
        row(title, f"{race({title: lambda find=find: refusal(find)}, repeats=1)[0][title]:.2f}")


if __name__ == "__main__":
    main()
