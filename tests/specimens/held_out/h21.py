EVALUATION_TOLERANCE = 1e-8
IMPROVEMENT_MARGIN = 1e-6


def getActionValue(transitions, values, gamma):
    result = 0.0
    for probability, nextState, reward, isTerminal in transitions:
        if isTerminal:
            result += probability * reward
        else:
            result += probability * (reward + gamma * values[nextState])
    return result


def solveByPolicyIteration(env, gamma):
    model = env.unwrapped.P
    values = [0.0] * len(model)
    policy = [0] * len(model)
    iterationCount = 0
    isStable = False
    while not isStable:
        iterationCount += 1
        maxChange = float("inf")
        while maxChange > EVALUATION_TOLERANCE:
            maxChange = 0.0
            for state in range(len(model)):
                newValue = getActionValue(model[state][policy[state]], values, gamma)
                maxChange = max(maxChange, abs(newValue - values[state]))
                values[state] = newValue
        isStable = True
        for state in range(len(model)):
            bestValue = getActionValue(model[state][policy[state]], values, gamma)
            for action in range(len(model[state])):
                candidate = getActionValue(model[state][action], values, gamma)
                if candidate > bestValue + IMPROVEMENT_MARGIN:
                    bestValue = candidate
                    policy[state] = action
                    isStable = False
    return {"policy": policy, "values": values, "iterations": iterationCount}
