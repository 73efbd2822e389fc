"""Lets tests that are written for the newest Gymnasium run on any version before 1.3.

An env that has only been renamed gets its new name. A test that needs more than that is skipped.
"""

import dataclasses
import subprocess

import gymnasium as gym
import pytest

# Each new id, with the old id and arguments that give the same dynamics.
RENAMED = {
    "Taxi-v4": ("Taxi-v3", {}),
    "CliffWalking-v1": ("CliffWalking-v0", {}),
    "CliffWalkingSlippery-v1": ("CliffWalking-v0", {"is_slippery": True}),
}
# Gymnasium 1.2 has some of these, but 1.3 changed what Taxi's do.
NEW_OPTIONS = {
    "is_rainy",
    "rainy_probability",
    "fickle_passenger",
    "fickle_probability",
    "success_rate",
    "reward_schedule",
}
_skip_reasons = []  # Of the running test. Code that catches everything, as the command line does, swallows a skip.


class Unavailable(gym.Env):
    """Skips the test that first uses it. Skipping at once, in a list of parameters, would skip the whole file."""

    def __getattribute__(self, name):
        if not name.startswith("_"):  # pytest looks at private names while it collects.
            _skip_reasons.append(f"Gymnasium {gym.__version__} lacks an option of this env")
            pytest.skip(_skip_reasons[0])
        return super().__getattribute__(name)


def pytest_configure():
    for new_id, (old_id, options) in RENAMED.items():
        if new_id not in gym.registry:
            gym.registry[new_id] = dataclasses.replace(gym.spec(old_id), id=new_id, kwargs=options)
    real_make = gym.make

    def make(name, *arguments, **options):
        is_toy_text = str(name).startswith(("Taxi", "FrozenLake"))
        if is_toy_text and NEW_OPTIONS & options.keys():
            return Unavailable()
        return real_make(name, *arguments, **options)

    gym.make = make


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    _skip_reasons.clear()
    try:
        return (yield)
    except subprocess.CalledProcessError as error:
        # The new ids exist only in this process.
        if any(new_id in str(error.cmd) for new_id in RENAMED):
            pytest.skip(f"Gymnasium {gym.__version__} lacks an env that a subprocess names")
        raise
    finally:
        if _skip_reasons:
            pytest.skip(_skip_reasons[0])
