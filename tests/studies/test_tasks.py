"""Studies in episodes, off policy, of Q, and of chosen states."""

import numpy as np
import pytest

import evaluators as ev

from helpers import FIGURE_3_2, model_of, one_action

# One state. Either action ends the episode, and pays 0 or 10, give or take 1 or 3.
BANDIT = ev.Model.from_table(
    {0: {0: [(0.5, 1, -1, True), (0.5, 1, 1, True)], 1: [(0.5, 1, 7, True), (0.5, 1, 13, True)]}}
    | {1: {0: [(1, 1, 0, True)], 1: [(1, 1, 0, True)]}},
    starts=[1, 0],
)
RUNS = {"gamma": 1, "episodes": 100, "checkpoints": [], "seeds": 2}


def floors(study):
    return [curve.floor[-1] ** 2 for curve in study.curves.values()]


def test_each_method_is_held_to_its_own_floor():
    study = ev.study(BANDIT, methods=["mc", "certainty_equivalence", "expected_sarsa"], **RUNS)
    noise = (1 + 9) / 2
    assert floors(study) == pytest.approx([(noise + 5**2) / 100, noise / 100, noise / 50], rel=1e-4)
    column = study.summary()[0].index("MSE / floor")
    ratios = [curve.mse[-1] / floor for curve, floor in zip(study.curves.values(), floors(study), strict=True)]
    assert [float(row[column]) for row in study.summary()[2:]] == pytest.approx(ratios, abs=0.05)
    assert sum("loor" in line.get_label() for line in ev.plot_convergence(study).lines) == 3

    off = ev.study(BANDIT, behaviour=[[0.8, 0.2]] * 2, methods=["mc", "certainty_equivalence", "sarsa"], **RUNS)
    assert floors(off) == pytest.approx([(1 / 80 + 9 / 20) / 4] * 2 + [(1 / 80 + 9 / 20) / 2], rel=1e-4)


def test_the_floor_counts_the_steps_that_episodes_take():
    walk = model_of("RandomWalk5-v0")  # From the middle, an episode takes 3 * 3 steps on average.
    in_steps = ev.study(walk, gamma=1, steps=90_000, seeds=1, methods="td0")
    assert ev.study(walk, gamma=1, episodes=10_000, seeds=1, methods="td0").floor[-1] == pytest.approx(
        in_steps.floor[-1], rel=1e-3
    )


def test_certainty_equivalence_reaches_the_floor_of_q():
    lake = model_of("FrozenLake-v1", max_episode_steps=1000)
    study = ev.study(
        lake, gamma=0.9, steps=100_000, checkpoints=[], seeds=40, methods="certainty_equivalence", quantity="Q"
    )
    (curve,) = study.curves.values()
    spread = (curve.errors[:, -1] ** 2).std() / np.sqrt(40)
    assert curve.mse[-1] == pytest.approx(curve.floor[-1] ** 2, abs=4 * spread) and 4 * spread < curve.mse[-1]


def test_off_policy_errors_in_q_and_in_v(model):
    target, behaviour = [[0.4, 0.2, 0.2, 0.2]] * 25, [[0.25] * 4] * 25
    run = {"behaviour": behaviour, "gamma": 0.9, "steps": 5000}
    exact = ev.dynamic_programming(model, target, gamma=0.9)
    for quantity, table, truth in [(None, "q", exact.q), ("V", "values", exact.values)]:
        study = ev.study(model, target, methods="expected_sarsa", quantity=quantity, seeds=1, **run)
        learned = getattr(ev.expected_sarsa(model, target, seed=study.seeds[0], **run), table)
        (curve,) = study.curves.values()
        assert curve.errors[0, -1] == pytest.approx(np.sqrt(np.mean((learned - truth) ** 2)))


def test_only_the_chosen_states_are_scored(model):
    def method(*_):
        return FIGURE_3_2 + np.arange(25)

    study = ev.study(model, gamma=0.9, steps=10_000, seeds=1, methods=method, states=[(1, 2)])
    assert study.curves["method"].errors[0, -1] == pytest.approx(7, abs=0.05)
    assert study.floor[-1] == pytest.approx(ev.cramer_rao_floor(model, gamma=0.9, steps=10_000)[7])


def test_a_users_function_is_told_the_episodes_and_the_behaviour():
    calls = []

    def by_name(env, policy, gamma, steps, seed, episodes, behaviour):
        calls.append((steps, episodes, policy[0].tolist(), behaviour[0].tolist()))
        return [[1, 11], [0, 0]]

    def in_place(env, policy, gamma, episodes, seed):
        return [5 + episodes, 0]

    study = ev.study(BANDIT, [[0.1, 0.9]] * 2, behaviour=[[0.5, 0.5]] * 2, methods=by_name, quantity="Q", **RUNS)
    assert calls[0] == (None, 100, [0.1, 0.9], [0.5, 0.5]) and study.curves["by_name"].mse == pytest.approx([1])
    assert study.verdict == "inconclusive"
    assert ev.study(BANDIT, methods=in_place, **RUNS).curves["in_place"].errors[0] == pytest.approx([100])
    with pytest.raises(ValueError, match="counts episodes"):
        ev.study(BANDIT, gamma=1, steps=10, methods=in_place)


def plain(env, policy, gamma, steps, seed):
    return [0, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": plain}, "episodes=, which plain cannot be given"),
        ({"methods": plain, "episodes": None, "steps": 5, "behaviour": [[0.3, 0.7]] * 2}, "behaviour=, which plain"),
        ({"steps": 5}, "either steps or episodes"),
        ({"methods": "batch_td", "behaviour": [[0.3, 0.7]] * 2}, "certainty_equivalence"),
        ({"behaviour": [[1.0, 0.0]] * 2}, "never"),
        ({"methods": "td0", "quantity": "Q"}, "learns no Q"),
        ({"methods": "q_learning", "quantity": "V"}, r"learns Q\*"),
        ({"quantity": "W"}, "'V' or 'Q'"),
        ({"states": [1]}, "never acts"),
        ({"states": []}, "empty"),
    ],
)
def test_bad_tasks(options, message):
    with pytest.raises(ValueError, match=message):
        ev.study(BANDIT, **RUNS | options)


def test_episodes_that_never_end_are_refused():
    with pytest.raises(ValueError, match="budget in steps"):
        ev.study(one_action([(1, 0, 1, False)]), gamma=0.5, episodes=2, methods="td0", seeds=1)
