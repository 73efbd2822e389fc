"""RL code in many styles, right and wrong, written without sight of the reviewer. The labels are model-labelled."""

import json
import runpy
from pathlib import Path


def specimens(folder):
    """Return each file's label, with its function under "call"."""
    folder = Path(__file__).parent / folder
    labels = json.loads((folder / "labels.json").read_text(encoding="utf-8"))
    return {
        name: label | {"call": runpy.run_path(str(folder / name))[label["function"]]} for name, label in labels.items()
    }
