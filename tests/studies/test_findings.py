"""A study says only what its runs show: of ranks, of bias and of time. The truth here is set by made-up methods."""

import json
import time
from functools import partial
from pathlib import Path

import numba
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import evaluators as ev
from evaluators.display.figures.whole_figures import study_sheet
from evaluators.studies.curve import Curve
from evaluators.studies.ranking import Ranking

from helpers import FIGURE_3_2, Shifted, model_of

ONCE = {"gamma": 0.9, "steps": 10**6, "checkpoints": []}


def noisy(env, policy, gamma, steps, seed, *, size=1.0, bias=0.0, stream=0):
    return FIGURE_3_2 + bias + size * np.random.default_rng([seed, stream]).normal(size=25)


def ranking(errors):
    errors = np.asarray(errors, float)
    scores = (errors**2).mean(axis=1)
    return Ranking(list("ABCDE"[: len(errors)]), errors, scores, scores, rounding=1e-9)


@pytest.mark.parametrize(("wins", "ranks"), [(14, (1, 2)), (15, (1, 1)), (20, (1, 1))])
def test_two_methods_are_ranked_by_the_sign_test(wins, ranks):
    found = ranking([[1] * wins + [3] * (20 - wins), [2] * 20])
    assert found.ranks["A"] == ranks and found.sentence().startswith("A did best") == (ranks == (1, 1))
    assert f"in {wins} of 20 runs (sign test, p = {stats.binomtest(wins, 20).pvalue:.2g})" in found.sentence()


@pytest.mark.parametrize("methods", [2, 5])
def test_equal_methods_are_seldom_ranked(methods):
    draws = np.random.default_rng(0).exponential(size=(1000, methods, 25))
    claims = sum(set(ranking(errors).ranks.values()) != {(1, methods)} for errors in draws)
    assert claims > 0 and stats.binomtest(claims, 1000, 0.05, alternative="greater").pvalue > 0.01


def test_winning_most_runs_is_not_enough_if_the_rest_are_far_off():
    found = ranking([[1] * 19 + [100], [2] * 20])
    assert found.ranks == {"A": (1, 2), "B": (1, 2)} and found.sentence().endswith("only beat A in 1 of 20 runs.")


def test_a_few_wins_among_many_ties_are_not_enough():
    found = ranking([[1] * 20, [2] * 8 + [1] * 12])
    assert found.ranks == {"A": (1, 2), "B": (1, 2)} and found.sentence().endswith("More steps may break the ties.")


def test_rounding_wins_no_run():
    """Both methods are exact here, but Monte Carlo's long sums drift by 5e-12."""
    cliff = model_of("CliffWalking-v1")
    study = ev.study(cliff, ev.optimal(cliff, gamma=0.9).policy, methods=["mc", "td0"], seeds=8, **ONCE)
    assert " tie: " in str(study) and not any(low.any() for low, _ in study.biases.values())


def test_a_study_ranks_as_far_as_it_can(model):
    methods = {
        "a": noisy,
        "b": partial(noisy, stream=1),
        "far": partial(noisy, size=5),
        "near": partial(noisy, size=0.1),
    }
    study = ev.study(model, methods=methods, **ONCE)
    assert study.ranks == {"a": (2, 3), "b": (2, 3), "far": (4, 4), "near": (1, 1)}
    assert "near did best" in str(study) and "2 to 3" in str(study)
    for seeds in (1, 5):
        text = str(ev.study(model, methods=methods, seeds=seeds, **ONCE))
        assert "cannot rank" in text and "at least 8 seeds" in text and "best" not in text


@pytest.mark.parametrize("runs", [2, 10, 100])
@pytest.mark.parametrize("states", [1, 25])
@pytest.mark.parametrize("bias", [0, 0.3, 3])
def test_bias_intervals_cover(runs, states, bias):
    """Errors in one state stand for those that all states share, which is the worst case. Each column is a study."""
    errors = bias + np.random.default_rng(runs).normal(size=(runs, 2000, states))
    mse = (errors**2).mean(axis=(0, 2))
    variance = np.minimum(errors.var(axis=0, ddof=1).mean(axis=1), mse)
    unused = np.full((runs, 2000), np.nan)
    low, high = Curve(unused, unused, unused, mse, mse - variance, variance, None, np.nan, None).bias_interval(0)
    misses = int(((bias < low) | (high < bias)).sum())
    assert stats.binomtest(misses, 2000, 0.05, alternative="greater").pvalue > 0.001
    if runs * bias**2 > 50:
        assert (low > 0).all()


