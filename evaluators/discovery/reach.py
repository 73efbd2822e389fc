"""Everything that an env's code can reach: its objects, classes, functions and modules, and all their variables.

Reaching them also fits them for the search, until `undo` closes. Generators become stand-ins, large tables read-only
and the env's own code is rewritten. An object of another library becomes unknown, unless the env proves to use it.
"""

import copy
import enum
import functools
import importlib.util
import itertools
import sys
import threading
import types
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, NoReturn

import numpy as np

from evaluators.discovery.branches import Refusal
from evaluators.discovery.bytecode import names_in, rewritten
from evaluators.discovery.generators import Generators, StandIn, StandInMethod
from evaluators.discovery.lessons import MemoryPlace, Restart
from evaluators.discovery.notes import DESCEND, LEAF, Inventory, Note
from evaluators.discovery.partly_known import Cache
from evaluators.discovery.read_only import LARGE, ReadOnly
from evaluators.discovery.uniform_draw import Uniform
from evaluators.discovery.unknown import Unknown, Unknowns
from evaluators.discovery.variables import (
    CONTAINERS,
    MISSING,
    SCALARS,
    STATELESS,
    Variable,
    is_transparent,
    parts_of,
    route_to,
    variables_of,
    with_part,
)

# Their objects are taken apart like the env's own. Their code keeps no memory of an env's, so it is not followed.
_KNOWN_PACKAGES = {"numpy", "gymnasium", "evaluators", "gridworld_env", *sys.stdlib_module_names}
_NAMESPACES = (type, types.ModuleType)
_CACHED_FUNCTION = type(functools.cache(len))
_DATA = (tuple, frozenset, frozendict, np.ndarray, *CONTAINERS)


