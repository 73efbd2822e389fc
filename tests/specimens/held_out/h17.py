def computeAverage(numbers):
    if len(numbers) == 0:
        return 0.0
    return sum(numbers) / len(numbers)


def monteCarloEvaluate(environment, policyArray, numberOfEpisodes, discountRate):
    """
    @param policyArray the action for each state
    @return list of state values (every-visit)
    """
    numberOfStates = environment.observation_space.n
    observedReturns = [[]] * numberOfStates
    for episodeIndex in range(0, numberOfEpisodes):
        stateList = []
        rewardList = []
        currentState = environment.reset()
        isFinished = False
        while isFinished == False:
            stateList.append(currentState)
            result = environment.step(policyArray[currentState])
            currentState = result[0]
            rewardList.append(result[1])
            isFinished = result[2]
        runningReturn = 0.0
        for i in range(len(stateList) - 1, -1, -1):
            runningReturn = rewardList[i] + discountRate * runningReturn
            observedReturns[stateList[i]].append(runningReturn)
    stateValues = []
    for i in range(0, numberOfStates):
        stateValues.append(computeAverage(observedReturns[i]))
    return stateValues
