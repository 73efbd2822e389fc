"""Grids of settings, diverged runs, tables and stored files."""

import csv
import dataclasses
import json
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from matplotlib.figure import Figure

import evaluators as ev

from helpers import FIGURE_3_2, model_of

VERSION_1 = Path(__file__).with_name("version_1.json")
SHORT = {"gamma": 0.9, "steps": 100, "seeds": 3, "checkpoints": [10]}


def axes():
    return Figure().add_subplot()


def drawn(ax):
    return {line.get_label(): line.get_xydata().tolist() for line in ax.lines if line.get_clip_on()}


def marked(ax, marker):
    return [x for line in ax.lines if not line.get_clip_on() and line.get_marker() == marker for x in line.get_xdata()]


@pytest.fixture(scope="module")
def walk():
    return model_of("RandomWalk5-v0")


@pytest.fixture(scope="module")
def swept(walk):
    grid = {"n": np.array([1, 4]), "step_size": [0.5, 0.1, 1]}
    return ev.study(walk, gamma=1, episodes=5, seeds=3, methods=["n_step_td", "td0", "batch_td"], grid=grid)


@pytest.fixture(scope="module")
def unstable(model):
    def method(env, policy, gamma, steps, seed, step_size):
        is_lost = step_size == 0.4 and steps == 100 and seed % 4 < 2  # Every other run.
        return FIGURE_3_2 + (np.inf if is_lost else 1e40 if step_size == 0.3 else step_size)

    return ev.study(model, methods=method, grid={"step_size": [0.1, 0.2, 0.3, 0.4]}, **SHORT | {"seeds": 4})


def test_each_method_takes_the_grids_settings_that_it_has(swept, walk):
    assert [variant.family for variant in swept.variants.values()] == ["n_step_td"] * 6 + ["td0"] * 3 + ["batch_td"]
    values = ev.n_step_td(walk, gamma=1, n=4, step_size=0.1, episodes=3, seed=swept.seeds[2]).values
    error = np.sqrt(np.mean((np.nan_to_num(values[1:-1]) - np.arange(1, 6) / 6) ** 2))
    assert swept.curves["4-step TD, step_size=0.1"].errors[2, 2] == pytest.approx(error)
    assert (swept.steps, swept.episodes) == (None, [1, 2, 3, 4, 5]) and "3 runs of 5 episodes" in str(swept)


