import csv
import dataclasses
import json
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pytest

import evaluators as ev
from evaluators.studies import atomic_writes

from helpers import FIGURE_3_2, FIGURE_3_5, Shifted, one_action

SMALL = {"gamma": 0.9, "steps": 20_000, "seeds": 4}


def errors(study):
    return {label: curve.errors.tolist() for label, curve in study.curves.items()}


def test_each_run_is_the_estimator_on_that_seed(env, exact):
    study = ev.study(env, methods={"mc": ev.monte_carlo, "td": partial(ev.td0, step_size=0.1)}, **SMALL)
    for run, seed in enumerate(study.seeds):
        values = ev.td0(env, gamma=0.9, steps=study.steps[-2], seed=seed, step_size=0.1).values
        assert study.curves["td"].errors[run, -2] == pytest.approx(np.sqrt(np.mean((values - exact.values) ** 2)))
    first = ev.monte_carlo(env, gamma=0.9, steps=20_000, seed=study.seeds[0])
    assert study.checks["mc"].reason == ev.check(first, exact).reason and study.curves["mc"].seconds.shape == (4, 7)
    assert study.floor[-1] == pytest.approx(np.sqrt(np.mean(ev.cramer_rao_floor(env, gamma=0.9, steps=20_000) ** 2)))


def test_bias_and_variance_of_a_users_estimator(model):
    def noisy(env, policy, gamma, steps, seed):
        return FIGURE_3_2 + np.random.default_rng(seed).normal(3, 2, 25)

    curve = ev.study(model, gamma=0.9, steps=10, methods=[noisy], seeds=400).curves["noisy"]
    assert curve.variance[-1] == pytest.approx(4, abs=5 * 4 * np.sqrt(2 / 10_000))
    assert curve.squared_bias[-1] == pytest.approx(9, abs=5 * 2 * 3 * 2 / 100)


def test_a_users_method_gets_a_verdict_and_can_spoil_a_pass(model):
    def ours(env, policy, gamma, steps, seed):
        return ev.batch_td(env, policy, gamma=gamma, steps=steps, seed=seed).values

    settings = {"gamma": 0.9, "steps": 50_000, "seeds": 1, "checkpoints": []}
    assert ev.study(model, methods=["mc", ours], **settings).verdicts == {"Monte Carlo": "passed", "ours": "passed"}
    for values, verdict in [(np.zeros(25), "failed"), (FIGURE_3_2 + 1, "failed"), (np.full(25, np.nan), "failed")]:
        study = ev.study(model, methods={"mc": "mc", "theirs": lambda *_, v=values: v}, **settings)
        assert (study.verdicts["mc"], study.verdicts["theirs"], study.verdict) == ("passed", verdict, verdict)
    assert dataclasses.replace(study, verdicts={"mc": "passed"}).verdict == "inconclusive"


@pytest.mark.slow
def test_q_learning_joins_a_study_with_its_error_in_q_star(model, tmp_path):
    study = ev.study(model, gamma=0.9, steps=100_000, seeds=2, checkpoints=[2000], methods=["td0", "q_learning"])
    early = ev.q_learning(model, gamma=0.9, steps=2000, seed=study.seeds[1]).q
    expected = np.sqrt(np.mean((np.nan_to_num(early) - ev.optimal(model, gamma=0.9).q) ** 2))
    assert study.curves["Q-learning"].errors[1, 0] == pytest.approx(expected) and study.verdict == "passed"
    assert study.curves["Q-learning"].mean_values == pytest.approx(FIGURE_3_5, abs=0.05)
    ev.write_report(study, tmp_path / "report.html")
    with pytest.raises(ValueError, match="tries every action"):
        ev.study(model, [0] * 25, methods=["q_learning"], **SMALL)


def test_errors_cover_the_same_states_at_every_budget():
    path = one_action(
        [(1, 1, 0, False)], [(1, 2, 0, False)], [(1, 2, 6, True)], [(1, 3, 99, True)], starts=np.eye(4)[0]
    )
    methods = {"from 0": "td0:step_size=1", "from 3": "td0:step_size=1,initial=3"}
    curves = ev.study(path, gamma=1, steps=9, checkpoints=[1, 3, 6], seeds=1, methods=methods).curves
    assert curves["from 0"].errors[0] ** 2 == pytest.approx([36, 24, 12, 0])  # The last state is never reached.
    assert curves["from 3"].errors[0] ** 2 == pytest.approx([9, 6, 3, 0])


