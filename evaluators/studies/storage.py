"""A study as versioned JSON and as tidy CSV. docs/studies.md gives the formats."""

import csv
import dataclasses
import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from evaluators import arguments, files
from evaluators.arrays import Floats, frozen
from evaluators.studies.result import Curve, Study, SweepCurve

FORMAT, VERSION = "sutton-grid-study", 1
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


def document(study: Study) -> dict[str, Any]:
    """Return what is stored of a study."""
    stored = {name: value for name, value in vars(study).items() if name not in ("exact", "checks")}
    return {"format": FORMAT, "version": VERSION, **plain(stored)}


def write_json(study: Study, path: files.PathLike) -> None:
    """Store a study."""
    files.write_text(path, json.dumps(document(study), allow_nan=False) + "\n")


def read_json(path: files.PathLike) -> Study:
    """Load a study, refusing a file that is damaged or from a later release."""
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


def _study(data: dict[str, Any]) -> Study:
    seeds = [arguments.count(seed, "each seed", minimum=0) for seed in data["seeds"]]
    steps = [arguments.count(mark, "each checkpoint") for mark in data["steps"]]
    if steps != sorted(set(steps)):
        raise ValueError("its checkpoints are out of order")
    n_states = len(data["exact_values"])
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(["errors", "seconds"], (len(seeds), len(steps)))
    shapes |= dict.fromkeys(["mse", "squared_bias", "variance"], (len(steps),))
    shapes["mean_values"] = (n_states,)
    curves = {
        label: Curve(*(_array(curve, name, shape, signed=name == "mean_values") for name, shape in shapes.items()))
        for label, curve in data["curves"].items()
    }
    dp = data["dp"]
    sweeps, errors, seconds = (_array(dp, name, (len(dp["sweeps"]),)) for name in ("sweeps", "errors", "seconds"))
    rows = 1 if len(data["policy"]) <= 1 else n_states
    return Study(
        _settings(data["settings"], list(curves)),
        _texts(data, "libraries"),
        seeds,
        steps,
        _array(data, "exact_values", (n_states,), signed=True),
        _array(data, "policy", (rows, *np.shape(data["policy"])[-1:])),
        _array(data, "floor", (len(steps),)),
        SweepCurve(arguments.finite(sweeps, "sweeps"), errors, seconds, *map(float, _solver(dp))),
        curves,
        _verdicts(_texts(data, "verdicts"), list(curves)),
        _texts(data, "failures") if "failures" in data else {},
    )


def _settings(settings: dict[str, Any], labels: list[str]) -> dict[str, Any]:
    arguments.fraction(settings["gamma"], "gamma")
    arguments.count(settings["planned_runs"], "planned_runs")
    for name in ("source", "sampled", "time_limit"):
        if name not in settings:
            raise KeyError(name)
    if not labels or set(_texts(settings, "methods")) != set(labels):
        raise ValueError("its curves and its methods do not match")
    return settings


def _solver(dp: dict[str, Any]) -> Floats:
    return arguments.finite([dp["solver_seconds"], dp["error_bound"]], "the solver's time and bound")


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


def write_csv(study: Study, path: files.PathLike) -> None:
    """Write the curves, one observation to a row. The settings and versions stand in every row."""
    shared = {key: study.settings[key] for key in ("source", "sampled", "time_limit", "gamma")}
    shared["libraries"] = " ".join(f"{name}=={number}" for name, number in study.libraries.items())
    rows: list[dict[str, Any]] = [
        {
            "method": label,
            "settings": study.settings["methods"][label],
            "seed": seed,
            "steps": mark,
            "sweeps": None,
            "seconds": curve.seconds[run, k],
            "rms_error": curve.errors[run, k],
            "squared_bias": curve.squared_bias[k],
            "variance": curve.variance[k],
            "floor": study.floor[k],
        }
        for label, curve in study.curves.items()
        for run, seed in enumerate(study.seeds)
        for k, mark in enumerate(study.steps)
    ]
    for number, seconds, error in zip(study.dp.sweeps, study.dp.seconds, study.dp.errors, strict=True):
        rows.append({"method": "DP", "sweeps": int(number), "seconds": seconds, "rms_error": error})
    text = io.StringIO()
    writer = csv.DictWriter(text, [*rows[0], *shared])
    writer.writeheader()
    writer.writerows({key: _cell(value) for key, value in (row | shared).items()} for row in rows)
    files.write_text(path, text.getvalue())


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value
    return plain(value)
