import subprocess
from pathlib import Path

import numpy as np
import pytest
import skiff
from numpy.testing import assert_array_equal


def test_builds_against_the_package_and_loads_only_when_asked(tmp_path):
    library = tmp_path / "cube.so"
    source = Path(__file__).parent.parent / "cli" / "op_library.cc"
    flags = ["-std=c++20", "-shared", "-fPIC", f"-I{skiff.get_include()}", f"-L{skiff.get_lib()}"]
    subprocess.run(["g++", source, *flags, "-lskiff", "-o", library], check=True)

    net = skiff.Builder(ops=[library])
    (y,) = net.append("cube", {"X": [net.data("x", [2])]})
    x = np.array([2, -3], np.float32)
    assert_array_equal(skiff.Model(net.main, ops=[library]).run({"x": x})[0], x**3)
    with pytest.raises(skiff.Error, match="unsupported operator: cube"):
        skiff.Model(net.main, fetches=[y])
