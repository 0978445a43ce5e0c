"""Calls the `skiff` command."""

import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def call(skiff: Path, *words: str | Path) -> dict[str, Any]:
    report: dict[str, Any] = json.loads(subprocess.check_output([skiff, *words, "--json"]))
    return report


def run_skiff(skiff: Path, model: Path, x: NDArray[np.float32], work: Path) -> NDArray[np.float32]:
    """The first output of a model whose one input is `x`."""
    np.save(work / "input.npy", x)
    report = call(skiff, "run", model, f"x={work / 'input.npy'}", f"--out={work}")
    return np.asarray(np.load(work / report["outputs"][0]["file"]), np.float32)
