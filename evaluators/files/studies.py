"""A study's fields as versioned JSON and as tidy CSV. docs/studies.md gives the formats."""

import csv
import dataclasses
import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from evaluators import arguments
from evaluators.files import writing
from evaluators.numerics.arrays import Floats, frozen

FORMAT = "sutton-grid-study"
VERSION = 1
MAX_BYTES = 2**31


def plain(value: Any) -> Any:
    """Return data that strict JSON can hold: lists for arrays, and None for NaN and infinities."""
    if dataclasses.is_dataclass(value):
        return plain(vars(value))
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic | float):
        array: Any = np.asarray(value)
        return (np.where(np.isfinite(array), array, np.array(None)) if array.dtype.kind == "f" else array).tolist()
    return value


def write_json(document: dict[str, Any], path: writing.PathLike) -> None:
    """Store a study's plain document."""
    writing.write_text(path, json.dumps(document, allow_nan=False) + "\n")


def read_json(path: writing.PathLike) -> dict[str, Any]:
    """Return a study's fields, with arrays for its numbers. Refuse a file that is damaged or from a later release."""
    if Path(path).stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is past the limit of {MAX_BYTES:,} bytes")
    try:
        data = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not JSON: {error}") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise ValueError(f"{path} is not a stored study")
    if data.get("version") != VERSION:
        raise ValueError(f"{path} has format version {data.get('version')!r}, and this release reads {VERSION}")
    try:
        return _study(data)
    except KeyError as error:
        raise ValueError(f"{path} is damaged: it lacks {error}") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None


def _study(data: dict[str, Any]) -> dict[str, Any]:
    seeds = [arguments.count(seed, "each seed", minimum=0) for seed in data["seeds"]]
    steps = [arguments.count(mark, "each checkpoint") for mark in data["steps"]]
    if steps != sorted(set(steps)):
        raise ValueError("its checkpoints are out of order")
    n_states = len(data["exact_values"])
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(["errors", "seconds"], (len(seeds), len(steps)))
    shapes |= dict.fromkeys(["mse", "squared_bias", "variance"], (len(steps),))
    shapes["mean_values"] = (n_states,)
    curves = {
        label: {name: _array(curve, name, shape, signed=name == "mean_values") for name, shape in shapes.items()}
        for label, curve in data["curves"].items()
    }
    dp = data["dp"]
    sweeps: dict[str, Any] = {name: _array(dp, name, (len(dp["sweeps"]),)) for name in ("sweeps", "errors", "seconds")}
    arguments.finite(sweeps["sweeps"], "sweeps")
    sweeps |= {name: float(arguments.finite(dp[name], name)) for name in ("solver_seconds", "error_bound")}
    rows = 1 if len(data["policy"]) <= 1 else n_states
    return {
        "settings": _settings(data["settings"], list(curves)),
        "libraries": _texts(data, "libraries"),
        "seeds": seeds,
        "steps": steps,
        "exact_values": _array(data, "exact_values", (n_states,), signed=True),
        "policy": _array(data, "policy", (rows, *np.shape(data["policy"])[-1:])),
        "floor": _array(data, "floor", (len(steps),)),
        "dp": sweeps,
        "curves": curves,
        "verdicts": _verdicts(_texts(data, "verdicts"), list(curves)),
        "failures": _texts(data, "failures") if "failures" in data else {},
    }


def _settings(settings: dict[str, Any], labels: list[str]) -> dict[str, Any]:
    arguments.fraction(settings["gamma"], "gamma")
    arguments.count(settings["planned_runs"], "planned_runs")
    for name in ("source", "sampled", "time_limit"):
        if name not in settings:
            raise KeyError(name)
    if not labels or set(_texts(settings, "methods")) != set(labels):
        raise ValueError("its curves and its methods do not match")
    if not set(settings.get("optimal", [])) <= set(labels):
        raise ValueError("it lists an unknown method as optimal")
    return settings


def _verdicts(verdicts: dict[str, str], labels: list[str]) -> dict[str, str]:
    for label, verdict in verdicts.items():
        if label not in labels or verdict not in ("passed", "failed", "inconclusive"):
            raise ValueError(f"it gives {label!r} the verdict {verdict!r}")
    return verdicts


def _texts(data: dict[str, Any], name: str) -> dict[str, str]:
    texts = data[name]
    if not isinstance(texts, dict) or not all(isinstance(text, str) for text in texts.values()):
        raise ValueError(f"{name} must map names to text")
    return texts


def _array(data: dict[str, Any], name: str, shape: tuple[int, ...], signed: bool = False) -> Floats:
    array = np.array(data[name], np.float64)
    if array.shape != shape or not array.size:
        raise ValueError(f"{name} has shape {array.shape}, not {shape}")
    if not signed and (array < 0).any():
        raise ValueError(f"{name} holds a negative number")
    return frozen(array)


def write_csv(document: dict[str, Any], path: writing.PathLike) -> None:
    """Write the curves, one observation to a row. The settings and versions stand in every row."""
    settings = document["settings"]
    shared = {key: settings[key] for key in ("source", "sampled", "time_limit", "gamma")}
    shared["libraries"] = " ".join(f"{name}=={number}" for name, number in document["libraries"].items())
    rows: list[dict[str, Any]] = [
        {
            "method": label,
            "settings": settings["methods"][label],
            "seed": seed,
            "steps": mark,
            "sweeps": None,
            "seconds": curve["seconds"][run][k],
            "rms_error": curve["errors"][run][k],
            "squared_bias": curve["squared_bias"][k],
            "variance": curve["variance"][k],
            "floor": None if label in settings.get("optimal", []) else document["floor"][k],
        }
        for label, curve in document["curves"].items()
        for run, seed in enumerate(document["seeds"])
        for k, mark in enumerate(document["steps"])
    ]
    dp = document["dp"]
    for number, seconds, error in zip(dp["sweeps"], dp["seconds"], dp["errors"], strict=True):
        rows.append({"method": "DP", "sweeps": int(number), "seconds": seconds, "rms_error": error})
    text = io.StringIO()
    writer = csv.DictWriter(text, [*rows[0], *shared])
    writer.writeheader()
    writer.writerows({key: _cell(value) for key, value in (row | shared).items()} for row in rows)
    writing.write_text(path, text.getvalue())


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value
    return value
