"""Random batches that the programs of several releases share."""

from __future__ import annotations

from case import Draw
from tensors import Tensor


def rows(d: Draw, classes: int) -> dict[str, Tensor]:
    return {"x": Tensor(d.floats([16, 12])), "label": Tensor(d.ints([16, 1], 0, classes - 1))}


def pages(d: Draw) -> dict[str, Tensor]:
    """Pictures, where their text is, which pixels count, and the thresholds at the borders."""
    shape = [2, 1, 32, 32]
    return {
        "image": Tensor(d.floats([2, 3, 32, 32])),
        "text": Tensor((d.floats(shape) > 0.8).astype("float32")),
        "mask": Tensor((d.floats(shape) > -0.9).astype("float32")),
        "border": Tensor(d.floats(shape, 0.3, 0.7)),
    }
