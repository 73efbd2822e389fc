# Lab 4, question 2
STEP_SIZE = 0.02
DISCOUNT = 0.9


def run_td(env, policy, how_many=2000):
    values = {}
    for s in range(env.observation_space.n):
        values[s] = 0.0

    for game in range(how_many):
        here = env.reset()
        while True:
            there, reward, done, info = env.step(policy[here])
            if done:
                break
            target = reward + DISCOUNT * values[there]
            values[here] = values[here] + STEP_SIZE * (target - values[here])
            here = there
        if game % 500 == 0:
            print("game", game, "values", values)
    return values
