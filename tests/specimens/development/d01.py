def mc_evaluate(policy, env, gamma, episodes):
    # every-visit Monte Carlo, policy is a list of actions
    n_states = env.observation_space.n
    returns = [[]] * n_states
    for e in range(episodes):
        s = env.reset()
        steps = []
        while True:
            s_, r, done, _ = env.step(policy[s])
            steps.append([s, r])
            s = s_
            if done:
                break
        g = 0
        for s, r in steps[::-1]:
            g = r + gamma * g
            returns[s].append(g)
    return [sum(x) / len(x) if x else 0.0 for x in returns]
