"""Versions of `float`, `len`, `sum` and the like that hand a stand-in on. With real values they do as usual."""

import builtins
import dis
import math
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from evaluators.discovery.count_draw import CountDraw, least
from evaluators.discovery.partly_known import ListSummary, Memo
from evaluators.discovery.uniform_draw import Uniform
from evaluators.discovery.unknown import Unknown, is_guarded

PASSING_BUILTINS = ["all", "any", "dict", "float", "frozenset", "int", "len", "list", "max", "min", "print", "repr"]
PASSING_BUILTINS += ["round", "set", "sorted", "str", "sum", "tuple", "type"]
PASSING_IN_MODULES = {
    np: ["array", "asarray", "float32", "float64", "int32", "int64"],
    math: ["exp", "log", "sqrt", "tanh"],
}
_INFALLIBLE = (all, any, float, len, list, print, repr, round, str, sum, tuple)  # Whatever the unknown is.
_STAND_INS = {Uniform, CountDraw, Unknown, Memo, ListSummary, types.GeneratorType}
_AS_USUAL = sentinel("_AS_USUAL")


def _passing_on(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **named: Any) -> Any:
        for argument in arguments:
            kind = type(argument)
            if kind in _STAND_INS and (result := _with_stand_in(function, argument, arguments, named)) is not _AS_USUAL:
                return result
        return function(*arguments, **named)

    return call


def _with_stand_in(function: Any, argument: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
    if any(type(each) is CountDraw for each in arguments):
        return least(*arguments, **named)
    if type(argument) is Uniform and function is type:
        return argument.__class__
    if type(argument) is Uniform:
        return argument.as_kind(function) if function in (float, np.float64) else _AS_USUAL
    if type(argument) is ListSummary:
        if function is sum and len(arguments) == 1 and argument.total is not None:
            return argument.total
        argument = argument.rest
    if type(argument) is types.GeneratorType:
        argument = _unknown_source(argument) if function in (sum, max, min) else None
        if argument is None:
            return _AS_USUAL
    could_raise = function not in _INFALLIBLE and is_guarded(sys._getframe(1))
    is_whole_memo = type(argument) is Memo and function is not len
    if function is type or named.keys() & {"key", "default"} or could_raise or is_whole_memo:
        argument.track()
    if function is sum:
        argument.shared.lessons.summed |= argument.places
    result = argument.derived(*[each for each in arguments if type(each) not in (ListSummary, types.GeneratorType)])
    result.is_numpy |= function.__module__ == "numpy"
    return bool(result) if function in (all, any) else result


def _unknown_source(generator: Any) -> Any:
    """Return the unknown that a generator expression runs over, if it calls nothing and so changes nothing."""
    source = generator.gi_frame.f_locals.get(".0") if generator.gi_frame else None
    if type(source) not in (Unknown, ListSummary):
        return None
    changing = ("CALL", "CALL_KW", "CALL_FUNCTION_EX", "STORE_DEREF", "STORE_GLOBAL")
    if any(dis.opmap[name] in generator.gi_code.co_code[::2] for name in changing):
        return None
    return source.rest if type(source) is ListSummary else source


# No program can use these names, so they can stay.
vars(builtins).update({f"<{name}>": _passing_on(getattr(builtins, name)) for name in PASSING_BUILTINS})
for _module, _names in PASSING_IN_MODULES.items():
    _functions = {name: _passing_on(getattr(_module, name)) for name in _names}
    vars(builtins)[f"<{_module.__name__}>"] = types.SimpleNamespace(_functions)
