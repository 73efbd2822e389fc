import os
import re
import shutil

import gymnasium as gym
import pytest

import evaluators as ev
from gridworld_env import random_layout

from helpers import model_of

MARKUP = "</script><i id=injected>"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    env = gym.make("SuttonGrid-v0", jumps=[((0, 1), (4, 1), 10, MARKUP), ((0, 3), (2, 3), 5)])
    path = tmp_path_factory.mktemp("page") / "report.html"
    ev.write_report(ev.study(env, gamma=0.9, steps=50_000, seeds=2, methods={MARKUP: "td0", "MC": "mc"}), path)
    return path


@pytest.fixture
def page(report):
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not os.environ.get("SUTTON_GRID_REQUIRE_BROWSER"):
        pytest.importorskip("playwright")
        if browser is None:
            pytest.skip("no Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
        chromium = playwright.chromium.launch(executable_path=browser, args=flags)
        page, problems = chromium.new_page(viewport={"width": 360, "height": 700}, offline=True), []
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.goto(report.as_uri())
        yield page
        chromium.close()
    assert problems == []


def test_one_file_with_labels_as_text(report):
    text = report.read_text(encoding="utf-8")
    assert MARKUP not in text and "Passed" in text
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]*)"', text))


@pytest.mark.parametrize(
    "model", [model_of("Taxi-v4"), model_of("SuttonGrid-v0", layout=random_layout((200, 200), seed=0))]
)
def test_large_models_give_small_pages(tmp_path, model):
    ev.write_report(ev.study(model, gamma=0.5, steps=50_000, seeds=1), path := tmp_path / "large.html")
    assert path.stat().st_size < 1_000_000 and f"of the {model.n_states:,} states" in path.read_text(encoding="utf-8")


def test_choosing_cells_by_keyboard_and_pointer(page):
    for _ in range(8):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.tagName") == "BUTTON":
            break
    for key in ("ArrowDown", "ArrowDown", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    assert page.inner_text("#tree").endswith("= 0.6731")
    page.click("#chooser button >> nth=1")
    assert MARKUP in page.inner_text("#tree h3") and page.locator("#injected").count() == 0


def test_the_slider_shows_the_sweeps(page):
    page.focus("#slider")
    page.keyboard.press("ArrowRight")
    assert page.locator("#sweep span").all_inner_texts()[:5] == ["1.47", "9.78", "3.07", "5.00", "0.34"]
    page.keyboard.press("End")
    assert page.inner_text("#sweep-label").startswith("Sweep 68")


def test_phone_width(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("document.images.length == 4 && [...document.images].every(image => image.naturalWidth > 0)")
