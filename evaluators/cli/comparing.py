"""The compare and plot commands."""

import dataclasses
import shutil
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

import evaluators as ev
from evaluators import arguments, display
from evaluators.cli import exits, inputs, output
from evaluators.cli.progress import showing
from evaluators.cli.solving import named_state
from evaluators.models.policy import policy_table
from evaluators.studies.result import ENV, Study

_GUTTER = 3  # Spaces between blocks that stand side by side.
_FALLBACK_TERMINAL = (100, 24)  # Columns and lines, where the output is not a terminal.


def run(
    task: inputs.Task,
    methods: list[str] | None,
    simulate: bool,
    behaviour: str | None,
    grid: list[str] | None,
    states: list[str] | None,
    **options: Any,
) -> Study:
    """Run the study."""
    names = {"source": task.name, "policy": task.policy_name}
    options["grid"] = _grid(grid or [])
    with showing("Sampling") as progress:
        chosen = [inputs.load_function(m) if ".py:" in m.lower() else m for m in methods or ["mc", "td0"]]
        if behaviour is not None:
            names["behaviour"] = behaviour
            # As a table, because the uniform policy is None, which as a behaviour means "follow the policy".
            options["behaviour"] = policy_table(
                dataclasses.replace(task, policy_name=behaviour).policy, task.model.spaces
            )
        if states:
            options["states"] = [named_state(state, task.model) for state in states]
        source = task.model if simulate else task.env
        study = ev.study(source, task.policy, gamma=task.gamma, methods=chosen, progress=progress, **options)
    return dataclasses.replace(study, settings={**study.settings, **names})


def _grid(texts: list[str]) -> dict[str, list[Any]]:
    """Read options such as `n=1,2,4`."""
    grid = {}
    for text in texts:
        name, _ = arguments.parse_setting(text)
        if name in grid:
            raise ValueError(f"--grid gives {name} twice; list its values once, as in {name}=1,2")
        values = filter(str.strip, text.partition("=")[2].split(","))
        grid[name] = [arguments.parse_setting(f"{name}={value}")[1] for value in values]
    return grid


def report(
    study: Study, json: bool, plot: Path | None, html: Path | None, csv: Path | None, save: Path | None
) -> exits.Status:
    """Write the files, print the results, and return the exit status."""
    output.deliver(
        # The numbers come first: they are quick to write, and a figure can be drawn again from them.
        lambda: output.write(save, study.to_json),
        lambda: output.write(csv, study.to_csv),
        lambda: _print(study, json),
        lambda: output.draw("study_sheet", study, plot),
        lambda: output.write(html, lambda path: ev.write_report(study, path)),
    )
    if ENV in study.failures:
        return exits.Status.CRASHED
    return exits.Status.INTERRUPTED if study.interrupted else exits.of_verdict(study.verdict)


def plot_stored(path: Path, figure: Path, against: str | None) -> None:
    """Draw a stored study: all of it, or its error against one thing."""
    study = Study.from_json(path)
    if against is None:
        output.draw("study_sheet", study, figure)
    else:
        output.draw("error_sheet", (study, against), figure)


def _print(study: Study, json: bool) -> None:
    if json:
        first_run = {label: _first_run(outcome) for label, outcome in study.checks.items()}
        output.print_json({**study.document(), "verdict": study.verdict, "first_run": first_run})
    else:
        print(_text(study))


def _first_run(outcome: ev.Agreement) -> dict[str, Any]:
    estimate = outcome.estimate
    numbers: dict[str, Any] = {"values": estimate.values}
    if isinstance(estimate, ev.Estimate) and estimate.has_intervals:
        low, high = estimate.interval()
        numbers |= {"visits": estimate.visits, "low": low, "high": high}
    findings = ("verdict", "reason", "resolution", "follows_model", "near_truth")
    return numbers | {name: getattr(outcome, name) for name in findings}


def _text(study: Study) -> str:
    assert study.exact is not None
    spaces = study.exact.spaces
    form = display.number_format(study.exact_values)
    values = {"DP (exact)": display.value_grid(study.exact_values, spaces, form)}
    widths = {}
    shown = {} if study.grid else study.checks  # A grid has too many methods to show each in full.
    for label, outcome in shown.items():
        estimate = outcome.estimate
        if study.variants[label].quantity == "Q*":
            values["DP (optimal)"] = display.value_grid(outcome.exact.values, spaces, form)
        values[label] = display.value_grid(estimate.values, spaces, form)
        if isinstance(estimate, ev.Estimate) and estimate.has_intervals and outcome.near_truth is not None:
            low, high = estimate.interval()
            visits = estimate.visits.reshape(spaces.n_states, -1).sum(axis=1)  # Those of Q are by action too.
            radius = np.where(visits > 0, (high - low) / 2, np.nan)
            bounded = np.sort(radius[np.isfinite(radius)])
            usual = display.number_format(bounded[: len(bounded) // 2 + 1], 2)  # By the widest, most might read 0.0.
            widths[f"{label}, 95% interval +/-"] = display.value_grid(radius, spaces, usual)
    heading = f"{study.title()}, {study.settings['policy']} policy"
    if "behaviour" in study.settings:
        heading += f", {study.settings['behaviour']} behaviour"
    if len(study.seeds) > 1 and study.checks:
        heading += "\nGrids and checks are from the first run; the table is over all runs."
    checks = [*map(str, shown.values()), *study.failures.values()]
    parts = [heading, _side_by_side(values), _side_by_side(widths), display.table(study.summary()), *checks]
    return "\n\n".join([*filter(None, parts), f"Verdict: {study.verdict.upper()}"])


def _side_by_side(blocks: dict[str, str]) -> str:
    """Put titled blocks of text next to each other, as many to a row as the terminal holds."""
    columns = [[f" {title}", *text.splitlines()] for title, text in blocks.items()]
    width = max((len(line) for column in columns for line in column), default=0) + _GUTTER
    room = shutil.get_terminal_size(_FALLBACK_TERMINAL).columns + _GUTTER  # The last block needs no gutter.
    across = max(1, room // width)
    rows = []
    for first in range(0, len(columns), across):
        lines = []
        for parts in zip_longest(*columns[first : first + across], fillvalue=""):
            line = "".join(part.ljust(width) for part in parts)
            lines.append(line.rstrip())
        rows.append("\n".join(lines))
    return "\n\n".join(rows)
