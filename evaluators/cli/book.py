"""Figures from Sutton and Barto's second edition, redrawn through the public API."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from matplotlib.axes import Axes

import evaluators as ev
from evaluators import arguments, display
from evaluators.cli import output
from evaluators.cli.book_blackjack import optimal_figure, prediction_figure
from evaluators.cli.book_planning import Drawing, Rows, car_rental_figure, gambler_figure
from evaluators.cli.progress import showing
from evaluators.files import writing
from evaluators.models.spaces import AnyEnv
from evaluators.numerics.arrays import Floats
from evaluators.reports.style import panels, save, series_style


def reproduce(folder: Path, suffix: str, runs: int, seed: int) -> None:
    """Draw each figure into the folder, and print the comparison."""
    seeds = arguments.run_seeds(seed, runs)
    drawings: dict[str, Callable[[], Drawing]] = {
        "Figure 3.2": _gridworld,
        "Figure 3.5": _optimal_gridworld,
        "Figure 4.1": _sweeps,
        "Figure 4.2": car_rental_figure,
        "Figure 4.3": gambler_figure,
        "Figure 5.1": lambda: prediction_figure(seed),
        "Figure 5.2": optimal_figure,
        "Example 6.2": lambda: _td_against_mc(_Walks("RandomWalk5-v0", 100, seeds, start=0.5)),
        "Figure 6.2": lambda: _batch(_Walks("RandomWalk5-v0", 100, seeds, start=0.5)),
        "Figure 7.2": lambda: _n_step(_Walks("RandomWalk19-v0", 10, seeds, start=0.0)),
    }
    paths = {name: folder / (name.lower().replace(" ", "-").replace(".", "-") + suffix) for name in drawings}
    folder.mkdir(parents=True, exist_ok=True)
    for path in paths.values():
        writing.ensure_writable(path)
    table = [["", "", "Book", "Ours"]]
    with showing("Drawing") as progress:
        for done, (name, draw) in enumerate(drawings.items(), 1):
            figure, rows = draw()
            figure.suptitle(name)
            save(figure, paths[name])
            table += [["" if k else name, *row] for k, row in enumerate(rows)]
            progress(done / len(drawings))
    print(display.table(table, left=4))
    print(f"\nThe book's learning curves are read off its graphs, to about 0.015. Ours average {runs} runs.")
    output.wrote(folder)


def _make(name: str) -> AnyEnv:
    return gym.make(f"gridworld_env:{name}")


def _grid_rows(values: Floats, printed: list[str], prefix: str = "") -> Rows:
    ours = values.reshape(-1, len(printed[0].split()))
    return [(f"{prefix}row {k}", row, " ".join(f"{x:z.1f}" for x in ours[k])) for k, row in enumerate(printed)]


def _values(result: ev.Evaluation | ev.Optimum, printed: list[str]) -> Drawing:
    figure, (ax,) = panels(1, size=(5.2, 5.2))
    ev.plot_values(result, ax)
    return figure, _grid_rows(result.values, printed)


def _gridworld() -> Drawing:
    top = ["3.3 8.8 4.4 5.3 1.5", "1.5 3.0 2.3 1.9 0.5", "0.1 0.7 0.7 0.4 -0.4"]
    bottom = ["-1.0 -0.4 -0.4 -0.6 -1.2", "-1.9 -1.3 -1.2 -1.4 -2.0"]
    return _values(ev.dynamic_programming(_make("SuttonGrid-v0"), gamma=0.9), top + bottom)


def _optimal_gridworld() -> Drawing:
    top = ["22.0 24.4 22.0 19.4 17.5", "19.8 22.0 19.8 17.8 16.0", "17.8 19.8 17.8 16.0 14.4"]
    bottom = ["16.0 17.8 16.0 14.4 13.0", "14.4 16.0 14.4 13.0 11.7"]
    return _values(ev.optimal(_make("SuttonGrid-v0"), gamma=0.9), top + bottom)


def _sweeps() -> Drawing:
    env = _make("CornerGrid-v0")
    sweeps = list(ev.iterative_evaluation(env, gamma=1))
    exact = ev.dynamic_programming(env, gamma=1)
    shown = {f"k = {k}": sweeps[k - 1].values for k in (1, 2, 3, 10)}
    shown["k = ∞"] = exact.values
    figure, axes = panels(len(shown), size=(3.8, 3.8))
    for ax, (title, values) in zip(axes, shown.items(), strict=True):
        greedy = ev.greedy(ev.lookahead(env, values, gamma=1))
        ev.plot_values(dataclasses.replace(exact, values=values), ax, policy=greedy, title=f"{title}, greedy")
    third = _grid_rows(sweeps[2].values, ["0.0 -2.4 -2.9 -3.0"], "sweep 3, ")
    return figure, third + _grid_rows(exact.values, ["0 -14 -20 -22", "-14 -18 -20 -20"], "limit, ")


class _Walks:
    """Each run's first episodes of a random walk, shared by every method."""

    def __init__(self, name: str, episodes: int, seeds: list[int], start: float) -> None:
        model = ev.Model.from_env(_make(name))
        self.start = start
        self.truth = ev.dynamic_programming(model, gamma=1).values[1:-1]  # The two ends are terminal.
        steps = 4 * episodes * model.n_states**2  # Sixteen times what the episodes take on average.
        self.rollouts = [ev.collect(model, steps=steps, seed=seed) for seed in seeds]
        self.ends = [np.flatnonzero(r.transitions.terminated)[:episodes] + 1 for r in self.rollouts]

    def values(self, run: int, estimator: Callable[..., ev.Estimate], **settings: Any) -> Floats:
        """Return the estimate after each episode. A state with no data keeps the starting value."""
        ends = self.ends[run].tolist()
        estimate = estimator(self.rollouts[run], gamma=1, steps=ends[-1], checkpoints=ends, intervals=False, **settings)
        learned: Floats = np.array(list(estimate.checkpoints.values()))[:, 1:-1]
        return np.where(np.isnan(learned), self.start, learned)

    def errors(self, estimator: Callable[..., ev.Estimate], **settings: Any) -> Floats:
        """Return the RMS error after each episode, averaged over the runs."""
        errors = np.array([self.values(run, estimator, **settings) for run in range(len(self.ends))]) - self.truth
        return np.asarray(np.sqrt((errors**2).mean(axis=2)).mean(axis=0))


