"""The manual's examples run as written: Python blocks, `sutton-grid` and `pytest` lines, and the files they use."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import evaluators as ev

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?:`([\w.]+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)  # A block under "`name`:" is a file.
PROGRAMS = {"sutton-grid": "evaluators", "pytest": "pytest"}


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    code, commands = [], []
    for name, language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if name:
            (tmp_path / name).write_text(text, encoding="utf-8")
        elif language == "python":
            code.append(text)
        elif language == "sh":
            lines = [shlex.split(line, comments=True) for line in text.splitlines()]
            commands += [["-m", PROGRAMS[words[0]], *words[1:]] for words in lines if words and words[0] in PROGRAMS]
    script = ["-c", "import matplotlib; matplotlib.use('Agg')\n" + "\n".join(code)]
    for arguments in [script] * bool(code) + commands:
        subprocess.run([sys.executable, *arguments], cwd=tmp_path, check=True)
    links = re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_public_name_exists_and_is_in_the_api_page():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in ev.__all__ if not (getattr(ev, name) and re.search(rf"`{name}\b", text))] == []
