"""Functions under `functools.cache`, whose entries cannot be put back.

A cache is no memory if each entry stays what the function's body would give. That is sure if the body draws nothing
and names nothing that changes. Otherwise the body is run again at every call, and must agree.
"""

import functools
import sys
import threading
import types
from collections.abc import Callable
from typing import Any, NoReturn

from evaluators.discovery.branches import Refusal
from evaluators.discovery.generators import StandInMethod
from evaluators.discovery.notes import Inventory, Note, unknown_places
from evaluators.discovery.unknown import Unknowns
from evaluators.discovery.variables import SCALARS

CACHED_FUNCTION = type(functools.cache(len))
_IMPURE = "depends on more than its arguments"


class CachedFunction:
    """`note` makes a note of a value."""

    def __init__(self, cached: Any, unknowns: Unknowns, note: Callable[[Any], Note]) -> None:
        self._cached = cached
        self._branches = unknowns.branches
        self._lessons = unknowns.lessons
        self._note = note
        self._thread = threading.get_ident()
        self._changing = {variable.name for variable in self._lessons.changing}
        # The names that its body has used, and for each set of arguments the last run in which the body was run.
        self._names, self._last_run = self._lessons.cached_calls.setdefault(cached, (set(), {}))
        self._results: dict[int, Note] = {}
        self._contents = Inventory()  # Of all those results.
        self._is_in_body = False

    def stand_in(self) -> Any:
        """Return what the env is to call."""
        stand_in = StandInMethod(self._call)
        vars(stand_in).update(cache_clear=self._clear, cache_info=self._cached.cache_info)
        return stand_in

    def verify(self) -> None:
        """Refuse if the env has changed a result, since the cache would hand that out next time."""
        if not self._contents.is_intact():
            self._contents.put_back()
            self._refuse("returns something that is then changed")

    def _call(self, *arguments: Any, **named: Any) -> Any:
        if threading.get_ident() != self._thread:
            return self._cached(*arguments, **named)
        key = (arguments, *named.items())
        is_repeat = self._is_in_body and self._last_run.get(key) == self._branches.runs  # As in a recursion.
        if key not in self._last_run or (self._could_differ(key) and not is_repeat):
            fresh = self._body(arguments, named)
            self._last_run[key] = self._branches.runs
            if self._could_differ(key) and fresh != self._note(self._cached(*arguments, **named)).fingerprint:
                self._refuse(_IMPURE)
        result = self._cached(*arguments, **named)
        if type(result) not in SCALARS and id(result) not in self._results:
            self._contents.include(self._results.setdefault(id(result), self._note(result)))
        return result

    def _could_differ(self, key: Any) -> bool:
        """Whether the body names a variable that changes, or is given an object that can."""
        return not self._changing.isdisjoint(self._names) or bool(self._note(key).ids)

    def _body(self, arguments: Any, named: Any) -> Any:
        """Run the body, add the names in all the code that it runs, and return its result's fingerprint."""
        outer, was_in_body, path = sys.getprofile(), self._is_in_body, self._branches.path

        def add_names(frame: types.FrameType, event: Any, argument: Any) -> None:
            if event == "call":
                self._names.update(frame.f_code.co_names, ["cell_contents"] * bool(frame.f_code.co_freevars))
            if callable(outer):
                outer(frame, event, argument)

        self._is_in_body = True
        sys.setprofile(outer if was_in_body else add_names)
        try:
            fingerprint = self._note(self._cached.__wrapped__(*arguments, **named)).fingerprint
        finally:
            sys.setprofile(outer)
            self._is_in_body = was_in_body
        if self._branches.path != path:
            self._refuse(_IMPURE)
        if places := list(unknown_places(fingerprint)):
            raise self._lessons.track(places)
        return fingerprint

    def _clear(self) -> None:
        if threading.get_ident() == self._thread:
            self._refuse("has its cache cleared")
        self._cached.cache_clear()

    def _refuse(self, why: str) -> NoReturn:
        self._cached.cache_clear()  # The search's own entries are not to outlast it.
        raise Refusal(f"the cached function {self._cached.__name__}() {why}. Take its cache off, or use a dict")
