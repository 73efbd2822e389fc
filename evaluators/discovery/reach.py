"""Everything that an env's code can reach: its objects, classes, functions and modules, and all their variables.

Reaching them also fits them for the search, until `undo` closes. Generators become stand-ins, large tables read-only
and the env's own code is rewritten. An object of another library becomes unknown, unless the env proves to use it.
"""

import copy
import enum
import functools
import itertools
import sys
import types
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from evaluators.discovery.bytecode import names_in, rewritten
from evaluators.discovery.cached_functions import CACHED_FUNCTION, CachedFunction
from evaluators.discovery.constants import ConstantVariables
from evaluators.discovery.generators import Generators, StandIn, StandInMethod
from evaluators.discovery.lessons import MemoryPlace
from evaluators.discovery.notes import DESCEND, LEAF, Note, replaced
from evaluators.discovery.own_code import OwnCode, imported_if_own
from evaluators.discovery.partly_known import Memo
from evaluators.discovery.read_only import ReadOnly
from evaluators.discovery.uniform_draw import Uniform
from evaluators.discovery.unknown import Unknown, Unknowns
from evaluators.discovery.variables import (
    SCALARS,
    STATELESS,
    Variable,
    is_transparent,
    parts_of,
    route_to,
    variables_of,
)

_NAMESPACES = (type, types.ModuleType)


