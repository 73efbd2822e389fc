"""How fast are TD(0) and Monte Carlo, sampling included? Against a jitted JAX scan, and a bare env."""

import time
from functools import partial

import gymnasium as gym
import numpy as np
lazy import jax
lazy import jax.numpy as jnp

import evaluators as ev

from timing import columns, header, installed, large_model, race, row

GAMMA, STEP_SIZE, LIMIT = 0.9, 0.1, 200
BLOCK = 500  # Episodes for each draw of random numbers: drawing inside the scan is several times slower.


def jax_estimators(model, steps):
    """Return TD(0) with a constant step and every-visit Monte Carlo, for a deterministic continuing model."""
    next_state, reward, n_states = jnp.array(model.next_state), jnp.array(model.reward), model.n_states

    def draws(key):
        actions, starts = jax.random.split(key)
        moves = jax.random.bits(actions, (BLOCK, LIMIT), jnp.uint8).astype(jnp.int32) & 3
        return jax.random.randint(starts, (BLOCK,), 0, n_states, jnp.int32), moves

    def td_episode(values, episode):
        def step(carry, action):
            values, state = carry
            pair = 4 * state + action
            reached = next_state[pair]
            error = reward[pair] + GAMMA * values[reached] - values[state]
            return (values.at[state].add(STEP_SIZE * error), reached), None

        return jax.lax.scan(step, (values, episode[0]), episode[1])[0][0], None

    def td_block(values, episodes):
        return jax.lax.scan(td_episode, values, episodes)[0]

    def walk(_, episode):
        def step(state, action):
            return next_state[4 * state + action], (state, reward[4 * state + action])

        return None, jax.lax.scan(step, *episode)

    def mc_block(sums, episodes):
        """The tables change once for each block: read and written in one scan, XLA would copy them."""
        (totals, visits), (last, (states, rewards)) = sums, jax.lax.scan(walk, None, episodes)[1]
        completions = totals[last] / jnp.maximum(visits[last], 1)
        _, returns = jax.lax.scan(lambda g, r: (r + GAMMA * g,) * 2, completions, rewards.T, reverse=True)
        return totals.at[states].add(returns.T), visits.at[states].add(1.0)

    def run(learn, start):
        keys = jax.random.split(jax.random.key(0), steps // (BLOCK * LIMIT))
        compiled = jax.jit(lambda keys: jax.lax.scan(lambda c, key: (learn(c, draws(key)), None), start, keys)[0])
        return lambda: jax.block_until_ready(compiled(keys))

    zeros = jnp.zeros(n_states)
    return run(td_block, zeros), run(mc_block, (zeros, zeros))


def against_jax():
    columns("Model", "Method", "JAX, M/s", "Ours, M/s", "Ratio", "With intervals, time", "First call: JAX, ours")
    small = ev.Model.from_env(gym.make("SuttonGrid-v0"))
    for name, model, steps in [("SuttonGrid", small, 3 * 10**7), ("1000x1000", large_model(1000), 3 * 10**7)]:
        jax_td, jax_mc = jax_estimators(model, steps)
        for method, ours, peer in [
            ("TD(0), step 0.1", partial(ev.td0, step_size=STEP_SIZE), jax_td),
            ("TD(0), default", ev.td0, jax_td),
            ("Monte Carlo", ev.monte_carlo, jax_mc),
        ]:
            run = partial(ours, model, gamma=GAMMA, steps=steps, seed=0)
            best, first = race({"jax": peer, "ours": partial(run, intervals=False)}, repeats=7)
            start = time.perf_counter()
            run().interval()
            full = time.perf_counter() - start
            if model is small:
                full = race({"full": lambda run=run: run().interval()})[0]["full"]
            rates = [f"{steps / best[who] / 1e6:.0f}" for who in ("jax", "ours")]
            extra = ", ".join(f"{max(first[who] - best[who], 0):+.1f} s" for who in ("jax", "ours"))
            row(
                name,
                method,
                *rates,
                f"{best['jax'] / best['ours']:.1f}x",
                f"{full / best['ours']:.2f}x",
                extra,
            )


def against_bare_env(steps=100_000):
    columns("Env", "Policy", "Bare, k/s", "TD(0)", "Monte Carlo")
    for name in ("CliffWalking-v1", "FrozenLake-v1", "Taxi-v4"):
        env = gym.make(name)
        for label, policy in [
            ("uniform", None),
            ("ε-greedy", ev.epsilon_greedy(ev.optimal(env, gamma=0.9).q, 0.1)),
        ]:
            # The bare loop replays the same actions with no policy to consult, so its episodes match ours.
            actions = ev.collect(env, policy, steps=steps, seed=0).transitions.actions.tolist()
            seed = env.unwrapped.np_random_seed

            def bare(env=env, actions=actions, seed=seed):
                env.reset(seed=seed)
                for action in actions:
                    _, _, terminated, truncated, _ = env.step(action)
                    if terminated or truncated:
                        env.reset()

            runs = {f: partial(f, env, policy, gamma=GAMMA, steps=steps, seed=0) for f in (ev.td0, ev.monte_carlo)}
            best, _ = race({"bare": bare, **runs})
            row(
                name,
                label,
                f"{steps / best['bare'] / 1e3:.0f}",
                *(f"{best['bare'] / best[f]:.0%}" for f in runs),
            )


def against_bare_vector_env():
    columns("Env", "Copies", "Bare, M/s", "Sampling", "Sampling, ε-greedy", "TD(0)")
    for name, all_copies in [
        ("SuttonGrid-v0", (8, 64, 512, 4096)),
        ("RussellNorvigGrid-v0", (8, 4096)),
        ("FrozenLake-v1", (8,)),
    ]:
        policy = ev.epsilon_greedy(ev.optimal(gym.make(name), gamma=GAMMA).q, 0.5)
        for copies in all_copies:
            env = gym.make_vec(name, copies)
            rows = min(10**7 // copies, 20_000)
            steps = rows * copies

            def bare(env=env, rows=rows, copies=copies):
                rng = np.random.default_rng(0)
                env.reset(seed=0)
                for _ in range(rows):
                    env.step(rng.integers(4, size=copies))

            def sample(policy, env=env, steps=steps):
                for _ in ev.stream(env, policy, steps=steps, seed=0):
                    pass

            ours = {"uniform": partial(sample, None), "policy": partial(sample, policy)}
            ours["td"] = partial(ev.td0, env, gamma=GAMMA, steps=steps, seed=0, intervals=False)
            best, _ = race({"bare": bare, **ours}, repeats=3)
            row(
                name,
                f"{copies:,}",
                f"{steps / best['bare'] / 1e6:.3g}",
                *(f"{best['bare'] / best[k]:.2f}" for k in ours),
            )


def n_step_times(steps=10**7):
    lookaheads = (1, 4, 64, 1024)
    columns("Time limit", *(f"n = {n:,}" for n in lookaheads))
    for limit in (200, 5000):
        model = large_model(300, max_episode_steps=limit)
        run = partial(ev.n_step_td, model, gamma=GAMMA, steps=steps, seed=0, intervals=False)
        best, _ = race({n: partial(run, n=n) for n in lookaheads}, repeats=3)
        row(f"{limit:,}", *(f"{best[n] / steps * 1e9:.1f} ns" for n in lookaheads))


def cost_of_intervals():
    columns("Env", "Steps", "TD(0)", "Monte Carlo")
    for name in ("SuttonGrid-v0", "FrozenLake-v1", "Taxi-v4"):
        model = ev.Model.from_env(gym.make(name))
        for power in (5, 6, 7):
            ratios = []
            for estimator in (ev.td0, ev.monte_carlo):
                run = partial(estimator, model, gamma=GAMMA, steps=10**power, seed=0)
                best, _ = race({"bare": partial(run, intervals=False), "full": lambda run=run: run().interval()})
                ratios.append(f"{best['full'] / best['bare']:.1f}x")
            row(name, f"1e{power}", *ratios)


def check_baseline():
    """The baseline must really estimate the values, or its time means nothing."""
    model = ev.Model.from_env(gym.make("SuttonGrid-v0"))
    exact = ev.dynamic_programming(model, gamma=GAMMA).values
    td, mc = (run() for run in jax_estimators(model, 10**7))
    assert np.abs(td - exact).max() < 3 and np.abs(mc[0] / mc[1] - exact).max() < 0.2


if __name__ == "__main__":
    header("jax")
    if installed("jax"):
        jax.config.update("jax_enable_x64", True)
        check_baseline()
        against_jax()
    cost_of_intervals()
    against_bare_env()
    against_bare_vector_env()
    n_step_times()
