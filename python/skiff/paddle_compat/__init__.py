"""Runs code that was written for `paddle.inference` on skiff.

import skiff.paddle_compat
skiff.paddle_compat.install()  # before the first import of anything that uses Paddle
"""

import importlib
import importlib.machinery
import importlib.util
import sys
from types import ModuleType

from skiff._core import WITH_CUDA
from skiff.errors import InvalidValueError
from skiff.paddle_compat import config, predictor

__all__ = ["PRECISIONS", "install"]

PRECISIONS = ("float32", "int16", "float16")
# The latest release whose files skiff reads. Packages choose a model's format by it.
PADDLE_VERSION = "3.3.0"


class StandIn(ModuleType):
    """A module of Paddle that is not installed."""

    def __getattr__(self, name: str) -> object:
        raise AttributeError(
            f"{self.__name__}.{name} needs the package paddlepaddle. "
            "skiff.paddle_compat supplies only inference."
        )


def add_module(name: str, **members: object) -> None:
    module = StandIn(name)
    spec = importlib.machinery.ModuleSpec(name, None, is_package=True)
    vars(module).update(members, __spec__=spec, __path__=[])
    sys.modules[name] = module
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)


def supply_paddle() -> None:
    builds = {"is_compiled_with_cuda": lambda: WITH_CUDA, "is_compiled_with_rocm": lambda: False}
    add_module("paddle", __version__=PADDLE_VERSION, **builds)
    add_module("paddle.device", **builds)
    add_module(
        "paddle.inference",
        DataType=predictor.DataType,
        PrecisionType=config.PrecisionType,
        Tensor=predictor.Tensor,
    )


def install(precision: str = "float32") -> None:
    """Makes `paddle.inference` skiff's, for the rest of this process.

    If Paddle is installed, this imports it, and replaces only `Config` and the predictors.
    Otherwise it supplies the few names of `paddle` that inference code needs.

    Args:
        precision: for the predictors that are created from now on. "int16" applies to those on
            the CPU, and "float16" to those on a GPU.
    """
    if precision not in PRECISIONS:
        raise InvalidValueError(f'the precision is "{precision}", expected one of {PRECISIONS}')
    if importlib.util.find_spec("paddle") is None:
        supply_paddle()
    predictor.Predictor.precision = precision
    inference = importlib.import_module("paddle.inference")
    config.Config.Precision = inference.PrecisionType
    vars(inference).update(
        Config=config.Config,
        Predictor=predictor.Predictor,
        PredictorPool=predictor.PredictorPool,
        create_predictor=predictor.create_predictor,
    )