def _curve(ax: Axes, errors: Floats, label: str, index: int, line: str = "-") -> None:
    ax.plot(
        np.arange(1, len(errors) + 1),
        errors,
        linestyle=line,
        label=label,
        markevery=12,
        **series_style(index),
    )
    ax.set(xlabel="episodes", ylabel="RMS error, averaged over runs", ylim=(0, 0.25))
    ax.legend(fontsize=8)


def _td_against_mc(walks: _Walks) -> Drawing:
    figure, (left, right) = panels(2, size=(5.2, 4.2))
    learned = walks.values(0, ev.td0, step_size=0.1, initial=walks.start)
    states = list("ABCDE")
    for k, episodes in enumerate((1, 10, 100)):
        left.plot(states, learned[episodes - 1], label=f"after {episodes}", **series_style(k))
    left.plot(states, walks.truth, "k--", label="true values")
    left.set(xlabel="state", ylabel="value", title="TD(0) with step 0.1, by episodes")
    left.legend(fontsize=8)
    rows: Rows = []
    for name, estimator, line, printed in [
        ("TD", ev.td0, "-", {0.05: 0.033, 0.1: 0.055, 0.15: 0.069}),
        ("MC", ev.monte_carlo, ":", {0.01: 0.096, 0.02: 0.076, 0.03: 0.084, 0.04: 0.094}),
    ]:
        for step_size, error in printed.items():
            errors = walks.errors(estimator, step_size=step_size, initial=walks.start)  # type: ignore[arg-type]
            _curve(right, errors, f"{name}, step {step_size}", len(rows), line)
            rows.append((f"{name}, step {step_size}", f"{error:.3f}", f"{errors[-1]:.3f}"))
    return figure, rows


def _batch(walks: _Walks) -> Drawing:
    figure, (ax,) = panels(1, size=(5.6, 4.2))
    curves = {
        "batch TD": (0.036, walks.errors(ev.batch_td)),
        "batch MC": (0.053, walks.errors(ev.monte_carlo)),
    }
    for k, (name, (_, errors)) in enumerate(curves.items()):
        _curve(ax, errors, name, k)
    return figure, [(name, f"{printed:.3f}", f"{errors[-1]:.3f}") for name, (printed, errors) in curves.items()]


def _n_step(walks: _Walks) -> Drawing:
    figure, (ax,) = panels(1, size=(7.0, 4.8))
    best = {}
    for k, n in enumerate(2 ** np.arange(10)):
        # Large n do best with small steps, and soon leave the top of the figure.
        largest_step = min(1.0, 1.6 * n**-0.33)
        sizes = np.linspace(0, largest_step, 13)[1:]
        errors = [walks.errors(ev.n_step_td, n=n, step_size=size).mean() for size in sizes]
        initial_error = np.sqrt(np.mean(walks.truth**2))  # A step of 0 learns nothing.
        ax.plot([0, *sizes], [initial_error, *errors], label=f"n = {n}", **series_style(k))
        best[int(n)] = (min(errors), sizes[np.argmin(errors)])
    ax.set(xlabel="step size", ylabel="RMS error over the first 10 episodes", xlim=(0, 1), ylim=(0.25, 0.55))
    figure.legend(fontsize=8, loc="outside right center")
    printed = {1: "0.347 at step 0.82", 4: "0.267 at step 0.37"}
    rows = [(f"least error, n = {n}", text, "{:.3f} at step {:.2f}".format(*best[n])) for n, text in printed.items()]
    return figure, [*rows, ("best n", "4", str(min(best, key=best.__getitem__)))]
