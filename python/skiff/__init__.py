"""Runs and trains PaddlePaddle models quickly and without conversion.

model = skiff.Model("ppocr_v4_det", precision="int16")
(scores,) = model.run({"x": image})
"""

from skiff import errors, nn, ops, optim
from skiff._core import (
    VERSION,
    Builder,
    Model,
    Program,
    TensorInfo,
    Trainer,
    Variable,
    append_backward,
    export,
    gradients,
    initialize,
    load,
)
from skiff.arrays import LoDArray
from skiff.errors import Error

__version__ = VERSION
__all__ = [
    "Builder",
    "Error",
    "LoDArray",
    "Model",
    "Program",
    "TensorInfo",
    "Trainer",
    "Variable",
    "append_backward",
    "errors",
    "export",
    "gradients",
    "initialize",
    "load",
    "nn",
    "ops",
    "optim",
]
