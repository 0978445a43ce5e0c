"""The models that are timed, and their inputs."""

import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Feeds = dict[str, NDArray[np.generic]]


@dataclass(frozen=True)
class Work:
    model: str
    feeds: Feeds
    lengths: list[int] = field(default_factory=list)  # of the first feed's sequences
    paddle_only: bool = False  # The other peers cannot read it.

    @property
    def input(self) -> str:
        return next(iter(self.feeds))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.feeds[self.input].shape)

    @property
    def title(self) -> str:
        return f"{self.model} {'×'.join(map(str, self.shape))}"


def page(*shape: int) -> Array:
    """Lines of dark strokes on white. On plain noise a detector outputs zeros, proving little."""
    rng = np.random.default_rng(0)
    height, width = shape[2:]
    strokes = rng.random((height // 4, width // 2)).repeat(4, axis=0).repeat(2, axis=1) < 0.4
    in_line = (np.arange(height) % 48 // 16 == 1)[:, None]
    return np.asarray(np.where(strokes & in_line, -1, 1) + rng.normal(0, 0.05, shape), np.float32)


def all_works() -> list[Work]:
    rng = np.random.default_rng(0)
    size = np.array([[480, 640, 1]], np.float32)
    picture = rng.standard_normal((1, 3, 480, 640), np.float32)
    return [
        Work("ppocr_v4_det", {"x": page(1, 3, 640, 640)}),
        Work("ppocr_v4_rec", {"x": page(1, 3, 48, 320)}),
        Work("ppocr_v4_rec", {"x": page(6, 3, 48, 320)}),
        Work("ppocr_v2_cls", {"x": page(1, 3, 48, 192)}),
        Work("mobilenet_v2", {"inputs": page(1, 3, 224, 224)}),
        Work("resnet50", {"inputs": page(1, 3, 224, 224)}),
        Work("encoder", {"x": rng.standard_normal((1, 128, 384), np.float32)}),
        Work("faster_rcnn_fpn_v1", {"image": picture, "im_info": size, "im_shape": size}, [], True),
        Work("lac_v1", {"word": rng.integers(0, 999, (200, 1))}, [40, 12, 25, 60, 33, 30], True),
    ]


def export_encoder(prefix: str) -> None:
    """Six layers of the size of MiniLM's, from Paddle's own modules."""
    import paddle

    paddle.seed(0)
    layer = paddle.nn.TransformerEncoderLayer(384, 12, 1536, activation="gelu")
    encoder = paddle.nn.TransformerEncoder(layer, 6)
    encoder.eval()
    paddle.jit.save(encoder, prefix, [paddle.static.InputSpec([None, None, 384], name="x")])


def install(skiff: Path, source: Path, folder: Path) -> None:
    """Writes the model to `folder`, with seeded values for the weights that it lacks."""
    shutil.rmtree(folder, ignore_errors=True)
    if source.name == "encoder":
        command = [sys.executable, __file__, str(folder / "inference")]
    elif source.is_dir():
        out = folder / "inference.pdmodel"
        command = [str(skiff), "convert", str(source), "--random_weights", f"--out={out}"]
    else:
        sys.exit(f"{source} is missing; docs/performance.md says where to get it")
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    export_encoder(sys.argv[1])