class Reach:
    """The variables that are reached from some roots, each of which is given with the Python that names it.

    Attributes:
        constants: What the variables that are taken never to change hold.
        known: The ids of the owners, and of the containers in those variables.
        identities: The ids of the constants that the env's code compares by `is`.
        used_names: All the names and texts in that code.
        looks_in_dicts, matches_mappings: Whether it uses `vars` or `__dict__`, and `match` on a mapping.
        opaque_places: Where another library's object has been made unknown.
    """

    def __init__(
        self,
        roots: list[tuple[Any, str]],
        prepare: Callable[[Any], None],
        generators: Generators,
        unknowns: Unknowns,
        tables: dict[int, ReadOnly],
        undo: ExitStack,
    ) -> None:
        self.constants = Inventory()
        self.known: set[int] = set()
        self.codes: list[tuple[types.CodeType, types.CodeType]] = []  # As they were, and as rewritten.
        self.used_names: set[str] = set()
        self.looks_in_dicts = self.matches_mappings = False
        self.opaque_places: set[MemoryPlace] = set()
        self._generators = generators
        self._unknowns = unknowns
        self._lessons = unknowns.lessons
        self._tables = tables
        self._undo = undo
        self._packages = {_package(kind) for root, _ in roots for kind in type(root).__mro__}
        self._is_foreign_kind: dict[type, bool] = {}
        self._owners: list[Any] = []
        self._routes: dict[int, Callable[[], str]] = {}  # By the id of the owner.
        self._held: dict[Variable, tuple[Any, Note | None]] = {}
        self._read_only: dict[Variable, ReadOnly] = {}
        self._cell_names: dict[int, str] = defaultdict(lambda: "in a cell")
        self._cached: dict[int, tuple[str, Note]] = {}  # The results of cached functions, by id.
        self._compared: set[str] = set()
        for root, route in roots:
            self._meet(root, functools.partial(str, route))
        for owner in self._owners:
            prepare(owner)
            self._enter(owner)
        self.identities = {id(value) for variable, (value, _) in self._held.items() if variable.name in self._compared}
        shared = set[int]()
        for variable, (_, note) in self._held.items():
            if note and variable in self._lessons.changing:
                shared.update(note.ids)
            elif note:
                self.constants.include(note)
                self.known.update(note.ids)
        if aliased := [variable for variable, table in self._read_only.items() if not shared.isdisjoint(table.copies)]:
            self._change(aliased)

    def note_owners(self) -> None:
        """Add the owners' dictionaries to the constants, so that a new variable shows too."""
        self._dictionaries = [(owner, dict(vars(owner))) for owner in self._owners if type(owner).__dictoffset__]
        for owner, names in self._dictionaries:
            self.constants.add_box(vars(owner), names.items())

    def put_back(self) -> list[Variable]:
        """Make every variable as it was at first, and return those that were not."""
        values = {variable: value for variable, (value, _) in self._held.items() if not variable.is_attribute}
        for owner, old in self._dictionaries:
            names = vars(owner)
            different = (name for name in [*old, *names] if names.get(name, MISSING) is not old.get(name, MISSING))
            values |= {Variable(owner, name, names): old.get(name, MISSING) for name in different}
        changed = [variable for variable, value in values.items() if variable.read() is not value]
        changed = [variable for variable in changed if not variable.is_pythons_own]
        for variable in changed:
            variable.write(values[variable])
        altered = {variable: note for variable, (_, note) in self._held.items() if note and not note.is_intact()}
        everything = Inventory()
        for note in altered.values():
            everything.include(note)
        everything.put_back()
        if spoilt := [(name, note) for name, note in self._cached.values() if not note.is_intact()]:
            for _, note in spoilt:
                note.put_back()
            raise Refusal(f"it changes what the cached function {spoilt[0][0]}() returned. Keep that in an attribute")
        return [*changed, *altered]

    def verify(self) -> None:
        """Learn which of the constants have changed, if any has."""
        if not self.constants.is_intact():
            self._change(self.put_back())

    def verify_tables(self) -> None:
        """Learn if compiled code, such as `heapq`, has changed a read-only list without asking it."""
        if changed := [variable for variable, table in self._read_only.items() if not table.is_intact()]:
            self._change(changed)

    def put_in_order(self) -> None:
        """Give each object's attributes their first order, which leaving one out has changed."""
        for owner, old in self._dictionaries:
            if type(names := vars(owner)) is dict and names.keys() == old.keys() and list(names) != list(old):
                names |= {name: names.pop(name) for name in old}

    def allow_writing(self) -> None:
        """NumPy does not say which array was read-only, so take the smallest to change."""
        if arrays := [variable for variable, table in self._read_only.items() if table.has_arrays]:
            self._change([min(arrays, key=lambda variable: self._read_only[variable].size)])

    def leaf(self, value: Any) -> Any:
        """Return the fingerprint of a value that is never taken apart, or else `DESCEND`."""
        kind = type(value)
        if id(value) in self.known or issubclass(kind, _NAMESPACES):
            return LEAF, "the one at", id(value)
        if issubclass(kind, STATELESS):  # NumPy's numbers would compare themselves with each part of a tuple.
            return value.item() if issubclass(kind, np.generic) else value
        if kind is Unknown or kind is Cache:
            return LEAF, Unknown, value.places, value.is_numpy
        if kind is Uniform:
            return LEAF, Uniform, *value.ends
        if kind is StandIn:
            return LEAF, StandIn, value.seeded is None
        return (LEAF, kind, value.args[1:] and value.args[1]) if kind is StandInMethod else DESCEND

    def leaf_or_none(self, value: Any) -> Any:
        """The same, with None for another library's object."""
        fingerprint = self.leaf(value)
        return None if fingerprint is DESCEND and self.is_opaque(value, None) else fingerprint

    def is_opaque(self, value: Any, variable: Variable | None) -> bool:
        """Whether a value is another library's object, which the env has not been seen to use."""
        kind = type(value)
        if kind not in self._is_foreign_kind:
            is_plain = _package(kind) in _KNOWN_PACKAGES or self._is_own(kind) or issubclass(kind, _DATA)
            self._is_foreign_kind[kind] = not is_plain or (not issubclass(kind, _DATA) and parts_of(value) is None)
        return self._is_foreign_kind[kind] and (variable, kind) not in self._lessons.tracked

    def unknown_for(self, value: Any, variable: Variable) -> Unknown:
        """Return the unknown for such an object. Of all those, only a count is known to yield numbers."""
        if type(value) is not itertools.count:
            self._lessons.sealed.add((variable, type(value)))
        self.opaque_places.add((variable, type(value)))
        return Unknown(self._unknowns, frozenset([(variable, type(value))]))

    def route(self, variable: Variable) -> str:
        """Return Python that reads a variable, given `env`."""
        owner = self._routes[id(variable.owner)]()
        return f"{owner}[{variable.name!r}]" if type(variable.owner) is dict else f"{owner}.{variable.name}"

    def _meet(self, thing: Any, route: Callable[[], str]) -> None:
        if id(thing) not in self.known and (not isinstance(thing, _NAMESPACES) or self._is_own(thing)):
            self.known.add(id(thing))
            self._owners.append(thing)
            self._routes[id(thing)] = route

    def _enter(self, owner: Any) -> None:
        route = self._routes[id(owner)]
        self._meet(type(owner), lambda: f"type({route()})")
        for k, base in enumerate(owner.__bases__ if isinstance(owner, type) else ()):
            self._meet(base, lambda k=k: f"{route()}.__bases__[{k}]")  # type: ignore[misc]
        if type(owner) is types.FunctionType:
            variables = self._enter_function(owner, route)
        elif type(owner) is types.CellType:
            variables = [Variable(owner, "cell_contents", None, f"the closure variable {self._cell_names[id(owner)]}")]
        else:
            variables = list(variables_of(owner))
        for variable in variables:
            if variable not in self._held:
                self._adopt(variable)

    def _enter_function(self, function: types.FunctionType, route: Callable[[], str]) -> list[Variable]:
        code, names = function.__code__, function.__globals__
        self._cell_names |= zip(map(id, function.__closure__ or ()), code.co_freevars, strict=True)
        if not self._is_own(function):  # It may wrap one that is.
            return [variable for variable in variables_of(function) if variable.name in ("__closure__", "__wrapped__")]
        used = names_in(code)
        self._routes.setdefault(id(names), lambda: f"{route()}.__globals__")
        self._routes.setdefault(id(sys.modules), lambda: "__import__('sys').modules")
        self._compared |= used.after_is
        self.used_names |= used.every
        self.looks_in_dicts |= used.looks_in_dict
        self.matches_mappings |= used.matches_mapping
        for name in used.imported:
            _import_if_own(name)
        module = sys.modules.get(function.__module__)
        if "globals" in used.loaded and getattr(module, "__dict__", None) is names:
            self._meet(module, lambda: f"__import__('sys').modules[{function.__module__!r}]")
        assigned = [Variable(names, name, names) for name in used.assigned]
        for variable in assigned:
            self.constants.add_variable(variable)
        self._undo.callback(setattr, function, "__code__", code)
        function.__code__ = rewritten(code, names, self._unknowns)
        self.codes.append((code, function.__code__))
        loaded = [Variable(names, name, names) for name in used.loaded if name in names]
        imported = [Variable(sys.modules, name, sys.modules) for name in used.imported if name in sys.modules]
        return [*variables_of(function), *assigned, *loaded, *imported]

    def _adopt(self, variable: Variable) -> None:
        def leaf(part: Any) -> Any:
            if issubclass(type(part), enum.Enum) and self._is_own(type(part)):  # Its members can have attributes.
                self._meet(part, lambda: self.route(variable) + route_to(part, value))
            is_owner = issubclass(type(part), _NAMESPACES) or is_transparent(type(part))
            if (fingerprint := self.leaf(part)) is DESCEND and not is_owner:
                return DESCEND
            if is_owner and (fingerprint is DESCEND or issubclass(type(part), _NAMESPACES)):
                self._meet(part, lambda: self.route(variable) + route_to(part, value))
            return None

        value = original = variable.read()
        note = None
        if type(value) not in SCALARS:
            value = self._table(variable, original) or self._fitted(original, variable, set())
            value = value.table if type(value) is ReadOnly else value
            note = Note(value, leaf, variable)
        if value is not original:
            variable.write(value)
            self._undo.callback(variable.write, original)
        if variable.names is None and type(variable.owner) is not types.FunctionType:
            self.constants.add_variable(variable)
        self._held[variable] = (value, note)

    def _table(self, variable: Variable, value: Any) -> ReadOnly | None:
        if variable in self._lessons.changing or not issubclass(type(value), _DATA):
            return None
        if id(value) not in self._tables:  # They are kept from one restart to the next.
            self._tables[id(value)] = ReadOnly(value)
        if (table := self._tables[id(value)]).size <= LARGE:
            return None
        table.on_change = lambda: self._change([held for held, other in self._read_only.items() if other is table])
        self._read_only[variable] = table
        self.known.update(map(id, table.copies.values()))
        return table

    def _fitted(self, value: Any, variable: Variable, seen: set[int]) -> Any:
        """Return a value with stand-ins for the generators in it, and unknowns for other libraries' objects."""
        if (stand_in := self._generators.replacing(value)) is not value:
            return stand_in
        if id(value) in seen or self.leaf(value) is not DESCEND:
            return value
        if type(value) is _CACHED_FUNCTION and self._is_own(value):
            self._meet(value.__wrapped__, lambda: f"{self.route(variable)}.__wrapped__")
            return self._with_results_watched(value)
        if self.is_opaque(value, variable):
            return self.unknown_for(value, variable)
        if is_transparent(type(value)):
            return value
        if (parts := parts_of(value)) is None:
            with suppress(Exception):  # The search could not put it back, so it gets a copy.
                return copy.deepcopy(value)
        for key, part in (parts or {}).items():
            if type(part) not in SCALARS and (fitted := self._fitted(part, variable, seen | {id(value)})) is not part:
                self._undo.callback(with_part, value, key, part)
                value = with_part(value, key, fitted)
        return value

    def _with_results_watched(self, cached: Any) -> Any:
        """What `functools.cache` holds cannot be put back, so whatever it hands out must stay as it is."""

        def call(*arguments: Any, **named: Any) -> Any:
            result = cached(*arguments, **named)
            if type(result) not in SCALARS and id(result) not in self._cached and threading.get_ident() == thread:
                self._cached[id(result)] = (cached.__name__, note := Note(result, self.leaf_or_none))
                self.constants.include(note)
            return result

        def clear() -> None:
            if threading.get_ident() == thread:
                raise Refusal(f"it clears the cache of {cached.__name__}(), which cannot be put back. Use a dict")
            cached.cache_clear()

        thread = threading.get_ident()
        watched = StandInMethod(call)
        vars(watched).update(cache_clear=clear, cache_info=cached.cache_info)
        return watched

    def _change(self, variables: list[Variable]) -> NoReturn:
        self._lessons.changing |= dict.fromkeys(variables)
        raise Restart

    def _is_own(self, thing: Any) -> bool:
        """Whether a class, function or module is the user's, or in a package that the env comes from."""
        if (package := _package(thing)) in _KNOWN_PACKAGES:
            return False
        is_installed = "-packages" in (getattr(sys.modules.get(package), "__file__", None) or "")
        return package in self._packages or not is_installed


def _import_if_own(name: str) -> None:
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
