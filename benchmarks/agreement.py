"""How far a contender's result is from skiff's in float32."""

import numpy as np

from works import Array, Work

# A float32 contender with a larger error computes something else, and is not timed.
MAX_FLOAT32_ERROR = 1e-3


def error(work: Work, result: Array, expected: Array) -> float:
    """The norm of the difference over that of `expected`, or the share of labels that differ."""
    if result.shape != expected.shape:
        return np.inf
    if expected.dtype.kind == "i":
        return float(np.mean(result != expected))
    if work.detects:
        result, expected = np.sort(result, axis=0), np.sort(expected, axis=0)
    return float(np.linalg.norm(result - expected) / np.linalg.norm(expected))