@pytest.mark.parametrize(
    ("methods", "grid", "message"),
    [
        ("td0", {"lam": [0.5]}, "none of the methods takes"),
        (lambda env, policy, gamma, steps, seed: 0, {"gamma": [0.5]}, "none of the methods takes"),
        ("td0:step_size=0.1", {"step_size": [0.2]}, "set both"),
        ("td0", {"step_size": 0.1}, "list of values"),
        ("td0", {"step_size": []}, "no values"),
        ("td0", {"step_size": [0.1, 0.1]}, "distinct"),
        ("td0", [0.1], "must map"),
        ("n_step_td", {"n": range(1, 10**9)}, "past the limit"),
    ],
)
def test_bad_grids(model, methods, grid, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ev.study(model, methods=methods, grid=grid, **SHORT)


def test_each_setting_has_a_typed_column(swept, model, tmp_path):
    frame = swept.to_frame()
    assert (frame["n"].dtype, frame["step_size"].dtype, frame["episodes"].dtype) == ("Int64", "float64", "Int64")
    rows = frame[(frame["n"] == 4) & (frame["step_size"] == 0.1)]
    assert rows["rms_error"].tolist() == swept.curves["4-step TD, step_size=0.1"].errors.ravel().tolist()
    assert frame[frame["family"] == "td0"]["n"].isna().all()
    swept.to_csv(path := tmp_path / "study.csv")
    written = list(csv.DictReader(path.read_text().splitlines()))
    assert list(written[0]) == list(frame) and len(written) == len(frame)
    assert (written[0]["n"], written[0]["step_size"], written[0]["episodes"]) == ("1", "0.5", "1")
    promised = "method settings seed steps sweeps seconds rms_error squared_bias variance floor source sampled"
    assert list(frame)[:15] == [*promised.split(), "time_limit", "gamma", "libraries"]

    def own(env, policy, gamma, steps, seed, method):
        return FIGURE_3_2

    study = ev.study(model, methods=["mc", "mc:first_visit=true", own], grid={"method": ["=1+1"]}, **SHORT)
    by_method = study.to_frame().groupby("method").first()
    assert by_method["first_visit"].dropna().to_dict() == {"Monte Carlo": False, "First-visit MC": True}
    assert by_method["setting_method"].dropna().tolist() == ["=1+1"]
    study.to_csv(path)
    assert ",'=1+1" in path.read_text()


def test_the_plot_against_a_setting(swept):
    errors = [swept.curves[f"4-step TD, step_size={size}"].errors for size in (0.1, 0.5, 1)]
    ax = ev.plot_sensitivity(swept, axes())
    assert list(drawn(ax)) == ["n_step_td, n=1", "n_step_td, n=4", "td0", "Batch TD"]
    assert drawn(ax)["n_step_td, n=4"] == [[x, runs.mean()] for x, runs in zip((0.1, 0.5, 1), errors, strict=True)]
    assert ax.get_ylabel() == "RMS error over the first 5 episodes"
    by_n = drawn(ev.plot_sensitivity(swept, axes(), against="n", average=False))
    assert by_n["n_step_td, step_size=0.1"][1] == [4, errors[0][:, -1].mean()]
    assert ev.plot_convergence(swept, axes()).get_xlabel() == "episodes"
    with pytest.raises(ValueError, match="its settings are: n, step_size"):
        ev.plot_sensitivity(swept, axes(), against="lam")
    with pytest.raises(ValueError, match="counts episodes"):
        ev.plot_convergence(swept, axes(), against="steps")


def test_diverged_runs_are_shown_everywhere(unstable, tmp_path):
    unstable.to_json(path := tmp_path / "study.json")
    for study in (unstable, ev.Study.from_json(path)):
        assert [curve.diverged_runs for curve in study.curves.values()] == [0, 0, 0, 2]
        assert "2 of 4 diverged" in study.summary()[-1]
        lost = study.to_frame().query("diverged")
        assert lost[["step_size", "steps"]].to_numpy().tolist() == [[0.4, 100]] * 2
        assert np.isposinf(lost[["rms_error", "squared_bias", "variance"]].to_numpy()).all()
        assert np.isfinite(study.to_frame().groupby("step_size")["rms_error"].mean()).tolist() == [True] * 3 + [False]
        ax = ev.plot_sensitivity(study, axes())
        assert (marked(ax, "x"), marked(ax, "^")) == ([0.4], [0.3]) and 0.2 < ax.get_ylim()[1] < 20
        ax = ev.plot_convergence(study, axes())
        assert marked(ax, "x") == [100] and ax.get_ylim()[1] < 1000


def test_divergence_is_told_from_other_failures(model):
    methods = {
        "overflow": lambda *_: 10.0**400,
        "to NaN": lambda env, policy, gamma, steps, seed: FIGURE_3_2 * (1 if steps == 10 else np.nan),
        "bug": lambda *_: 1 / 0,
        "ours": "td_lambda:lam=1,step_size=1,trace=accumulating",
    }
    study = ev.study(model, methods=methods, **SHORT | {"steps": 20_000})
    assert [curve.diverged_runs for curve in study.curves.values()] == [3, 3, 0, 3]
    assert "diverged" in str(ev.study(model, methods=methods["overflow"], **SHORT))


def test_time_never_runs_backwards(model):
    def slow_to_start(env, policy, gamma, steps, seed):
        time.sleep(0.03 * (steps == 10))
        return FIGURE_3_2

    seconds = ev.study(model, methods=slow_to_start, **SHORT).curves["slow_to_start"].seconds
    assert (np.diff(seconds) >= 0).all()
    old = ev.Study.from_json(VERSION_1)
    curves = {"TD(0)": dataclasses.replace(old.curves["TD(0)"], seconds=np.array([[3.0, 1.0], [3.0, 1.0]]))}
    line = drawn(ev.plot_convergence(dataclasses.replace(old, curves=curves), axes(), against="seconds"))["TD(0)"]
    assert [x for x, _ in line] == [1, 1]


def test_a_grid_survives_storage(swept, tmp_path):
    swept.to_json(path := tmp_path / "study.json")
    loaded = ev.Study.from_json(path)
    assert loaded.to_frame().equals(swept.to_frame()) and str(loaded) == str(swept)
    stored = json.loads(path.read_text())
    listed = {label: variant | {"settings": {"n": [1]}} for label, variant in stored["variants"].items()}
    for change in ({"steps": [1, 2, 3, 4, 5]}, {"episodes": None}, {"variants": {}}, {"variants": listed}):
        path.write_text(json.dumps(stored | change))
        with pytest.raises(ValueError, match="damaged"):
            ev.Study.from_json(path)


def test_version_1_opens_whole(tmp_path):
    old = json.loads(VERSION_1.read_text())
    new = ev.Study.from_json(VERSION_1).document()
    assert all(new[key] == old[key] for key in old.keys() - {"version", "curves"})
    assert old["curves"]["TD(0)"].items() <= new["curves"]["TD(0)"].items()
    assert new["curves"]["TD(0)"]["floor"] == old["floor"]

    old["settings"]["methods"]["TD(0)"] = "td_lambda:lam=0.9,initial=[1, 2],trace=accumulating"
    old["curves"]["TD(0)"]["errors"][1][1] = None
    old["failures"] = {"TD(0)": "The method TD(0) diverged (steps=1000, seed=1)"}
    (path := tmp_path / "old.json").write_text(json.dumps(old))
    study = ev.Study.from_json(path)
    assert study.variants["TD(0)"].settings == {"lam": 0.9, "initial": "[1, 2]", "trace": "accumulating"}
    assert study.curves["TD(0)"].diverged.tolist() == [[False, False], [False, True]]


def test_schedules_that_share_a_name_are_told_apart():
    walk = ev.Model.from_env(gym.make("gridworld_env:RandomWalk5-v0"))
    grid = {"step_size": [lambda n: 0.1, lambda n: 0.3, 0.3]}
    study = ev.study(walk, gamma=1, episodes=5, seeds=2, methods="td0", grid=grid)
    errors = study.to_frame().groupby("step_size")["rms_error"].mean()
    assert errors["<lambda> #1"] != errors["<lambda> #2"] == pytest.approx(errors["0.3"])


def test_off_policy_monte_carlo_runs_once_beside_a_grid_of_step_sizes():
    walk = ev.Model.from_env(gym.make("gridworld_env:RandomWalk5-v0"))
    task = {"behaviour": "uniform", "gamma": 1, "episodes": 5, "seeds": 2, "grid": {"step_size": [0.01, 0.1]}}
    study = ev.study(walk, lambda state: [0.4, 0.6], methods=["mc", "td0"], **task)
    assert list(study.curves) == ["Monte Carlo, weighted IS", "TD(0), step_size=0.01", "TD(0), step_size=0.1"]
    assert not study.failures
    ev.plot_sensitivity(study, axes())
