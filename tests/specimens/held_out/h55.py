import random


def getMaxValue(qTable, state):
    maxValue = 0.0
    for value in qTable[state]:
        if value > maxValue:
            maxValue = value
    return maxValue


def chooseAction(qTable, state, explorationRate):
    row = qTable[state]
    if random.random() < explorationRate:
        return random.randint(0, len(row) - 1)
    return row.index(max(row))


def qLearning(env, numEpisodes, learningRate=0.1, discountFactor=0.9, explorationRate=0.2):
    qTable = [[0.0 for a in range(env.action_space.n)] for s in range(env.observation_space.n)]
    for i in range(numEpisodes):
        state = env.reset()
        done = False
        while not done:
            action = chooseAction(qTable, state, explorationRate)
            nextState, reward, done, info = env.step(action)
            oldValue = qTable[state][action]
            sample = reward + discountFactor * getMaxValue(qTable, nextState)
            qTable[state][action] = (1 - learningRate) * oldValue + learningRate * sample
            state = nextState
    return qTable
