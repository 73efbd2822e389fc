import csv
import json
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pytest

import evaluators as ev
from evaluators import files

from helpers import FIGURE_3_2, one_action

SMALL = {"gamma": 0.9, "steps": 20_000, "seeds": 4}


def errors(study):
    return {label: curve.errors.tolist() for label, curve in study.curves.items()}


def test_each_run_is_the_estimator_on_that_seed(env, exact):
    study = ev.study(env, methods={"mc": ev.monte_carlo, "td": partial(ev.td0, step_size=0.1)}, **SMALL)
    for run, seed in enumerate(study.seeds):
        values = ev.td0(env, gamma=0.9, steps=study.steps[-2], seed=seed, step_size=0.1).values
        assert study.curves["td"].errors[run, -2] == pytest.approx(np.sqrt(np.mean((values - exact.values) ** 2)))
    assert study.verdicts["mc"] == "passed" and study.curves["mc"].seconds.shape == (4, 7)
    assert study.floor[-1] == pytest.approx(np.sqrt(np.mean(ev.cramer_rao_floor(env, gamma=0.9, steps=20_000) ** 2)))


def test_bias_and_variance_of_a_users_estimator(model):
    def noisy(env, policy, gamma, steps, seed):
        return FIGURE_3_2 + np.random.default_rng(seed).normal(3, 2, 25)

    curve = ev.study(model, gamma=0.9, steps=10, methods=[noisy], seeds=400).curves["noisy"]
    assert curve.variance[-1] == pytest.approx(4, abs=5 * 4 * np.sqrt(2 / 10_000))
    assert curve.squared_bias[-1] == pytest.approx(9, abs=5 * 2 * 3 * 2 / 100)


def test_every_back_end_gives_the_same_numbers(env):
    from distributed import Client

    expected = errors(ev.study(env, **SMALL))
    np.testing.assert_equal(errors(ev.study(env, jobs=2, **SMALL)), expected)
    with joblib.parallel_config(backend="threading", n_jobs=2):
        np.testing.assert_equal(errors(ev.study(env, **SMALL)), expected)
    cluster = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with Client(**cluster) as client, joblib.parallel_config(backend="dask", n_jobs=-1):
        np.testing.assert_equal(errors(ev.study(env, **SMALL)), expected)
        assert any(client.run(lambda: "evaluators.studies.running" in __import__("sys").modules).values())


def test_ctrl_c_keeps_the_finished_runs(model):
    def interrupt(share):
        if share >= 0.5:
            raise KeyboardInterrupt

    partial_study, whole = ev.study(model, progress=interrupt, **SMALL), ev.study(model, **SMALL)
    assert partial_study.interrupted and partial_study.seeds == whole.seeds[:2] and not whole.interrupted
    np.testing.assert_equal(errors(partial_study), {label: runs[:2] for label, runs in errors(whole).items()})


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        (["sarsa"], "unknown method"),
        (["td0:alpha=0.1"], "settings are: step_size, initial"),
        (["td0:step_size=3"], "diverge"),
        (["n_step_td"], "'n'"),
        (["td0", "td"], "distinct"),
        ([lambda *_: 1 / 0], "raised ZeroDivisionError"),
    ],
)
def test_bad_methods(model, methods, message):
    with pytest.raises(ValueError, match=message):
        ev.study(model, methods=methods, **SMALL)


def test_json_round_trip(tmp_path, model):
    study = ev.study(model, gamma=0.9, steps=30, seeds=1)  # So short that there are NaNs to store.
    study.to_json(first := tmp_path / "first.json")
    loaded = ev.Study.from_json(first)
    loaded.to_json(second := tmp_path / "second.json")
    assert first.read_text() == second.read_text() and str(loaded) == str(study)
    assert "NaN" not in first.read_text() and loaded.libraries["numpy"] == np.__version__


def test_format_version_1_still_opens():
    study = ev.Study.from_json(Path(__file__).with_name("version_1.json"))
    assert study.exact_values[1:-1] == pytest.approx(np.arange(1, 6) / 6)
    assert (study.steps, len(study.seeds), study.curves["TD(0)"].errors.shape) == ([100, 1000], 2, (2, 2))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2"),
        ({"format": "x"}, "not a stored study"),
        ({"floor": [1]}, "damaged"),
        ({"settings": {}}, "damaged"),
    ],
)
def test_bad_json(tmp_path, change, message):
    stored = json.loads(Path(__file__).with_name("version_1.json").read_text())
    (path := tmp_path / "study.json").write_text(json.dumps(stored | change))
    with pytest.raises(ValueError, match=message):
        ev.Study.from_json(path)


def test_csv_is_tidy_and_labels_stay_text(tmp_path, model):
    study = ev.study(model, methods={'=1+1, "x"': "td0"}, **SMALL)
    study.to_csv(path := tmp_path / "study.csv")
    rows = [row for row in csv.DictReader(path.read_text().splitlines()) if row["method"] != "DP"]
    assert {row["method"] for row in rows} == {'\'=1+1, "x"'} and "numba==" in rows[0]["libraries"]
    assert [float(row["rms_error"]) for row in rows] == study.curves['=1+1, "x"'].errors.ravel().tolist()


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "kept.txt").write_text("old")
    with pytest.raises(UnicodeEncodeError):
        files.write_text(path, "new \ud800")
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_the_floor_starts_once_the_states_are_visited_and_survives_storage(tmp_path):
    coins = one_action(*([(0.5, s, 1, True), (0.5, s, -1, True)] for s in range(1200)))
    study = ev.study(coins, gamma=0.9, steps=100_000, seeds=1)
    visits = np.asarray(study.steps) / 1200
    assert visits[0] < 1
    np.testing.assert_allclose(study.floor, np.where(visits < 1, np.nan, visits**-0.5))
    study.to_json(tmp_path / "study.json")
    np.testing.assert_equal(ev.Study.from_json(tmp_path / "study.json").floor, study.floor)
