"""A study's errors on log-log axes."""

from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from evaluators.numerics.arrays import Floats
from evaluators.reports.style import axes_or_new, literal, series_style
from evaluators.studies.result import Study

_BAND_QUANTILES = [0.1, 0.9]
_DP_DEPTH = 30  # DP's curve is drawn until it is this many times below the least sampled error.


def plot_convergence(study: Study, ax: Axes | None = None, *, against: Literal["steps", "seconds"] = "steps") -> Axes:
    """Draw each method's RMS error, with a band that holds the middle 80% of the runs.

    Against steps, the Cramer-Rao floor is drawn too; against seconds, DP's sweeps.
    """
    if against not in ("steps", "seconds"):
        raise ValueError(f"against must be 'steps' or 'seconds'; got {against!r}")
    ax = axes_or_new(ax)
    for k, (label, curve) in enumerate(study.curves.items()):
        x = study.steps if against == "steps" else curve.seconds.mean(axis=0)
        style = series_style(k)
        ax.plot(x, _positive(np.sqrt(curve.mse)), label=literal(label), **style)
        if len(study.seeds) > 1:
            low, high = _positive(np.quantile(curve.errors, _BAND_QUANTILES, axis=0))
            ax.fill_between(x, low, high, color=style["color"], alpha=0.14, linewidth=0)
    if against == "seconds":
        sampled = _positive(np.concatenate([curve.errors.ravel() for curve in study.curves.values()]))
        # DP plunges through a dozen powers of ten; showing them all would flatten everything else.
        errors = np.where(study.dp.errors < np.fmin.reduce(sampled) / _DP_DEPTH, np.nan, study.dp.errors)
        ax.plot(study.dp.seconds, _positive(errors), "k-.", label="DP sweeps")
    elif study.has_floor:
        ax.plot(study.steps, _positive(study.floor), "k--", linewidth=1, label="Cramér-Rao floor")
    return _finish(ax, against, "RMS error", f"Error against {against}")


def plot_bias_variance(study: Study, ax: Axes | None = None) -> Axes:
    """Draw each method's standard deviation and bias. A bias too small to measure is left out."""
    if len(study.seeds) < 2:
        raise ValueError("telling bias from variance takes at least two seeds")
    ax = axes_or_new(ax)
    for k, (label, curve) in enumerate(study.curves.items()):
        measurable = np.where(curve.squared_bias > curve.variance / len(study.seeds), curve.squared_bias, np.nan)
        ax.plot(study.steps, _positive(np.sqrt(curve.variance)), label=literal(label), **series_style(k))
        ax.plot(study.steps, np.sqrt(measurable), linestyle=":", markerfacecolor="white", **series_style(k))
    key = [Line2D([], [], color="grey", label="std dev"), Line2D([], [], color="grey", linestyle=":", label="bias")]
    return _finish(ax, "steps", "RMS over states", "Bias and spread", key)


def plot_dp_convergence(study: Study, ax: Axes | None = None) -> Axes:
    """Draw the error of textbook DP against its sweeps."""
    ax = axes_or_new(ax)
    ax.plot(study.dp.sweeps, _positive(study.dp.errors), "k.-", markersize=3, label="DP sweeps")
    return _finish(ax, "sweeps", "RMS error", "Error against sweeps")


def _positive(values: Floats) -> Floats:
    return np.where(values > 0, values, np.nan)


def _finish(ax: Axes, xlabel: str, ylabel: str, title: str, extra: list[Line2D] | None = None) -> Axes:
    if any(np.isfinite(np.asarray(line.get_ydata(), float)).any() for line in ax.lines):
        ax.set(xscale="log", yscale="log")
    else:
        ax.text(0.5, 0.5, "no error to show", transform=ax.transAxes, ha="center")
    ax.set(xlabel=xlabel, ylabel=ylabel, title=title)
    ax.grid(alpha=0.25)
    ax.legend(handles=ax.get_legend_handles_labels()[0] + (extra or []), fontsize=8, framealpha=0.85)
    return ax
