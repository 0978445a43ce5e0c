"""`paddle.inference.Predictor`, and the handles of its inputs and outputs."""

from __future__ import annotations

import enum
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from skiff._core import Model, TensorInfo
from skiff.arrays import LoDArray
from skiff.errors import InvalidValueError, NotFoundError, UnsupportedError
from skiff.paddle_compat.config import Config, RefusesOtherMembers

if TYPE_CHECKING:
    from numpy.typing import NDArray


class DataType(enum.Enum):
    FLOAT32 = 0
    INT64 = 1
    INT32 = 2
    UINT8 = 3
    INT8 = 4
    FLOAT16 = 5
    BOOL = 6
    FLOAT64 = 7


class Tensor(RefusesOtherMembers):
    """One input or output of a predictor. It stays valid from run to run."""

    def __init__(self, info: TensorInfo) -> None:
        self._info = info
        self._array: NDArray[Any] | None = None
        self._shape = [-1 if extent is None else extent for extent in info.shape]
        self._lod: list[list[int]] = []

    def _hold(self, array: NDArray[Any]) -> None:
        self._array, self._shape = array, list(array.shape)

    def reshape(self, shape: Iterable[int]) -> None:
        """As in Paddle, `copy_from_cpu` sets the shape again."""
        self._shape = list(shape)

    def shape(self) -> list[int]:
        return list(self._shape)

    def type(self) -> Any:  # noqa: ANN401
        """A member of `paddle.inference.DataType`, which is Paddle's own if that is installed."""
        name = self._info.dtype if self._array is None else self._array.dtype.name
        return getattr(sys.modules["paddle.inference"].DataType, name.upper())

    def copy_from_cpu(self, data: NDArray[Any]) -> None:
        self._hold(np.array(data, order="C"))

    def copy_to_cpu(self) -> NDArray[Any]:
        if self._array is None:
            raise InvalidValueError(f'"{self._info.name}" has no value yet')
        return np.array(self._array)

    def set_lod(self, lod: Iterable[Iterable[int]]) -> None:
        self._lod = [list(level) for level in lod]

    def lod(self) -> list[list[int]]:
        return [list(level) for level in self._lod]


def load_model(config: Config, precision: str) -> Model:
    if config.gpu is None:
        place, narrow, asked = "cpu", "int16", config.narrow_on_cpu
    else:
        place, narrow, asked = f"cuda:{config.gpu}", "float16", config.narrow_on_gpu
    return Model(
        config.program,
        config.weights or None,
        threads=config.threads,
        place=place,
        precision=narrow if asked or precision == narrow else "float32",
    )


def find_handle(handles: dict[str, Tensor], role: str, name: str) -> Tensor:
    if name not in handles:
        raise NotFoundError(f'there is no {role} "{name}"; the model has {", ".join(handles)}')
    return handles[name]


class Predictor(RefusesOtherMembers):
    """A model with one set of handles. As in Paddle, each thread needs a `clone`."""

    precision = "float32"  # which `install` sets

    def __init__(self, source: Config | Model) -> None:
        self._model = source if isinstance(source, Model) else load_model(source, self.precision)
        self._inputs = {info.name: Tensor(info) for info in self._model.inputs}
        self._outputs = {info.name: Tensor(info) for info in self._model.outputs}
        self._output_names = [info.name for info in self._model.outputs]

    def clone(self) -> Predictor:
        """Shares the weights."""
        return Predictor(self._model)

    def get_input_names(self) -> list[str]:
        return list(self._inputs)

    def get_output_names(self) -> list[str]:
        return list(self._output_names)

    def get_input_handle(self, name: str) -> Tensor:
        return find_handle(self._inputs, "input", name)

    def get_output_handle(self, name: str) -> Tensor:
        return find_handle(self._outputs, "output", name)

    def run(self, inputs: Sequence[object] | None = None) -> bool:
        if inputs is not None:
            raise UnsupportedError(
                "skiff does not implement Predictor.run(inputs); use the handles"
            )
        feeds = {
            name: LoDArray(handle._array, handle._lod) if handle._lod else handle._array
            for name, handle in self._inputs.items()
            if handle._array is not None
        }
        for name, result in zip(self._output_names, self._model.run(feeds), strict=True):
            self._outputs[name]._hold(result)
            self._outputs[name]._lod = result.lod if isinstance(result, LoDArray) else []
        return True

    def try_shrink_memory(self) -> int:
        """A hint. Packages call it after every run, and skiff's working memory is bounded."""
        return 0

    def clear_intermediate_tensor(self) -> None:
        """A hint."""


class PredictorPool(RefusesOtherMembers):
    """Predictors that share their weights, for as many threads."""

    def __init__(self, config: Config, size: int = 1) -> None:
        first = Predictor(config)
        self._predictors = [first, *(first.clone() for _ in range(size - 1))]

    def retrieve(self, index: int) -> Predictor:
        return self._predictors[index]

    retrive = retrieve  # as Paddle 2 spells it


def create_predictor(config: Config) -> Predictor:
    return Predictor(config)
