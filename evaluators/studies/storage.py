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
    except (TypeError, ValueError, AttributeError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None


def _study(data: dict[str, Any]) -> Study:
    seeds, steps = [int(seed) for seed in data["seeds"]], [int(mark) for mark in data["steps"]]
    by_mark, by_run, by_state = (len(steps),), (len(seeds), len(steps)), (len(data["exact_values"]),)
    shapes = {"errors": by_run, "seconds": by_run, "mean_values": by_state}
    curves = {
        label: Curve(*(_array(curve, f.name, shapes.get(f.name, by_mark)) for f in dataclasses.fields(Curve)))
        for label, curve in data["curves"].items()
    }
    dp = data["dp"]
    sweeps, errors, seconds = (_array(dp, name, (len(dp["sweeps"]),)) for name in ("sweeps", "errors", "seconds"))
    study = Study(
        dict(data["settings"]),
        dict(data["libraries"]),
        seeds,
        steps,
        _array(data, "exact_values", by_state),
        _array(data, "policy", np.shape(data["policy"])),
        _array(data, "floor", by_mark),
        SweepCurve(sweeps, errors, seconds, float(dp["solver_seconds"]), float(dp["error_bound"])),
        curves,
        dict(data["verdicts"]),
    )
    arguments.fraction(study.settings["gamma"], "gamma")
    study.title()  # Reads every setting that later code needs.
    return study


def _array(data: dict[str, Any], name: str, shape: tuple[int, ...]) -> Floats:
    array = np.array(data[name], np.float64)
    if array.shape != shape or not array.size:
        raise ValueError(f"{name} has shape {array.shape}, not {shape}")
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
