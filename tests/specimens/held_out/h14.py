import numpy as np

__all__ = ["td_lambda"]


def td_lambda(env, policy, gamma=0.99, lam=0.8, n_episodes=2000, alpha0=0.2, alpha_min=0.005, trace="accumulating"):
    """Backward-view TD(lambda).

    Parameters
    ----------
    policy : ndarray, shape (n_states, n_actions)
    trace : {"accumulating", "replacing"}

    Returns
    -------
    ndarray, shape (n_states,)
    """
    if trace not in ("accumulating", "replacing"):
        raise ValueError(f"unknown trace {trace!r}")
    cdf = np.cumsum(policy, axis=1)
    w = np.zeros(len(cdf))
    for alpha in np.geomspace(alpha0, alpha_min, n_episodes):
        z = np.zeros_like(w)
        s, _ = env.reset()
        while True:
            a = int(np.searchsorted(cdf[s], np.random.rand() * cdf[s, -1], side="right"))
            sp, r, terminated, truncated, _ = env.step(a)
            delta = r - w[s] + (0.0 if terminated else gamma * w[sp])
            z *= gamma * lam
            z[s] = z[s] + 1.0 if trace == "accumulating" else 1.0
            w += alpha * delta * z
            if terminated or truncated:
                break
            s = sp
    return w
