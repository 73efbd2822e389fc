"""Follow a loop that draws until it likes the result, which may have no last branch.

At the top of a loop, the function's variables and the env's memory fix all that follows. So two passes that find
them equal are one point, and `Branches` solves for the chance of each way out. That holds for a `while` loop, and
for `for _ in range(tries)` once its passes are counted too.
"""

import dis
import inspect
import sys
import threading
import types
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from evaluators.discovery.branches import Branches, DrawPath, Interrupt
from evaluators.discovery.bytecode import instructions_of, start_of

_EVENT = sys.monitoring.events.INSTRUCTION
_TOOLS = (3, 4)  # The ids that Python has not set aside for debuggers and profilers.


class _LoopTop(NamedTuple):
    set_first: set[str]  # The variables that are sure to be set before they are read.
    is_counted: bool  # Whether the loop is over a range.


class Loops:
    """`fingerprint` gives one for some values together with the env's memory."""

    def __init__(self, branches: Branches, fingerprint: Callable[[list[Any]], Hashable]) -> None:
        self._branches = branches
        self._fingerprint = fingerprint
        self._thread = threading.get_ident()
        self._tool = next(tool for tool in _TOOLS if sys.monitoring.get_tool(tool) is None)
        self._tops: dict[int, dict[int, _LoopTop | None]] = {}  # By the id of the code.
        self._run = self._entered = 0
        # For each call in this run, its loops under way: which loop that is, the path at its last pass, and its passes.
        self._open: dict[types.FrameType, dict[int, tuple[Hashable, DrawPath, int]]] = {}

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Take part in Python's monitoring for now."""
        sys.monitoring.use_tool_id(self._tool, "sutton-grid")
        try:
            sys.monitoring.register_callback(self._tool, _EVENT, self._at)
            yield
        finally:
            sys.monitoring.free_tool_id(self._tool)

    def watch(self, original: types.CodeType, code: types.CodeType) -> None:
        """Watch the loops in some rewritten code, and in the functions that it defines."""
        tops = _loop_tops(original)
        if any(tops.values()):
            self._tops[id(code)] = tops
            sys.monitoring.set_local_events(self._tool, code, _EVENT)
        for pair in zip(original.co_consts, code.co_consts, strict=False):
            if type(pair[0]) is types.CodeType:
                self.watch(*pair)

    def _at(self, code: types.CodeType, offset: int) -> Any:
        if offset not in self._tops[id(code)]:
            return sys.monitoring.DISABLE
        if not self._branches.is_running or threading.get_ident() != self._thread:
            return None
        if Interrupt.latest:  # A bare `except` in the loop has swallowed it.
            raise Interrupt.latest
        if self._run != self._branches.runs:
            self._run, self._entered, self._open = self._branches.runs, 0, {}
        frame = sys._getframe(1)
        loops = self._open[frame] = {at: loop for at, loop in self._open.get(frame, {}).items() if at <= offset}
        if (top := self._tops[id(code)][offset]) is None:
            return None
        path = self._branches.path
        self._entered += offset not in loops
        loop, last_path, passes = loops.get(offset) or ((path, self._entered), path, 0)
        loops[offset] = (loop, path, passes + top.is_counted)
        if path != last_path:
            variables = [item for item in frame.f_locals.items() if item[0] not in top.set_first]
            self._branches.pass_point(loop, lambda: self._fingerprint([passes, variables]))
        return None


def _loop_tops(code: types.CodeType) -> dict[int, _LoopTop | None]:
    """Return where each loop begins. One that is not followed has None."""
    is_generator = code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE)  # Its caller moves on between passes.
    if is_generator or dis.opmap["JUMP_BACKWARD"] not in code.co_code[::2]:
        return {}
    instructions = instructions_of(code)
    targets = {each.argval for each in instructions if each.opname == "JUMP_BACKWARD"}
    return {each.offset: _top(instructions, k) for k, each in enumerate(instructions) if each.offset in targets}


def _top(instructions: list[dis.Instruction], k: int) -> _LoopTop | None:
    first, *rest = (each for each in instructions[k:] if each.opname != "EXTENDED_ARG")
    if first.opname != "FOR_ITER":
        return _LoopTop(_set_first([first, *rest]), False)
    call = instructions[k - 2]  # GET_ITER comes between.
    named = [each.argval for each in instructions if each.opcode in dis.hasname and start_of(each) == start_of(call)]
    body = [each for each in rest if each.offset < first.argval]
    inside = range(instructions[k].offset, first.argval)
    can_leave = any(
        each.opname == "RETURN_VALUE" or (each.opcode in dis.hasjump and each.argval not in inside) for each in body
    )
    return _LoopTop(set(), True) if call.opname == "CALL" and named == ["range"] and can_leave else None


def _set_first(instructions: list[dis.Instruction]) -> set[str]:
    is_set: dict[str, bool] = {}
    for each in instructions:
        if each.opcode in dis.hasjump:
            break
        if each.opcode in dis.haslocal:  # Some instructions are two in one, such as STORE_FAST_LOAD_FAST.
            actions = [word for word in each.opname.split("_") if word in ("STORE", "LOAD")]
            names = each.argval if isinstance(each.argval, tuple) else (each.argval,)
            for action, name in zip(actions, names, strict=False):
                is_set.setdefault(name, action == "STORE" and "FAST" in each.opname)
    return {name for name, was_set in is_set.items() if was_set}
