"""Learn whether the env reads an attribute, by leaving it out.

Python turns to the class for an attribute that the instance lacks, so that is where the watcher goes.
"""

import threading
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

from evaluators.discovery.branches import Branches
from evaluators.discovery.lessons import Lessons, Restart
from evaluators.discovery.variables import IS_COMPILED, MISSING, SCALARS, Variable


class Withholding:
    """Knows which variables the run under way lacks."""

    def __init__(self, branches: Branches, lessons: Lessons) -> None:
        self.is_resetting = False
        self._branches = branches
        self._lessons = lessons
        self._thread = threading.get_ident()
        self._withheld: Iterable[Variable] = ()

    def watch(self, variable: Variable, undo: ExitStack) -> bool:
        """Arrange to hear if a variable is read while it is missing. Return whether that is possible."""
        kind, name = type(variable.owner), variable.name
        if not variable.is_attribute or isinstance(variable.owner, type) or kind.__flags__ & IS_COMPILED:
            return False
        default = next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), MISSING)
        if type(default) is _Watcher:
            return True
        if type(default) not in SCALARS or any(Variable(base, name) in self._lessons.changing for base in kind.__mro__):
            return False
        in_class = Variable(kind, name, vars(kind))
        undo.callback(in_class.write, in_class.read())
        in_class.write(_Watcher(self, name, default))
        return True

    def begin(self, withheld: Iterable[Variable], is_resetting: bool) -> None:
        """Begin a run that lacks these variables."""
        self._withheld = withheld
        self.is_resetting = is_resetting

    def hear(self, name: str) -> None:
        """Learn that the withheld variables of this name are read."""
        read = [variable for variable in self._withheld if variable.name == name]
        if read and threading.get_ident() == self._thread and self._branches.is_running:
            self._lessons.read.update(read)
            self._lessons.carried.update(read if self.is_resetting else ())
            raise Restart


class _Watcher:
    def __init__(self, withholding: Withholding, name: str, default: Any) -> None:
        self._withholding = withholding
        self._name = name
        self._default = default

    def __get__(self, instance: Any, kind: type) -> Any:
        if instance is not None:
            self._withholding.hear(self._name)
        if self._default is MISSING:
            raise AttributeError(f"{kind.__name__!r} object has no attribute {self._name!r}")
        return self._default
