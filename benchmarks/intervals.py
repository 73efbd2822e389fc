"""Are the error bars honest? Coverage, width and false alarms, over many seeds.

Usage: python benchmarks/intervals.py [seeds [largest power of ten]]
"""

import sys

import gymnasium as gym
import numpy as np
from joblib import Parallel, delayed

import evaluators as ev

from timing import columns, header, row

CASES = [
    ("SuttonGrid-v0", 0.9),
    ("SuttonGrid-v0", 0.99),
    ("FrozenLake-v1", 0.99),
    ("CliffWalkingSlippery-v1", 0.99),
    ("Taxi-v4", 0.99),
]
METHODS = [ev.monte_carlo, ev.td0, ev.batch_td]


def measure(exact, steps, seeds):
    """Return, for each method: coverage, its least over states, width, unbounded share, and two verdicts."""
    figures = []
    for method in METHODS:
        errors, radii, verdicts = [], [], []
        for seed in range(seeds):
            estimate = method(exact.model, exact.policy, gamma=exact.gamma, steps=steps, seed=seed)
            low, high = estimate.interval(0.95)
            errors.append(estimate.values - exact.values)
            radii.append((high - low) / 2)
            verdicts.append(ev.check(estimate, exact).verdict)
        errors, radii = np.array(errors), np.array(radii)
        # Unbounded intervals cover for free, so they are counted apart and not as successes.
        bounded, covered = np.isfinite(radii), np.abs(errors) <= radii
        usual = bounded.mean(axis=0) >= 0.5
        by_state = (covered & bounded).sum(axis=0)[usual] / bounded.sum(axis=0)[usual]
        rms = np.sqrt(np.nanmean(errors[:, usual] ** 2, axis=0))
        widths = np.nanmedian(np.where(bounded, radii, np.nan)[:, usual], axis=0) / rms
        unbounded = 1 - bounded.sum() / np.isfinite(errors).sum()
        outcome = [verdicts.count(verdict) for verdict in ("failed", "inconclusive")]
        figures.append([covered[bounded].mean(), by_state.min(), np.median(widths), unbounded, *outcome])
    return np.array(figures)


def main(seeds=200, power=7):
    header()
    print(f"{seeds} seeds. Triples are Monte Carlo / TD(0) / batch TD.")
    labels, jobs = [], []
    for name, gamma in CASES:
        model = ev.Model.from_env(gym.make(name))
        greedy = ev.epsilon_greedy(ev.optimal(model, gamma=gamma).q, 0.1)
        for label, policy in [("uniform", None), ("ε-greedy", greedy)]:
            exact = ev.dynamic_programming(model, policy, gamma=gamma)
            for exponent in range(5, power + 1):
                labels.append((name.split("-")[0], gamma, label, f"1e{exponent}"))
                jobs.append(delayed(measure)(exact, 10**exponent, seeds))
    titles = (
        "Coverage, %",
        "Worst state, %",
        "Width / RMS error",
        "Unbounded, %",
        "False alarms",
        "Inconclusive",
    )
    columns("Env", "Gamma", "Policy", "Steps", *titles)
    for label, figures in zip(labels, Parallel(2, return_as="generator")(jobs), strict=True):
        coverage, worst, width, unbounded, alarms, inconclusive = figures.T
        triples = [" / ".join(f"{x:.1f}" for x in numbers) for numbers in (100 * coverage, width)]
        counts = [f"{int(numbers.sum())}" for numbers in (alarms, inconclusive)]
        row(
            *label,
            triples[0],
            f"{100 * worst.min():.0f}",
            triples[1],
            f"{100 * unbounded.max():.1f}",
            *counts,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
