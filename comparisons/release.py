"""The Paddle of this Python, behind the few names that differ between releases."""

from __future__ import annotations

import importlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import paddle

from tensors import Mismatch, Tensor

VERSION: str = paddle.__version__
MAJOR = int(VERSION.split(".")[0])

fluid = importlib.import_module("paddle.fluid" if MAJOR == 1 else "paddle.base")
CPU = fluid.CPUPlace()


def use_static_graphs() -> None:
    if MAJOR > 1:
        paddle.enable_static()


def to_paddle(tensor: Tensor) -> object:
    if not tensor.lod:
        return tensor.array
    result = fluid.core.LoDTensor()
    result.set(tensor.array, CPU)
    result.set_recursive_sequence_lengths(tensor.lod)
    return result


def from_paddle(tensor: Any) -> Tensor:  # noqa: ANN401
    lod = [] if MAJOR > 2 else [list(level) for level in tensor.recursive_sequence_lengths()]
    if MAJOR == 1 and 0 in tensor.shape():
        return Tensor(np.zeros(0), lod, typed=False)
    return Tensor(np.array(tensor), lod)


def run(program: object, feeds: Mapping[str, Tensor], fetches: Sequence[object]) -> list[Tensor]:
    """Runs on the CPU, in the current scope."""
    feed = {name: to_paddle(tensor) for name, tensor in feeds.items()}
    try:
        results = fluid.Executor(CPU).run(program, feed, list(fetches), return_numpy=False)
        return [from_paddle(result) for result in results]
    except Exception as error:  # Paddle raises many kinds
        raise Mismatch("Paddle refused: " + str(error).strip()[-600:]) from None
