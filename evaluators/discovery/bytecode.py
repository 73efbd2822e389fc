"""Read what an env's own code names, and let it pass stand-ins where Python insists on a real value.

`float(x)` must return a float, `len(x)` an int, and an f-string text. So for the search each function gets a copy of
its bytecode, which calls those in `passing_calls` instead, and hands each f-string to the search's `Unknowns`.
"""

import dis
import functools
import itertools
import opcode
import sys
import types
from typing import Any, Literal, NamedTuple

from evaluators.discovery.passing_calls import PASSING_BUILTINS, PASSING_IN_MODULES
from evaluators.discovery.unknown import Unknowns

_NO_LINE = 0xF8  # An entry of the table of lines, for one unit of bytecode that is on none.
_INTEGER_DRAWS = {"integers", "randint", "randrange"}
_MATRIX_PRODUCT = [symbol for _, symbol in opcode._nb_ops].index("@")  # type: ignore[attr-defined]


class UsedNames(NamedTuple):
    """The globals and modules that some code names, all its names and texts, and what it compares by `is`."""

    loaded: list[str]
    assigned: list[str]
    imported: list[str]
    every: set[str]
    after_is: set[str]
    looks_in_dict: bool  # Whether it reads an object's attributes other than by name.
    matches_mapping: bool
    sets_class: bool


@functools.lru_cache(4096)
def instructions_of(code: types.CodeType) -> list[dis.Instruction]:
    """Return some code's instructions."""
    return list(dis.get_instructions(code))


@functools.lru_cache(4096)
def names_in(code: types.CodeType) -> UsedNames:
    """Return what some code names, with the functions that it defines."""
    codes = [code]
    for each in codes:
        codes += [constant for constant in each.co_consts if type(constant) is types.CodeType]
    steps = [step for each in codes for step in instructions_of(each) if step.opname != "EXTENDED_ARG"]
    pairs = list(itertools.pairwise(steps))
    loaded, assigned = (
        [each.argval for each, _ in pairs if each.opname == name] for name in ("LOAD_GLOBAL", "STORE_GLOBAL")
    )
    triples = [(each, middle, last) for (each, middle), (_, last) in itertools.pairwise(pairs)]
    imported = []
    for level, parts, module in (triple for triple in triples if triple[2].opname == "IMPORT_NAME"):
        name = "." * level.argval + module.argval
        imported += [name, *(f"{name}{'.' * bool(module.argval)}{part}" for part in parts.argval or ())]
    after_is = {each.argval for each, later in pairs if each.opcode in dis.hasname and later.opname == "IS_OP"}
    named = (each.argval if type(each.argval) is tuple else [each.argval] for each, _ in pairs)
    every = {name for names in named for name in names if type(name) is str}
    looks_in_dict = "vars" in loaded or any(  # MiniGrid asks `"get" in grid.__dict__`, of a name that never changes.
        middle.argval == "__dict__" and (last.opname != "CONTAINS_OP" or each.argval in ("self", "env", "unwrapped"))
        for each, middle, last in triples
    )
    matches_mapping = any(each.opname == "MATCH_MAPPING" for each, _ in pairs)
    sets_class = any((each.opname, each.argval) == ("STORE_ATTR", "__class__") for each in steps)
    return UsedNames(loaded, assigned, imported, every, after_is, looks_in_dict, matches_mapping, sets_class)


def is_deliberate(error: Exception) -> bool:
    """Whether a `raise` or an `assert` in Python code began this error."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    is_raised = last is not None and last.tb_frame.f_code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"]
    return is_raised and error.__context__ is None and not isinstance(error, TypeError | AttributeError)


def use_of_draw() -> Literal["capped", "compared"] | None:
    """Return what the code that asks for a draw does with it, if that is all that it does.

    A capped draw is as in `min(stock + poisson(3), 20)`, and a compared one as in `randint(1, 100) <= 55`.
    """
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    code = frame.f_code
    return _use_of_call(code.replace(co_consts=(None,) * len(code.co_consts)), frame.f_lasti)  # To keep no search.


@functools.lru_cache(4096)
def _use_of_call(code: types.CodeType, offset: int) -> Literal["capped", "compared"] | None:
    """An instruction uses the call's result if it comes later, and its expression in the source contains the call."""
    placed = [each for each in instructions_of(code) if None not in start_of(each)]
    if not (call := next((each for each in placed if each.offset == offset), None)):
        return None
    users = [
        each
        for each in placed
        if each.offset > offset and start_of(each) <= start_of(call) <= _end_of(call) <= _end_of(each)
    ]
    callee = {each.argval for each in placed if start_of(each) == start_of(call) and each.opcode in dis.hasname}
    if users and users[0].opname == "COMPARE_OP" and start_of(users[0]) == start_of(call) and callee & _INTEGER_DRAWS:
        return "compared"
    others = [each for each in users if not (each.opname == "BINARY_OP" and each.argrepr in ("+", "-"))]
    starts_of_min = [start_of(each) for each in placed if each.argval == "<min>"]
    return "capped" if others and others[0].opname == "CALL" and start_of(others[0]) in starts_of_min else None


