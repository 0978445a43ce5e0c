"""Calls the `skiff` command, and a peer in a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def call(skiff: Path, *words: str | Path) -> dict[str, Any]:
    report: dict[str, Any] = json.loads(subprocess.check_output([skiff, *words, "--json"]))
    return report


def in_a_process(module: str, expression: str, threads: int) -> float:
    """Evaluates `expression` among a benchmark's names. OpenMP reads its threads only at start."""
    source = f"from {module} import *; print({expression})"
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    output = subprocess.check_output(
        [sys.executable, "-c", source], cwd=Path(__file__).parent, env=environment
    )
    return float(output.split()[-1])


def run_skiff(skiff: Path, model: Path, x: NDArray[np.float32], work: Path) -> NDArray[np.float32]:
    """The first output of a model whose one input is `x`."""
    np.save(work / "input.npy", x)
    report = call(skiff, "run", model, f"x={work / 'input.npy'}", f"--out={work}")
    return np.asarray(np.load(work / report["outputs"][0]["file"]), np.float32)
