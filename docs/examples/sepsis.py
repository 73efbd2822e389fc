"""Evaluate treatment policies from the logs of an expert, beside their exact values. Needs `pip install icu-sepsis`.

ICU-Sepsis is the work of Kartik Choudhary, Dhawal Gupta and Philip S. Thomas (2024):
https://github.com/icu-sepsis/icu-sepsis. It is a benchmark, and no guide to treatment. They estimated its dynamics and
its expert's policy from hospital records. The logs here are simulated from those, so the true values are known.
A policy's value is the chance that the patient survives.
"""

import dataclasses

import numpy as np
from icu_sepsis import ICUSepsisEnv

import evaluators as ev

PATIENTS = 50_000


def load():
    """Return the model and the policies."""
    env = ICUSepsisEnv()
    transitions, rewards, starts = (env.dynamics[name] for name in ("tx_mat", "r_mat", "d_0"))
    model = ev.Model.from_arrays(transitions, rewards, order="SAS", starts=starts)

    uniform = np.full(env.expert_policy.shape, 1 / model.n_actions)
    expert = np.where(env.expert_policy.any(axis=1, keepdims=True), env.expert_policy, uniform)  # It has empty rows.

    # An action that the records seldom show is "inadmissible", and does what the others do on average.
    # So keeping to the admissible ones changes neither the optimal value nor the uniform one.
    admissible = np.zeros(uniform.shape, bool)
    for state, actions in enumerate(env.dynamics["admissible_actions"]):
        admissible[state, actions] = True
    return model, {
        "expert": expert,
        "optimal": ev.greedy(np.where(admissible, ev.optimal(model, gamma=1).q, -np.inf)),
        "uniform over admissible actions": admissible / admissible.sum(axis=1, keepdims=True),
        "uniform over all actions": uniform,
    }


def main():
    model, policies = load()
    log = ev.collect(model, policies.pop("expert"), episodes=PATIENTS, seed=0)
    log = dataclasses.replace(log, model=None)  # A real log comes with no model.
    for name, policy in policies.items():
        print(f"\n{name}: exactly {ev.dynamic_programming(model, policy, gamma=1).start_value:.4f}")
        estimates = [
            ev.certainty_equivalence(log, policy, gamma=1),
            ev.doubly_robust(log, policy, gamma=1),
            ev.importance_sampling(log, policy, gamma=1, weighted=True),
            ev.importance_sampling(log, policy, gamma=1),
        ]
        for estimate in estimates:
            low, high = estimate.start_interval(0.95)
            print(f"  {estimate.method:34}{estimate.start_value:7.4f}   95% interval {low:.4f} to {high:.4f}")
        if missing := estimates[0].missing:
            share = estimates[0].missing_share
            print(f"  The log lacks {len(missing):,} pairs, such as {missing[0]}: {share:.1%} of the value.")


if __name__ == "__main__":
    main()
