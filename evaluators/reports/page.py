"""A study as one HTML file that works offline. Python computes every number and word; the page shows them."""

import base64
import dataclasses
import io
from importlib.resources import files as package_files

import jinja2
import matplotlib
import numpy as np
from matplotlib.colors import Normalize, to_hex

from evaluators import display, files
from evaluators.arrays import Floats
from evaluators.exact.evaluation import Evaluation
from evaluators.exact.explanation import backups
from evaluators.exact.sweeps import limited_sweeps, thinned
from evaluators.reports import maps, sheets
from evaluators.studies.result import Study

_WHOLE_CELLS, _WHOLE_SIDE, _WINDOW = 225, 21, 10
_SLIDER_CELLS = 4000  # Sweeps times cells.


def write_report(study: Study, path: files.PathLike) -> None:
    """Write the verdict, the values, the curves, a slider over DP's sweeps and each cell's backup tree."""
    if (exact := study.exact) is None:
        raise ValueError("a report needs the model, which a stored study lacks; pass the result of study()")
    window = _window(exact)
    states = [state for row in window for state in row]
    scale, form = maps.colour_scale(exact.values[states]), display.number_format(exact.values[states])

    def cells(values: Floats) -> list[list[str]]:
        return _cells(values[states], scale, form)

    # Keeping only the window's values of each sweep keeps memory small on a large grid.
    seen = (dataclasses.replace(sweep, values=sweep.values[states]) for sweep in limited_sweeps(exact))
    frames = [
        {"label": f"Sweep {s.number}: largest change {s.change:.3g}", "cells": _cells(s.values, scale, form)}
        for s in thinned(seen, min(100, _SLIDER_CELLS // len(states)))
    ]
    whole = len(states) == len(exact.values)
    pictures = ({} if whole else sheets.map_panels(study)) | sheets.curve_panels(study)
    trees = [backup.outline() for backup in backups(exact.model, exact.policy, exact.gamma, exact.values, states)]
    grid = exact.spaces.grid
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    template = environment.from_string(package_files(__package__).joinpath("page.html").read_text("utf-8"))
    page = template.render(
        study=study,
        columns=len(window[0]),
        names=[exact.spaces.state_name(state) for state in states],
        marks=[grid.labels.get(s, "") if grid else str(s + exact.spaces.first_state) for s in states],
        walls=np.isin(states, grid.walls if grid else []).tolist(),
        exact=cells(exact.values),
        estimates={label: cells(outcome.estimate.values) for label, outcome in study.checks.items()},
        total=None if whole else f"{len(exact.values):,}",
        pictures={text: _picture(panel) for text, panel in pictures.items()},
        data={"frames": frames, "trees": trees},
    )
    files.write_text(path, page)


def _window(exact: Evaluation) -> list[list[int]]:
    """Return the rows of states to show: all of them, or those around the largest finite value."""
    size, grid = len(exact.values), exact.spaces.grid
    rows, columns = grid.shape if grid else (-(-size // _WINDOW), min(size, _WINDOW))
    top, left, height, width = 0, 0, rows, columns
    if size > _WHOLE_CELLS or (grid and max(rows, columns) > _WHOLE_SIDE):
        height, width = min(rows, _WINDOW), min(columns, _WINDOW)
        magnitudes = np.where(np.isfinite(exact.values), np.abs(exact.values), 0.0)
        row, column = divmod(int(magnitudes.argmax()), columns)
        top, left = (
            min(max(row - height // 2, 0), rows - height),
            min(max(column - width // 2, 0), columns - width),
        )
    starts = [(top + k) * columns + left for k in range(height)]
    return [list(range(start, min(start + width, size))) for start in starts]


def _cells(values: Floats, scale: Normalize, form: str) -> list[list[str]]:
    """Return each value's text, background and ink."""
    palette = matplotlib.colormaps[maps.VALUE_COLOURS].with_extremes(bad="#d9d9d9")
    colours = palette(scale(np.ma.masked_invalid(values))).tolist()
    return [
        ["·" if np.isnan(value) else format(value, form), to_hex(colour), maps.ink(colour)]
        for value, colour in zip(values, colours, strict=True)
    ]


def _picture(panel: sheets.Panel) -> str:
    """Return a figure as a data address: a photograph-like map as JPEG, and lines as SVG."""
    figure, buffer = sheets.sheet([panel], size=(4.6, 3.6)), io.BytesIO()
    kind = "jpeg" if figure.axes[0].images else "svg"
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(buffer, format=kind, dpi=130)
    return f"data:image/{kind.replace('svg', 'svg+xml')};base64,{base64.b64encode(buffer.getvalue()).decode()}"
