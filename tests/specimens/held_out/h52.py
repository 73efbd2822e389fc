import logging

import numpy as np

log = logging.getLogger(__name__)


def _transitions(env, table, rng):
    obs, _ = env.reset()
    while True:
        act = int(rng.choice(len(table[obs]), p=table[obs]))
        nxt, rew, terminated, truncated, _ = env.step(act)
        yield obs, rew, nxt, terminated
        obs = env.reset()[0] if terminated or truncated else nxt


def evaluate(policy_table, env, discount, total_timesteps=50_000, omega=0.75, seed=None):
    """One-step temporal-difference evaluation with step size n(s) ** -omega."""
    rng = np.random.default_rng(seed)
    v = np.zeros(env.observation_space.n)
    n = np.zeros_like(v)
    errors = []
    for t, (s, r, s_next, terminal) in zip(range(total_timesteps), _transitions(env, policy_table, rng)):
        n[s] += 1
        delta = r + discount * (not terminal) * v[s_next] - v[s]
        v[s] += delta * n[s] ** -omega
        errors.append(abs(delta))
        if t % 10_000 == 0:
            log.debug("step %d, |delta| = %.4f", t, errors[-1])
    return v, {"td_errors": errors, "visits": n}