class Reach:
    """The variables that are reached from some roots, each of which is given with the Python that names it.

    Attributes:
        owners: The objects, classes, functions and modules that have those variables.
        constant_ids: The ids of the owners, and of the containers in the constants.
        identities: The ids of the constants that the env's code compares by `is`.
        used_names: All the names and texts in that code, and the texts in variables.
        looks_in_dicts, matches_mappings: Whether it uses `vars` or `__dict__`, and `match` on a mapping.
        sets_class: Whether it sets an object's `__class__`.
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
        self.owners: list[Any] = []
        self.constant_ids: set[int] = set()
        self.constants = ConstantVariables(unknowns.lessons, tables, self.constant_ids)
        self.cached_functions: list[CachedFunction] = []
        self.codes: list[tuple[types.CodeType, types.CodeType]] = []  # As they were, and as rewritten.
        self.used_names: set[str] = set()
        self.looks_in_dicts = self.matches_mappings = self.sets_class = False
        self.opaque_places: set[MemoryPlace] = set()
        self._generators = generators
        self._unknowns = unknowns
        self._lessons = unknowns.lessons
        self._undo = undo
        self._own = OwnCode(root for root, _ in roots)
        self._routes: dict[int, Callable[[], str]] = {}  # By the id of the owner.
        self._cell_names: dict[int, str] = defaultdict(lambda: "in a cell")
        self._compared: set[str] = set()
        for root, route in roots:
            self._meet(root, functools.partial(str, route))
        for owner in self.owners:
            prepare(owner)
            self._enter(owner)
        held = self.constants.held
        self.identities = {id(value) for variable, (value, _) in held.items() if variable.name in self._compared}
        self.used_names |= {value for value, _ in held.values() if type(value) is str}
        self.constants.add_contents()

    def leaf(self, value: Any) -> Any:
        """Return the fingerprint of a value that is never taken apart, or else `DESCEND`."""
        kind = type(value)
        if id(value) in self.constant_ids or issubclass(kind, _NAMESPACES):
            return LEAF, "the one at", id(value)
        if issubclass(kind, STATELESS):  # NumPy's numbers would compare themselves with each part of a tuple.
            return value.item() if issubclass(kind, np.generic) else value
        if kind is Unknown or kind is Memo:
            return LEAF, Unknown, value.places, value.is_numpy
        if kind is Uniform:
            return LEAF, Uniform, *value.ends
        if kind is StandIn:
            return LEAF, StandIn, value.seeded is None
        if kind is StandInMethod:  # A generator's method goes by its name.
            return LEAF, kind, value.args[1] if value.args else id(value.func)
        return DESCEND

    def leaf_or_none(self, value: Any) -> Any:
        """The same, with None for another library's object."""
        fingerprint = self.leaf(value)
        return None if fingerprint is DESCEND and self.is_opaque(value, None) else fingerprint

    def is_opaque(self, value: Any, variable: Variable | None) -> bool:
        """Whether a value is another library's object, which the env has not been seen to use."""
        return self._own.is_foreign(value) and (variable, type(value)) not in self._lessons.tracked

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
        if id(thing) not in self.constant_ids and (not isinstance(thing, _NAMESPACES) or thing in self._own):
            self.constant_ids.add(id(thing))
            self.owners.append(thing)
            self._routes[id(thing)] = route

    def _enter(self, owner: Any) -> None:
        route = self._routes[id(owner)]
        self._meet(type(owner), lambda: f"type({route()})")
        for k, base in enumerate(owner.__bases__ if isinstance(owner, type) else ()):
            self._meet(base, lambda k=k: f"{route()}.__bases__[{k}]")  # type: ignore[misc]
        if type(owner) is types.FunctionType:
            variables = self._enter_function(owner, route)
        elif type(owner) is types.CellType:
            variables = [Variable(owner, "cell_contents", None, self._cell_names[id(owner)])]
        else:
            variables = list(variables_of(owner))
        for variable in variables:
            if variable not in self.constants.held:
                self._adopt(variable)

    def _enter_function(self, function: types.FunctionType, route: Callable[[], str]) -> list[Variable]:
        code, names = function.__code__, function.__globals__
        self._cell_names |= zip(map(id, function.__closure__ or ()), code.co_freevars, strict=True)
        if function not in self._own:  # It may wrap one that is.
            return [variable for variable in variables_of(function) if variable.name in ("__closure__", "__wrapped__")]
        used = names_in(code)
        self.sets_class |= used.sets_class
        self._routes.setdefault(id(names), lambda: f"{route()}.__globals__")
        self._routes.setdefault(id(sys.modules), lambda: "__import__('sys').modules")
        self._compared |= used.after_is
        self.used_names |= used.every
        self.looks_in_dicts |= used.looks_in_dict
        self.matches_mappings |= used.matches_mapping
        modules = [module for name in used.imported for module in imported_if_own(name, names.get("__package__"))]
        module = sys.modules.get(function.__module__)
        if "globals" in used.loaded and getattr(module, "__dict__", None) is names:
            self._meet(module, lambda: f"__import__('sys').modules[{function.__module__!r}]")
        assigned = [Variable(names, name, names) for name in used.assigned]
        for variable in assigned:
            self.constants.inventory.add_variable(variable)
        self._undo.callback(setattr, function, "__code__", code)
        function.__code__ = rewritten(code, names, self._unknowns)
        self.codes.append((code, function.__code__))
        loaded = [Variable(names, name, names) for name in used.loaded if name in names]
        imported = [Variable(sys.modules, name, sys.modules) for name in modules]
        return [*variables_of(function), *assigned, *loaded, *imported]

    def _adopt(self, variable: Variable) -> None:
        def leaf(part: Any) -> Any:
            """Meet each part that has variables of its own, as an enum's members can. Only the rest is noted here."""
            kind = type(part)
            has_parts = self.leaf(part) is DESCEND
            is_member = issubclass(kind, enum.Enum) and kind in self._own
            if is_owner := is_member or issubclass(kind, _NAMESPACES) or (has_parts and is_transparent(kind)):
                self._meet(part, lambda: self.route(variable) + route_to(part, value))
            return DESCEND if has_parts and not is_owner else None

        value = original = variable.read()
        note = None
        if type(value) not in SCALARS:
            if (value := self.constants.read_only(variable, original)) is None:
                value = replaced(original, functools.partial(self._fitted, variable), self._undo)
            note = Note(value, leaf, variable)
        if value is not original:
            variable.write(value)
            self._undo.callback(variable.write, original)
        if variable.names is None and type(variable.owner) is not types.FunctionType:
            self.constants.inventory.add_variable(variable)
        self.constants.held[variable] = (value, note)

    def _fitted(self, variable: Variable, value: Any) -> Any:
        """Return what stands in for a part of a variable's value, or `DESCEND` to ask about its own parts."""
        if (stand_in := self._generators.replacing(value)) is not value or self.leaf(value) is not DESCEND:
            return stand_in
        if type(value) is CACHED_FUNCTION and value in self._own:
            self._meet(value.__wrapped__, lambda: f"{self.route(variable)}.__wrapped__")
            cached = CachedFunction(value, self._unknowns, lambda result: Note(result, self.leaf_or_none))
            self.cached_functions.append(cached)
            self._undo.callback(cached.verify)
            return cached.stand_in()
        if self.is_opaque(value, variable):
            return self.unknown_for(value, variable)
        if is_transparent(type(value)):  # It becomes an owner, whose variables are fitted in their turn.
            return value
        if parts_of(value) is None:
            with suppress(Exception):  # The search could not put it back, so it gets a copy.
                return copy.deepcopy(value)
        return DESCEND
