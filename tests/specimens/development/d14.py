GAMMA = 0.95
ALPHA = 0.05


def td_zero(env, policy, episodes=3000):
    """Homework 3, part b. policy[s] is the action to take in s."""
    V = [0.0] * env.observation_space.n
    for ep in range(episodes):
        s = env.reset()
        done = False
        while not done:
            s_prime, r, done, info = env.step(policy[s])
            V[s] = (1 - ALPHA) * V[s] + ALPHA * (r + GAMMA * V[s_prime])
            s = s_prime
    return V
