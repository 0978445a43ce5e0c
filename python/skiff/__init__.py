"""Runs and trains PaddlePaddle models quickly and without conversion.

print(skiff.page_text(skiff.Ocr().read("page.png")))

model = skiff.Model("ppocr_v4_det", precision="int16")
(scores,) = model.run({"x": image})
"""

from pathlib import Path

from skiff import errors, nn, ops, optim, results
from skiff._core import (
    VERSION,
    Builder,
    Model,
    Program,
    TensorInfo,
    Trainer,
    Variable,
    append_backward,
    array_write,
    cond,
    export,
    gradients,
    initialize,
    load,
    while_loop,
)
from skiff.arrays import LoDArray
from skiff.errors import Error
from skiff.fine_tuning import fine_tune
from skiff.tasks import Ocr, Predictor, Preprocessing, draw, page_text, read_picture

__version__ = VERSION
__all__ = [
    "Builder",
    "Error",
    "LoDArray",
    "Model",
    "Ocr",
    "Predictor",
    "Preprocessing",
    "Program",
    "TensorInfo",
    "Trainer",
    "Variable",
    "append_backward",
    "array_write",
    "cond",
    "draw",
    "errors",
    "export",
    "fine_tune",
    "get_include",
    "get_lib",
    "gradients",
    "initialize",
    "load",
    "nn",
    "ops",
    "optim",
    "page_text",
    "read_picture",
    "results",
    "while_loop",
]


def get_include() -> str:
    """Returns the folder of the C++ headers, for building a library of operators."""
    return str(Path(__file__).parent / "include")


def get_lib() -> str:
    """Returns the folder of libskiff.so, to which such a library must be linked."""
    return str(Path(__file__).parent)
