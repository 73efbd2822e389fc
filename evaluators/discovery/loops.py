"""Follow a `while` loop that draws until it likes the result, which has no last branch.

At the top of a loop, the function's variables and the env's memory fix all that follows. So two passes that find
them equal are one point, and `Branches` solves for the chance of each way out.
"""

import dis
import inspect
import sys
import threading
import types
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from evaluators.discovery.branches import Branches, DrawPath
from evaluators.discovery.bytecode import instructions_of

_EVENT = sys.monitoring.events.INSTRUCTION
_TOOLS = (3, 4)  # The ids that Python has not set aside for debuggers and profilers.


class Loops:
    """`fingerprint` gives one for some values together with the env's memory."""

    def __init__(self, branches: Branches, fingerprint: Callable[[list[Any]], Hashable]) -> None:
        self._branches = branches
        self._fingerprint = fingerprint
        self._thread = threading.get_ident()
        self._tool = next(tool for tool in _TOOLS if sys.monitoring.get_tool(tool) is None)
        self._tops: dict[int, dict[int, set[str] | None]] = {}  # By the id of the code.
        self._run = self._entered = 0
        # For each call in this run, its loops under way: which loop that is, and the path at its last pass.
        self._open: dict[types.FrameType, dict[int, tuple[Hashable, DrawPath]]] = {}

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
        if any(unread is not None for unread in tops.values()):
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
        if self._run != self._branches.runs:
            self._run, self._entered, self._open = self._branches.runs, 0, {}
        frame = sys._getframe(1)
        loops = self._open[frame] = {top: loop for top, loop in self._open.get(frame, {}).items() if top <= offset}
        if (unread := self._tops[id(code)][offset]) is None:
            return None
        path = self._branches.path
        self._entered += offset not in loops
        loop, last_path = loops.get(offset) or ((path, self._entered), path)
        loops[offset] = (loop, path)
        if path != last_path:
            variables = [item for item in frame.f_locals.items() if item[0] not in unread]
            self._branches.pass_point(loop, lambda: self._fingerprint(variables))
        return None


def _loop_tops(code: types.CodeType) -> dict[int, set[str] | None]:
    """Return where each loop begins. With a `while` loop come the variables that it sets before it reads them."""
    if (
        code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE)
        or dis.opmap["JUMP_BACKWARD"] not in code.co_code[::2]
    ):
        return {}  # A generator's caller moves on between passes.
    instructions = instructions_of(code)
    targets = {each.argval for each in instructions if each.opname == "JUMP_BACKWARD"}
    tops = [k for k, each in enumerate(instructions) if each.offset in targets]
    return {instructions[k].offset: _set_first(instructions[k:]) for k in tops}


def _set_first(instructions: list[dis.Instruction]) -> set[str] | None:
    if next(each for each in instructions if each.opname != "EXTENDED_ARG").opname == "FOR_ITER":
        return None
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
