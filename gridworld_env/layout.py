"""The record that describes a gridworld, and the rules that make one valid."""

import dataclasses
import difflib
import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

type Cell = tuple[int, int]

MAX_CELLS = 20_000_000
DIRECTIONS = {"N": (-1, 0), "S": (1, 0), "W": (0, -1), "E": (0, 1)}


class Jump(NamedTuple):
    """Any action in `source` pays `reward` and moves to `target`. `label` names it in drawings."""

    source: Cell
    target: Cell
    reward: float
    label: str = ""


@dataclasses.dataclass(frozen=True)
class Layout:
    """A gridworld. Cells are (row, column) from the top left; state = columns * row + column.

    Attributes:
        shape: Rows and columns.
        jumps: `(source, target, reward)` triples.
        walls: Cells that cannot be entered.
        exits: `{cell: reward}` or `(cell, reward)` pairs. Entering one ends the episode and pays its
            reward in place of the step reward.
        starts: The cells an episode may start in, equally likely. By default, every open cell.
        step_reward: The reward of an ordinary move.
        border_reward: The reward of a move into the border or a wall. By default, the step reward.
        slip: The probability of moving at a right angle to the chosen direction, to each side.
        wind: For each column, how many cells a move that leaves it is pushed north.
        moves: The compass direction of each action.
        delayed_exits: Whether exits pay a step later, as in Berkeley's CS188. Entering one is then an
            ordinary move, and any action there pays its reward and ends the episode.
    """

    shape: tuple[int, int]
    jumps: Sequence[Jump] = ()
    walls: Sequence[Cell] = ()
    exits: Mapping[Cell, float] | Sequence[tuple[Cell, float]] = ()
    starts: Sequence[Cell] | None = None
    step_reward: float = 0.0
    border_reward: float | None = None
    slip: float = 0.0
    wind: Sequence[int] = ()
    moves: str = "NSWE"
    delayed_exits: bool = False

    def __post_init__(self) -> None:
        shape = checked_shape(self.shape)
        border, starts = self.border_reward, self.starts
        clean = {
            "shape": shape,
            "jumps": _jumps(self.jumps, shape),
            "walls": _cells(self.walls, "walls", shape),
            "exits": _exits(self.exits, shape),
            "starts": None if starts is None else _cells(starts, "starts", shape),
            "step_reward": _number(self.step_reward, "step_reward"),
            "border_reward": None if border is None else _number(border, "border_reward"),
            "slip": _number(self.slip, "slip"),
            "wind": _integers(self.wind, "wind"),
            "moves": str(self.moves).upper(),
            "delayed_exits": _flag(self.delayed_exits, "delayed_exits"),
        }
        for name, value in clean.items():
            object.__setattr__(self, name, value)
        self._check_motion()
        self._check_overlaps()

    def __deepcopy__(self, memo: dict[int, Any]) -> Layout:
        return self  # Gymnasium deep-copies an env's arguments often, and a layout never changes.

    def replace(self, **changes: Any) -> Layout:
        """Return a copy with some fields changed."""
        check_keys(changes, FIELDS, "layout setting")
        return dataclasses.replace(self, **changes) if changes else self

    @property
    def exit_rewards(self) -> dict[Cell, float]:
        """The exits, as `{cell: reward}`."""
        return dict(self.exits)

    def state(self, cell: Cell) -> int:
        """Return the state number of a (row, column) cell."""
        row, column = _cell(cell, "cell", self.shape)
        return row * self.shape[1] + column

    def labels(self) -> dict[int, str]:
        """Return the names drawn in cells, such as A and A', by state."""
        named = [jump for jump in self.jumps if jump.label]
        targets = {self.state(jump.target): jump.label + "'" for jump in named}
        return targets | {self.state(jump.source): jump.label for jump in named}

    def _check_motion(self) -> None:
        if not 0 <= self.slip <= 0.5:
            raise ValueError(f"slip is the probability of each side, so it lies in [0, 0.5]; got {self.slip}")
        if self.wind and len(self.wind) != self.shape[1]:
            raise ValueError(f"wind needs one number for each of {self.shape[1]} columns; got {len(self.wind)}")
        if not self.moves or len(set(self.moves) & set(DIRECTIONS)) != len(self.moves):
            raise ValueError(f"moves must be distinct letters from 'NSWE'; got {self.moves!r}")

    def _check_overlaps(self) -> None:
        roles: dict[Cell, str] = dict.fromkeys(self.walls, "a wall")
        for cell in self.exit_rewards:
            if cell in roles:
                raise ValueError(f"the exit at {cell} is also a wall")
            roles[cell] = "an exit"
        if len(roles) == math.prod(self.shape) or self.starts == ():
            raise ValueError("the layout has no cell to start in")
        for cell in self.starts or ():
            if cell in roles:
                raise ValueError(f"the start at {cell} is {roles[cell]}")
        for source, target, _, _ in self.jumps:
            if source in roles:
                raise ValueError(f"a jump leaves from {source}, which is already {roles[source]}")
            if roles.get(target) == "a wall":
                raise ValueError(f"the jump from {source} lands in the wall at {target}")
            roles[source] = "the source of a jump"


