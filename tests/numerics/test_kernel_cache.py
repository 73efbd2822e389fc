"""The disk cache, tried on a tiny package that is made of the real compiling code and two kernels."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import evaluators as ev

HELPER = """
from evaluators.numerics.compiling import inline
@inline
def factor():
    return {}
"""
KERNEL = """
from evaluators.numerics.compiling import kernel, prefetch
from evaluators.helper import factor
@kernel
def scaled(array):
    prefetch(array, 0)
    return factor() * array[0]
"""
USERS = """
import numba
@numba.njit(cache=True)
def seven():
    return 7
"""
RUN = """
import numpy as np
from evaluators.kernels import scaled
def origin(function):
    if not hasattr(function, "stats"):
        return "python"
    return "loaded" if function.stats.cache_hits else "compiled"
{}
print(scaled(np.array([10])), origin(scaled))
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "evaluators"
    folder.mkdir()
    (folder / "numerics").mkdir()
    for name in ("__init__.py", "compiling.py", "kernel_cache.py"):
        shutil.copy(Path(ev.__file__).parent / "numerics" / name, folder / "numerics")
    (folder / "__init__.py").touch()
    (folder / "helper.py").write_text(HELPER.format(2))
    (folder / "kernels.py").write_text(KERNEL)
    return folder


def run(package, first="", **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    # Without -B, Python's own cache could miss an edit that is made within a second.
    command = [sys.executable, "-B", "-c", RUN.format(first)]
    return subprocess.check_output(command, cwd=package.parent, env=inherited | variables, text=True).splitlines()


@pytest.mark.slow
def test_a_changed_helper_recompiles_our_kernels_and_nobody_elses(package):
    (package.parent / "users.py").write_text(USERS)
    users = "from users import seven; print(seven(), origin(seven))"
    assert run(package, users) == ["7 compiled", "20 compiled"]
    assert run(package, users) == ["7 loaded", "20 loaded"]
    old_files = set(package.glob("__pycache__/*"))

    (package / "helper.py").write_text(HELPER.format(3))
    assert run(package, users) == ["7 loaded", "30 compiled"]
    assert old_files and not any(path.exists() for path in old_files)


@pytest.mark.skipif(sys.platform == "win32", reason="no variable moves the user's cache folder there")
def test_with_nowhere_to_write_kernels_still_run(package):
    blocked = package / "__pycache__"
    blocked.touch()  # A file in a folder's place stops even root, whom permissions do not.
    assert run(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == ["20 compiled"]


def test_a_cache_that_breaks_after_the_import_costs_only_time(package):
    block = "import os; os.rmdir('evaluators/__pycache__'); open('evaluators/__pycache__', 'w').close()"
    assert run(package, block) == ["20 compiled"]


def blank_machine_code(data):
    """As a power cut can leave a file. The pickle around the code stays whole."""
    start = data.index(b"\x7fELF") + 64 if sys.platform == "linux" else len(data) // 2
    return data[:start] + bytes(200) + data[start + 200 :]


@pytest.mark.parametrize(("suffix", "damage"), [("nbi", lambda data: b""), ("nbc", blank_machine_code)])
@pytest.mark.slow
def test_a_damaged_cache_is_compiled_again_and_mended(package, suffix, damage):
    run(package)
    (file,) = package.glob(f"__pycache__/*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    assert [*run(package), *run(package)] == ["20 compiled", "20 loaded"]


def test_kernels_run_as_python_when_the_compiler_is_off(package):
    assert run(package, NUMBA_DISABLE_JIT="1") == ["20 python"]