def test_only_a_real_bias_is_shown(model):
    study = ev.study(model, methods={"fair": noisy, "off": partial(noisy, bias=3)}, seeds=10, **ONCE)
    fair, off = ([end[-1] for end in study.bias_interval(label)] for label in study.curves)
    assert fair[0] == 0 and 0 < off[0] < 3 < off[1]
    rows = study.to_frame().dropna(subset="seed").groupby("method")[["bias_low", "bias_high"]].first()
    assert rows.to_numpy().tolist() == [fair, off]
    ax = ev.plot_bias_variance(study, Figure().subplots())
    assert [np.isfinite(line.get_ydata()).any() for line in ax.lines] == [True, False, True, True]
    assert ax.get_legend().get_texts()[0].get_text() == "fair: bias too small to measure"


def test_runs_that_all_miss_a_jackpot_show_no_bias():
    lottery = ev.Model.from_table([[[(1e-4, 0, 1e4, True), (1 - 1e-4, 0, 0, True)]]])
    study = ev.study(lottery, gamma=1, steps=10, methods="mc", seeds=10)
    assert study.curves["Monte Carlo"].squared_bias[-1] == pytest.approx(1)
    assert study.bias_interval("Monte Carlo")[0][-1] == 0


def test_runs_that_all_miss_a_jackpot_rank_nothing():
    """Monte Carlo wins every such run, yet by closed form its RMS error is 1.83, and this TD's is 0.94."""
    lottery = ev.Model.from_table([[[(1e-5, 0, 10_001, True), (1 - 1e-5, 0, 1, True)]]])
    study = ev.study(lottery, gamma=1, steps=300, methods=["mc", "td0:step_size=0.001"])
    assert set(study.ranks.values()) == {(1, 2)} and "below its floor" in str(study)


class Slow(Shifted):
    def step(self, action):
        time.sleep(1e-3)
        return super().step(action)


@pytest.mark.slow
def test_sampling_is_timed_apart_and_compiling_not_at_all(model):
    compiled = []

    def compiles(*_):
        start = time.perf_counter()
        numba.njit(lambda x: np.sort(x))(np.zeros(1))
        compiled.append(time.perf_counter() - start)
        return FIGURE_3_2

    own, whole = ev.study(model, methods=compiles, seeds=1, **ONCE).seconds("compiles")
    assert own[-1] == whole[-1] < compiled[0] / 2
    study = ev.study(Slow(), gamma=0.9, steps=200, methods="td0", seeds=5, stepped_runs=1)
    own, whole = study.seconds("TD(0)")
    assert 0 < own[-1] < 0.2 <= whole[-1] - own[-1]


def test_the_runs_after_the_stepped_ones_simulate_the_model(env, model):
    settings = {"gamma": 0.9, "steps": 1000, "methods": "td0", "seeds": 3}
    mixed = ev.study(env, stepped_runs=1, **settings)
    stepped, simulated = (ev.study(source, **settings).curves["TD(0)"].errors for source in (env, model))
    assert mixed.curves["TD(0)"].errors.tolist() == [*stepped[:1].tolist(), *simulated[1:].tolist()]
    assert mixed.to_frame().groupby("seed")["sampled"].first().tolist() == ["env", "model", "model"]


def test_the_verdict_names_its_methods_and_a_budget_that_decides(model):
    methods = {"right": "td0", "jittery": "td0:step_size=1"}
    assert (
        ev.study(model, gamma=0.9, steps=10**5, methods=methods, seeds=1).conclusion() == "Verdict: FAILED for jittery."
    )
    short = ev.study(model, gamma=0.99, steps=1000, methods=["mc", "td0"], seeds=1)
    budget = max(check.deciding_budget for check in short.checks.values())
    assert f"Verdict: INCONCLUSIVE for Monte Carlo; TD(0). About {budget:,} steps should decide." in str(short)
    assert ev.study(model, gamma=0.99, steps=budget, methods=["mc", "td0"], seeds=1).verdict == "passed"


def test_version_2_opens_whole():
    path = Path(__file__).with_name("version_2.json")
    old, study = json.loads(path.read_text()), ev.Study.from_json(path)
    new = study.document()
    assert all(new[key] == old[key] for key in old.keys() - {"version", "curves"})
    assert all(curve.items() <= new["curves"][label].items() for label, curve in old["curves"].items())
    assert "included" in str(study) and study.to_frame().dropna(subset="seed")["own_seconds"].isna().all()


def test_a_method_with_no_estimates_leaves_the_scale_to_the_others(model):
    methods = {"nothing": lambda *_: np.full(25, np.nan), "near": partial(noisy, size=0, bias=0.01)}
    *_, near = (ax.images[0] for ax in study_sheet(ev.study(model, methods=methods, seeds=1, **ONCE)).axes if ax.images)
    assert near.norm.vmax == pytest.approx(0.01, rel=1e-3)


def test_error_maps_share_one_scale(model):
    study = ev.study(model, gamma=0.9, steps=10_000, methods=["td0", "td0:step_size=0.5"], seeds=1)
    _, small, large = (ax.images[0] for ax in study_sheet(study).axes if ax.images)
    assert small.get_clim() == large.get_clim() and np.abs(large.get_array()).max() == pytest.approx(large.norm.vmax)
