"""How close does each estimator come to the Cramer-Rao floor, at a million steps of the uniform policy?"""

from functools import partial

import gymnasium as gym
import numpy as np

import evaluators as ev

from timing import columns, header, row

STEPS = 10**6
ESTIMATORS = {
    "Batch TD": ev.batch_td,
    "TD(0)": ev.td0,
    "Monte Carlo": ev.monte_carlo,
    "First-visit MC": partial(ev.monte_carlo, first_visit=True),
    "TD(0), step 0.1": partial(ev.td0, step_size=0.1),
}

if __name__ == "__main__":
    header()
    columns("Env", "Gamma", "Runs", "Floor, RMS", *ESTIMATORS)
    for name, runs in [("SuttonGrid-v0", 1000), ("FrozenLake-v1", 100), ("CliffWalking-v1", 100), ("Taxi-v4", 100)]:
        model = ev.Model.from_env(gym.make(name))
        for gamma in (0.9, 0.99):
            truth = ev.dynamic_programming(model, gamma=gamma).values
            floor = np.nanmean(ev.cramer_rao_floor(model, gamma=gamma, steps=STEPS) ** 2)
            ratios = []
            for estimator in ESTIMATORS.values():
                found = [
                    estimator(model, gamma=gamma, steps=STEPS, seed=s, intervals=False).values for s in range(runs)
                ]
                ratios.append(f"{np.nanmean((found - truth) ** 2) / floor:.3g}")
            row(name, gamma, runs, f"{np.sqrt(floor):.3g}", *ratios)
