"""Tell the env's own code and objects, which the search follows, from those of other libraries."""

import importlib.util
import sys
import types
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from evaluators.discovery.variables import DATA, parts_of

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
        is_installed = "-packages" in (getattr(sys.modules.get(package), "__file__", None) or "")
        return package in self._packages or not is_installed

    def is_foreign(self, value: Any) -> bool:
        """Whether a value is another library's object, or one that compiled code keeps closed."""
        kind = type(value)
        if kind not in self._is_foreign:
            is_known = _package(kind) in _KNOWN_PACKAGES or kind in self
            self._is_foreign[kind] = not issubclass(kind, DATA) and not (is_known and parts_of(value) is not None)
        return self._is_foreign[kind]


def import_if_own(name: str) -> None:
    """Import a module of the user's that a function would import later, so that its variables are reached."""
    with suppress(Exception):
        if name not in sys.modules and (package := name.partition(".")[0]) not in _KNOWN_PACKAGES:
            spec = importlib.util.find_spec(package)
            if spec and "-packages" not in str(spec.origin):
                importlib.import_module(name)


def _package(thing: Any) -> str:
    if isinstance(thing, types.FunctionType):
        return str(thing.__globals__.get("__name__")).partition(".")[0]
    return str(thing.__name__ if isinstance(thing, types.ModuleType) else thing.__module__).partition(".")[0]
