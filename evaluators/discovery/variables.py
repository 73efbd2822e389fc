"""The variables that an object, a function, a class or a module has, and the parts that a value has."""

import array
import collections
import contextlib
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import gc
import logging
import pathlib
import re
import threading
import types
import typing
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

MISSING = sentinel("MISSING")  # The value of a variable that has none.

SCALARS = frozenset({int, float, bool, str, bytes, complex, types.NoneType, type(MISSING)})
# These have no state that could change an outcome.
STATELESS = (
    *(int, float, str, bytes, range, np.generic, np.dtype, enum.Enum, fractions.Fraction, decimal.Decimal),
    *(datetime.date, datetime.timedelta, pathlib.PurePath, re.Pattern, logging.Logger, types.CodeType),
    *(types.LazyImportType, type(threading.Lock()), type(threading.RLock()), types.GenericAlias, typing.TypeAliasType),
)
SEQUENCES = (list, collections.deque, bytearray, array.array)
CONTAINERS = (dict, set, *SEQUENCES)
DATA = (tuple, frozenset, frozendict, np.ndarray, *CONTAINERS)
_REFERENCES = {  # These only lead to other values, through the attributes listed.
    types.MethodType: ("__self__", "__func__"),
    types.BuiltinMethodType: ("__self__",),
    types.MethodWrapperType: ("__self__",),
    memoryview: ("obj",),
    functools.partial: ("func", "args", "keywords"),
    functools.cached_property: ("func",),
    property: ("fget", "fset"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
}
_DICT_VIEWS: tuple[type, ...] = (types.MappingProxyType, type({}.keys()), type({}.values()), type({}.items()))
_TRANSPARENT = (object, typing.Generic, types.SimpleNamespace, types.CellType, types.FunctionType)
IS_COMPILED = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE.


def _cached_by_class[Answer](question: Callable[[type], Answer]) -> Callable[[type], Answer]:
    """The plain decorator would do, but that mypy does not know a class to be hashable."""
    return functools.lru_cache(4096)(question)


@dataclasses.dataclass(frozen=True, eq=False, slots=True)
class Variable:
    """A name in an owner. It is kept in `names`, if the owner has a dictionary for it.

    A closure's variable is the contents of a cell, and has a `closure_name` too.
    """

    owner: Any
    name: str
    names: Any = None
    closure_name: str = ""

    @property
    def name_in_code(self) -> str:
        """What the env's code calls it."""
        return self.closure_name or self.name

    @property
    def is_attribute(self) -> bool:
        """Whether it is kept in its owner's `__dict__`."""
        return self.names is not None and self.names is not self.owner

    @property
    def is_pythons_own(self) -> bool:
        """Whether it is bookkeeping that Python keeps in a class or a module."""
        if not isinstance(self.owner, type | types.ModuleType):
            return False
        is_special = self.name[0] == self.name[-1] == "_" and type(self.read()) is not types.FunctionType
        return is_special or self.name in ("_abc_impl", "__annotate_func__", "__annotate__")

    def read(self) -> Any:
        """Return the value, or `MISSING`."""
        if self.names is not None:
            return self.names.get(self.name, MISSING)
        try:
            return object.__getattribute__(self.owner, self.name)
        except AttributeError, ValueError:  # An empty slot or cell.
            return MISSING

    def write(self, value: Any) -> None:
        """Set or delete the value, past any `__setattr__` of the owner's."""
        if type(self.names) is dict:
            if value is MISSING:
                self.names.pop(self.name, None)
            else:
                self.names[self.name] = value
        elif value is not self.read():
            base: Any = type if isinstance(self.owner, type) else object
            if value is MISSING:
                base.__delattr__(self.owner, self.name)
            else:
                base.__setattr__(self.owner, self.name, value)

    def __str__(self) -> str:
        if self.closure_name:
            return f"the closure variable {self.closure_name}"
        if type(self.owner) is dict:
            return f"the global {self.name}"
        is_named = isinstance(self.owner, type | types.ModuleType | types.FunctionType)
        return f"{(self.owner if is_named else type(self.owner)).__name__}.{self.name}"

    def __eq__(self, other: Any) -> bool:
        return type(other) is Variable and self._home is other._home and self.name == other.name

    def __hash__(self) -> int:
        return id(self._home) ^ hash(self.name)

    @property
    def _home(self) -> Any:
        """A module's attribute and its functions' global are one variable."""
        return self.names if type(self.names) is dict else self.owner


def variables_of(owner: Any) -> Iterator[Variable]:
    """Yield an object's attributes, a function's closure and defaults, or the variables of a class or a module."""
    names = getattr(owner, "__dict__", None) if type(owner).__dictoffset__ else None
    attributes = [Variable(owner, name, names) for name in names or ()]
    yield from (variable for variable in attributes if not variable.is_pythons_own)
    if isinstance(owner, types.FunctionType):
        yield from (
            Variable(owner, name) for name in ("__closure__", "__defaults__", "__kwdefaults__") if getattr(owner, name)
        )
    else:
        yield from (Variable(owner, name) for name in _slots(type(owner)))


def parts_of(value: Any) -> dict[Any, Any] | None:
    """Return what a value holds, by key, position or name. Return None if compiled code keeps that to itself."""
    kind = type(value)
    if issubclass(kind, dict | frozendict):
        return dict(value)
    if issubclass(kind, np.ndarray):
        entries = value.flat if value.dtype == object else value.ravel().tolist() if value.dtype.hasobject else ()
        return dict(enumerate(entries))
    if issubclass(kind, (tuple, frozenset, *CONTAINERS)):
        return dict(enumerate(value))
    if kind in _REFERENCES:
        return {name: getattr(value, name) for name in _REFERENCES[kind]}
    if kind in _DICT_VIEWS or kind is weakref.ref:
        return {0: value() if kind is weakref.ref else gc.get_referents(value)[0]}
    if kind in weakref.ProxyTypes:
        with contextlib.suppress(ReferenceError):
            return {0: value.__repr__.__self__}
        return {}
    if is_transparent(kind):
        return {variable.name: variable.read() for variable in variables_of(value)}
    if (callable(value) and hasattr(value, "__name__")) or hasattr(kind, "__get__"):  # Compiled code, or a descriptor.
        return {name: getattr(value, name) for name in ("__wrapped__", "__self__") if hasattr(value, name)}
    return None


def step_to(value: Any, key: Any) -> str:
    """Return the Python that leads from a value to one of its parts."""
    if isinstance(value, np.ndarray):
        return f".flat[{key}]"
    return f"[{key!r}]" if isinstance(value, (tuple, frozendict, *CONTAINERS)) else f".{key}"


def route_to(thing: Any, value: Any) -> str:
    """Return the Python that leads from a value to a thing inside it."""
    routes = {id(value): ""}
    waiting = [value]
    for holder in waiting:
        for key, part in (parts_of(holder) or {}).items():
            if id(thing) not in routes and id(part) not in routes and type(part) not in SCALARS:
                routes[id(part)] = routes[id(holder)] + step_to(holder, key)
                waiting.append(part)
    return routes[id(thing)]


def with_part(value: Any, key: Any, part: Any) -> Any:
    """Replace one part, in place where that is possible. Return the value, or else a new one."""
    if isinstance(value, tuple):
        return tuple.__new__(type(value), (*value[:key], part, *value[key + 1 :]))
    if isinstance(value, frozendict):
        return value | {key: part}
    if isinstance(value, functools.partial):
        parts = {"func": value.func, "args": value.args, "keywords": value.keywords, key: part}
        return functools.partial(parts["func"], *parts["args"], **parts["keywords"])
    if type(value) is property:
        return value.getter(part) if key == "fget" else value.setter(part)
    if key == "__func__" and type(value) in _REFERENCES:
        return type(value)(part, value.__self__) if type(value) is types.MethodType else type(value)(part)
    if isinstance(value, dict | list | collections.deque | np.ndarray):
        (value.flat if isinstance(value, np.ndarray) else value)[key] = part
    elif is_transparent(type(value)):
        with contextlib.suppress(AttributeError):  # A function keeps its cells, which have been changed in place.
            next(variable for variable in variables_of(value) if variable.name == key).write(part)
    return value


@_cached_by_class
def is_transparent(kind: type) -> bool:
    """Whether all the state of such an object is in its variables, and none in a compiled base class."""
    while not (kind.__flags__ & IS_COMPILED or isinstance(vars(kind).get("__new__"), types.BuiltinFunctionType)):
        kind = kind.__base__ or object
    return kind in _TRANSPARENT


@_cached_by_class
def _slots(kind: type) -> list[str]:
    own = [names for base in kind.__mro__ if "__slots__" in (names := vars(base))]
    slots = [name for names in own for name, value in names.items() if isinstance(value, types.MemberDescriptorType)]
    return ["cell_contents"] if kind is types.CellType else slots
