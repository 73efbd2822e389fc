"""Are the error bars honest? Coverage and width, over many seeds.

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
    """Return, for each method: coverage, its least over states, width and unbounded share."""
    figures = []
    for method in METHODS:
        errors, radii = [], []
        for seed in range(seeds):
            estimate = method(exact.model, exact.policy, gamma=exact.gamma, steps=steps, seed=seed)
            low, high = estimate.interval(0.95)
            errors.append(estimate.values - exact.values)
            radii.append((high - low) / 2)
        errors, radii = np.array(errors), np.array(radii)
        # Unbounded intervals cover for free, so they are counted apart and not as successes.
        bounded, covered = np.isfinite(radii), np.abs(errors) <= radii
        usual = bounded.mean(axis=0) >= 0.5
        by_state = (covered & bounded).sum(axis=0)[usual] / bounded.sum(axis=0)[usual]
        rms = np.sqrt(np.nanmean(errors[:, usual] ** 2, axis=0))
        widths = np.nanmedian(np.where(bounded, radii, np.nan)[:, usual], axis=0) / rms
        unbounded = 1 - bounded.sum() / np.isfinite(errors).sum()
        figures.append([covered[bounded].mean(), by_state.min(), np.median(widths), unbounded])
    return np.array(figures)


def main(seeds=200, power=6):
    header()
    columns("Env", "Gamma", "Coverage, %", "Worst state, %", "Width / RMS error", "Unbounded, %")
    for name, gamma in CASES:
        model = ev.Model.from_env(gym.make(name))
        policies = [None, ev.epsilon_greedy(ev.optimal(model, gamma=gamma).q, 0.1)]
        exacts = [ev.dynamic_programming(model, policy, gamma=gamma) for policy in policies]
        jobs = [delayed(measure)(exact, 10**exponent, seeds) for exact in exacts for exponent in range(5, power + 1)]
        coverage, worst, width, unbounded = np.concatenate(Parallel(2)(jobs)).T
        ranges = [f"{numbers.min():.1f} to {numbers.max():.1f}" for numbers in (100 * coverage, width)]
        row(name, gamma, ranges[0], f"{100 * worst.min():.0f}", ranges[1], f"{100 * unbounded.max():.1f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
