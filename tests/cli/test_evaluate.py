import gymnasium as gym
import pytest

import evaluators as ev

LAKE = "--env FrozenLake-v1 -k is_slippery=false"


@pytest.fixture
def frame(run):
    model = ev.Model.from_env(gym.make("FrozenLake-v1", is_slippery=False))
    frame = ev.collect(model, episodes=1000, seed=0).to_frame()
    frame.to_csv("log.csv")
    return frame


def test_methods_stand_beside_the_exact_value(run, frame):
    found = run(f"evaluate log.csv --policy optimal {LAKE} --json")
    assert found["exact"] == pytest.approx(0.9**5)
    assert found["estimates"][0]["start_value"] == pytest.approx(0.9**5)
    assert (len(found["estimates"]), found["episodes"], found["missing"]) == (4, 1000, [])
    text = run(f"evaluate log.csv --policy optimal {LAKE} --level 0.9")
    assert "90% interval" in text
    assert text.splitlines()[-1].split() == ["Exact", "0.5905"]


def test_weighted_methods_need_probabilities_or_a_behaviour(run, frame):
    frame.drop(columns="action_prob").rename(columns={"state": "cell"}).to_csv("bare.csv")
    assert "left out" in run("evaluate bare.csv --column state=cell")
    given = run("evaluate bare.csv --column state=cell --behaviour uniform --json")
    assert given["estimates"] == run("evaluate log.csv --json")["estimates"]


def test_uniform_is_not_whatever_was_logged(run, tmp_path):
    (tmp_path / "log.csv").write_text("s,a,r,terminal\n" + "0,0,0,1\n" * 90 + "0,1,1,1\n" * 10)
    (tmp_path / "logged.json").write_text("[[0.9, 0.1]]")
    found = run("evaluate log.csv --policy uniform --behaviour logged.json --json")
    assert [estimate["start_value"] for estimate in found["estimates"]] == pytest.approx([0.5] * 4)


def test_named_states_and_what_the_log_lacks(run, tmp_path):
    (tmp_path / "log.csv").write_text("episode,s,a,r\n1,ill,wait,0\n1,well,treat,1\n2,ill,wait,0\n2,well,treat,1\n")
    (tmp_path / "same.json").write_text('{"ill": "wait", "well": "treat"}')
    (tmp_path / "other.json").write_text('{"ill": "treat", "well": "treat"}')
    assert "ambiguous" in run("evaluate log.csv --policy same.json", status=2)
    found = run("evaluate log.csv --policy same.json --done terminated --gamma 0.5 --json")
    assert found["estimates"][0]["start_value"] == pytest.approx(0.5)
    text = run("evaluate log.csv --policy other.json --done terminated")
    assert "ill" in text
    assert "treat" in text


def test_a_policy_for_more_states_than_the_log_has_asks_for_the_env(run, frame, tmp_path):
    frame[~frame.episode.isin(frame.episode[frame.next_state == 15])].to_csv("log.csv")
    (tmp_path / "policy.csv").write_text("0\n" + "1\n" * 15)  # With one line too many, the 0 looks like a header.
    assert "--env" in run("evaluate log.csv --policy policy.csv", status=2)
    assert "--env" in run("evaluate log.csv --policy optimal", status=2)
    assert run(f"evaluate log.csv --policy policy.csv {LAKE} --json")["exact"] == 0
