"""Read a layout from a TOML file with a drawn map. docs/layouts.md gives the format."""

import os
import tomllib
from pathlib import Path
from typing import Any

from gridworld_env.drawn_map import NUMBER_MARKS, OPEN, read_map
from gridworld_env.layout import MAX_CELLS, Cell, Jump, Layout, check_keys

FORMAT_VERSION = 1
MAX_BYTES = 4 * MAX_CELLS
_SETTINGS = ("step_reward", "border_reward", "slip", "wind", "moves", "delayed_exits")
_WALL = "#"
_START = "S"


def load_layout(path: str | os.PathLike[str]) -> Layout:
    """Read a layout file. Any fault in it raises a `ValueError` that names the file and the place."""
    file = Path(path)
    if file.stat().st_size > MAX_BYTES:
        raise ValueError(f"{file} is past the limit of {MAX_BYTES:,} bytes")
    try:
        return _layout(_table(tomllib.loads(file.read_text(encoding="utf-8-sig")), "the file"))
    except UnicodeDecodeError:
        raise ValueError(f"{file} is not UTF-8 text; save it as UTF-8") from None
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None


def _layout(document: dict[str, Any]) -> Layout:
    if (version := document.get("version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise ValueError(f"this release reads layout version {FORMAT_VERSION}, not {version!r}")
    check_keys(document, ["version", "map", "jumps", "exits", *_SETTINGS], "key")
    exits, jumps = (
        {symbol.upper(): entry for symbol, entry in _table(document.get(name, {}), f"[{name}]").items()}
        for name in ("exits", "jumps")
    )
    picture = read_map(document.get("map"), {*exits, *jumps, *_landing_symbols(jumps)})
    drawn = picture.symbols
    for symbol in [*exits, *jumps]:
        if symbol.lower() in _SETTINGS:
            raise ValueError(f"move {symbol.lower()} above the [jumps] and [exits] headings")
        if symbol in (OPEN, _WALL, _START) or (symbol in exits and symbol in jumps):
            raise ValueError(f"the symbol {symbol!r} has two meanings; '.', '#' and 'S' are reserved")
        if symbol not in drawn:
            raise ValueError(f"{symbol!r} is defined but not drawn on the map; draw it, as one character, or remove it")
    targets = {symbol: _jump(symbol, entry, drawn) for symbol, entry in jumps.items()}
    known = {_WALL, _START, *exits, *jumps}
    for symbol, cells in drawn.items():
        if symbol not in known and all(cells != [target] for target, _ in targets.values()):
            raise ValueError(f"the map has {symbol!r} at {cells[0]}, which no jump or exit explains; {_remedy(symbol)}")
    return Layout(
        picture.shape,
        jumps=[Jump(cell, *targets[symbol], symbol) for symbol in jumps for cell in drawn[symbol]],
        walls=drawn.get(_WALL, ()),
        exits=picture.numbers | {cell: reward for symbol, reward in exits.items() for cell in drawn[symbol]},
        starts=drawn.get(_START),
        **{name: document[name] for name in _SETTINGS if name in document},
    )


def _table(table: Any, name: str) -> dict[str, Any]:
    """Return a TOML table with its keys in lower case."""
    if not isinstance(table, dict):
        raise ValueError(f"{name} must be a table of names and values; got {table!r}")
    lowered = {key.lower(): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise ValueError(f"{name} has two keys that differ only in letter case: {', '.join(table)}")
    return lowered


def _landing_symbols(jumps: dict[str, Any]) -> list[str]:
    """Return the symbols that jumps name as their targets, with `to`."""
    tables = [_table(entry, f"jump {symbol}") for symbol, entry in jumps.items() if isinstance(entry, dict)]
    return [table["to"].upper() for table in tables if isinstance(table.get("to"), str)]


def _remedy(symbol: str) -> str:
    if symbol in NUMBER_MARKS:
        return (
            "define it under [exits]. Or, for an exit that pays a number such as -1 or 0.5, put spaces around "
            "the number and define none of its characters"
        )
    return "define it under [exits] or [jumps], or write '.' for an open cell and '#' for a wall"


def _jump(symbol: str, entry: Any, drawn: dict[str, list[Cell]]) -> tuple[Any, Any]:
    """Return the target and reward of `A = 10` or `A = { to = ..., reward = 10 }`."""
    fields = _table(entry, f"jump {symbol}") if isinstance(entry, dict) else {"reward": entry}
    check_keys(fields, ["to", "reward"], f"key of jump {symbol}:")
    if "reward" not in fields:
        raise ValueError(f"jump {symbol} needs a reward, as in {symbol} = {{ to = [0, 0], reward = 10 }}")
    target = fields.get("to", symbol + "'")
    if isinstance(target, str):
        cells = drawn.get(target.upper(), [])
        if len(cells) != 1:
            raise ValueError(f"jump {symbol} needs one {target} on the map to land on; there are {len(cells)}")
        target = cells[0]
    return target, fields["reward"]
