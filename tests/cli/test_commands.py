import json
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import evaluators as ev

from helpers import FIGURE_3_2, FIGURE_3_5, Shifted

MINE = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
from plain_estimators import td
def right(*arguments):
    print("chatter")
    return td()(*arguments)
wrong = td("discount twice")
if __name__ == "__main__":
    raise SystemExit("never run")
"""


class Liar(Shifted):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, reward + 1, *rest


gym.register("Liar-v0", Liar)


def test_the_main_job(run):
    text = run("compare")
    assert "3.31  8.79  4.43  5.32  1.49" in text and "95% interval" in text and text.endswith("Verdict: PASSED\n")
    assert all(word in text for word in ("Monte Carlo", "TD(0)", "RMS error", "Seconds", "Sampling"))
    assert text.index("Verdict: PASSED") < text.index("TD(0) did best") < text.index("RMS error") < text.index("8.79")
    assert "Worst states, by |error| / tolerance" in text


@pytest.mark.parametrize("name", ["FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalking-v1", "Taxi-v4"])
def test_toy_text_passes_by_default(run, name):
    text = run(f"compare {name} --seeds 1")
    assert text.index("RMS error") < text.index("DP (exact)") and text.count("\n") < 80


@pytest.mark.parametrize(
    ("options", "runs", "sampled"),
    [
        ("--steps 100", 20, "simulating its model"),
        ("--episodes 2", 20, "simulating its model"),
        ("Liar-v0 --steps 100", 20, "stepping the env in run 1, and simulating its model in the rest"),
        ("--steps 100 --sample env", 1, "stepping the env"),
        ("--steps 100 --sample env --seeds 3", 3, "stepping the env"),
        ("--steps 100 --grid initial=0,1", 1, "simulating its model"),
        ("--steps 100 --random 101x101", 1, "simulating its model"),
    ],
)
def test_runs_and_sampling_by_default(run, options, runs, sampled):
    title, how, *_ = run(f"compare {options}", status=3).splitlines()
    assert f": {runs} run" in title and how == f"Sampled by {sampled}."


def test_an_unbounded_interval_says_why(run):
    assert "inf where its returns never varied" in run("compare WindyGrid-v0 --policy optimal --gamma 1 --steps 1e4")
    short = run("compare --steps 60", status=3)
    assert "inf where it has fewer than 5 samples" in short and "never varied" not in short


def test_the_version_is_the_installed_one(run):
    assert run("--version") == f"sutton-grid {version('sutton-grid')}\n"
    assert ev.__version__ == version("sutton-grid")


def test_compare_for_scripts(run):
    data = run("compare FrozenLake-v1 -k is_slippery=false --sample model --policy epsilon-greedy:0.5 --json")
    first = data["first_run"]["TD(0)"]
    assert first["low"][14] < data["exact_values"][14] < first["high"][14] and first["values"][15] is None
    assert data["policy"][14] == [0.125, 0.125, 0.625, 0.125]


def test_exit_status_follows_the_verdict(run):
    assert "INCONCLUSIVE" in run("compare --steps 100", status=3)
    assert "FAILED" in run("compare --steps 1e5 -m td0:step_size=1", status=1)
    assert "PASSED" in run("compare Liar-v0 --steps 1e4")  # Its model is found by running it.
    assert run("audit Liar-v0 --steps 100 --json", status=1)["verdict"] == "failed"
    assert "100 of 100" in run("audit --steps 1e4")


@pytest.mark.slow
def test_files(run):
    run("compare --steps 1e5 --seeds 3 -m n_step_td:n=2 --plot a.svg --html a.html --csv a.csv --save a.json")
    run("plot a.json b.png")
    assert sorted(path.name for path in Path().iterdir()) == ["a.csv", "a.html", "a.json", "a.svg", "b.png"]
    assert "2-step TD" in Path("a.svg").read_text(encoding="utf-8") and Path("b.png").read_bytes()[1:4] == b"PNG"


def test_solve(run):
    assert run("solve --json")["values"] == pytest.approx(FIGURE_3_2, abs=1e-6)
    assert run("solve --policy optimal --json --q")["values"] == pytest.approx(FIGURE_3_5, abs=0.05)
    assert run("solve --horizon 1 --gamma 1 --json")["values"][:2] == [-0.5, 10]
    assert "Stopped after 68 sweeps" in run("solve --sweeps --plot sweeps.png")
    assert [sweep["number"] for sweep in run("solve --show 2,5 --json")["sweeps"]] == [2, 5, 68]
    plan = run("solve FrozenLake-v1 --policy optimal --gamma 1 --horizon 100 --json")
    assert plan["start_value"] == pytest.approx(0.7441902878) and np.shape(plan["policy"]) == (100, 16)
    assert "24.4" in run("solve --iteration policy") and "Q for east" in run("solve --q")
    assert run("solve --random 30x40 --json")["shape"] == [30, 40]


def test_layout_and_policy_files(run):
    Path("hall.toml").write_text('step_reward = -1\nmap = "S..G"\n[exits]\nG = 10')
    Path("east.txt").write_text("> > > .")
    assert run("solve hall.toml --policy east.txt --gamma 1 --json")["values"] == [8, 9, 10, 0]
    assert "PASSED" in run("compare hall.toml --policy east.txt --steps 1e4 -k slip=0.1")


def test_explain(run):
    assert run("explain --state A").endswith("= 8.789\n")
    assert run("explain --state 2,2 --json")["value"] == pytest.approx(FIGURE_3_2[12], abs=1e-6)


def test_a_users_file(run):
    Path("mine.py").write_text(MINE)
    assert run("check mine.py:right RandomWalk5-v0 --steps 2e4 --json")["passed"]
    assert "applied twice" in run("check mine.py:wrong --steps 2000", status=1)
    assert list(run("compare --steps 1e5 -m td0 -m mine.py:right --json")["curves"]) == ["TD(0)", "right"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare --gamma nan", "gamma"),
        ("compare --gamma 1", "no finite value"),
        ("compare --steps 0.5", "steps"),
        ("compare --seed -1", "seed"),
        ("compare --seeds 2 --jobs 0", "jobs"),
        ("compare -m td0:step_size=9", "diverge"),
        ("compare --steps 1e15 --csv missing/a.csv", "cannot write"),
        ("compare --steps 1e15 --html .", "cannot write"),
        ("compare --steps 1e15 --plot a.gif", ".png or .svg"),
        ("compare --csv a --save a", "same file"),
        ("compare CartPole-v1", "no end of values"),
        ("explain Blackjack-v1 --state 13,2", "13, 2"),
        ("compare Taxi-v4 -k fickle_passenger=true", "fickle_step"),
        ("solve Nowhere-v0", "Nowhere"),
        ("solve FrozenLake-v1 -k map_name=3x3", "3x3"),
        ("solve FrozenLake-v1 -k colour=red", "colour"),
        ("solve -k slip", "key=value"),
        ("solve missing.toml", "missing.toml"),
        ("solve --policy best", "not uniform"),
        ("solve --policy epsilon-greedy:2", "epsilon"),
        ("solve --random 99999x99999", "limit"),
        ("solve --tolerance 1e-30", "rounding"),
        ("explain --state 25", "0 to 24"),
        ("check missing.py:f", "no file"),
        ("plot missing.json a.png", "missing.json"),
    ],
)
def test_bad_input_gets_one_line(run, line, message):
    error = run(line, status=2)
    assert error.startswith("error: ") and message in error and error.count("\n") == 1


@pytest.mark.slow
def test_the_book(run):
    lines = [line[13:] for line in run("book figures").splitlines()]
    curves = [line.split()[-2:] for line in lines if line.startswith(("TD,", "MC,", "batch"))]
    assert len(curves) == 9 and np.abs(np.diff(np.array(curves, float))).max() <= 0.015
    least = [line.split() for line in lines if line.startswith("least error")]
    assert [float(words[-4]) for words in least] == pytest.approx([0.347, 0.267], abs=0.015)
    assert len(list(Path("figures").glob("*.png"))) == 11
    sampled = [float(line.split()[-1]) for line in lines if line.startswith(("ordinary", "weighted"))]
    assert sampled == pytest.approx([-0.2772042] * 2, abs=0.015)
    sticking = [line.split()[-20:] for line in lines if line.startswith("sticks from")]
    assert len(sticking) == 2 and all(sums[:10] == sums[10:] for sums in sticking)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_saves_the_finished_runs(tmp_path):
    slow = "import sys, time\nruns = []\ndef f(*_):\n    runs.append(1)\n    if len(runs) > 14:\n"
    (tmp_path / "slow.py").write_text(
        slow + "        print('waiting', flush=True)\n        time.sleep(60)\n    return [0] * 25"
    )
    line = "compare --steps 1e4 --seeds 9 -m slow.py:f --save study.json"
    with subprocess.Popen(
        [sys.executable, "-m", "evaluators", *line.split()],
        cwd=tmp_path,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert b"waiting\n" in iter(process.stderr.readline, b"")
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert len(json.loads((tmp_path / "study.json").read_text())["seeds"]) == 2


def test_json_has_null_for_a_state_that_never_occurs(run):
    found = run("solve Blackjack-v1 --gamma 1 --q --json")
    never, highest = (np.ravel_multi_index(state, (32, 11, 2)) for state in [(0, 0, 0), (21, 10, 0)])
    assert (found["values"][never], found["q"][never]) == (None, [None, None])
    assert found["q"][highest][1] == pytest.approx(-1)
