"""How fast does the env step, alone and as a vector env?"""

import gymnasium as gym
import numpy as np
lazy import envpool

import evaluators as ev
from gridworld_env import random_layout

from timing import columns, header, installed, race, row

COPIES = 4096


def single(name, steps=200_000):
    env, actions = gym.make(name), np.random.default_rng(0).integers(4, size=steps).tolist()

    def run():
        env.reset(seed=0)
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return run


def vector(env, actions):
    def run():
        env.reset()
        for batch in actions:
            env.step(batch)

    return run


def bare_lookup(actions):
    """The least that a vector step can do: look up next states and rewards. No checks, flags or resets."""
    model = ev.Model.from_env(gym.make("SuttonGrid-v0"))
    next_state, reward = model.next_state.astype(np.int64), model.reward

    def run():
        states = np.zeros(COPIES, np.int64)
        for batch in actions:
            pairs = states * 4 + batch
            states = next_state.take(pairs)
            reward.take(pairs)

    return run


def main():
    header("envpool")
    columns("Work", "Peer", "Peer, M/s", "Ours, M/s", "Ratio")

    def compare(work, peer, peer_rate, our_rate):
        row(work, peer, f"{peer_rate / 1e6:.3g}", f"{our_rate / 1e6:.3g}", f"{our_rate / peer_rate:.3g}x")

    best, _ = race({name: single(name) for name in ("CliffWalking-v1", "SuttonGrid-v0")})
    compare("`step` through `gym.make`", "CliffWalking-v1", *(200_000 / seconds for seconds in best.values()))

    actions = list(np.random.default_rng(0).integers(4, size=(20, COPIES))) * 100
    ours = vector(gym.make_vec("SuttonGrid-v0", COPIES), actions)
    peers = {"bare NumPy lookup": (bare_lookup(actions), len(actions))}
    if installed("envpool"):
        pool = envpool.make_gymnasium("CliffWalking-v0", num_envs=COPIES)
        peers["EnvPool CliffWalking"] = (vector(pool, [batch.astype(np.int32) for batch in actions[:100]]), 100)
    for name, (peer, steps) in peers.items():
        best, _ = race({"ours": ours, "peer": peer})
        compare("Vector step, 4,096 envs", name, COPIES * steps / best["peer"], COPIES * len(actions) / best["ours"])

    layout = random_layout((1000, 1000), seed=0)
    best, first = race({"make": lambda: ev.Model.from_env(gym.make("SuttonGrid-v0", layout=layout))})
    print(f"\ngym.make of 1000x1000 cells, plus Model.from_env: {best['make']:.2f} s; first {first['make']:.2f} s")


if __name__ == "__main__":
    main()
