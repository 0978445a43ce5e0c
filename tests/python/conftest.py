import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import skiff
from skiff import ops

WEIGHT = np.arange(6, dtype=np.float32).reshape(3, 2) - 2


@pytest.fixture(scope="session")
def weight():
    return WEIGHT


@pytest.fixture(scope="session")
def linear(tmp_path_factory):
    """The folder of a model that computes y = x @ weight."""
    net = skiff.Builder()
    y = ops.matmul_v2(net.data("x", [None, 3]), net.parameter("w", [3, 2]), name="y")
    folder = tmp_path_factory.mktemp("linear")
    skiff.export(net.main, [y], {"w": WEIGHT}, folder / "inference")
    return folder


@pytest.fixture(scope="session")
def slow(tmp_path_factory):
    """The folder of a model that squares the matrix x 2,000 times."""
    net = skiff.Builder()
    x = net.data("x", [None, None])
    for _ in range(2000):
        x = ops.matmul_v2(x, x)
    folder = tmp_path_factory.mktemp("slow")
    skiff.export(net.main, [x], {}, folder / "inference")
    return folder


@pytest.fixture(scope="session")
def real_models():
    folder = Path(__file__).parents[2] / "build/test-models"
    assert folder.exists(), "run scripts/test-models"
    return folder


@pytest.fixture
def python(tmp_path):
    """Runs a script in a new interpreter, which must exit cleanly, and returns what it prints."""

    def run(source, *arguments, options=()):
        script = tmp_path / "script.py"
        script.write_text(textwrap.dedent(source))
        command = [sys.executable, *options, script, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