def start_of(instruction: dis.Instruction) -> tuple[Any, Any]:
    """Return where its expression starts in the source."""
    at = instruction.positions or dis.Positions()
    return at.lineno, at.col_offset


def _end_of(instruction: dis.Instruction) -> tuple[Any, Any]:
    at = instruction.positions or dis.Positions()
    return at.end_lineno, at.end_col_offset


def rewritten(code: types.CodeType, names: dict[str, Any], unknowns: Unknowns) -> types.CodeType:
    """Return a copy of code, whose globals are `names`. An instruction that has no room for a change is left."""
    data = bytearray(code.co_code)
    called = list(code.co_names)
    constants = [rewritten(each, names, unknowns) if type(each) is types.CodeType else each for each in code.co_consts]
    instructions = instructions_of(code)
    for k, each in enumerate(instructions):
        if (
            each.opname == "LOAD_GLOBAL"
            and len(called) < 128
            and (name := _replacement(instructions[k : k + 3], names))
        ):
            data[each.offset + 1] = 2 * len(called) + data[each.offset + 1] % 2
            called.append(name)
        elif _ends_text(each, instructions) and each.offset - instructions[k - 1].start_offset == 2:
            if code.co_exceptiontable and "FORMAT_WITH_SPEC" in (each.opname, instructions[k - 1].opname):
                continue  # It can raise, and must stay within its `try`.
            # The last two instructions of an f-string move to the end, where `@ unknowns` can follow them.
            start, detour = each.offset - 2, len(data)
            data += data[start : start + 4] + _encoded("LOAD_CONST", len(constants))
            data += _encoded("BINARY_OP", _MATRIX_PRODUCT)
            data += _encoded("JUMP_BACKWARD_NO_INTERRUPT", (len(data) - start) // 2)
            data[start : start + 4] = _encoded("JUMP_FORWARD", (detour - start - 4) // 2)
    return code.replace(
        co_code=bytes(data),
        co_names=tuple(called),
        co_consts=(*constants, unknowns) if code.co_consts or len(data) > len(code.co_code) else (),
        co_linetable=code.co_linetable + bytes([_NO_LINE]) * ((len(data) - len(code.co_code)) // 2),
        co_stacksize=code.co_stacksize + 1,
    )


def _replacement(instructions: list[dis.Instruction], names: dict[str, Any]) -> str | None:
    """Return the name to load in place of a global, if it begins a call of a function in `passing_calls`."""
    load, *rest = instructions
    if load.arg is not None and load.arg % 2:  # It is loaded to be called.
        return (
            f"<{load.argval}>"
            if load.argval in PASSING_BUILTINS and load.argval not in names and load.arg < 256
            else None
        )
    module = names.get(load.argval)
    if type(module) is not types.ModuleType or rest[0].opname != "LOAD_ATTR" or (load.arg or 0) > 255:
        return None
    is_called = (rest[0].arg or 0) % 2 or rest[1].opname == "PUSH_NULL"
    return f"<{module.__name__}>" if is_called and rest[0].argval in PASSING_IN_MODULES.get(module, ()) else None


def _ends_text(last: dis.Instruction, instructions: list[dis.Instruction]) -> bool:
    """Whether an instruction finishes an f-string: it joins the pieces, or formats the only one."""
    if last.is_jump_target or last.opname not in ("FORMAT_SIMPLE", "FORMAT_WITH_SPEC"):
        return last.opname == "BUILD_STRING" and not last.is_jump_target
    joins = (each for each in instructions if each.opname == "BUILD_STRING" and each.offset > last.offset)
    return None not in start_of(last) and not any(start_of(each) <= start_of(last) for each in joins)


def _encoded(name: str, argument: int) -> bytes:
    caches = bytes(2 * opcode._inline_cache_entries.get(name, 0))  # type: ignore[attr-defined]
    return bytes([dis.EXTENDED_ARG, argument >> 8, dis.opmap[name], argument & 255]) + caches