def test_a_method_that_breaks_down_costs_only_its_own_results(model, tmp_path):
    def late(env, policy, gamma, steps, seed):
        return FIGURE_3_2 if steps < 1000 else 1 / 0

    methods = {
        "fine": "td0",
        "wild": "td_lambda:lam=1,step_size=0.9,trace=accumulating",
        "schedule": partial(ev.td0, step_size=lambda n: np.where(n < 100, 0.1, 7)),
        "late": late,
        "endless": lambda *_: np.full(25, np.inf),
    }
    study = ev.study(model, methods=methods, checkpoints=[500, 2000], **SMALL)
    alone = ev.study(model, methods={"fine": "td0"}, checkpoints=[500, 2000], **SMALL)
    assert errors(study)["fine"] == errors(alone)["fine"]
    assert set(study.failures) == set(methods) - {"fine"} and study.verdict == "failed"
    assert "late raised ZeroDivisionError" in str(study) and "diverged" in study.failures["wild"]
    assert np.isnan(study.curves["late"].mse).tolist() == [False, True, True]
    study.to_json(tmp_path / "study.json")
    assert str(ev.Study.from_json(tmp_path / "study.json")) == str(study)
    ev.write_report(study, tmp_path / "report.html")
    assert "late raised" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_env_that_raises_late_keeps_the_finished_runs():
    class Fragile(Shifted):
        steps = 0

        def __init__(self):
            self.P = Shifted().P

        def step(self, action):
            self.steps += 1
            if self.steps > 25_000:
                raise RuntimeError("worn out")
            return super().step(action)

    env = Fragile()
    study = ev.study(env, gamma=0.9, steps=10_000, seeds=4, methods=["mc"])
    assert len(study.seeds) == 2 and not study.interrupted and study.verdict == "inconclusive"
    assert "The env raised RuntimeError: worn out" in str(study) and "stopped after 2 of 4" in str(study)
    with pytest.raises(ev.DiscoveryError, match="raised RuntimeError: worn out"):
        ev.study(env, gamma=0.9, steps=10_000, seeds=4)


@pytest.mark.slow
def test_every_back_end_gives_the_same_numbers(env):
    from distributed import Client

    expected = errors(ev.study(env, **SMALL))
    np.testing.assert_equal(errors(ev.study(env, jobs=2, **SMALL)), expected)
    with joblib.parallel_config(backend="threading", n_jobs=2):
        np.testing.assert_equal(errors(ev.study(env, **SMALL)), expected)
    cluster = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with Client(**cluster) as client, joblib.parallel_config(backend="dask", n_jobs=-1):
        np.testing.assert_equal(errors(ev.study(env, **SMALL)), expected)
        assert any(client.run(lambda: "evaluators.studies.study" in __import__("sys").modules).values())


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
        (["dyna"], "unknown method"),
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
        ({"version": 4}, "version 4"),
        ({"version": 2}, "damaged"),
        ({"format": "x"}, "not a stored study"),
        ({"floor": [1]}, "damaged"),
        ({"settings": {}}, "damaged"),
        ({"verdicts": {"TD(0)": "great"}}, "damaged"),
        ({"curves": {}}, "damaged"),
        ({"steps": [1000, 100]}, "damaged"),
        ({"seeds": [1, 1e999]}, "damaged"),
        ({"policy": [0.5, 0.5]}, "damaged"),
        ({"floor": [-1, 1]}, "damaged"),
        ({"failures": [1]}, "damaged"),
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
        atomic_writes.write_text(path, "new \ud800")
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_the_floor_starts_once_the_states_are_visited_and_survives_storage(tmp_path):
    coins = one_action(*([(0.5, s, 1, True), (0.5, s, -1, True)] for s in range(1200)))
    study = ev.study(coins, gamma=0.9, steps=100_000, seeds=1)
    visits = np.asarray(study.steps) / 1200
    assert visits[0] < 1
    np.testing.assert_allclose(study.floor, np.where(visits < 1, np.nan, visits**-0.5))
    study.to_json(tmp_path / "study.json")
    np.testing.assert_equal(ev.Study.from_json(tmp_path / "study.json").floor, study.floor)


def test_annotations_may_name_what_only_a_type_checker_imports(model):
    def zeros(env: Env, policy, gamma, steps, seed) -> np.Missing:  # noqa: F821
        return np.zeros(25)

    assert ev.study(model, methods=zeros, **SMALL).error("zeros") == pytest.approx(np.sqrt(np.mean(FIGURE_3_2**2)))
