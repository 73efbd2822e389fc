GAMMA = 0.9
THRESHOLD = 0.001
MAX_ITERATIONS = 1000


def find_optimal_values(P, nS, nA):
    U = [0] * nS
    for iteration in range(MAX_ITERATIONS):
        U_next = []
        for s in range(nS):
            candidates = []
            for a in range(nA):
                x = 0
                for t in P[s][a]:
                    x = x + t[0] * (t[2] + GAMMA * U[t[1]])
                candidates.append(x)
            U_next.append(max(candidates))
        change = max([abs(U[s] - U_next[s]) for s in range(nS)])
        U = U_next
        if change < THRESHOLD:
            print("done in", iteration + 1, "iterations")
            break
    return U
