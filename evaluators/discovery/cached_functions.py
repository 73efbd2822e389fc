"""Functions under `functools.cache`, whose entries cannot be put back. The search keeps its own, and adds none.

A cache is no memory if its function is pure. So the body is watched as it runs, once for each set of arguments: it
may not draw, nor name a variable that changes.
"""

import functools
import sys
import threading
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from evaluators.discovery.branches import Refusal
from evaluators.discovery.generators import StandInMethod
from evaluators.discovery.notes import Inventory, Note
from evaluators.discovery.own_code import is_known_package
from evaluators.discovery.unknown import Unknowns

CACHED_FUNCTION = type(functools.cache(len))


class _NoEntry(BaseException):
    """The real cache is about to run the body."""


class CachedFunction:
    """`note` makes a note of a value."""

    def __init__(self, cached: Any, unknowns: Unknowns, note: Callable[[Any], Note]) -> None:
        self._cached = cached
        self._branches = unknowns.branches
        self._note = note
        self._thread = threading.get_ident()
        self._changing = {variable.name_in_code for variable in unknowns.lessons.changing}
        # The names that the body has used. By key, the result, and each fingerprint that the key has had.
        self._names, self._entries = unknowns.lessons.cached_calls.setdefault(cached, (set(), {}))
        self._handed_out: set[int] = set()  # The ids of the results,
        self._contents = Inventory()  # and what they hold.

    def stand_in(self) -> Any:
        """Return what the env is to call. To clear the cache of a pure function changes nothing."""
        stand_in = StandInMethod(self._call)
        vars(stand_in).update(cache_clear=lambda: None, cache_info=self._cached.cache_info)
        return stand_in

    def verify(self) -> None:
        """Refuse if the body names what changes, or the env has changed a result, which the cache hands out again."""
        if not self._contents.is_intact():
            self._contents.put_back()
            self._refuse("returns something that is then changed")
        if names := self._changing & self._names:
            self._refuse(f"uses {min(names)}, which changes")

    def _call(self, *arguments: Any, **named: Any) -> Any:
        if threading.get_ident() != self._thread:
            return self._cached(*arguments, **named)
        key = (arguments, *named.items())
        given = self._note(key)  # An object can change, and still be the same key.
        if key not in self._entries:
            result = self._watched_body(given, arguments, named)
            with suppress(_NoEntry), _on_calls(self._stop_body):  # An entry that the real cache has comes first.
                result = self._cached(*arguments, **named)
            self._entries[key] = (result, {given.fingerprint})
        result, forms = self._entries[key]
        if given.fingerprint not in forms:
            forms.add(given.fingerprint)
            if self._note(self._watched_body(given, arguments, named)).fingerprint != self._note(result).fingerprint:
                self._refuse("is given an object that changes")
        if id(result) not in self._handed_out:
            self._handed_out.add(id(result))
            self._contents.include(self._note(result))
        return result

    def _watched_body(self, given: Note, arguments: Any, named: Any) -> Any:
        path = self._branches.path
        with _on_calls(self._add_names):
            result = self._cached.__wrapped__(*arguments, **named)
        if self._branches.path != path or not given.is_intact():
            self._refuse("draws at random, or changes what it is given")
        return result

    def _add_names(self, frame: types.FrameType) -> None:
        if not is_known_package(str(frame.f_globals.get("__name__"))):
            code = frame.f_code
            self._names.update(code.co_names, code.co_freevars, (text for text in code.co_consts if type(text) is str))

    def _stop_body(self, frame: types.FrameType) -> None:
        if frame.f_code is getattr(self._cached.__wrapped__, "__code__", None):
            raise _NoEntry

    def _refuse(self, why: str) -> NoReturn:
        raise Refusal(f"the cached function {self._cached.__name__}() {why}. Take its cache off, or use a dict")


@contextmanager
def _on_calls(hear: Callable[[types.FrameType], None]) -> Iterator[None]:
    """Hear of each call of Python code in this thread."""
    outer = sys.getprofile()

    def profile(frame: types.FrameType, event: Any, argument: Any) -> None:
        if event == "call":
            hear(frame)

    sys.setprofile(profile)
    try:
        yield
    finally:
        sys.setprofile(outer)
