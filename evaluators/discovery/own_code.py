"""Tell the env's own code and objects, which the search follows, from those of other libraries."""

import importlib.util
import sys
import types
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from evaluators.discovery.variables import DATA, IS_COMPILED, parts_of

# Their objects are taken apart like the env's own. Their code keeps no memory of an env's, so it is not followed.
_KNOWN_PACKAGES = {"numpy", "gymnasium", "evaluators", "gridworld_env", *sys.stdlib_module_names}


class OwnCode:
    """The user's code, and that of the packages that the env and its wrappers come from."""

    def __init__(self, layers: Iterable[Any]) -> None:
        self._packages = {_package(kind) for layer in layers for kind in type(layer).__mro__}
        self._is_foreign: dict[type, bool] = {}

    def __contains__(self, thing: Any) -> bool:
        """Whether a class, a function or a module is part of it."""
        if (package := _package(thing)) in _KNOWN_PACKAGES:
            return False
        return package in self._packages or not _is_installed(getattr(sys.modules.get(package), "__file__", None))

    def is_foreign(self, value: Any) -> bool:
        """Whether a value is another library's object, or one that compiled code keeps closed."""
        kind = type(value)
        if kind not in self._is_foreign:
            is_known = _package(kind) in _KNOWN_PACKAGES or kind in self
            self._is_foreign[kind] = not issubclass(kind, DATA) and not (is_known and parts_of(value) is not None)
        return self._is_foreign[kind]


def is_known_package(module: str) -> bool:
    """Whether a module's code is known to keep no memory of an env's."""
    return module.partition(".")[0] in _KNOWN_PACKAGES


def imported_if_own(name: str, package: str | None) -> list[str]:
    """Import now a module of the user's that a function would import later. Return its full name, if it is loaded."""
    with suppress(Exception):
        name = importlib.util.resolve_name(name, package)
        parent, _, last = name.rpartition(".")
        is_loaded = name in sys.modules or hasattr(sys.modules.get(parent), last)  # As by `from module import name`.
        if not (is_loaded or is_known_package(name)):
            spec = importlib.util.find_spec(name.partition(".")[0])
            if spec and (not _is_installed(spec.origin) or spec.name == (package or "").partition(".")[0]):
                importlib.import_module(name)
    return [name] if name in sys.modules else []


def _is_installed(file: str | None) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(PurePath(file or "").parts)


def _package(thing: Any) -> str:
    if isinstance(thing, types.FunctionType):
        return str(thing.__globals__.get("__name__")).partition(".")[0]
    if isinstance(thing, type) and thing.__module__ == "builtins" and not thing.__flags__ & IS_COMPILED:
        return "__main__"  # It was made by `exec`, in globals with no name.
    return str(thing.__name__ if isinstance(thing, types.ModuleType) else thing.__module__).partition(".")[0]