FIELDS = tuple(field.name for field in dataclasses.fields(Layout))


def checked_shape(shape: Any) -> tuple[int, int]:
    """Return (rows, columns), refusing a grid past the size limit before anything is allocated."""
    sides = _integers(shape, "shape")
    if len(sides) != 2 or min(sides) < 1:
        raise ValueError(f"shape must be (rows, columns), each at least 1; got {shape!r}")
    rows, columns = sides
    if rows * columns > MAX_CELLS:
        raise ValueError(f"a {rows}x{columns} grid is past the limit of {MAX_CELLS:,} cells")
    return rows, columns


def check_keys(keys: Iterable[str], known: Sequence[str], what: str) -> None:
    """Refuse a misspelt key, suggesting the nearest known one."""
    for key in keys:
        if key not in known:
            near = difflib.get_close_matches(key, known, n=1)
            hint = f"did you mean {near[0]!r}?" if near else f"the choices are {', '.join(known)}"
            raise ValueError(f"unknown {what} {key!r}; {hint}")


def _number(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number; got {value!r}")
    return float(value)


def _flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be true or false, without quotes; got {value!r}")
    return bool(value)


def _integers(values: Any, name: str) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, values))
    except TypeError:
        raise ValueError(f"{name} must be a sequence of whole numbers; got {values!r}") from None


def _items(values: Any, name: str) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ValueError(f"{name} must be a sequence; got {values!r}")
    return list(values)


def _cell(value: Any, name: str, shape: tuple[int, int]) -> Cell:
    cell = _integers(value, f"a (row, column) cell in {name}")
    if len(cell) != 2 or not (0 <= cell[0] < shape[0] and 0 <= cell[1] < shape[1]):
        raise ValueError(f"{name}: {cell} is not a (row, column) cell of the {shape[0]}x{shape[1]} grid")
    return cell[0], cell[1]


def _cells(values: Any, name: str, shape: tuple[int, int]) -> tuple[Cell, ...]:
    return tuple(sorted({_cell(value, name, shape) for value in _items(values, name)}))


def _jumps(values: Any, shape: tuple[int, int]) -> tuple[Jump, ...]:
    jumps = []
    entries = _items(values, "jumps")
    for number, entry in enumerate(entries):
        parts = _items(entry, "each of the jumps")
        if len(parts) not in (3, 4):
            raise ValueError(f"each of the jumps is (source, target, reward); got {entry!r}")
        source, target, reward, label = Jump(*parts)
        if not label and len(entries) <= 26:
            label = chr(ord("A") + number)
        source, target = _cell(source, "jumps", shape), _cell(target, "jumps", shape)
        jumps.append(Jump(source, target, _number(reward, f"the reward of the jump at {source}"), str(label)))
    return tuple(jumps)


def _exits(values: Any, shape: tuple[int, int]) -> tuple[tuple[Cell, float], ...]:
    exits: dict[Cell, float] = {}
    for entry in _items(values.items() if isinstance(values, Mapping) else values, "exits"):
        parts = _items(entry, "each of the exits")
        if len(parts) != 2 or not isinstance(parts[0], Iterable):
            raise ValueError(f"each of the exits is ((row, column), reward); got {entry!r}")
        cell = _cell(parts[0], "exits", shape)
        if cell in exits:
            raise ValueError(f"the exit at {cell} is listed twice")
        exits[cell] = _number(parts[1], f"the reward of the exit at {cell}")
    return tuple(sorted(exits.items()))
