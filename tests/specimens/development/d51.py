from collections import defaultdict


def td0(policy, env, num_episodes, alpha=0.05, discount_factor=0.9):
    """Tabular TD(0); policy(state) returns an action."""
    V = defaultdict(float)
    for i_episode in range(num_episodes):
        if (i_episode + 1) % 500 == 0:
            print(f"episode {i_episode + 1} (alpha={alpha}, discount={discount_factor})")
        state = env.reset()
        while True:
            next_state, reward, done, _ = env.step(policy(state))
            td_target = reward + V[next_state]
            V[state] += alpha * (td_target - V[state])
            if done:
                break
            state = next_state
    return V
