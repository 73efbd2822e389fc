"""The variables that the search takes never to change. That is verified after every run, or else it starts again."""

from typing import Any, NoReturn

from evaluators.discovery.lessons import Lessons, Restart
from evaluators.discovery.notes import Inventory, Note
from evaluators.discovery.read_only import LARGE, ReadOnly
from evaluators.discovery.variables import DATA, MISSING, Variable


class ConstantVariables:
    """`tables` has the read-only copies by the id of each original. It is kept from one search to the next.

    The ids of the constants' containers are added to `ids`.

    Attributes:
        held: Every variable that was reached, with its first value and a note of that value's contents.
        inventory: All that is compared after a run.
    """

    def __init__(self, lessons: Lessons, tables: dict[int, ReadOnly], ids: set[int]) -> None:
        self.held: dict[Variable, tuple[Any, Note | None]] = {}
        self.inventory = Inventory()
        self._ids = ids
        self._lessons = lessons
        self._tables = tables
        self._read_only: dict[Variable, ReadOnly] = {}
        self._attributes: list[tuple[Any, dict[str, Any]]] = []  # Each owner, and its attributes at first.

    def read_only(self, variable: Variable, value: Any) -> Any:
        """Return a read-only copy of a constant that is a large table, or else None."""
        if variable in self._lessons.changing or not issubclass(type(value), DATA):
            return None
        if id(value) not in self._tables:
            self._tables[id(value)] = ReadOnly(value)
        if (table := self._tables[id(value)]).size <= LARGE:
            return None
        table.on_change = lambda: self._change([held for held, other in self._read_only.items() if other is table])
        self._read_only[variable] = table
        self._ids.update(map(id, table.copies.values()))
        return table.table

    def add_contents(self) -> None:
        """Add what the constants hold, once all variables are reached.

        A variable that shares a container, or an array's data, with a changing one is not constant.
        """
        notes = {variable: note for variable, (_, note) in self.held.items() if note}
        changing = {each for variable, note in notes.items() if variable in self._lessons.changing for each in note.ids}
        constant = {variable: note for variable, note in notes.items() if variable not in self._lessons.changing}
        shared = [variable for variable, note in constant.items() if not changing.isdisjoint(note.ids)]
        shared += [variable for variable, table in self._read_only.items() if not changing.isdisjoint(table.ids)]
        if shared:
            self._change(shared)
        for note in constant.values():
            self.inventory.include(note)
            self._ids.update(note.ids)

    def add_attributes(self, owners: list[Any]) -> None:
        """Add the owners' dictionaries, so that a new variable shows too."""
        self._attributes = [(owner, dict(vars(owner))) for owner in owners if type(owner).__dictoffset__]
        for owner, names in self._attributes:
            self.inventory.add_container(vars(owner), names.items())

    def verify(self) -> None:
        """Learn which of the constants have changed, if any has."""
        if not self.inventory.is_intact():
            self._change(self.put_back())

    def verify_tables(self) -> None:
        """Learn if compiled code, such as `heapq`, has changed a read-only list without asking it."""
        if changed := [variable for variable, table in self._read_only.items() if not table.is_intact()]:
            self._change(changed)

    def allow_writing(self) -> None:
        """NumPy does not say which array was read-only, so take the smallest to change."""
        if arrays := [variable for variable, table in self._read_only.items() if table.bases]:
            self._change([min(arrays, key=lambda variable: self._read_only[variable].size)])

    def put_back(self) -> list[Variable]:
        """Make every variable as it was at first, and return those that were not."""
        values = {variable: value for variable, (value, _) in self.held.items() if not variable.is_attribute}
        for owner, old in self._attributes:
            names = vars(owner)
            different = (name for name in [*old, *names] if names.get(name, MISSING) is not old.get(name, MISSING))
            values |= {Variable(owner, name, names): old.get(name, MISSING) for name in different}
        changed = [variable for variable, value in values.items() if variable.read() is not value]
        changed = [variable for variable in changed if not variable.is_pythons_own]
        for variable in changed:
            variable.write(values[variable])
        altered = {variable: note for variable, (_, note) in self.held.items() if note and not note.is_intact()}
        everything = Inventory()
        for note in altered.values():
            everything.include(note)
        everything.put_back()
        return [*changed, *altered]

    def put_in_order(self) -> None:
        """Give each object's attributes their first order, which leaving one out has changed."""
        for owner, old in self._attributes:
            if type(names := vars(owner)) is dict and names.keys() == old.keys() and list(names) != list(old):
                names |= {name: names.pop(name) for name in old}

    def _change(self, variables: list[Variable]) -> NoReturn:
        self._lessons.changing |= dict.fromkeys(variables)
        raise Restart
