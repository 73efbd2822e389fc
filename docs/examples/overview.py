"""Draws the README's picture, overview.png, in the current folder."""

import gymnasium as gym
from matplotlib.figure import Figure

import evaluators as ev

model = ev.Model.from_env(gym.make("gridworld_env:SuttonGrid-v0"))
study = ev.study(model, gamma=0.9, steps=10**6, methods=["mc", "td0", "td0:step_size=0.1"], seeds=50)
figure = Figure(figsize=(9, 3.6), layout="constrained")
left, right = figure.subplots(1, 2, width_ratios=[1, 1.4])
ev.plot_values(study.exact, left)
ev.plot_convergence(study, right)
figure.savefig("overview.png", dpi=100)
