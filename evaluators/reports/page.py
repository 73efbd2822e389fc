"""A study as one HTML file that works offline. Python computes every number and word; the page shows them."""

import base64
import io
from importlib.resources import files as package_files

import jinja2
import matplotlib
import numpy as np
from matplotlib.colors import Normalize, to_hex

from evaluators import display
from evaluators.charts import is_named
from evaluators.files import writing
from evaluators.numerics.arrays import Floats
from evaluators.reports import heat_map, maps, sheets
from evaluators.reports.style import DPI, ink
from evaluators.studies.result import Study
from evaluators.studies.showcase import showcase


def write_report(study: Study, path: writing.PathLike) -> None:
    """Write the verdict, the values, the curves, a slider over DP's sweeps and each cell's backup tree."""
    exact = study.exact
    if exact is None:
        raise ValueError("a report needs the model, which a stored study lacks; pass the result of study()")
    shown = showcase(exact)
    states = shown.states
    scale = heat_map.colour_scale(maps.shown_values(exact)[states])
    form = display.number_format(exact.values[states])

    def cells(values: Floats) -> list[list[str]]:
        return _cells(np.where(shown.blank, np.nan, values), scale, form)

    frames = [
        {"label": f"Sweep {s.number}: largest change {s.change:.3g}", "cells": cells(s.values)} for s in shown.sweeps
    ]
    whole = len(states) == len(exact.values)
    pictures = ({} if whole and not shown.chart else sheets.map_panels(study)) | sheets.curve_panels(study)
    trees = [backup.outline() for backup in shown.backups]
    checks = {label: study.checks[label] for label in study.highlights() if label in study.checks}
    grid = exact.spaces.grid
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    template = environment.from_string(package_files(__package__).joinpath("page.html").read_text("utf-8"))
    page = template.render(
        study=study,
        columns=shown.columns,
        names=[exact.spaces.state_name(state) for state in states],
        chart=shown.chart,
        named=is_named(exact.spaces),
        marks=[grid.labels.get(s, "") if grid else "" if shown.chart else exact.spaces.states.text(s) for s in states],
        walls=np.isin(states, grid.walls if grid else []).tolist(),
        exact=cells(exact.values[states]),
        checks=checks,
        estimates={label: cells(outcome.estimate.values[states]) for label, outcome in checks.items()},
        total=None if whole else f"{len(exact.values):,}",
        pictures={text: _picture(panel) for text, panel in pictures.items()},
        data={"frames": frames, "trees": trees},
    )
    writing.write_text(path, page)


def _cells(values: Floats, scale: Normalize, form: str) -> list[list[str]]:
    """Return each value's text, background and ink."""
    palette = matplotlib.colormaps[heat_map.VALUE_COLOURS].with_extremes(bad=heat_map.NO_VALUE_COLOUR)
    colours = palette(scale(np.ma.masked_invalid(values))).tolist()
    return [
        ["·" if np.isnan(value) else format(value, form), to_hex(colour), ink(colour)]
        for value, colour in zip(values, colours, strict=True)
    ]


def _picture(panel: sheets.Panel) -> str:
    """Return a figure as a data address: a photograph-like map as JPEG, and lines as SVG."""
    figure = sheets.sheet([panel], size=(4.6, 3.6))
    buffer = io.BytesIO()
    kind = "jpeg" if figure.axes[0].images else "svg"
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(buffer, format=kind, dpi=DPI)
    subtype = "svg+xml" if kind == "svg" else kind
    encoded = base64.b64encode(buffer.getvalue()).decode()
    return f"data:image/{subtype};base64,{encoded}"
