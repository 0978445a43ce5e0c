"""Arrays with LoD, and how far two of them are apart."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    Array = np.ndarray[Any, Any]


class Mismatch(Exception):
    """skiff and Paddle disagree, or one of them refused."""


@dataclass
class Tensor:
    array: Array
    lod: list[list[int]] = field(default_factory=list)  # lengths, outermost level first
    typed: bool = True  # an empty tensor of Paddle 1.8 has neither type nor shape

    def __str__(self) -> str:
        return f"{self.array.dtype}{list(self.array.shape)}" + (
            f" with LoD {self.lod}" if self.lod else ""
        )


def as_tensor(value: Tensor | Array) -> Tensor:
    return value if isinstance(value, Tensor) else Tensor(np.asarray(value))


def error_of(got: Tensor, expected: Tensor, check_lod: bool = True) -> float:
    """The largest difference, relative to the largest expected magnitude.

    Raises `Mismatch` unless types, shapes, LoDs, integers and non-finite numbers are equal.
    """
    a = got.array
    b = expected.array if expected.typed or a.size > 0 else a
    if a.dtype != b.dtype or a.shape != b.shape or (check_lod and got.lod != expected.lod):
        raise Mismatch(f"skiff has {got}, Paddle has {expected}")
    exact = ~(np.isfinite(a) & np.isfinite(b)) if b.dtype.kind == "f" else np.ones(b.shape, bool)
    differs = exact & (a != b) & ((a == a) | (b == b))
    if differs.any():
        at = tuple(np.argwhere(differs)[0].tolist())
        raise Mismatch(f"at {list(at)} skiff has {a[at]}, Paddle has {b[at]}")
    if exact.all():
        return 0.0
    x, y = a[~exact].astype(np.float64), b[~exact].astype(np.float64)
    return float(np.abs(x - y).max() / max(np.abs(y).max(), 1e-30))


def require_close(
    name: str, got: Tensor, expected: Tensor, tolerance: float, check_lod: bool = True
) -> float:
    try:
        error = error_of(got, expected, check_lod)
    except Mismatch as mismatch:
        raise Mismatch(f"{name}: {mismatch}") from None
    if error > tolerance:
        raise Mismatch(f"{name}: the relative error is {error:.2g}, above {tolerance:g}")
    return error
