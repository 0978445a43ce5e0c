"""Models that Paddle itself exports: a .pdmodel from release 2, and JSON from release 3."""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import paddle

import model
import release
from case import Draw
from skiff_cli import Skiff
from tensors import Tensor

if TYPE_CHECKING:
    from tensors import Array

    Export = tuple[Any, Sequence[Array]]  # a layer, and its inputs

CLASSIFIERS = (
    "alexnet",
    "densenet121",
    "googlenet",
    "inception_v3",
    "mobilenet_v1",
    "mobilenet_v3_small",
    "resnet18",
    "resnext50_32x4d",
    "shufflenet_v2_x0_5",
    "squeezenet1_1",
    "vgg11",
)


def compare_layer(skiff: Skiff, layer: Any, arrays: Sequence[Array]) -> float:  # noqa: ANN401
    """Exports with an unknown batch size, and compares."""
    layer.eval()
    specs = [
        paddle.static.InputSpec([-1, *a.shape[1:]][: a.ndim], a.dtype.name, f"in{i}")
        for i, a in enumerate(arrays)
    ]
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        paddle.jit.save(layer, f"{folder}/model", specs)
        file = Path(folder) / ("model.json" if release.MAJOR > 2 else "model.pdmodel")
        feeds = {f"in{i}": Tensor(array) for i, array in enumerate(arrays)}
        return model.compare(skiff, file, feeds)[0]


def classifier(name: str, d: Draw) -> Export:
    side = 299 if name == "inception_v3" else 224
    x = d.floats([2, 3, side, side])
    layer = getattr(paddle.vision.models, name)(num_classes=10)
    # Fresh statistics of 0 and 1 would let the activations fade or swell, so take a batch's. A
    # random network also amplifies rounding in each layer, unless a bias keeps most ReLUs open.
    for part in layer.sublayers():
        if hasattr(part, "_variance"):
            part._momentum = 0.0
            part.bias.set_value(paddle.ones_like(part.bias))
    with paddle.no_grad():
        layer(paddle.to_tensor(d.floats([8, 3, side, side])))
    return layer, [x]


def encoder(d: Draw) -> Export:
    """As BERT and ERNIE are: three embeddings, a padding mask, GELU layers and a pooler."""

    class Encoder(paddle.nn.Layer):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.words = paddle.nn.Embedding(100, 64, padding_idx=0)
            self.places = paddle.nn.Embedding(32, 64)
            self.kinds = paddle.nn.Embedding(2, 64)
            self.norm = paddle.nn.LayerNorm(64)
            layer = paddle.nn.TransformerEncoderLayer(64, 4, 128, activation="gelu")
            self.layers = paddle.nn.TransformerEncoder(layer, 2)
            self.pooler = paddle.nn.Linear(64, 64)

        def forward(self, ids: paddle.Tensor) -> tuple[paddle.Tensor, paddle.Tensor]:
            ones = paddle.ones_like(ids)
            places = self.places(paddle.cumsum(ones, axis=1) - ones)
            x = self.norm(self.words(ids) + places + self.kinds(paddle.zeros_like(ids)))
            x = self.layers(x, paddle.unsqueeze((ids == 0).astype("float32") * -1e4, [1, 2]))
            return x, paddle.tanh(self.pooler(x[:, 0]))

    ids = d.ints([3, 20], 1, 99)
    ids[1, 12:] = 0
    return Encoder(), [ids]


def spatial_transformer(d: Draw) -> Export:
    class Transformer(paddle.nn.Layer):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            nn = paddle.nn
            self.locate = nn.Sequential(
                nn.Conv2D(3, 8, 5), nn.MaxPool2D(2), nn.ReLU(), nn.Flatten(), nn.Linear(512, 6)
            )

        def forward(self, x: paddle.Tensor) -> paddle.Tensor:
            theta = self.locate(x).reshape([-1, 2, 3]) * 0.1 + paddle.eye(2, 3)
            grid = paddle.nn.functional.affine_grid(theta, paddle.shape(x))
            return paddle.nn.functional.grid_sample(x, grid)

    return Transformer(), [d.floats([2, 3, 20, 20])]


def loop(d: Draw, turns: int = 6) -> Export:
    """A loop with a branch, a list, an assignment to a slice, and two variables that swap."""

    class Decoder(paddle.nn.Layer):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.step = paddle.nn.Linear(4, 4)

        def forward(self, x: paddle.Tensor, count: paddle.Tensor) -> tuple[paddle.Tensor, ...]:
            history, table = [x], paddle.zeros([x.shape[0], 7, 4])
            i, a, b = paddle.zeros([], "int64"), x + 1, x - 1
            while i < count:
                x = paddle.tanh(self.step(x))
                if x.mean() > 0:  # noqa: SIM108
                    x = x * 2 - 1
                else:
                    x = x + a[i % 2]
                a, b = b, a
                table[:, i] = x
                history.append(x)
                i += 1
            return paddle.stack(history), paddle.concat(history, 1), history[-1], table + 0, a - b

    return Decoder(), [d.floats([3, 4]), np.array(turns)]


def queue(d: Draw) -> Export:
    """A list that loses an item at each end, and an assertion."""

    class Queue(paddle.nn.Layer):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.step = paddle.nn.Linear(4, 4)

        def forward(self, x: paddle.Tensor, count: paddle.Tensor) -> tuple[paddle.Tensor, ...]:
            items = []
            for _ in range(count):
                assert count > 2
                x = self.step(x)
                items.append(x)
            last = items.pop()
            first = items.pop(0)
            return paddle.concat(items), last - first

    return Queue(), [d.floats([3, 4]), np.array(5)]


def recurrent(name: str, d: Draw) -> Export:
    class Tagger(paddle.nn.Layer):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.cells = getattr(paddle.nn, name)(6, 5, num_layers=2, direction="bidirect")

        def forward(self, x: paddle.Tensor, lengths: paddle.Tensor) -> paddle.Tensor:
            return self.cells(x, sequence_length=lengths)[0]

    return Tagger(), [d.floats([3, 7, 6]), np.array([7, 2, 5])]


MODELS: dict[str, Callable[[Draw], Export]] = {
    **{name: partial(classifier, name) for name in CLASSIFIERS},
    **{name.lower(): partial(recurrent, name) for name in ("GRU", "LSTM")},
    "encoder": encoder,
    "loop": loop,
    "loop_of_no_turn": partial(loop, turns=0),
    "queue": queue,
    "spatial_transformer": spatial_transformer,
}


def compare(skiff: Skiff, name: str, d: Draw) -> float:
    paddle.disable_static()
    paddle.seed(d.size(0, 2**30))
    return compare_layer(skiff, *MODELS[name](d))
