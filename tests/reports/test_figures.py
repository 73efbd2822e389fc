import io
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.quiver import Quiver

import evaluators as ev
from gridworld_env import random_layout

from helpers import model_of, one_action


@pytest.fixture(autouse=True)
def draw_and_close():
    yield
    for number in pyplot.get_fignums():
        pyplot.figure(number).savefig(io.BytesIO(), dpi=30)
    pyplot.close("all")


def test_heat_map_shows_values_labels_jumps_and_best_actions(env):
    best, ax = ev.optimal(env, gamma=0.9), pyplot.subplots()[1]
    assert ev.plot_values(best, ax) is ax
    assert (ax.images[0].get_array() == best.values.reshape(5, 5)).all()
    assert {"24.4", "A", "A'", "B", "B'"} <= {text.get_text() for text in ax.texts}
    (arrows,) = (item for item in ax.collections if isinstance(item, Quiver))
    assert len(arrows.U) == best.best_actions.sum() and arrows.U[0] > 0 == arrows.V[0]  # East from the corner.
    assert sum(hasattr(text, "arrow_patch") for text in ax.texts) == 2


def test_large_grids_and_envs_that_are_not_grids():
    large = model_of("SuttonGrid-v0", layout=random_layout((200, 200), seed=0))
    ax = ev.plot_values(ev.optimal(large, gamma=0.9))
    assert not ax.texts and len(ax.figure.axes) == 2  # A colour bar in place of numbers.
    taxi = ev.dynamic_programming(gym.make("Taxi-v4"), gamma=0.9)
    assert (ev.plot_values(taxi).lines[0].get_ydata() == taxi.values).all()


def test_error_map_is_centred_on_zero(model, exact):
    estimate = ev.td0(model, gamma=0.9, steps=30, seed=0)
    image = ev.plot_errors(estimate, exact).images[0]
    np.testing.assert_equal(image.get_array().filled(np.nan).ravel(), estimate.values - exact.values)
    assert image.norm(0) == 0.5


def test_one_wild_cell_does_not_wash_out_a_large_error_map():
    exact = ev.dynamic_programming(model_of("SuttonGrid-v0", layout=random_layout((60, 60), seed=0)), gamma=0.9)
    errors = np.r_[1000, np.linspace(-1, 1, 3599)]
    image = ev.plot_errors(SimpleNamespace(values=exact.values + errors), exact).images[0]
    assert image.norm.vmax == pytest.approx(1, abs=0.01) and image.colorbar.extend == "both"


def test_sweeps_keep_the_first_and_the_last(env):
    titles = [ax.get_title() for ax in ev.plot_sweeps(ev.iterative_evaluation(env, gamma=0.9))]
    assert (len(titles), titles[0], titles[-1]) == (6, "Sweep 1", "Sweep 68")


def test_curves_of_a_stored_study(tmp_path, model):
    ev.study(model, gamma=0.9, steps=10_000, seeds=3, methods={r"_$\bad{$": "td0"}).to_json(tmp_path / "s.json")
    study = ev.Study.from_json(tmp_path / "s.json")
    ax = ev.plot_convergence(study)
    assert (ax.get_xscale(), ax.get_yscale(), len(ax.get_legend().texts)) == ("log", "log", 2)
    np.testing.assert_equal(ax.lines[1].get_ydata(), study.floor)
    assert ev.plot_convergence(study, against="seconds").lines[-1].get_label() == "DP sweeps"
    assert len(ev.plot_bias_variance(study).lines) == 2
    assert (ev.plot_dp_convergence(study).lines[0].get_xdata()[:3] == [1, 2, 3]).all()


def test_a_study_with_no_error_still_draws():
    study = ev.study(one_action([(1, 0, 0, True)]), gamma=0.9, steps=100, seeds=2)
    assert ev.plot_convergence(study).texts[0].get_text() == "no error to show"


def test_notebook_display_keeps_labels_as_text(model):
    shown = ev.study(model, gamma=0.9, steps=100, seeds=1, methods={"<b>": "td0"})._repr_html_()
    assert "&lt;b&gt;" in shown and "<b>" not in shown
