LAMBDA = 0.5
LEARNING_RATE = 0.01


class TraceTable:
    def __init__(self, size):
        self.entries = [0.0 for _ in range(size)]

    def increment(self, index):
        self.entries[index] += 1.0

    def scale(self, factor):
        for i in range(len(self.entries)):
            self.entries[i] *= factor

    def get(self, index):
        return self.entries[index]


def runTdLambda(env, actionForState, discountFactor, episodeCount):
    stateCount = env.observation_space.n
    valueTable = [0.0] * stateCount
    for episode in range(episodeCount):
        traces = TraceTable(stateCount)
        state = env.reset()
        done = False
        while not done:
            nextState, reward, done, info = env.step(actionForState[state])
            target = reward
            if not done or info.get("TimeLimit.truncated", False):
                target += discountFactor * valueTable[nextState]
            tdError = target - valueTable[state]
            traces.increment(state)
            for i in range(stateCount):
                valueTable[i] += LEARNING_RATE * tdError * traces.get(i)
            traces.scale(discountFactor * LAMBDA)
            state = nextState
    return valueTable
